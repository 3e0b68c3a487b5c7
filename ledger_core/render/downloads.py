"""The files that an experiment's view offers."""

import json
from collections.abc import Callable
from pathlib import Path

from ledger_core.chain.folder import forks_of
from ledger_core.inputs.plans import plan_toml
from ledger_core.reading import summary, tables
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import ShownLedgers

REPORT, LEDGERS = "Report (HTML)", "Signed ledgers (ZIP)"

Offers = dict[str, tuple[str, Callable[[], bytes]]]
"""By its label, each file's name, and what makes it."""


def exports(view: ExperimentView) -> Offers:
    return {
        "Plan (TOML)": ("plan.toml", lambda: plan_toml(view.plan).encode()),
        "Receipts (JSON)": ("receipts.json", lambda: json.dumps(summary.full(view), indent=2).encode()),
        "Calls (CSV)": ("calls.csv", lambda: tables.calls([view], texts=True).csv().encode("utf-8-sig")),
        "Answers (CSV)": ("answers.csv", lambda: tables.answers([view]).csv().encode("utf-8-sig")),
    }


def forks(folders: tuple[Path, ...], only: str) -> LedgerSet:
    return LedgerSet(only=only, find=lambda _: list(folders))


def in_sight(
    shown: ShownLedgers, view: ExperimentView, forks: Callable[[tuple[Path, ...], str], LedgerSet] = forks
) -> list[LedgerView]:
    """The ledgers that it was read with. Its forks are among them, even where the page lists none."""
    own = {each.name for each in shown.own.ledgers}
    ledgers = [each for each in shown.at_hand if (each.name in own) == (view.ledger in own)]
    folders = {each.name: each.folder for each in ledgers}
    unlisted = tuple(
        fork for fork in forks_of(folders[view.ledger]) if fork.name not in {*folders, *shown.own.copies}
    )
    return [*ledgers, *forks(unlisted, view.id).refresh().ledgers]
