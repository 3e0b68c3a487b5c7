"""Notices connections that an arm opens round the recorder, by Python's audit hooks.

It cannot see a connection that was opened before the question, nor one made by another process, by native
code, over a Unix socket, or by a thread that ran before the question and does not share its context.
For a command's connections, see `agents/connections.py`.
"""

import ipaddress
import os
import socket
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import httpx

from ledger_core.recording.turn import CURRENT, Turn

OWN_PORTS: set[int] = set()
"""Those of the recording proxies in this process."""
_is_recorders: ContextVar[bool] = ContextVar("is_recorders", default=False)
_watches: set["Watch"] = set()
_resolved: dict[str, set[str]] = {}
_DNS_PORTS = (53, 853)
_WEB_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
Place = tuple[str, int | None]
"""A host, and its port if only one is meant."""


class Watch:
    """Over one session's turns, while it is entered."""

    def __init__(self, tool_hosts: Sequence[str]) -> None:
        self._models: set[tuple[str, int]] = set()
        self._tools = _places(tool_hosts)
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

    def add_model(self, *urls: httpx.URL) -> None:
        self._models.update((url.host, url.port or (443 if url.scheme == "https" else 80)) for url in urls)

    def is_the_models(self, ip: str, port: int) -> bool:
        return any(
            at == port and (_has_address(host, ip) or (_is_loopback(host) and _is_loopback(ip)))
            for host, at in list(self._models)
        )

    def is_expected(self, ip: str, port: int, names: Collection[str] = ()) -> bool:
        """`names` are those that the agent looked up to get this address."""
        is_the_proxy = ip == "127.0.0.1" and port in OWN_PORTS
        # To name the model's own server as a tool must not hide calls to it.
        return is_the_proxy or (_is_among(self._tools, ip, port, names) and not self.is_the_models(ip, port))

    def may_be_reached(self, ip: str, port: int, names: Collection[str] = ()) -> bool:
        """By another program, whose own look-ups of names are seen too."""
        is_fine = (
            port in _DNS_PORTS or self.is_expected(ip, port, names) or self._may_lead_to_a_tool(ip, port)
        )
        return is_fine and not self.is_the_models(ip, port)

    def _may_lead_to_a_tool(self, ip: str, port: int) -> bool:
        """Where a connection to this machine's web proxy leads cannot be seen."""
        proxies = (value for name, value in os.environ.items() if name.lower() in _WEB_PROXY_VARIABLES)
        return bool(self._tools) and _is_among(_places(filter(None, proxies)), ip, port)

    def saw(self, ip: str, port: int) -> None:
        if (suspects := self._suspects()) and not self.is_expected(ip, port):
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


def plain_address(host: str) -> str:
    """An IPv6 socket spells an IPv4 address in a way of its own."""
    return host.removeprefix("::ffff:") if "." in host else host


def is_this_machine(ip: str) -> bool:
    """Only an address of its own can be bound to."""
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    with suppress(OSError, UnicodeError), socket.socket(family) as probe:
        probe.bind((ip, 0))
        return True
    return False


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost"


def _places(names: Iterable[str]) -> list[Place]:
    places = []
    for name in names:
        with suppress(ValueError):
            parts = urlsplit(name if "//" in name else f"//{name}")
            places.append((parts.hostname or "", parts.port))
    return places


def _is_among(places: Iterable[Place], ip: str, port: int, names: Collection[str] = ()) -> bool:
    return any(at in (None, port) and (host in names or _has_address(host, ip)) for host, at in places)


def _has_address(host: str, ip: str) -> bool:
    known = _resolved.setdefault(host, {host})
    if ip not in known:
        with suppress(OSError, UnicodeError):
            known.update(str(found[4][0]) for found in socket.getaddrinfo(host, None))
    return ip in known
