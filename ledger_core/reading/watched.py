"""Ledgers that visitors look at: an experiment is audited once one asks for it, and that is remembered."""

import time
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import NamedTuple, Self

from ledger_core.chain.folder import find_ledgers
from ledger_core.chain.verify import OnProgress
from ledger_core.reading.attempts import citations, joined_to
from ledger_core.reading.copies import copies_among
from ledger_core.reading.ledger import Follower, LedgerView, is_wanted
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.store.cache import Cache

SECONDS_BETWEEN_WRITES = 300


class _Cached(NamedTuple):
    follower: Follower
    checked: int
    time: float


class WatchedLedgers(LedgerSet):
    """It reads no private text, and leaves out a ledger that is a copy of another."""

    def __init__(
        self, path: Path | str, cache: Cache | None, find: Callable[[Path], list[Path]] = find_ledgers
    ) -> None:
        super().__init__(path, find=find)
        self.copies: dict[str, str] = {}
        """The name of each ledger that is left out, and of the one that holds its lines."""
        self.is_blank = True
        """Whether no ledger fails, and none holds more than trial calls."""
        self._wanted = set()
        self._cache = cache
        self._cached: dict[Path, _Cached] = {}

    def read(self, name: str | None, progress: OnProgress | None = None) -> Self:
        """Refreshes, and from now on audits the experiments of this name too. None stands for all."""
        with self._lock:
            known = {view.id for view in self.experiments}
            had_all = self._wanted is None
            self._wanted = None if had_all or name is None else {*known, name.rpartition("/")[2]}
            self.refresh(progress)
            if self._cache:
                self._remember(self._cache, is_wider=not had_all and len(self.experiments) > len(known))
        return self

    def _read(self, folders: Sequence[Path], progress: OnProgress | None) -> list[LedgerView]:
        self._cached = {folder: self._cached[folder] for folder in folders if folder in self._cached}
        for folder in folders:
            if self._cache and folder not in self._followers:
                self._recall(self._cache, folder)
        ledgers = super()._read(folders, progress)
        if self._wanted is not None and (kin := _kin(ledgers, self._wanted)):
            self._wanted = self._wanted | kin
            ledgers = super()._read(folders, progress)
        # The other sides of a ledger that was named alone are not shown, so they stand for no copy.
        shown = [
            each for each in ledgers if each.folder.is_relative_to(self.path) or self.path not in folders
        ]
        copies = copies_among(shown)
        self.copies = {copy.name: original.name for copy, original in copies.items()}
        self.is_blank = all(map(_is_blank, shown))
        return [ledger for ledger in ledgers if ledger not in copies]

    def _recall(self, cache: Cache, folder: Path) -> None:
        """Like any follower, it goes on only if the files still hold the bytes that it read."""
        if isinstance(follower := cache.get(folder), Follower):
            self._followers[folder] = follower
            self._cached[folder] = _Cached(follower, follower.checked(), -SECONDS_BETWEEN_WRITES)

    def _remember(self, cache: Cache, *, is_wider: bool) -> None:
        """At once after a long piece of work, and seldom while a ledger only grows."""
        for folder, follower in self._followers.items():
            last, now = self._cached.get(folder), _Cached(follower, follower.checked(), time.monotonic())
            if last and last.follower is follower:
                is_time = is_wider or now.time - last.time >= SECONDS_BETWEEN_WRITES
                if last.checked == now.checked or not is_time:
                    continue
            if not follower.has_failed:
                cache.put(folder, follower)
                self._cached[folder] = now


def _kin(ledgers: Sequence[LedgerView], wanted: Set[str]) -> set[str]:
    """The further experiments that citations join to the wanted ones, whose results are shown with theirs."""
    every = [view for ledger in ledgers for view in ledger.experiments]
    chosen = {view.id for view in every if is_wanted(wanted, view.ledger, view.name)}
    return joined_to(chosen, citations(every)) - chosen


def _is_blank(ledger: LedgerView) -> bool:
    """As a `run` leaves it that fails before it has preregistered anything."""
    return not ledger.failure and all(view.state(None) == "tried" for view in ledger.experiments)
