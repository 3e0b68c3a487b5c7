"""Starts a command under `keeper.py`, so that it ends with its question even if the run is killed."""

import errno
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ledger_core.designs.base import Launch
from ledger_core.subprocess import forget_descriptor, keep_from_children

# Read now, since the project that holds this package may be moved.
_KEEPER = Path(__file__).with_name("keeper.py").read_text("utf-8")
_OF_THE_MACHINE = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class NotStarted(OSError):
    """The command could not be started, by a fault of its own and not of the machine's."""


@dataclass
class Kept:
    process: "subprocess.Popen[bytes]"
    """The keeper, which ends when the command and its children have."""
    status: int | None = None
    """The command's, after the block."""


@contextmanager
def kept(launch: Launch, given: IO[bytes], answer: IO[bytes], errors: IO[bytes]) -> Iterator[Kept]:
    """Whatever is still running when the block ends is killed."""

    def start(command: list[str], *descriptors: int) -> Kept:
        # In a session of its own, so that Ctrl-C lets it finish its question.
        process = subprocess.Popen(
            command,
            stdin=given,
            stdout=answer,
            stderr=errors,
            cwd=launch.folder,
            env=launch.environment,
            pass_fds=descriptors,
            start_new_session=True,
        )
        return Kept(process)

    if sys.platform == "win32":
        try:
            running = start(launch.command)
        except OSError as error:
            raise _not_started(error.errno) from None
        try:
            yield running
        finally:
            running.process.kill()
            running.status = running.process.wait()
        return
    line, keepers_end = socket.socketpair()
    with line:
        with keepers_end:
            end = keepers_end.fileno()
            running = start([os.path.realpath(sys.executable), "-I", "-S", "-c", _KEEPER, str(end)], end)
        keep_from_children(line.fileno())
        try:
            with suppress(ConnectionError):  # The keeper's status will tell why.
                line.sendall(marshal.dumps((launch.command, launch.environment)))
            yield running
        finally:
            forget_descriptor(line.fileno())
            with suppress(OSError):
                line.shutdown(socket.SHUT_WR)
            running.status = running.process.wait()
        with suppress(EOFError, ConnectionError), line.makefile("rb") as report:
            running.status, code = marshal.load(report)
            if code:
                raise _not_started(code)


def _not_started(code: int | None) -> OSError:
    kind = OSError if code in _OF_THE_MACHINE else NotStarted
    return kind(code, os.strerror(code or errno.EIO))
