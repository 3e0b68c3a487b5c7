"""The ledger that a run would open, to be asked about a plan with nothing written, locked or made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ledger_core.chain.event import Event
from ledger_core.chain.folder import is_ledger, named
from ledger_core.chain.texts import PrivateText
from ledger_core.recording.ledger import Ledger
from ledger_core.recording.neighbours import experiments_in, ledgers_in
from ledger_core.recording.outlines import Outline, outline_of
from ledger_core.recording.own_ledger import FIRST, place_of_own_ledger
from ledger_core.recording.plans import PlanSource, read_plan
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.plan import Plan
from ledger_core.store.locator import StoreLocator
from ledger_core.store.private import Lookup, open_private_texts
from ledger_core.store.writer import Writer

_NEXT_RUN = FIRST.with_name("(next run)")
"""Stands for the empty ledger that a series makes for each run."""


@contextmanager
def preview(plan: Plan, folder: Path | None) -> Iterator[Ledger | None]:
    """None if there is no ledger there, and none beside it whose attempts would count."""
    folder = _NEXT_RUN if plan.series else folder or place_of_own_ledger()
    if not (is_ledger(folder) or ledgers_in(named(folder).parent)):
        yield None
        return
    with ExitStack() as stores:
        yield _Preview(_FolderAlone(folder, plan.series, stores))


class _Preview(Ledger):
    def __init__(self, reader: "_FolderAlone") -> None:
        self._writer = reader

    def _to_record(self, source: PlanSource) -> Plan:
        return read_plan(source)  # A series' next run has no name yet.


class _FolderAlone(Writer[Lifecycle]):
    """A writer's reading methods. A real one would make a store, and bring the folder level with it."""

    def __init__(self, folder: Path, series: str | None, stores: ExitStack) -> None:
        self.folder, self.locator, self._series = folder, StoreLocator(folder), series
        self._outline = Outline(folder)
        self._lookup: Lookup = lambda _: None
        if is_ledger(folder):
            self._outline = outline_of(folder, self.locator.keys)
            if self._outline.failure:
                raise self._outline.failure
            self._lookup = stores.enter_context(open_private_texts(folder))

    def opener(self) -> str:
        """Of the series' earlier runs, whose key would open the next. Only a series is told by its key."""
        for folder in ledgers_in(self.folder.parent) if self._series else ():
            for each in experiments_in(outline_of(folder, self.locator.keys)):
                if each.plan and each.plan.series == self._series:
                    return each.event(0).signer
        return ""

    def state(self) -> Lifecycle:
        return self._outline.lifecycle

    def event(self, seq: int) -> Event:
        return self._outline.events[seq]

    def private_text(self, digest: str) -> PrivateText | None:
        return self._lookup(digest)
