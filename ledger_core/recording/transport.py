"""The transport for httpx and httpx2 clients, which journals every model call.

It inherits from neither library, since Anthropic's SDK refuses any object of httpx's.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self, TypeVar

import httpx

from ledger_core.errors import LedgerError
from ledger_core.recording.endpoint import Connections
from ledger_core.recording.exchange import Forward
from ledger_core.recording.relay import fresh_headers, library_of, off_the_loop
from ledger_core.recording.request import RecordedRequest
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn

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


class Transport:
    """Serves a blocking client or an asynchronous one. `inner` must be of the same kind."""

    def __init__(self, session: Session, inner: Any) -> None:
        self._whose_turn, self._inner = session.current_turn, inner

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        return RecordedRequest(request, self._inner.handle_request).response(self._whose_turn)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        inner = self._inner
        forward = inner.handle_request if isinstance(inner, Connections) else _on_this_loop(inner)
        return await response_to(RecordedRequest(request, forward), self._whose_turn)

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        if isinstance(self._inner, Connections):
            self._inner.close()
        else:
            await self._inner.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def client(session: Session, options: dict[str, Any], *, is_async: bool) -> Any:
    """Anthropic's SDK takes only httpx2, and brings it. OpenAI's and Google's take either."""
    library = import_module("httpx2") if find_spec("httpx2") else httpx
    above = {"timeout": float(session.plan.run.timeout), "follow_redirects": True, **options}
    inner = Connections(**{name: above.pop(name) for name in _BENEATH_THE_RECORDER if name in above})
    return (library.AsyncClient if is_async else library.Client)(transport=Transport(session, inner), **above)


async def response_to(request: RecordedRequest, whose_turn: Callable[[], Turn]) -> httpx.Response:
    try:
        return await off_the_loop(request.response, whose_turn)
    except asyncio.CancelledError:
        with suppress(LedgerError):
            request.cancel()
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

        headers = fresh_headers(response.headers)
        decoded: httpx.Response = library_of(request).Response(
            response.status_code, headers=headers, extensions=response.extensions, content=body()
        )
        return decoded

    return forward
