"""The ledgers that come with the package, beside the user's own."""

import os
import threading
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Self

from ledger_core.chain.folder import EVENTS, NoLedgerYet, find_ledgers, folder_of_ledgers, is_ledger
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import BadInput, LedgerError
from ledger_core.extras import lacks_for_the_embedded_model
from ledger_core.reading.copies import each_experiment_once
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import find_in
from ledger_core.reading.watched import WatchedLedgers
from ledger_core.store.cache import Cache

REFERENCE = "reference"
SHIPPED = (REFERENCE, "reference-2", "reference-2-lost", "study")

_ELSEWHERE = Path("THE_FOLDER_OF_THIS_PAGE")
"""Stands in a command for a path outside the project."""
_PACKAGE = Path(__file__).resolve().parents[1]
HOMES = (_PACKAGE, _PACKAGE.parent / EVENTS)
"""In a wheel, and in a checkout."""


def shipped_beside(path: Path) -> list[Path]:
    """The shipped ledgers, less any that `path` has a copy of: a broken one must be seen to fail."""
    home = next((home for home in HOMES if (home / REFERENCE).is_dir()), None)
    wanted = (
        name
        for name in SHIPPED
        if name != path.resolve().name and not (is_ledger(path / name) or is_ledger(path / EVENTS / name))
    )
    return [home / name for name in wanted if (home / name).is_dir()] if home else []


def _reference_beside(path: Path) -> list[Path]:
    return [folder for folder in shipped_beside(path) if folder.name == REFERENCE]


class ShownLedgers:
    """The ledgers under a path; or, while those hold no experiment, the shipped ones."""

    def __init__(self, path: Path | str = EVENTS, cache: Cache | None = None) -> None:
        self.own = WatchedLedgers(path, cache)
        # One set, so that an experiment in one shipped ledger is linked to those in another.
        self._shipped = WatchedLedgers(path, cache, shipped_beside)
        self.reference = WatchedLedgers(path, cache, _reference_beside)
        """The one shipped ledger with runs to calibrate on. Only the estimator has it read."""
        self._lock = threading.Lock()
        self.ledgers: tuple[LedgerView, ...] = ()
        """With each experiment once, and no path of this machine in a failure."""

    @property
    def experiments(self) -> list[ExperimentView]:
        return [view for ledger in self.ledgers for view in ledger.experiments]

    @property
    def at_hand(self) -> tuple[LedgerView, ...]:
        """Those that are shown, and any other that has been read."""
        shown = self.ledgers
        folders = {ledger.folder for ledger in shown}
        return *shown, *(each for each in self._read_so_far if each.folder not in folders)

    @property
    def unreadable(self) -> str | None:
        """What is wrong with the path, unless it only waits for its first ledger."""
        absence, path = self.own.absence, self.own.path
        return self.told(absence) if absence and not _is_yet_to_come(absence, path) else None

    @property
    def can_run_the_demo(self) -> bool:
        return not lacks_for_the_embedded_model()

    @property
    def _read_so_far(self) -> tuple[LedgerView, ...]:
        return *self.own.ledgers, *self._shipped.ledgers

    def refresh(self, progress: OnProgress | None = None, only: str | None = None) -> Self:
        """Reads what is new. With `only`, it audits no more than the view of that experiment needs."""
        with self._lock:
            shown = self.own.read(only, progress).ledgers
            if self.own.is_blank or (only and not self._is_own(only)):
                self._shipped.read(only, progress)
            if self.own.is_blank:
                shown = self._shipped.ledgers or shown
            self.ledgers = tuple(
                replace(each, failure=each.failure and LedgerError(self.told(each.failure)))
                for each in each_experiment_once(shown)
            )
        return self

    def find(self, name: str) -> ExperimentView:
        """A link to what is listed elsewhere, as a copy's experiments are, still opens."""
        name = self._in_the_original(name)
        if any(name in view.names for view in self.experiments):
            return find_in(self.ledgers, name)
        if not self._is_own(name):
            self._shipped.read(name)
        try:
            return find_in(self.own.ledgers if self._is_own(name) else self._read_so_far, name)
        except LedgerError as error:
            raise (BadInput if isinstance(error, BadInput) else LedgerError)(self.told(error)) from None

    def told(self, error: LedgerError) -> str:
        """Its message for a visitor, who may know a ledger's place in the project, but no host's path."""
        message = str(error)
        folders = [self.own.path, *(ledger.folder for ledger in self._read_so_far)]
        outside = {str(each.parent) for each in folders if each.is_absolute()}
        for parent in sorted(outside - {os.sep}, key=len, reverse=True):
            message = message.replace(parent + os.sep, "").replace(parent, os.curdir)
        return message

    def place_for_a_run(self) -> Path | None:
        """For a visitor, a ledger's folder in which a new run would be shown. None if it takes no more."""
        path = self.own.path
        closed = [
            each.folder for each in self.own.ledgers if not each.verification or each.verification.sealed
        ]
        if is_ledger(path):
            return None if closed else self._as_told(path)
        names = ("mine" if number == 1 else f"mine-{number}" for number in count(1))
        places = (folder_of_ledgers(path) / name for name in names)
        free = (place for place in places if place not in closed and place.name not in self.own.copies)
        return self._as_told(next(free))

    def _as_told(self, place: Path) -> Path:
        if not place.is_absolute():
            return place
        if place.is_relative_to(Path.cwd()):
            return place.relative_to(Path.cwd())
        return _ELSEWHERE / place.relative_to(self.own.path)

    def _is_own(self, name: str) -> bool:
        return any(self._in_the_original(name) in view.names for view in self.own.experiments)

    def _in_the_original(self, name: str) -> str:
        ledger, slash, experiment = name.rpartition("/")
        return self.own.copies.get(ledger, ledger) + slash + experiment


def require_watchable(path: Path) -> None:
    """Raises BadInput for a path that is mistyped, or cannot be read."""
    try:
        find_ledgers(path)
    except BadInput as absence:
        if not _is_yet_to_come(absence, path):
            raise


def _is_yet_to_come(absence: BadInput, path: Path) -> bool:
    """An empty folder may get a ledger, and so may the default one, which the first run makes."""
    return isinstance(absence, NoLedgerYet) or (path == Path(EVENTS) and not path.exists())
