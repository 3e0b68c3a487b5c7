"""Notices connections that an arm opens round the recorder, by Python's audit hooks.

It cannot see a connection that was opened before the question, nor one made by another process, by native
code, over a Unix socket, or by a thread that ran before the question and does not share its context.
"""

import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from ledger_core.recording.turn import CURRENT, Turn

OWN_PORTS: set[int] = set()
"""Those of the recording proxies in this process."""
_is_recorders: ContextVar[bool] = ContextVar("is_recorders", default=False)
_watches: set["Watch"] = set()
_resolved: dict[str, set[str]] = {}


class Watch:
    """Over one session's turns, while it is entered."""

    def __init__(self, tool_hosts: Sequence[str]) -> None:
        self.model_addresses: set[tuple[str, int]] = set()
        self._tools: list[tuple[str, int | None]] = []
        for name in tool_hosts:
            with suppress(ValueError):
                parts = urlsplit(name if "//" in name else f"//{name}")
                self._tools.append((parts.hostname or "", parts.port))
        self._open: frozenset[Turn] = frozenset()
        self._open_at_birth: WeakKeyDictionary[threading.Thread, frozenset[Turn]] = WeakKeyDictionary()

    def __enter__(self) -> None:
        _add_the_hook()
        _watches.add(self)

    def __exit__(self, *_: object) -> None:
        _watches.discard(self)

    def add(self, turn: Turn) -> None:
        self._note_new_threads()
        self._open_at_birth[threading.current_thread()] = frozenset()  # It puts questions, so is no agent's.
        self._open |= {turn}

    def remove(self, turn: Turn) -> None:
        self._note_new_threads()
        self._open -= {turn}

    def saw(self, ip: str, port: int) -> None:
        if (suspects := self._suspects()) and not self._is_expected(ip, port):
            is_journalled = any(turn.calls_by_hand for turn in suspects)
            for turn in suspects:
                turn.went_round |= not is_journalled

    def _note_new_threads(self) -> None:
        for thread in threading.enumerate():
            self._open_at_birth.setdefault(thread, self._open)

    def _suspects(self) -> frozenset[Turn]:
        """The turn in this thread's context; failing that, each that could have started the thread."""
        opened, turn = self._open, CURRENT.get()
        if turn and turn.session.traffic is not self:
            return frozenset()
        starters = frozenset([turn]) if turn else self._open_at_birth.get(threading.current_thread(), opened)
        return starters and (starters & opened or opened)  # A pool's thread outlives its turn.

    def _is_expected(self, ip: str, port: int) -> bool:
        def is_among(addresses: Sequence[tuple[str, int | None]]) -> bool:
            return any(at in (None, port) and _has_address(host, ip) for host, at in addresses)

        is_the_proxy = ip == "127.0.0.1" and port in OWN_PORTS
        # To name the model's own server as a tool must not hide calls to it.
        return is_the_proxy or (is_among(self._tools) and not is_among(list(self.model_addresses)))


@contextmanager
def as_the_recorder() -> Iterator[None]:
    token = _is_recorders.set(True)
    try:
        yield
    finally:
        _is_recorders.reset(token)


@cache
def _add_the_hook() -> None:
    """A hook cannot be taken out again, so there is one for the process. Outside a run it does nothing."""
    sys.addaudithook(_observe)


def _observe(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and not _is_recorders.get():
        sock, address = arguments
        if isinstance(address, tuple) and sock.type == socket.SOCK_STREAM:
            for watch in list(_watches):
                watch.saw(address[0], address[1])


def _has_address(host: str, ip: str) -> bool:
    known = _resolved.setdefault(host, {host})
    if ip not in known:
        with suppress(OSError, UnicodeError):
            known.update(str(found[4][0]) for found in socket.getaddrinfo(host, None))
    return ip in known
