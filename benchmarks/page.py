"""What the page costs to start again, and once it has loaded."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from streamlit.testing.v1 import AppTest

from benchmarks.measure import Row, interleaved, timed
from benchmarks.workload import ARMS, EVENTS_IN_AN_ANSWER, answer, ledger_of, running
from ledger_core import Ledger
from ledger_core.store.paths import cache_home

ROUNDS = 3
NEW_ANSWERS = 100 // EVENTS_IN_AN_ANSWER + 1
APP = Path(__file__).parents[1] / "streamlit_app.py"


def rows(scratch: Path) -> Iterator[Row]:
    events = scratch / "page"
    folder = shutil.copytree(ledger_of(scratch, 100_000), events / "bench")
    # The estimator, which has the sliders, needs a real run to calibrate on.
    shutil.copytree(APP.with_name("events") / "reference", events / "reference")
    os.environ["SCIENCE_ENGINE_EVENTS"] = str(events)
    first, second = interleaved(ROUNDS, _first_load, _start)
    yield Row("The page on 100,000 events, a second start", second, "its first load", first, 0.1)
    slides, updates = [], []
    page = AppTest.from_file(APP, default_timeout=600)
    with Ledger(folder) as ledger, running(ledger, "growing", ROUNDS * NEW_ANSWERS) as run:
        for turn in range(ROUNDS):
            page.run()
            slider: Any = page.slider[0]
            slides.append(timed(slider.set_value(slider.value + slider.step).run))
            before = _text(page)
            for number in range(NEW_ANSWERS):
                answer(run, ARMS[0], turn * NEW_ANSWERS + number + 1)
            ledger.experiment("growing").annotate("A step, which publishes the calls before it.")
            updates.append(timed(page.run))
            assert not page.exception and _text(page) != before
    for work, times in (("a slider moved", slides), ("100 new events shown", updates)):
        yield Row(f"The page on 100,000 events, {work}", median(times), "its first load", first, 0.05)


def _first_load() -> float:
    shutil.rmtree(cache_home(), ignore_errors=True)
    return _start()


def _start() -> float:
    """In a new process, which holds nothing in memory of an earlier one."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_load).result()


def _load() -> float:
    for module in ("altair", "ledger_core.page.app"):  # Imports are no part of a load.
        import_module(module)
    page = AppTest.from_file(APP, default_timeout=600)
    seconds = timed(page.run)
    assert not page.exception and "bench/filler" in _text(page) and page.slider
    return seconds


def _text(page: AppTest) -> str:
    return "".join(str(element.proto) for element in page.get("html"))
