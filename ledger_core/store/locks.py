"""Exclusive locks that die with their holder."""

import os
import sys
import time
from pathlib import Path
from typing import Protocol

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_descriptors: set[int] = set()


class Lock(Protocol):
    def release(self) -> None: ...

    def is_held(self) -> bool: ...


def keep_from_children(descriptor: int) -> None:
    """A forked child shares its parent's descriptors, and would keep the lock alive after the parent died."""
    _descriptors.add(descriptor)


def forget_descriptor(descriptor: int) -> None:
    _descriptors.discard(descriptor)


def _drop_in_child() -> None:
    if _descriptors:
        null = os.open(os.devnull, os.O_RDWR)
        while _descriptors:
            os.dup2(null, _descriptors.pop(), inheritable=False)
        os.close(null)


if os.name == "posix":
    os.register_at_fork(after_in_child=_drop_in_child)


class FileLock:
    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor: int | None = descriptor

    @classmethod
    def acquire(cls, path: Path, *, wait: bool) -> "FileLock | None":
        while True:
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
            keep_from_children(descriptor)
            lock = cls(path, descriptor)
            try:
                if _take(descriptor, wait) and lock.is_held():
                    return lock
            except BaseException:
                lock.release()
                raise
            lock.release()
            if not wait:
                return None

    def is_held(self) -> bool:
        """False too once the file is deleted, since someone else can then lock a new one."""
        try:
            return self._descriptor is not None and os.path.samestat(
                os.fstat(self._descriptor), self._path.stat()
            )
        except FileNotFoundError:
            return False

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            forget_descriptor(descriptor)
            os.close(descriptor)


def _take(descriptor: int, wait: bool) -> bool:
    try:
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except (BlockingIOError, PermissionError):
        if wait:
            time.sleep(0.01)
        return False
    return True
