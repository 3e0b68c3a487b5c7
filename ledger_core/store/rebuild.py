"""Going on from the folder: after a fork, a merge conflict, a change of branch, or damage to the store."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ledger_core.chain.event import Rules
from ledger_core.chain.folder import VerificationFailed, named
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import Refused, StorageFailed
from ledger_core.store.base import Store
from ledger_core.store.failures import cannot_write
from ledger_core.store.forks import Forks
from ledger_core.store.locator import StoreLocator
from ledger_core.store.reader import LedgerReader
from ledger_core.store.replica import SNAPSHOT, Replica
from ledger_core.store.sqlite import store_path

_log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    kept: list[Path]
    """New ledgers beside the folder, with the signed events that it lacks."""
    old_store: str | None
    """Where the store was set aside, if it had to be."""


def rebuild(folder: Path, rules_factory: Callable[[], Rules], progress: OnProgress | None = None) -> Rebuilt:
    """No signed event is dropped, and private texts stay where they are."""
    folder, locator = named(folder), StoreLocator(folder)
    locator.require_not_kept()

    def level() -> None:
        (locator.notes / SNAPSHOT).unlink(missing_ok=True)  # So that every stored line is checked.
        with _opened(locator.open_store(create=False, headline=None)) as store:
            Replica(locator.mirror, store, locator.keys, rules_factory, locator.notes).reconcile(progress)

    def gather(origin: str) -> None:
        try:
            with _opened(locator.connect(origin)) as store:
                forks.gather_from(store, locator.keys)
        except StorageFailed:
            raise
        except (Refused, VerificationFailed) as error:
            _log.warning("The old store is too damaged to give a ledger: %s", error)

    try:
        with locator.mirror.locked(), TemporaryDirectory(prefix=".rebuild-", dir=folder.parent) as scratch:
            forks = Forks(folder, Path(scratch), rules_factory, progress)
            forks.gather_from_git()
            origin = LedgerReader(folder, rules_factory(), mid_merge=True).advance(progress=progress).origin
            if (earlier := locator.last_origin()) and earlier != origin:
                gather(earlier)
            try:
                level()
                return Rebuilt(forks.keep(), None)
            except StorageFailed:  # A full disk or an absent server says nothing against the store.
                raise
            except Refused:
                gather(origin)
            rebuilt = Rebuilt(forks.keep(), _set_aside(locator, origin))
            level()
            return rebuilt
    except OSError as error:
        raise cannot_write(error.filename or folder, error.errno) from None


@contextmanager
def _opened(store: Store) -> Iterator[Store]:
    with closing(store):
        try:
            yield store
        except store.failures as error:
            raise store.explain(error) from None


def _set_aside(locator: StoreLocator, origin: str) -> str:
    label = f"set-aside-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    if locator.url:
        from ledger_core.store.postgres import PostgresStore

        locator.claim_name(locator.url, origin)
        with _opened(store := PostgresStore(locator.url, locator.root, origin)):
            store.set_aside(label)
        return f"{store.where}, as {label}"
    path = store_path(locator.root, origin, locator.mirror.path)
    for file in sorted(path.parent.glob(f"{path.name}*")):
        file.rename(file.with_name(f"{label}-{file.name}"))
    return str(path.with_name(f"{label}-{path.name}"))
