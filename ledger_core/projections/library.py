"""Every ledger under a path."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from ledger_core.audit.texts import AtHand
from ledger_core.chain.folder import find_ledgers, stamp
from ledger_core.chain.verify import Progress
from ledger_core.errors import BadInput, LedgerError
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.ledger import LedgerProjection, LedgerView
from ledger_core.projections.steps import Link


class Library:
    """Verified views of the ledgers in a folder, or of one ledger. It writes nothing, and holds no key."""

    def __init__(
        self,
        path: Path | str = "events",
        *,
        only: str | None = None,
        at_hand: Callable[[Path], AtHand] | None = None,
    ) -> None:
        """`only` names the one experiment wanted. `at_hand` gives private texts: never on a page."""
        self._only, self._at_hand = only, at_hand
        self.path = Path(path)
        self.ledgers: tuple[LedgerView, ...] = ()
        self.absence: BadInput | None = None
        """Why there is no ledger, if there is none."""
        self._lock = threading.Lock()
        self._sound: dict[Path, LedgerProjection] = {}
        self._failed: dict[Path, tuple[object, LedgerView]] = {}

    @property
    def experiments(self) -> list[ExperimentView]:
        return [experiment for ledger in self.ledgers for experiment in ledger.experiments]

    @property
    def failures(self) -> list[LedgerError]:
        """Of the ledgers that do not verify; or the one that there is no ledger."""
        return [self.absence] if self.absence else [each.failure for each in self.ledgers if each.failure]

    def refresh(self, progress: Progress | None = None) -> Self:
        """Reads and verifies what is new. Any thread may call it, while others read."""
        with self._lock:
            try:
                folders, self.absence = find_ledgers(self.path), None
            except BadInput as absence:
                folders, self.absence = [], absence
            if self._only and "/" in self._only:
                folders = [folder for folder in folders if _name_of(folder) == self._only.rpartition("/")[0]]
            for known in (self._sound, self._failed):
                for gone in known.keys() - folders:
                    del known[gone]
            self.ledgers = _linked([self._advance(folder, progress) for folder in folders])
        return self

    def find(self, name: str) -> ExperimentView:
        """By `EXPERIMENT` or `LEDGER/EXPERIMENT`."""
        if self.absence:
            raise self.absence
        return find_in(self.ledgers, name, self.path)

    def folder_of(self, view: ExperimentView) -> Path:
        return next(ledger.folder for ledger in self.ledgers if view in ledger.experiments)

    def _advance(self, folder: Path, progress: Progress | None) -> LedgerView:
        if folder in self._sound:
            projection = self._sound.pop(folder)
            if not projection.is_stale() and (view := projection.advance(progress)).failure is None:
                self._sound[folder] = projection
                return view
        files = _stamps(folder)
        failed = self._failed.pop(folder, None)
        if failed and failed[0] == files:
            view = failed[1]
        else:
            at_hand = self._at_hand(folder) if self._at_hand else None
            only = self._only and self._only.rpartition("/")[2]
            projection = LedgerProjection(_name_of(folder), folder, only=only, at_hand=at_hand)
            view = projection.advance(progress)
            if view.failure is None:
                self._sound[folder] = projection
                return view
        self._failed[folder] = (files, view)
        return view


def _name_of(folder: Path) -> str:
    return folder.name if folder.name not in ("", "..") else folder.resolve().name


def find_in(ledgers: Iterable[LedgerView], name: str, path: Path) -> ExperimentView:
    in_ledger, _, experiment = name.rpartition("/")
    ledgers = [ledger for ledger in ledgers if in_ledger in ("", ledger.name)]
    known = [view for ledger in ledgers for view in ledger.experiments]
    found = [view for view in known if view.name == experiment]
    if len(found) == 1:
        return found[0]
    if found:
        raise BadInput(f"{name} is in several ledgers: write {' or '.join(view.id for view in found)}")
    for ledger in ledgers:
        if ledger.failure:
            raise ledger.failure.with_traceback(None)
    raise BadInput(f"no experiment {name} in {path}; `python -m ledger_core list {path}` names them")


def _stamps(folder: Path) -> object:
    try:
        return {file.name: stamp(file.stat()) for file in folder.iterdir()}
    except OSError:
        return object()  # equal to nothing, so the ledger is tried again


def _linked(ledgers: list[LedgerView]) -> tuple[LedgerView, ...]:
    experiments = [view for ledger in ledgers for view in ledger.experiments]
    by_hash = {view.hash: view for view in experiments if view.hash}
    by_id = {view.id: view for view in experiments}
    links: dict[str, list[Link]] = defaultdict(list)
    relations: dict[Literal["repeats", "extends"], Literal["repeated by", "extended by"]]
    relations = {"repeats": "repeated by", "extends": "extended by"}
    for view in experiments:
        for relation, inverse in relations.items():
            for cited in getattr(view.plan, relation):
                # A name alone means nothing in another ledger: anyone can choose it.
                local = None if cited.ledger else by_id.get(f"{view.ledger}/{cited.experiment}")
                other = by_hash.get(cited.hash) if cited.hash else local
                name = f"{cited.ledger}/{cited.experiment}" if cited.ledger else cited.experiment
                links[view.id].append(Link(relation, name, other.id if other else None))
                if other:
                    links[other.id].append(Link(inverse, view.name, view.id))
    return tuple(
        replace(
            ledger,
            experiments=tuple(replace(view, links=tuple(links[view.id])) for view in ledger.experiments),
        )
        for ledger in ledgers
    )
