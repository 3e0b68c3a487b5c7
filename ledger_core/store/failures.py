"""What to say when a disk takes no more."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger_core.errors import StorageFailed

# What is wrong, the same for the ledger, and what to do.
_NO_ROOM = {
    errno.ENOSPC: ("the disk is full", "the disk was full", "Make room"),
    errno.EDQUOT: ("the disk quota is used up", "the disk quota was used up", "Make room"),
    errno.EFBIG: (
        "the limit on a file's size is reached",
        "a file reached its size limit",
        "Raise the limit",
    ),
}


def cannot_write(path: Path | str, code: int | None) -> StorageFailed:
    if code in _NO_ROOM:
        cause, public_cause, remedy = _NO_ROOM[code]
        return StorageFailed(f"cannot write {path}: {cause}. {remedy}, and try again.", public_cause)
    cause = os.strerror(code or errno.EIO)
    return StorageFailed(f"cannot write {path}: {cause}", f"a file could not be written ({cause})")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error of a write or a sync names no file by itself."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise
