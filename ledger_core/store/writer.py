"""Appending to a ledger. An append that returned is on disk."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.event import Event, Role
from ledger_core.chain.fold import Chain, R
from ledger_core.chain.folder import file_name
from ledger_core.chain.keyring import KEY_ADDED, KEY_REVOKED, KEY_ROTATED, SEALED, UPGRADED
from ledger_core.chain.keys import SigningKey, verifier_key
from ledger_core.chain.line import FORMAT, checked_event, sign_line
from ledger_core.chain.texts import PrivateText
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import BadInput, LedgerError, Refused, StorageFailed
from ledger_core.store.base import Store
from ledger_core.store.failures import cannot_write
from ledger_core.store.git import require_merged
from ledger_core.store.keys import KeySet
from ledger_core.store.locator import StoreLocator
from ledger_core.store.locks import Lock, lock_stem
from ledger_core.store.moves import Tether
from ledger_core.store.replica import Replica
from ledger_core.store.witnessed import WitnessedFolder

_PUBLISH_AFTER_S = 0.75
_SNAPSHOT_WHILE_OPEN = 5000
_SNAPSHOT_AT_CLOSE = 50

_log = logging.getLogger(__name__)


class Writer(Generic[R]):
    """Thread-safe. Any number of processes may write one ledger at once."""

    def __init__(
        self,
        folder: Path | str,
        rules_factory: Callable[[], R],
        *,
        create: bool = False,
        headline: str | None = None,
        keys: KeySet | None = None,
        progress: OnProgress | None = None,
        restore: bool = False,
    ) -> None:
        """`restore` brings back the lines that the folder has lost. Without it, such a folder is refused."""
        self.folder = Path(folder)
        self.locator = locator = StoreLocator(self.folder)
        self._mutex = threading.RLock()
        self._timer: threading.Timer | None = None
        self._locks: list[Lock] = []
        self._store: Store | None = None
        self._closed = self._unpublished = self._must_reconcile = False
        self._tether = Tether()
        self._runs = 0
        """How many blocks of `outlasting_the_folder` are open."""
        self._trouble: LedgerError | None = None
        """Why the folder was left behind in one of them, until it is level again."""
        try:
            with self.guarded():
                if self.folder.is_file():
                    raise BadInput(f"no ledger at {self.folder}: it is a file; give the ledger's folder")
                locator.require_not_kept()
                require_merged(self.folder)
                if not (create or (locator.mirror.path / file_name(0)).exists() or locator.origin()):
                    raise BadInput(f"no ledger at {self.folder}")
                locator.mirror.path.mkdir(parents=True, exist_ok=True)
                with self._folder_locked():
                    self._store = locator.open_store(create=create, headline=headline, keys=keys)
                    self.replica = Replica(
                        locator.mirror,
                        self._store,
                        locator.keys,
                        rules_factory,
                        locator.notes,
                        restore=restore,
                    )
                    self.replica.reconcile(progress)
                self._witnessed = WitnessedFolder(locator.mirror, self._store)
                if not self.replica.chain.size:
                    raise Refused(f"no ledger at {self.folder}, and its store is empty")
        except BaseException:
            self._tether.close()
            if self._store:
                self._store.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(
        self,
        type: str,
        experiment: str | None,
        data: dict[str, Any],
        *,
        private: Sequence[PrivateText] = (),
        checkpoint: bool = True,
        parsed: object = None,
    ) -> Event:
        """Checks, signs and stores one event. One that fails a check leaves the ledger as it was.

        With `checkpoint=False` the folder and the checkpoint follow within about a second. For `parsed`,
        see `sign_line`.
        """
        try_append = partial(self._try_append, type, experiment, data, private, checkpoint, parsed)
        with self.guarded():
            if not checkpoint and self._is_level() and (event := try_append()):
                return event
            with self._levelled():
                while not (event := try_append()):
                    self.replica.catch_up()
                if checkpoint and not self._trouble:
                    with self._warning_of_failure():
                        self._publish()
            return event

    @contextmanager
    def outlasting_the_folder(self) -> Iterator[None]:
        """Inside, what cannot be published is stored all the same: a reply that is paid for comes once."""
        with self._mutex:
            self._runs += 1
        try:
            yield
        finally:
            with self._mutex:
                self._runs -= 1

    def trouble(self) -> LedgerError | None:
        """Inside `outlasting_the_folder`: why the folder cannot be brought level now."""
        with self.guarded():
            if self._trouble or not self._is_level():
                with self._levelled():
                    pass
            return self._trouble

    def state(self) -> R:
        """The rules, caught up with store and folder. Only this writer's own methods change them."""
        with self.guarded():
            return self._current().rules

    def holds(self, role: Role) -> bool:
        with self.guarded():
            return self.locator.keys.current(self._current().keys, role) is not None

    def signer(self, role: Role) -> str:
        """The key that would sign in this role now. Raises Refused if none could."""
        with self.guarded():
            return self._key_for(self._current(), role).verifier.text

    def opener(self) -> str:
        """The key that signed the first line."""
        return self.event(0).signer

    def event(self, seq: int) -> Event:
        with self.guarded():
            if seq < 0 or (seq >= self.replica.chain.size and seq >= self._current().size):
                raise BadInput(f"{self.folder} has no event {seq}")
            return checked_event(self.replica.store.lines(seq, 1)[0])

    def events(self, start: int = 0) -> Iterator[Event]:
        """From `start` to the last event there is when the iteration begins."""
        with self.guarded():
            batches = self.replica.store.batches(start, self._current().size)
        while True:
            with self.guarded():
                batch = next(batches, None)
            if batch is None:
                return
            yield from map(checked_event, batch)

    def private_text(self, digest: str) -> PrivateText | None:
        with self.guarded():
            return self.replica.store.private_text(digest)

    def try_lock(self, name: str) -> Lock | None:
        """None if anyone who shares the store holds it. Freed on release, on close, or if the holder dies."""
        with self.guarded():
            take = partial(self.replica.store.try_lock, name)
            if not (hold := take()):
                return None
            lock = Lock(
                hold, take, self.locator.notes / f"{lock_stem(f'{self.replica.store.origin}/{name}')}.word"
            )
            self._locks = [*(held for held in self._locks if not held.is_released), lock]
            return lock

    def add_key(self, key: str, role: Role) -> Event:
        return self.append(KEY_ADDED, None, {"key": verifier_key(key).text, "role": role})

    def rotate_key(self, old: str, new: str | None = None) -> Event:
        """Replaces `old` with `new`, or with a fresh key that this machine keeps."""
        with self.guarded():
            name = verifier_key(old).name
            if new is None:
                self.signer("owner")
                new = self.locator.keys.keep(SigningKey.generate(name))
            return self.append(KEY_ROTATED, None, {"old": old, "new": verifier_key(new).text})

    def revoke_key(self, key: str) -> Event:
        return self.append(KEY_REVOKED, None, {"key": verifier_key(key).text})

    def seal(self) -> Event:
        return self.append(SEALED, None, {})

    def keep_witnessed(self, seq: int, event_hash: str, suffix: str, text: str) -> None:
        with self.guarded(), self._folder_locked():
            self._witnessed.keep(seq, event_hash, suffix, text)

    def publish(self) -> int:
        """Brings folder and store level, and returns the number of events. Needs no key."""
        with self.guarded(), self._folder_locked():
            self._reconcile()
            self._witnessed.publish(self.replica.chain.size)
            return self.replica.chain.size

    def close(self) -> None:
        with self._mutex:
            if self._closed:
                return
            try:
                if self._timer:
                    self._timer.cancel()
                with self.guarded():
                    if self._unpublished:
                        self._publish_at_close()
                    self.replica.save_snapshot(after=_SNAPSHOT_AT_CLOSE)
            finally:
                self._closed = True
                self._tether.close()
                for lock in self._locks:
                    lock.release()
                self.replica.store.close()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """One thread at a time, and a message in place of any failure of disk or database."""
        with self._mutex:
            if self._closed:
                raise Refused(f"the writer of {self.folder} is closed")
            try:
                yield
            except OSError as error:
                raise self._explained(error) from None
            except Exception as error:
                if (store := self._store) and isinstance(error, store.failures):
                    raise store.explain(error) from None
                raise

    def _key_for(self, chain: Chain[R], role: Role) -> SigningKey:
        if chain.sealed:
            raise Refused(f"{self.folder} is sealed: nothing can be added. Use another ledger's folder.")
        return self.locator.keys.require(chain.keys, role, self.folder)

    def _is_level(self) -> bool:
        replica = self.replica
        is_left_behind = self._runs and self._trouble
        if not is_left_behind and (self._must_reconcile or not replica.mirror.is_as_remembered()):
            return False
        return replica.is_sound and replica.store.is_as_left(replica.chain.size, replica.chain.head)

    def _current(self) -> Chain[R]:
        if not self._is_level() or self.replica.store.size() != self.replica.chain.size:
            with self._levelled():
                pass
        return self.replica.chain

    @contextmanager
    def _folder_locked(self) -> Iterator[None]:
        """Follows a folder that was moved. It makes none anew, which would be a second copy to write to."""
        mirror = self.locator.mirror
        if not mirror.path.is_dir():
            if not ((moved_to := self._tether.leads_to()) and moved_to.name == mirror.path.name):
                raise Refused(
                    f"{mirror.path} is gone. If it was moved, go on in its new place; if it was stashed, "
                    f"bring it back; and otherwise run `science-engine publish {self.folder}`"
                )
            self.locator.follow(moved_to)
            self.folder = self.folder if self.folder.resolve() == moved_to else moved_to
        self._tether.tie(mirror.path)  # Each time, since git replaces folders too.
        with mirror.locked():
            yield

    @contextmanager
    def _levelled(self) -> Iterator[None]:
        """With the fold level with the store; and with the folder locked and level, unless in `_trouble`."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._folder_locked())
                self._reconcile()
                self._witnessed.publish(self.replica.chain.size)
            except (LedgerError, OSError) as error:
                if not self._runs:
                    raise
                self._trouble = self._explained(error) if isinstance(error, OSError) else error
                self.replica.store.reopen()  # These two raise again whatever was the store's own fault.
                self.replica.catch_up()
            yield

    def _explained(self, error: OSError) -> StorageFailed:
        return cannot_write(error.filename or self.folder, error.errno)

    def _reconcile(self) -> None:
        self._must_reconcile = True
        require_merged(self.folder)
        self.replica.reconcile()
        self._must_reconcile = self._unpublished = False
        self._trouble = None

    def _try_append(
        self,
        type: str,
        experiment: str | None,
        data: dict[str, Any],
        private: Sequence[PrivateText],
        checkpoint: bool,
        parsed: object,
    ) -> Event | None:
        """None if another line took its place: another writer's, or the upgrade of an older ledger."""
        chain, store = self.replica.chain, self.replica.store
        key = self._key_for(chain, chain.role(type))
        line, event = sign_line(key, chain.size, chain.head, type, experiment, data, parsed)
        try:
            if event.form == "salted" and chain.format < FORMAT:
                chain.rules.check(event)  # A step that is refused upgrades nothing.
                line, event = sign_line(key, chain.size, chain.head, UPGRADED, None, {"format": FORMAT})
                private = ()
            chain.check(event, chain.head)
        except Refused:
            if store.size() > chain.size:  # It was judged on old news.
                return None
            raise
        self._unpublished = True
        covering = None
        if checkpoint:
            tree = chain.tree.copy()
            tree.add(bytes.fromhex(event.hash))
            covering = Checkpoint.sign(key, chain.origin, tree)
        # A driver that retries after a lost reply meets its own line.
        if not store.save(event.seq, [line], covering, private) and store.lines(event.seq, 1) != [line]:
            return None
        self.replica.take(event)
        if checkpoint or store.is_shared:  # A server's restart frees them, and a lock's file is seldom lost.
            for lock in self._locks:
                lock.regain()
        if self._timer is None and not checkpoint:
            self._timer = threading.Timer(_PUBLISH_AFTER_S, self._publish_later)
            self._timer.start()
        return event if event.type == type else None

    def _publish_at_close(self) -> None:
        try:
            # To catch up first could end the folder on another machine's lines, which no key here can cover.
            if self._is_level():
                with self.guarded(), self._folder_locked():
                    self._publish()
            else:
                self.publish()
        except LedgerError:
            if not self._trouble:
                raise
            # A run's pause has told of it, and must not be hidden by a second error.
            _log.warning("The last events of %s are stored, but not yet published.", self.folder)

    def _publish_later(self) -> None:
        with self._mutex:
            self._timer = None
            if self._unpublished and not (self._closed or self._trouble):
                with self._warning_of_failure(), self._folder_locked():
                    self._publish()

    def _publish(self) -> None:
        require_merged(self.folder)
        self.replica.publish()
        self._unpublished = False
        self.replica.save_snapshot(after=_SNAPSHOT_WHILE_OPEN)

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        """The events are safe in the store. The next append, or the close, publishes or raises."""
        try:
            with self.guarded():
                yield
        except LedgerError as error:
            self._must_reconcile = True
            if self._runs:
                self._trouble = error
            else:
                _log.warning("Stored, but not yet published: %s", error)
