"""Exclusive locks that die with their holder."""

import base64
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

from filelock import lock_descriptor

from ledger_core.errors import Refused
from ledger_core.store.paths import make_private_folder
from ledger_core.subprocess import forget_descriptor, keep_from_children

_WORD = "word-"
_WORD_BYTES = 180  # In base64, it fits a file's name.


class Hold(Protocol):
    """What a store gives for a lock: a locked file, or a connection."""

    def release(self) -> None: ...

    def is_held(self) -> bool: ...


class Lock:
    """Thread-safe. A word left with it stays on this machine, as the name of an empty file."""

    def __init__(self, hold: Hold, take: Callable[[], Hold | None], word_folder: Path) -> None:
        self._hold, self._take, self._word_folder = hold, take, word_folder
        self._mutex = threading.RLock()
        self.is_released = False
        with suppress(OSError):  # Made now, since renaming it is all that a full disk will allow.
            make_private_folder(word_folder)
            if self._word_file() is None:
                (word_folder / _WORD).touch(0o600)

    def is_held(self) -> bool:
        with self._mutex:
            return self._hold.is_held()

    def regain(self) -> bool:
        """Takes it again if it was lost. False if released, held by another, or its store is out of reach."""
        with self._mutex:
            if self.is_released:
                return False
            if self._hold.is_held():
                return True
            self._hold.release()
            with suppress(Refused, OSError):
                if hold := self._take():
                    self._hold = hold
                    return True
            return False

    def release(self) -> None:
        with self._mutex:
            self.is_released = True
            self._hold.release()

    def leave_word(self, cause: str) -> None:
        """For the next holder, up to 180 bytes. Needs no free space, and raises nothing."""
        encoded = base64.urlsafe_b64encode(cause.encode(errors="replace")[:_WORD_BYTES]).decode()
        with suppress(OSError):
            if file := self._word_file():
                file.rename(file.with_name(_WORD + encoded))

    def word_left(self) -> str | None:
        """What an earlier holder left. Reading clears it."""
        with suppress(OSError, ValueError):
            if (file := self._word_file()) and (encoded := file.name.removeprefix(_WORD)):
                file.rename(file.with_name(_WORD))
                return base64.urlsafe_b64decode(encoded).decode(errors="ignore")
        return None

    def _word_file(self) -> Path | None:
        return next(self._word_folder.glob(f"{_WORD}*"), None)


def lock_stem(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]


class FileLock:
    """On a file or a folder. `filelock.FileLock` takes no folder, and cannot tell if its file is gone."""

    def __init__(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
        keep_from_children(descriptor)
        self._path, self._descriptor, self._opened = path, descriptor, os.fstat(descriptor)
        self._is_open = True

    @classmethod
    def acquire(cls, path: Path, *, wait: bool) -> "FileLock | None":
        while True:
            with ExitStack() as unless_held:
                lock = cls(path)
                unless_held.callback(lock.release)
                if lock_descriptor(lock._descriptor, blocking=wait, poll_interval=0.005) and lock.is_held():
                    unless_held.pop_all()
                    return lock
            if not wait:
                return None

    def is_held(self) -> bool:
        """False too once the file is deleted, since someone else can then lock a new one."""
        try:
            return self._is_open and os.path.samestat(self._opened, self._path.stat())
        except FileNotFoundError:
            return False

    def release(self) -> None:
        if self._is_open:
            self._is_open = False
            forget_descriptor(self._descriptor)
            os.close(self._descriptor)
