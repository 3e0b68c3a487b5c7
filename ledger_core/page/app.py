"""Chooses the view, and keeps it up with the ledgers."""

import os
import time
from collections.abc import Hashable

import streamlit as st

from ledger_core.errors import LedgerError
from ledger_core.estimator.sources import Shelf
from ledger_core.page.experiment import experiment_page
from ledger_core.page.front import front_page
from ledger_core.page.markup import asset, draw
from ledger_core.projections.experiment import ExperimentView

TITLE = "Science Engine · experiments ledger"
SECONDS_BETWEEN_LOOKS = 2
SECONDS_BEFORE_A_PROGRESS_BAR = 1


def main() -> None:
    st.set_page_config(page_title=TITLE, page_icon=asset("icon.svg"))
    st.html(f"<style>{asset('paper.css')}</style>")
    wanted = st.query_params.get("experiment")
    draw("parts.masthead", TITLE, bool(wanted))
    shelf = _shelf(os.environ.get("SCIENCE_ENGINE_EVENTS") or "events")
    _refresh(shelf)
    _follow(shelf, wanted, _state(shelf, wanted))
    try:
        if wanted:
            experiment_page(shelf, shelf.find(wanted))
        else:
            front_page(shelf)
    except LedgerError as error:
        draw("parts.notice", "This cannot be shown", error)


@st.cache_resource(show_spinner=False)
def _shelf(path: str) -> Shelf:
    """One for all visitors, so that no line is read or verified twice."""
    return Shelf(path)


def _refresh(shelf: Shelf) -> None:
    bar, start = st.empty(), time.monotonic()

    def progress(done: int, total: int) -> None:
        if time.monotonic() - start > SECONDS_BEFORE_A_PROGRESS_BAR:
            bar.progress(
                min(1.0, done / max(total, 1)), f"Checking every signature: {done:,} of {total:,} events"
            )

    shelf.refresh(progress)
    bar.empty()


@st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
def _follow(shelf: Shelf, wanted: str | None, drawn: Hashable) -> None:
    # Its first call is part of the run that draws the page, which must not start again before it has.
    if st.session_state.get("followed") is drawn and _state(shelf.refresh(), wanted) != drawn:
        st.rerun()
    st.session_state["followed"] = drawn


def _state(shelf: Shelf, wanted: str | None) -> Hashable:
    """Changes whenever the view would."""
    ledgers = tuple(
        (ledger.name, str(ledger.failure), ledger.verification and ledger.verification.checkpoint)
        for ledger in shelf.ledgers
    )
    return ledgers, tuple(
        _progress(view) for view in shelf.experiments if wanted in (None, view.id, view.name)
    )


def _progress(view: ExperimentView) -> Hashable:
    silence = view.silent_for()
    return len(view.seqs), view.is_overdue(), int(silence.total_seconds() // 60) if silence else 0
