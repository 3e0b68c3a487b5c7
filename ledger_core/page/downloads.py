"""The buttons for an experiment's files."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from ledger_core.page.drawing import draw
from ledger_core.reading.broken import sign_of_an_attempt
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render import downloads
from ledger_core.render.archive import bearing_on, folder_for, zipped
from ledger_core.render.front import grouped
from ledger_core.render.report.writing import write_report

SECONDS_BETWEEN_SEARCHES = 60

_forks = st.cache_resource(max_entries=20, show_spinner=False)(downloads.forks)


def downloads_section(shown: ShownLedgers, view: ExperimentView) -> None:
    ledgers = downloads.in_sight(shown, view, _forks)
    needed, folder = bearing_on(view, ledgers), folder_for(view)
    offers = downloads.exports(view) | {downloads.LEDGERS: ("ledgers.zip", lambda: zipped(needed, folder))}
    broken = {
        each.name: _sign_of_an_attempt(view.id, each.name, each.folder, str(each.failure), view)
        for each in ledgers
        if each.failure and view.label
    }
    needs_others = why_not_alone(view) if view.label else None
    if view.label and not needs_others and not any(broken.values()):
        identity = repr((view.id, view.other_attempts, [each.verification for each in ledgers]))
        offers = {downloads.REPORT: ("report.html", lambda: _report(identity, view, ledgers)), **offers}
    draw("trust.downloads", view, broken, needs_others)
    with st.container(horizontal=True):
        for label, (name, content) in offers.items():
            st.download_button(label, content, f"{view.name}-{name}", on_click="ignore")
    with st.expander("How to check this"):
        draw("trust.receipts", *grouped(needed, view), view, folder)


@st.cache_data(ttl=SECONDS_BETWEEN_SEARCHES, max_entries=1000, show_spinner=False)
def _sign_of_an_attempt(id: str, name: str, folder: Path, failure: str, _view: ExperimentView) -> str | None:
    """Kept, since it reads the whole folder. Making the report looks again."""
    return sign_of_an_attempt(_view, name, folder)


@st.cache_data(max_entries=4, show_spinner=False)
def _report(identity: object, _view: ExperimentView, _ledgers: Sequence[LedgerView]) -> bytes:
    """Kept, since making one verifies the ledgers again."""
    return write_report(_view, [(ledger.name, ledger.folder) for ledger in _ledgers]).html
