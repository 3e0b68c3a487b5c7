"""What the page costs once it has loaded."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import streamlit as st
from streamlit.testing.v1 import AppTest

from benchmarks.measure import Row, timed
from benchmarks.workload import ARMS, EVENTS_IN_AN_ANSWER, answer, ledger_of, running
from ledger_core import Ledger

ROUNDS = 3
NEW_ANSWERS = 100 // EVENTS_IN_AN_ANSWER + 1
APP = Path(__file__).parents[1] / "streamlit_app.py"


def rows(scratch: Path) -> Iterator[Row]:
    events = scratch / "page"
    folder = shutil.copytree(ledger_of(scratch, 100_000), events / "bench")
    # The estimator, which has the sliders, needs a real run to calibrate on.
    shutil.copytree(APP.with_name("events") / "reference", events / "reference")
    os.environ["SCIENCE_ENGINE_EVENTS"] = str(events)
    AppTest.from_file(APP, default_timeout=600).run()  # So that no round pays for imports.
    loads, slides, updates = [], [], []
    with Ledger(folder) as ledger, running(ledger, "growing", ROUNDS * NEW_ANSWERS) as run:
        for turn in range(ROUNDS):
            st.cache_resource.clear()
            page = AppTest.from_file(APP, default_timeout=600)
            loads.append(timed(page.run))
            slider: Any = page.slider[0]
            slides.append(timed(slider.set_value(slider.value + slider.step).run))
            before = _text(page)
            for number in range(NEW_ANSWERS):
                answer(run, ARMS[0], turn * NEW_ANSWERS + number + 1)
            ledger.experiment("growing").annotate("A step, which publishes the calls before it.")
            updates.append(timed(page.run))
            assert not page.exception and _text(page) != before
    for work, times in (("a slider moved", slides), ("100 new events shown", updates)):
        yield Row(f"The page on 100,000 events, {work}", median(times), "its first load", median(loads), 0.05)


def _text(page: AppTest) -> str:
    return "".join(str(element.proto) for element in page.get("html"))
