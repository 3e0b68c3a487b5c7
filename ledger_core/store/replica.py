"""Keeps three things in step: the store, the folder, and the fold in memory.

- A line enters the fold only once it is checked, wherever it came from.
- A line enters the folder only from the store, and only once it is in the fold.
- Store and folder must agree before either is written. Neither ever overwrites the other.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.event import Event
from ledger_core.chain.fold import Chain, R
from ledger_core.chain.folder import CHECKPOINT, VerificationFailed, failure_at
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import LedgerError, NeedsNewerRelease, Refused
from ledger_core.store.agreement import Agreement
from ledger_core.store.base import Store
from ledger_core.store.keys import HeldKeys
from ledger_core.store.mirror import Mirror, Tail
from ledger_core.store.paths import write_private
from ledger_core.store.two_cores import TwoCores

SNAPSHOT = "snapshot"


class Replica(Generic[R]):
    def __init__(
        self,
        mirror: Mirror,
        store: Store,
        keys: HeldKeys,
        rules_factory: Callable[[], R],
        notes: Path,
        *,
        restore: bool = False,
    ) -> None:
        self.mirror, self.store, self._keys = mirror, store, keys
        self._rules_factory = rules_factory
        self._snapshot_path = notes / SNAPSHOT
        self._agreement = Agreement(mirror, store, notes / f"level-{store.origin[-16:]}", restore=restore)
        self._snapshot_size = 0
        self._load_snapshot()

    def take(self, event: Event) -> None:
        """Adds a checked event to the fold."""
        self.is_sound = False  # It stays so if an interrupt cuts the next step in half.
        self.chain.apply(event)
        self.is_sound = True

    def catch_up(self, progress: OnProgress | None = None) -> None:
        """Brings the fold level with the store."""
        if not self.is_sound:
            self._load_snapshot()
        size = self.store.size()
        if self.chain.size and self.store.hash_at(self.chain.size - 1) != self.chain.head:
            self._start_afresh()
        try:
            with TwoCores() as cores:
                for batch in self.store.batches(self.chain.size, size):
                    for event, prev in cores.check_lines(batch):
                        self.chain.check(event, prev)
                        self.take(event)
                    if progress:
                        progress(self.chain.size, size)
            if self.chain.size < size:
                raise Refused("the line is missing")
        except LedgerError as error:
            place = f"the store {self.store.where}, event {self.chain.size}: {error}"
            if isinstance(error, NeedsNewerRelease):
                raise NeedsNewerRelease(place) from None
            raise Refused(f"{place}. `rebuild` makes a new store from the folder.") from None

    def reconcile(self, progress: OnProgress | None = None) -> None:
        """Brings all three level. The caller holds the folder's lock."""
        self.store.reopen()
        while True:
            self.catch_up(progress)
            published = self.mirror.checkpoint()
            tail = self.mirror.tail()
            if not self._agreement.check(tail) and tail.size <= self.chain.size:
                break
            with TwoCores() as cores:
                self._import(tail, published, cores, progress)
        self._publish(tail, published)

    def publish(self) -> None:
        """Publishes the fold's lines and leaves the fold alone. The caller holds the folder's lock."""
        published = self.mirror.checkpoint()
        tail = self.mirror.tail()
        if not self._agreement.check(tail) and self.is_sound and tail.size <= self.chain.size:
            self._publish(tail, published)

    def save_snapshot(self, *, after: int) -> None:
        """Only saves time at the next opening, so a failure to write it is no failure."""
        if self.is_sound and self.chain.size - self._snapshot_size >= after:
            snapshot = self.chain.snapshot()
            with suppress(OSError):
                write_private(self._snapshot_path, self._snapshot_digest(snapshot) + snapshot)
            self._snapshot_size = self.chain.size

    def _publish(self, tail: Tail, published: Checkpoint | None) -> None:
        chain = self.chain
        if published:
            self._check_published(published)
        best = self.store.checkpoint(chain.size)
        if chain.size and (best is None or best.size < chain.size):
            if published and published.size == chain.size:
                best = published
            elif key := self._keys.find(chain.last_signer):
                best = Checkpoint.sign(key, chain.origin, chain.tree)
            if best and best.size == chain.size:
                self.store.save(chain.size, [], best)
        if best and published and best.size <= published.size:
            best = None
        written = {}
        if best or tail.size < chain.size:
            self.store.share_private_texts()
            written = self.mirror.write(tail, self.store.batches(tail.size, chain.size), best)
        self._agreement.note(chain.size, chain.head, written)
        self.mirror.remember()

    def _check_published(self, published: Checkpoint) -> None:
        """A checkpoint that speaks against the lines is evidence, and is never replaced."""
        try:
            published.check_origin(self.store.origin)
            if published.size > self.chain.size:
                raise Refused(
                    f"it covers {published.size} lines and only {self.chain.size} are in the folder or the "
                    "store. Restore the missing lines (from git, say) before writing"
                )
            if published.size == self.chain.size:
                self.chain.check_checkpoint(published)
        except Refused as error:
            raise failure_at(self.mirror.path, CHECKPOINT, None, error) from None

    def _import(
        self, tail: Tail, published: Checkpoint | None, cores: TwoCores, progress: OnProgress | None
    ) -> None:
        """Checks and stores the lines that only the folder has. Stops early if another writer does."""
        for name, number, lines in self.mirror.lines_from(self.chain.size):
            start, met = self.chain.size, None
            self.is_sound = False  # The fold runs ahead of the store until the batch is saved.
            try:
                for event, prev in cores.check_lines(lines):
                    self.chain.check(event, prev)
                    self.chain.apply(event)
                    if published and published.size == self.chain.size:
                        self._check_published(met := published)
            except VerificationFailed:
                raise
            except LedgerError as error:
                raise failure_at(self.mirror.path, name, number + self.chain.size - start, error) from None
            if not self.store.save(start, lines, met):
                return
            self.is_sound = True
            if progress:
                progress(self.chain.size, max(tail.size, self.chain.size))
        if self.chain.size < tail.size:
            raise Refused(f"{self.mirror.path}: lines are missing or out of order; `verify` says where")

    def _start_afresh(self) -> None:
        self.chain = Chain(self._rules_factory())
        self._snapshot_size = 0
        self.is_sound = True

    def _load_snapshot(self) -> None:
        self._start_afresh()
        try:
            saved = self._snapshot_path.read_bytes()
            if saved[:32] == self._snapshot_digest(saved[32:]):
                self.is_sound = False
                self.chain.restore(saved[32:])
                self._snapshot_size, self.is_sound = self.chain.size, True
        except (OSError, ValueError):
            self._start_afresh()

    def _snapshot_digest(self, snapshot: bytes) -> bytes:
        kind = f"snapshot/1 {type(self.chain.rules).__qualname__}\n"
        return hashlib.sha256(kind.encode() + snapshot).digest()
