"""The ledgers that come with the package, beside the user's own."""

from itertools import count
from pathlib import Path
from typing import Self

from ledger_core.chain.folder import is_ledger
from ledger_core.chain.verify import OnProgress
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet, find_in

REFERENCE = "reference"
SHIPPED = (REFERENCE, "reference-2", "reference-2-lost")

_PACKAGE = Path(__file__).resolve().parents[1]
HOMES = (_PACKAGE, _PACKAGE.parent / "events")
"""In a wheel, and in a checkout."""


def shipped_beside(path: Path) -> list[Path]:
    """The shipped ledgers, less any that `path` has a copy of: a broken one must be seen to fail."""
    home = next((home for home in HOMES if (home / REFERENCE).is_dir()), None)
    wanted = (name for name in SHIPPED if name != path.resolve().name and not is_ledger(path / name))
    return [home / name for name in wanted if (home / name).is_dir()] if home else []


class ShownLedgers:
    """The ledgers under a path, and the shipped ones: always at hand, but shown only if there is no other."""

    def __init__(self, path: Path | str = "events", *, only: str | None = None) -> None:
        self.own = LedgerSet(path, only=only)
        # One set, so that an experiment in one shipped ledger is linked to those in another.
        self._shipped = LedgerSet(path, only=only, find=shipped_beside)
        self.ledgers: tuple[LedgerView, ...] = ()
        self.at_hand: tuple[LedgerView, ...] = ()

    @property
    def experiments(self) -> list[ExperimentView]:
        return [view for ledger in self.ledgers for view in ledger.experiments]

    def refresh(self, progress: OnProgress | None = None) -> Self:
        own, shipped = (each.refresh(progress).ledgers for each in (self.own, self._shipped))
        self.ledgers, self.at_hand = own or shipped, own + shipped
        return self

    def find(self, name: str) -> ExperimentView:
        is_shown = any(name in (view.name, view.id) for view in self.experiments)
        return find_in(self.ledgers if is_shown else self.at_hand, name, self.own.path)

    def place_for_a_run(self) -> Path | None:
        """A ledger's folder in which a new run would be shown. None if the path is one that takes no more."""
        path = self.own.path
        closed = [
            each.folder for each in self.own.ledgers if not each.verification or each.verification.sealed
        ]
        if is_ledger(path):
            return None if closed else path
        names = ("mine" if number == 1 else f"mine-{number}" for number in count(1))
        return next(path / name for name in names if path / name not in closed)
