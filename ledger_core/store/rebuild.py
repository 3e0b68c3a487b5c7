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
from ledger_core.chain.verify import Progress
from ledger_core.errors import Refused, StorageFailed
from ledger_core.store.failures import cannot_write
from ledger_core.store.opening import Site
from ledger_core.store.reader import LedgerReader
from ledger_core.store.replica import SNAPSHOT, Replica
from ledger_core.store.sides import Sides
from ledger_core.store.sqlite import store_path
from ledger_core.store.streams import Store

_log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    kept: list[Path]
    """New ledgers beside the folder, with the signed events that it lacks."""
    old_store: str | None
    """Where the store was set aside, if it had to be."""


def rebuild(folder: Path, rules_factory: Callable[[], Rules], progress: Progress | None = None) -> Rebuilt:
    """No signed event is dropped, and private texts stay where they are."""
    folder, site = named(folder), Site(folder)
    site.require_not_kept()

    def level() -> None:
        (site.notes / SNAPSHOT).unlink(missing_ok=True)  # So that every stored line is checked.
        with _opened(site.open_store(create=False, headline=None)) as store:
            Replica(site.folder, store, site.keys, rules_factory, site.notes).reconcile(progress)

    def gather(origin: str) -> None:
        try:
            with _opened(site.connect(origin)) as store:
                sides.gather_from(store, site.keys)
        except StorageFailed:
            raise
        except (Refused, VerificationFailed) as error:
            _log.warning("The old store is too damaged to give a ledger: %s", error)

    try:
        with site.folder.locked(), TemporaryDirectory(prefix=".rebuild-", dir=folder.parent) as scratch:
            sides = Sides(folder, Path(scratch), rules_factory, progress)
            sides.gather_from_git()
            origin = LedgerReader(folder, rules_factory(), mid_merge=True).advance(progress=progress).origin
            if (earlier := site.last_origin()) and earlier != origin:
                gather(earlier)
            try:
                level()
                return Rebuilt(sides.keep(), None)
            except StorageFailed:  # A full disk or an absent server says nothing against the store.
                raise
            except Refused:
                gather(origin)
            rebuilt = Rebuilt(sides.keep(), _set_aside(site, origin))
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


def _set_aside(site: Site, origin: str) -> str:
    label = f"set-aside-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    if site.url:
        from ledger_core.store.postgres import PostgresStore

        site.claim_name(site.url, origin)
        with _opened(store := PostgresStore(site.url, site.root, origin)):
            store.set_aside(label)
        return f"{store.where}, as {label}"
    path = store_path(site.root, origin, site.folder.path)
    for file in sorted(path.parent.glob(f"{path.name}*")):
        file.rename(file.with_name(f"{label}-{file.name}"))
    return str(path.with_name(f"{label}-{path.name}"))
