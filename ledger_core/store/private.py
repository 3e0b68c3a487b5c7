"""Private texts: in the store alone, never in the folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ledger_core.chain.folder import read_checkpoint
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput
from ledger_core.store.paths import home, store_url
from ledger_core.store.private_file import PrivateFile

Lookup = Callable[[str], PrivateText | None]
TO_MERGE = (
    "If another machine has them, run `science-engine store --copy FILE` there, and `store --merge FILE` here"
)


def merge_private_texts(folder: Path, other: Path) -> int:
    with closing(PrivateFile(home(), read_checkpoint(folder).origin)) as local:
        return local.merge(other)


def copy_private_texts(folder: Path, file: Path) -> int:
    if store_url():
        raise BadInput(f"the private texts of {folder} are in its PostgreSQL store: back that up instead")
    if os.path.lexists(file):
        raise BadInput(f"{file} exists, so nothing was written: move it, or name another file")
    if file.resolve().is_relative_to(folder.resolve()):
        raise BadInput(f"{file} would hold private texts, and {folder} is for publishing: name another")
    with closing(PrivateFile(home(), read_checkpoint(folder).origin)) as local:
        if not local.path.exists():
            raise BadInput(f"this machine has no private texts of {folder}")
        return local.copy_to(file)


@contextmanager
def open_private_texts(folder: Path | str) -> Iterator[Lookup]:
    """Gives `lookup(digest)`. Creates nothing; with no store, every lookup gives None."""
    origin = read_checkpoint(Path(folder)).origin
    url = store_url()
    with ExitStack() as stack:
        local = stack.enter_context(closing(PrivateFile(home(), origin)))
        if url is None:
            yield local.lookup
            return
        from ledger_core.store.postgres import SharedPrivateTexts

        shared = stack.enter_context(closing(SharedPrivateTexts(url, origin)))
        yield lambda digest: local.lookup(digest) or shared.lookup(digest)
