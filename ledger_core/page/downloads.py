"""The files that an experiment's view offers."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from ledger_core.chain.folder import forks_of
from ledger_core.inputs.plans import plan_toml
from ledger_core.page.drawing import draw
from ledger_core.reading import summary, tables
from ledger_core.reading.broken import sign_of_an_attempt
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render.archive import bearing_on, zipped
from ledger_core.render.front import grouped
from ledger_core.render.report.writing import write_report

SECONDS_BETWEEN_SEARCHES = 60


def downloads_section(shown: ShownLedgers, view: ExperimentView) -> None:
    ledgers = _in_sight(shown, view)
    needed = bearing_on(view, ledgers)
    offers: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Plan (TOML)": ("plan.toml", lambda: plan_toml(view.plan)),
        "Receipts (JSON)": ("receipts.json", lambda: json.dumps(summary.full(view), indent=2)),
        "Calls (CSV)": ("calls.csv", lambda: tables.calls([view], texts=True).csv().encode("utf-8-sig")),
        "Answers (CSV)": ("answers.csv", lambda: tables.answers([view]).csv().encode("utf-8-sig")),
        "Signed ledgers (ZIP)": ("ledgers.zip", lambda: zipped(needed, f"{view.name}-ledgers")),
    }
    broken = {
        each.name: _sign_of_an_attempt(view.id, each.name, each.folder, str(each.failure), view)
        for each in ledgers
        if each.failure and view.label
    }
    needs_others = why_not_alone(view) if view.label else None
    if view.label and not needs_others and not any(broken.values()):
        identity = repr((view.id, view.other_attempts, [each.verification for each in ledgers]))
        offers = {"Report (HTML)": ("report.html", lambda: _report(identity, view, ledgers)), **offers}
    draw("trust.downloads", view, broken, needs_others)
    with st.container(horizontal=True):
        for label, (name, content) in offers.items():
            st.download_button(label, content, f"{view.name}-{name}", on_click="ignore")
    with st.expander("How to check this"):
        draw("trust.receipts", *grouped(needed, view), view)


def _in_sight(shown: ShownLedgers, view: ExperimentView) -> list[LedgerView]:
    """The ledgers that it was read with. Its forks are among them, even where the page lists none."""
    own = {each.name for each in shown.own.ledgers}
    ledgers = [each for each in shown.at_hand if (each.name in own) == (view.ledger in own)]
    folders = {each.name: each.folder for each in ledgers}
    unlisted = tuple(
        fork for fork in forks_of(folders[view.ledger]) if fork.name not in {*folders, *shown.own.copies}
    )
    return [*ledgers, *_forks(unlisted, view.id).refresh().ledgers]


@st.cache_resource(max_entries=20, show_spinner=False)
def _forks(folders: tuple[Path, ...], only: str) -> LedgerSet:
    return LedgerSet(only=only, find=lambda _: list(folders))


@st.cache_data(ttl=SECONDS_BETWEEN_SEARCHES, max_entries=1000, show_spinner=False)
def _sign_of_an_attempt(id: str, name: str, folder: Path, failure: str, _view: ExperimentView) -> str | None:
    """Kept, since it reads the whole folder. Making the report looks again."""
    return sign_of_an_attempt(_view, name, folder)


@st.cache_data(max_entries=4, show_spinner=False)
def _report(identity: object, _view: ExperimentView, _ledgers: Sequence[LedgerView]) -> bytes:
    """Kept, since making one verifies the ledgers again."""
    return write_report(_view, [(ledger.name, ledger.folder) for ledger in _ledgers]).html
