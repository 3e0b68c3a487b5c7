"""The reader's own cache folder. An entry that is missing, damaged or cannot be written costs only time."""

import gc
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydantic

from ledger_core.store.paths import cache_home, write_private

MOST_BYTES = 500_000_000

_PACKAGE = Path(__file__).parents[1]
_SEAL_BYTES = hashlib.sha256().digest_size
_log = logging.getLogger(__name__)


class Cache:
    """One object for each ledger's folder, which only the code that kept it gets back."""

    def __init__(self) -> None:
        self._home = cache_home() / "verified"
        self._code = _digest_of_the_code()

    def get(self, folder: Path) -> object:
        try:
            with (entry := self._entry(folder)).open("rb") as file:
                # Unpickling can run code, so it takes no file that another user, or git, has put there.
                if not _is_private(os.fstat(file.fileno())):
                    return None
                seal, pickled = file.read(_SEAL_BYTES), file.read()
            if seal != self._seal(entry, pickled):
                return None
            os.utime(entry)
            with _without_collections():
                return pickle.loads(pickled)
        except Exception as error:
            _log.debug("Nothing is remembered of %s: %r", folder, error)
            return None

    def put(self, folder: Path, kept: object) -> None:
        try:
            entry = self._entry(folder)
            with _without_collections():
                pickled = pickle.dumps(kept, pickle.HIGHEST_PROTOCOL)
            write_private(entry, self._seal(entry, pickled) + pickled)
            self._drop_the_least_used()
        except Exception as error:
            _log.warning("The next start will check %s again, since it cannot be cached: %s", folder, error)

    def _entry(self, folder: Path) -> Path:
        if self._home.is_relative_to(folder.resolve()):
            raise PermissionError("the cache would be inside the ledger's folder")
        # As it was given too, since that is how the kept object will look for the files.
        return self._home / hashlib.sha256(bytes(folder.resolve()) + b"\0" + bytes(folder)).hexdigest()[:32]

    def _seal(self, entry: Path, pickled: bytes) -> bytes:
        return hashlib.sha256(self._code + entry.name.encode() + pickled).digest()

    def _drop_the_least_used(self) -> None:
        entries = {entry: entry.stat() for entry in self._home.iterdir()}
        room = MOST_BYTES
        for entry in sorted(entries, key=lambda entry: entries[entry].st_mtime_ns, reverse=True):
            if (room := room - entries[entry].st_size) < 0:
                entry.unlink(missing_ok=True)


def _digest_of_the_code() -> bytes:
    """Any other code might verify, grade or label differently."""
    digest = hashlib.sha256(f"{sys.version} {pydantic.VERSION}".encode())
    for file in sorted(_PACKAGE.rglob("*.py")):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.digest()


def _is_private(status: os.stat_result) -> bool:
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


@contextmanager
def _without_collections() -> Iterator[None]:
    """The collector would go over a long run's objects again and again, and find no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
