"""Notices connections that an arm opens round the recorder, by Python's audit hooks.

It cannot see a connection that was opened before the question, nor one made by another process, by native
code, over a Unix socket, or by a thread that ran before the question and does not share its context.
"""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from ledger_core.recording.turns import CURRENT, Turn

OWN_PORTS: set[int] = set()
"""Those of the recording proxies in this process."""
_is_recorders: ContextVar[bool] = ContextVar("is_recorders", default=False)
_started_in: WeakKeyDictionary[threading.Thread, Turn] = WeakKeyDictionary()
_resolved: dict[str, set[str]] = {}


@cache
def watch() -> None:
    """A hook cannot be taken out again, so there is one for the process. Outside a turn it does nothing."""
    sys.addaudithook(_observe)
    start = threading.Thread.start

    @wraps(start)
    def start_noting_whose(thread: threading.Thread) -> None:
        if turn := _turn():
            _started_in[thread] = turn
        start(thread)

    # Python 3.11 raises no audit event for a new thread.
    threading.Thread.start = start_noting_whose  # type: ignore[method-assign,assignment]


@contextmanager
def as_the_recorder() -> Iterator[None]:
    token = _is_recorders.set(True)
    try:
        yield
    finally:
        _is_recorders.reset(token)


def _observe(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect":
        address = arguments[1]
        if isinstance(address, tuple) and arguments[0].type == socket.SOCK_STREAM and (turn := _turn()):
            turn.went_round |= not (turn.is_sending_by_hand or _is_expected(turn, address[0], address[1]))


def _turn() -> Turn | None:
    turn = CURRENT.get() or _started_in.get(threading.current_thread())
    if turn is None or _is_recorders.get():
        return None
    # A pool's thread outlives its turn.
    return turn if turn.is_open else next(iter(list(turn.turns.open)), None)


def _is_expected(turn: Turn, ip: str, port: int) -> bool:
    if ip == "127.0.0.1" and port in OWN_PORTS:
        return True
    named = []
    for name in turn.journal.plan.tool_hosts:
        with suppress(ValueError):
            parts = urlsplit(name if "//" in name else f"//{name}")
            named.append((parts.hostname or "", parts.port))

    def is_at(host: str, at: int | None) -> bool:
        return at in (None, port) and _has_address(host, ip)

    # To name the model's own server as a tool must not hide calls to it.
    return any(is_at(*each) for each in named) and not any(
        is_at(*each) for each in list(turn.turns.model_addresses)
    )


def _has_address(host: str, ip: str) -> bool:
    known = _resolved.setdefault(host, {host})
    if ip not in known:
        with suppress(OSError, UnicodeError):
            known.update(str(found[4][0]) for found in socket.getaddrinfo(host, None))
    return ip in known
