"""Transports for httpx and httpx2 clients, which journal every model call.

They inherit from neither library, since Anthropic's SDK refuses any object of httpx's.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Self, TypeVar

import httpx

from ledger_core.errors import LedgerError
from ledger_core.recording.exchange import Exchange, Forward, library_of, off_the_loop
from ledger_core.recording.turns import Turns

T = TypeVar("T")
_BENEATH_THE_RECORDER = (
    "proxy",
    "mounts",
    "transport",
    "trust_env",
    "verify",
    "cert",
    "http1",
    "http2",
    "limits",
)


class Connections:
    """The way out where the agent gives none. Unlike a bare transport, it follows the proxy variables."""

    def __init__(self, **options: Any) -> None:
        self._options, self._making = options, threading.Lock()
        self._clients: dict[ModuleType, httpx.Client] = {}

    def send(self, request: httpx.Request) -> httpx.Response:
        library = library_of(request)
        with self._making:
            if library not in self._clients:
                # Under servers' usual 5 s: a connection that one has just closed would look like a lost call.
                limits = library.Limits(
                    max_connections=None, max_keepalive_connections=64, keepalive_expiry=2
                )
                self._clients[library] = library.Client(**{"limits": limits, **self._options})
        return self._clients[library].send(request, stream=True)

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()


class Transport:
    def __init__(self, turns: Turns, inner: httpx.BaseTransport | Connections) -> None:
        self._turns, self._inner = turns, inner

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        forward = self._inner.send if isinstance(self._inner, Connections) else self._inner.handle_request
        return Exchange(self._turns.current, request, forward).response()

    def close(self) -> None:
        self._inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport:
    def __init__(self, turns: Turns, inner: httpx.AsyncBaseTransport | Connections) -> None:
        self._turns, self._inner = turns, inner

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        forward = self._inner.send if isinstance(self._inner, Connections) else _on_this_loop(self._inner)
        return await response_of(Exchange(self._turns.current, request, forward))

    async def aclose(self) -> None:
        if isinstance(self._inner, Connections):
            self._inner.close()
        else:
            await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def client(turns: Turns, options: dict[str, Any], *, is_async: bool) -> Any:
    """Anthropic's SDK takes only httpx2, and brings it. OpenAI's and Google's take either."""
    library = import_module("httpx2") if find_spec("httpx2") else httpx
    above = {"timeout": float(turns.journal.plan.run.timeout), "follow_redirects": True, **options}
    inner = Connections(**{name: above.pop(name) for name in _BENEATH_THE_RECORDER if name in above})
    if is_async:
        return library.AsyncClient(transport=AsyncTransport(turns, inner), **above)
    return library.Client(transport=Transport(turns, inner), **above)


async def response_of(exchange: Exchange) -> httpx.Response:
    try:
        return await off_the_loop(exchange.response)
    except asyncio.CancelledError:
        with suppress(LedgerError):
            exchange.cancel()
        raise


def _on_this_loop(inner: httpx.AsyncBaseTransport) -> Forward:
    """Lets the recorder's thread send through the agent's own asynchronous transport."""
    loop, loops_thread = asyncio.get_running_loop(), threading.current_thread()

    def wait(work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is loops_thread or not loop.is_running():  # It would wait for ever.
            work.close()
            raise ConnectionAbortedError("the agent left its stream unread")
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def next_of(chunks: AsyncIterator[bytes]) -> bytes | None:
        return await anext(chunks, None)

    def forward(request: httpx.Request) -> httpx.Response:
        if trace := request.extensions.get("trace"):

            async def traced(*step: object) -> None:
                trace(*step)

            request.extensions["trace"] = traced if not asyncio.iscoroutinefunction(trace) else trace
        response = wait(inner.handle_async_request(request))

        def body() -> Iterator[bytes]:
            chunks = response.aiter_bytes()
            try:
                while (chunk := wait(next_of(chunks))) is not None:
                    yield chunk
            finally:
                if loop.is_running() and not response.is_closed:
                    asyncio.run_coroutine_threadsafe(response.aclose(), loop)

        headers = [
            (name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"
        ]
        decoded: httpx.Response = library_of(request).Response(
            response.status_code, headers=headers, extensions=response.extensions, content=body()
        )
        return decoded

    return forward
