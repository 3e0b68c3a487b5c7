"""The files that an experiment's view offers."""

import io
import json
import zipfile
from collections.abc import Callable, Sequence

import streamlit as st

from ledger_core.chain.folder import open_file, signed_files
from ledger_core.inputs.plans import plan_toml
from ledger_core.page.drawing import draw
from ledger_core.reading import summary, tables
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render.report.writing import write_report


def downloads_section(shown: ShownLedgers, view: ExperimentView) -> None:
    ledger = next(ledger for ledger in shown.at_hand if ledger.name == view.ledger)
    _downloads(shown.ledgers if ledger in shown.ledgers else [ledger], ledger, view)
    draw("trust.receipts", [ledger], view)


def _downloads(shown: Sequence[LedgerView], ledger: LedgerView, view: ExperimentView) -> None:
    offers: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Plan (TOML)": ("plan.toml", lambda: plan_toml(view.plan)),
        "Receipts (JSON)": ("receipts.json", lambda: json.dumps(summary.full(view), indent=2)),
        "Calls (CSV)": ("calls.csv", lambda: tables.calls([view], texts=True).csv().encode("utf-8-sig")),
        "Answers (CSV)": ("answers.csv", lambda: tables.answers([view]).csv().encode("utf-8-sig")),
        "Signed ledger (ZIP)": ("ledger.zip", lambda: _zipped(ledger)),
    }
    if view.label and not any(each.failure for each in shown) and not why_not_alone(view):
        identity = repr((view.id, view.other_attempts, [each.verification for each in shown]))
        offers = {"Report (HTML)": ("report.html", lambda: _report(identity, view, shown)), **offers}
    draw("trust.downloads")
    with st.container(horizontal=True):
        for label, (name, content) in offers.items():
            st.download_button(label, content, f"{view.name}-{name}", on_click="ignore")


@st.cache_data(max_entries=4, show_spinner=False)
def _report(identity: object, _view: ExperimentView, _ledgers: Sequence[LedgerView]) -> bytes:
    """Kept, since making one verifies the ledgers again."""
    return write_report(_view, [(ledger.name, ledger.folder) for ledger in _ledgers]).html


def _zipped(ledger: LedgerView) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name in signed_files(ledger.folder):
            with open_file(ledger.folder, name) as file:
                zipped.writestr(f"{ledger.name}/{name}", file.read())
    return archive.getvalue()
