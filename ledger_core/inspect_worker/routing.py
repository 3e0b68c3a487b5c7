"""Leads each request for a model to its own sample's address on the recording proxy.

Inspect's hooks see only its own generations. The clients' way out sees a compaction too, and a tool that
uses a provider's SDK itself.
"""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ledger_core.inspect_worker.messages import NOWHERE


@dataclass
class Phase:
    """The solvers' part of one sample, or the scorers'."""

    routes: dict[str, str]
    requests: int = 0
    generations: int = 0
    mistake: str | None = None
    last_request: Context | None = None
    connections: set[tuple[str, int]] = field(default_factory=set)


PHASE: ContextVar[Phase | None] = ContextVar("phase", default=None)


class Unroutable(Exception):
    pass


def route_every_request() -> None:
    for library in map(import_module, filter(find_spec, ("httpx", "httpx2"))):
        for client in (library.Client, library.AsyncClient):
            client.send = _routing_httpx(client.send, library.URL)
    session = import_module("aiohttp").ClientSession  # Google's SDK uses it.
    session._request = _routing_aiohttp(session._request)  # noqa: SLF001
    submit = ThreadPoolExecutor.submit

    def in_its_samples_context(pool: Any, work: Any, /, *given: Any, **named: Any) -> Any:
        return submit(pool, copy_context().run, work, *given, **named)

    ThreadPoolExecutor.submit = in_its_samples_context  # type: ignore[method-assign]
    sys.addaudithook(_note_a_connection)


def note_a_generation(model: str) -> None:
    if phase := PHASE.get():
        phase.generations += 1
        if phase.generations > phase.requests:
            phase.mistake = (
                f"it called {model}, which does not go through the recorder. Every model must be on the "
                "plan's server, or for a scorer on the judge's"
            )


def _routing_httpx(send: Any, as_url: Any) -> Any:
    def routing(client: Any, request: Any, **options: Any) -> Any:
        if (url := str(request.url)).startswith(NOWHERE):
            request.url = as_url(_routed(url))
        return send(client, request, **options)

    return routing


def _routing_aiohttp(send: Any) -> Any:
    def routing(session: Any, method: str, url: Any, **options: Any) -> Any:
        return send(session, method, _routed(str(url)) if str(url).startswith(NOWHERE) else url, **options)

    return routing


def _routed(url: str) -> str:
    if (phase := PHASE.get()) is None:
        raise Unroutable(
            "the task called a model outside any sample, so no arm could be charged. "
            "A thread that it starts needs contextvars.copy_context().run"
        )
    wire, _, rest = url.removeprefix(f"{NOWHERE}/").partition("/")
    if wire not in phase.routes:
        phase.mistake = (
            f'it called a model by wire = "{wire}", and its server has another. Only a scorer may, once the '
            f'solvers are done: write grader = {{ model = "NAME", wire = "{wire}" }}'
        )
        raise Unroutable(phase.mistake)
    phase.requests += 1
    phase.last_request = copy_context()
    return f"{phase.routes[wire]}/{rest}"


def _note_a_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (phase := PHASE.get()):
        sock, address = arguments
        if isinstance(address, tuple) and sock.type == socket.SOCK_STREAM:
            phase.connections.add((address[0], address[1]))
