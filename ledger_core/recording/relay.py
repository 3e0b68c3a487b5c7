"""Hands a reply on to the agent's client, whether that is httpx's or httpx2's, blocking or not."""

import math
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import anyio.to_thread
import httpx

T = TypeVar("T")
_STALE_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")


def library_of(request: httpx.Request) -> ModuleType:
    """httpx, or its fork httpx2, whose classes do not mix with it."""
    return sys.modules[type(request).__module__.partition(".")[0]]


async def off_the_loop(work: Callable[..., T], *arguments: Any) -> T:
    """With no limit on the threads, since a call that waited for one would be slower for its neighbours."""
    return await anyio.to_thread.run_sync(
        work, *arguments, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf)
    )


def fresh_headers(headers: httpx.Headers) -> list[tuple[bytes, bytes]]:
    """Less those that describe a body as it was on the wire."""
    return [(name, value) for name, value in headers.raw if name.lower() not in _STALE_HEADERS]


def relayed(
    request: httpx.Request,
    original: httpx.Response,
    body: bytes | Iterator[bytes],
    on_close: Callable[[], None] | None = None,
) -> httpx.Response:
    """With no `on_close`, a stream that the agent closes early is read to its end, where the counts are."""
    library = library_of(request)
    stream = library.ByteStream(body) if isinstance(body, bytes) else _relay_of(library)(body, on_close)
    response: httpx.Response = library.Response(
        original.status_code,
        headers=fresh_headers(original.headers),
        extensions=original.extensions,
        stream=stream,
    )
    return response


class _Relay:
    def __init__(self, chunks: Iterator[bytes], on_close: Callable[[], None] | None) -> None:
        self._chunks, self._on_close, self._reading = chunks, on_close, threading.Lock()
        self._is_read = False

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := self._next()) is not None:
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await off_the_loop(self._next)) is not None:
            yield chunk

    def close(self) -> None:
        if self._on_close:
            return self._on_close()
        with suppress(Exception):  # Journalled already, and the agent has stopped listening.
            for _ in self:
                pass

    async def aclose(self) -> None:
        if not self._is_read:
            await off_the_loop(self.close)

    def _next(self) -> bytes | None:
        with self._reading:
            chunk = next(self._chunks, None)
        self._is_read = chunk is None
        return chunk


@cache
def _relay_of(library: ModuleType) -> type:
    """A client accepts only subclasses of its own library's streams."""
    return type("Relay", (_Relay, library.SyncByteStream, library.AsyncByteStream), {})
