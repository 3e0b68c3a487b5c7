"""httpx transports that journal every model call. No header or URL is ever recorded."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

import httpx

from ledger_core.recording.attempt import Attempt, attempt_at, library_of

if TYPE_CHECKING:
    from ledger_core.recording.run import Run


class Transport(httpx.BaseTransport):
    def __init__(self, run: "Run", inner: httpx.BaseTransport | None) -> None:
        self._run, self._inner = run, inner

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        inner = self._inner or self._default_for(request)
        request.read()
        if (attempt := attempt_at(self._run, request)) is None:
            return inner.handle_request(request)
        try:
            response = inner.handle_request(attempt.request)
            if not (is_streamed := _is_streamed(response)):
                response.read()
        except BaseException as error:
            attempt.fail(error)
            raise
        if not is_streamed:
            return attempt.whole(response)
        stream = _of_library(_Stream, library_of(request))(attempt, response)
        attempt.turn.streams.append(stream.close)
        return attempt.streamed(response, stream)

    def close(self) -> None:
        if self._inner:
            self._inner.close()

    def _default_for(self, request: httpx.Request) -> httpx.BaseTransport:
        with self._run._lock:
            inner = self._inner = self._inner or library_of(request).HTTPTransport()
            return inner


class AsyncTransport(httpx.AsyncBaseTransport):
    def __init__(self, run: "Run", inner: httpx.AsyncBaseTransport | None) -> None:
        self._run, self._inner = run, inner

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        library = library_of(request)
        inner = self._inner = self._inner or library.AsyncHTTPTransport()
        await request.aread()
        # On the loop, not in a thread: a task cancelled meanwhile would leave its call open.
        if (attempt := attempt_at(self._run, request)) is None:
            return await inner.handle_async_request(request)
        try:
            response = await inner.handle_async_request(attempt.request)
            if not (is_streamed := _is_streamed(response)):
                await response.aread()
        except BaseException as error:
            attempt.fail(error)
            raise
        if not is_streamed:
            return attempt.whole(response)
        stream = _of_library(_AsyncStream, library)(attempt, response)
        attempt.turn.async_streams.append(stream.aclose)
        return attempt.streamed(response, stream)

    async def aclose(self) -> None:
        if self._inner:
            await self._inner.aclose()


class _Stream:
    """Passes a reply on as it comes. If the agent stops early it reads the rest, where the counts are."""

    BASE = "SyncByteStream"

    def __init__(self, attempt: Attempt, response: httpx.Response) -> None:
        self._attempt, self._response, self._chunks = attempt, response, response.iter_bytes()

    def __iter__(self) -> Iterator[bytes]:
        while self._attempt.call.is_open:
            yield self._next()

    def close(self) -> None:
        with suppress(Exception):  # Journalled already, and the agent has stopped listening.
            for _ in self:
                pass
        self._response.close()

    def _next(self) -> bytes:
        try:
            chunk = next(self._chunks, None)
        except BaseException as error:
            self._response.close()
            self._attempt.fail(error)
            raise
        if chunk is None:
            self._attempt.finish(self._response.status_code)
        return self._attempt.receive(chunk or b"", last=chunk is None)


class _AsyncStream:
    BASE = "AsyncByteStream"

    def __init__(self, attempt: Attempt, response: httpx.Response) -> None:
        self._attempt, self._response, self._chunks = attempt, response, response.aiter_bytes()
        # The loop may finalise an abandoned reader, and so close this, while the turn is closing it.
        self._reading = asyncio.Lock()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._attempt.call.is_open:
            async with self._reading:
                chunk = await self._next() if self._attempt.call.is_open else b""
            yield chunk

    async def aclose(self) -> None:
        with suppress(Exception):
            async for _ in self:
                pass
        await self._response.aclose()

    async def _next(self) -> bytes:
        try:
            chunk = await anext(self._chunks, None)
        except BaseException as error:
            self._attempt.fail(error)
            raise
        if chunk is None:
            self._attempt.finish(self._response.status_code)
        return self._attempt.receive(chunk or b"", last=chunk is None)


@cache
def _of_library(stream: type[_Stream | _AsyncStream], library: ModuleType) -> type:
    """A client accepts only subclasses of its own library's streams."""
    return type(stream.__name__, (stream, getattr(library, stream.BASE)), {})


def _is_streamed(response: httpx.Response) -> bool:
    for name, value in response.headers.raw:  # `get` would first work out their encoding.
        if b"text/event-stream" in value and name.lower() == b"content-type":
            return True
    return False
