"""Chooses the view, and keeps it up with the ledgers."""

import os
import threading
from concurrent.futures import Future, wait
from datetime import timedelta

import streamlit as st

from ledger_core.chain.folder import EVENTS
from ledger_core.errors import LedgerError
from ledger_core.page.drawing import asset, draw
from ledger_core.page.experiment import experiment_page
from ledger_core.page.front import front_page
from ledger_core.page.questions import question_page
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render.markup import source
from ledger_core.store.cache import Cache
from ledger_core.wording.figures import elapsed

TITLE = "Science Engine · experiments ledger"
SECONDS_BETWEEN_LOOKS = 2
SECONDS_BEFORE_A_PROGRESS_BAR = 1
SECONDS_BETWEEN_BARS = 0.3


class Watch:
    """Reads the ledgers apart from any visitor's session, so that one who leaves or reloads loses no work."""

    def __init__(self, path: str) -> None:
        self.has_loaded = False
        self.progress = (0, 0)
        """The events checked so far, and how many the ledgers have."""
        self._shown = ShownLedgers(path, Cache())
        self._lock = threading.Lock()
        self._readings: dict[str | None, Future[ShownLedgers]] = {}

    def look(self, wanted: str | None = None) -> Future[ShownLedgers]:
        """Starts to read what is new, for one experiment or for all; or joins that reading in progress."""
        with self._lock:
            self._readings = {name: each for name, each in self._readings.items() if not each.done()}
            if wanted not in self._readings:
                self._readings[wanted] = Future()
                # Not an executor's thread, which would hold up Ctrl-C until a long ledger was read.
                threading.Thread(
                    target=self._read, args=[self._readings[wanted], wanted], daemon=True
                ).start()
            return self._readings[wanted]

    def _read(self, reading: Future[ShownLedgers], wanted: str | None) -> None:
        try:
            self._shown.refresh(self._advance, wanted)
        except Exception as error:
            reading.set_exception(error)
        else:
            self.has_loaded, self.progress = True, (0, 0)
            reading.set_result(self._shown)

    def _advance(self, done: int, total: int) -> None:
        self.progress = done, total


def main() -> None:
    st.set_page_config(page_title=TITLE, page_icon=asset("icon.svg"))
    styles = [asset("shell.css"), *map(source, ("paper.css", "decision.css", "series.css", "lists.css"))]
    st.html(f"<style>{''.join(styles)}</style>")
    wanted = st.query_params.get("experiment") or None
    draw("parts.masthead", TITLE, bool(wanted))
    st.components.v2.component("open_details", js=asset("details.js"))(key="hidden_details")
    watch = _watch(os.environ.get("SCIENCE_ENGINE_EVENTS") or EVENTS)
    shown = _checked(watch, wanted)
    _follow(watch, wanted, _state(shown, wanted))
    try:
        if wanted and "question" in st.query_params:
            question_page(shown.find(wanted), st.query_params["question"])
        elif wanted:
            experiment_page(shown, shown.find(wanted))
        else:
            front_page(shown)
    except LedgerError as error:
        draw("parts.notice", "This cannot be shown", shown.told(error))


@st.cache_resource(show_spinner=False)
def _watch(path: str) -> Watch:
    """One for all visitors, so that no line is read or verified twice."""
    return Watch(path)


def _checked(watch: Watch, wanted: str | None) -> ShownLedgers:
    """Until the ledgers are read, it shows progress and nothing that they say."""
    place, reading = st.empty(), watch.look(wanted)
    pause = SECONDS_BEFORE_A_PROGRESS_BAR if watch.has_loaded else SECONDS_BETWEEN_BARS
    while not wait([reading], pause).done:
        with place:
            draw("loading.checking", *watch.progress, not watch.has_loaded)
        pause = SECONDS_BETWEEN_BARS
    place.empty()
    return reading.result()


@st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
def _follow(watch: Watch, wanted: str | None, drawn: object) -> None:
    # Its first call is part of the run that draws the page, which must not start again before it has.
    if st.session_state.get("followed") is drawn:
        reading = watch.look(wanted)
        if not wait([reading], SECONDS_BETWEEN_LOOKS).done or _state(reading.result(), wanted) != drawn:
            st.rerun()
    st.session_state["followed"] = drawn


def _state(shown: ShownLedgers, wanted: str | None) -> object:
    """Changes whenever the view would."""
    ledgers = tuple(
        (
            ledger.name,
            str(ledger.failure),
            (found := ledger.verification) and (found.checkpoint, found.cosignatures),
        )
        for ledger in shown.ledgers
    )
    runs = tuple(
        (len(view.seqs), view.is_overdue(), elapsed(view.silent_for() or timedelta()))
        for view in shown.experiments
        if wanted is None or wanted.rpartition("/")[2] in view.names
    )
    return ledgers, runs, shown.own.copies, shown.unreadable
