"""The way out of a fork or a damaged store: set the store aside, and make a new one from the folder."""

from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from ledger_core.chain.event import Rules
from ledger_core.chain.verify import LedgerReader, Progress
from ledger_core.errors import LedgerError, Refused
from ledger_core.store.home import ledger_home, make_private_folder
from ledger_core.store.opening import Site
from ledger_core.store.publishing import PublishedFolder, Tail
from ledger_core.store.sqlite import SQLiteStore, store_path
from ledger_core.store.streams import Store
from ledger_core.store.writer import Writer


def rebuild(
    folder: Path, rules_factory: Callable[[], Rules], progress: Progress | None = None
) -> Path | None:
    """Returns where the old store's lines were set aside, or None if nothing had to be.

    Nothing is deleted, and private texts stay where they are.
    """
    origin = LedgerReader(folder, rules_factory()).advance(progress=progress).origin
    site = Site(folder)
    try:
        site.snapshot_path.unlink(missing_ok=True)  # So that opening checks every stored line.
        with suppress(Refused), Writer(folder, rules_factory, progress=progress):
            return None
        aside = ledger_home(site.root, origin) / f"set-aside-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
        with site.folder.locked():
            if site.url:
                _set_aside_stream(site.url, site, origin, aside)
            else:
                _set_aside_file(site, origin, aside)
    except OSError as error:
        raise Refused(f"cannot write {error.filename or folder}: {error.strerror}") from None
    Writer(folder, rules_factory, progress=progress).close()
    return aside


def _set_aside_stream(url: str, site: Site, origin: str, aside: Path) -> None:
    from ledger_core.store.postgres import PostgresStore, explained

    site.claim_name(url, origin)
    with explained(url), closing(PostgresStore(url, site.root, origin)) as store:
        _export(store, aside)
        store.set_aside(aside.name)


def _set_aside_file(site: Site, origin: str, aside: Path) -> None:
    make_private_folder(aside)
    # A store too damaged to read is still moved.
    with suppress(LedgerError, *SQLiteStore.failures), closing(site.connect(origin)) as store:
        _export(store, aside)
    path = store_path(site.root, origin, site.folder.path)
    # Beside the exported folder and not in it, since that may be shown to others.
    for file in sorted(path.parent.glob(f"{path.name}*")):
        file.rename(aside.with_name(f"{aside.name}-{file.name}"))


def _export(store: Store, aside: Path) -> None:
    """As a ledger's folder, which `verify`, `list` and `show` can read."""
    make_private_folder(aside)
    store.share_private_texts()
    size = store.size()
    PublishedFolder(aside).write(Tail(None, 0, 0), store.batches(0, size), store.checkpoint(size))
