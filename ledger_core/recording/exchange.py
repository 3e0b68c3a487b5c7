"""One HTTP request of an agent: each attempt journalled, outages waited out, and what the agent gets back.

It blocks, so asynchronous code runs it in a thread. No header or URL is ever recorded.
"""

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

from ledger_core.errors import BadInput
from ledger_core.recording.journal import TOO_LONG, Call
from ledger_core.recording.pausing import NEEDS_THE_AUTHOR, WAITED_OUT, Pause
from ledger_core.recording.traffic import as_the_recorder
from ledger_core.recording.turns import Turn
from ledger_core.schema.events import MOST_CHARACTERS_IN_A_CALL
from ledger_core.wire import format_at, is_free
from ledger_core.wire.base import Format
from ledger_core.wire.documents import json_bytes, json_object

T = TypeVar("T")
Forward = Callable[[httpx.Request], httpx.Response]
"""Sends a request on, and returns its response unread."""
_WAITED_OUT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}
_NEVER_SENT = {*_WAITED_OUT, "UnsupportedProtocol"}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_STALE_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")
_STREAMS = ("text/event-stream", "application/x-ndjson")


def library_of(request: httpx.Request) -> ModuleType:
    """httpx, or its fork httpx2, whose classes do not mix with it."""
    return sys.modules[type(request).__module__.partition(".")[0]]


async def off_the_loop(work: Callable[..., T], *arguments: Any) -> T:
    """With no limit on the threads, since a call that waited for one would be slower for its neighbours."""
    return await anyio.to_thread.run_sync(
        work, *arguments, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf)
    )


class Exchange:
    def __init__(self, whose_turn: Callable[[], Turn], request: httpx.Request, forward: Forward) -> None:
        self._whose_turn, self._request, self._forward = whose_turn, request, forward
        self._library = library_of(request)
        self._call: Call | None = None
        self._is_cancelled = False
        self._received = bytearray()

    def response(self) -> httpx.Response:
        request = self._request
        body, path = json_object(request.content), request.url.path
        if is_free(request.method, path, body):
            with as_the_recorder():
                response = self._forward(request)
            return self._relayed(response, response.iter_bytes())
        turn, wire = self._whose_turn(), format_at(path, body)
        if wire is None:
            turn.journal.stop(
                "a request may run a model, and its tokens cannot be counted; journal it with run.call"
            )
        if body is None:
            raise BadInput("a request for a model must be a JSON object, or it cannot be journalled")
        with turn.noting_a_pause():
            return self._journalled(turn, wire, body)

    def cancel(self) -> None:
        self._is_cancelled = True
        self._fail("it timed out (CancelledError)")

    def _journalled(self, turn: Turn, wire: Format, body: dict[str, Any]) -> httpx.Response:
        url, journal = self._request.url, turn.journal
        turn.turns.model_addresses.add((url.host, url.port or (443 if url.scheme == "https" else 80)))
        with_usage = wire.asking_for_usage(body)
        sent = dict(with_usage or body)
        if journal.plan.server.salts and wire.takes_salt and turn.purpose != "judge":
            sent["cache_salt"] = turn.turns.salt(turn.arm)
        content = self._request.content if sent == body else json_bytes(sent)
        outage = journal.outage(lambda: self._is_cancelled or not turn.is_open)
        while True:
            call = self._call = turn.call(
                sent, content.decode(errors="replace"), wire.request(body, url.path).model, wire
            )
            try:
                response = self._attempt(call, content)
            except Exception as error:
                if type(error).__name__ not in _WAITED_OUT:
                    raise
                with turn.waiting():
                    outage.sit_out(f"the server could not be reached ({type(error).__name__})")
                continue
            chunks = self._chunks(response)
            if response.is_success and response.headers.get("content-type", "").startswith(_STREAMS):
                relayed = self._relayed(
                    response, _by_lines(chunks, wire.without_added_usage) if with_usage else chunks
                )
                turn.endings.callback(relayed.stream.close)  # type: ignore[union-attr]
                return relayed
            whole, status = b"".join(chunks), response.status_code
            if status in WAITED_OUT and call.was_refused:
                with turn.waiting():
                    outage.sit_out(f"the server answered HTTP {status}", response.headers)
                continue
            if status in NEEDS_THE_AUTHOR:
                turn.paused_by = journal.want_pause(
                    Pause(f"{NEEDS_THE_AUTHOR[status]} (HTTP {status})", turn.arm)
                )
            return self._relayed(response, whole)

    def _attempt(self, call: Call, content: bytes) -> httpx.Response:
        def time_it(step: str, _: object) -> None:
            """From when a connection is in hand, so that a wait for the pool is no part of the call."""
            if step.endswith("send_request_headers.started"):
                call.start_clock()
            elif step.endswith("receive_response_body.complete"):
                call.stop_clock()

        request = self._request
        extensions = {**request.extensions, "trace": time_it}
        attempt = self._library.Request(
            request.method,
            request.url,
            headers=_kept(request.headers),
            content=content,
            extensions=extensions,
        )
        self._received = bytearray()
        if self._is_cancelled:
            call.fail("it was cancelled", sent=False)
            raise BadInput("the request was cancelled")
        try:
            with as_the_recorder():
                call.start_clock()
                return self._forward(attempt)
        except Exception as error:
            self._fail_by(error)
            raise

    def _chunks(self, response: httpx.Response) -> Iterator[bytes]:
        """The reply as it comes. The call is journalled as it ends."""
        assert self._call is not None
        try:
            for chunk in response.iter_bytes():
                self._received += chunk
                if len(self._received) > MOST_CHARACTERS_IN_A_CALL:
                    self._fail(f"its reply was {TOO_LONG}")
                    raise BadInput(f"the reply is {TOO_LONG}")
                yield chunk
        except Exception as error:
            self._fail_by(error)
            raise
        finally:
            self._call.stop_clock()
            response.close()
        if self._call.is_open:
            reply, self._received = self._received.decode(errors="replace"), bytearray()
            self._call.finish(self._without_secrets(reply, response.status_code), status=response.status_code)

    def _without_secrets(self, reply: str, status: int) -> str:
        """An error may quote the key that it refused. But a short dummy key may be a word of a reply."""
        secrets = [self._request.headers.get(name, "").split(" ")[-1] for name in _KEY_HEADERS]
        if status >= 300:
            secrets += [value for _, value in self._request.url.params.multi_items()]
        for secret in secrets:
            if len(secret) >= (8 if status >= 300 else 16):
                reply = reply.replace(secret, "[removed]")
        return reply

    def _fail_by(self, error: Exception) -> None:
        name = type(error).__name__
        what = "it timed out" if "Timeout" in name else "the connection failed"
        self._fail(f"{what} ({name})", sent=name not in _NEVER_SENT)

    def _fail(self, cause: str, *, sent: bool = True) -> None:
        if self._call and self._call.is_open:
            with suppress(BadInput):  # Its reply came at that very moment.
                self._call.fail(cause, sent=sent)

    def _relayed(self, original: httpx.Response, body: bytes | Iterator[bytes]) -> httpx.Response:
        if isinstance(body, bytes):  # Reading it then needs no thread.
            stream = self._library.ByteStream(body)
        else:
            stream = _relay_of(self._library)(body, original if self._call is None else None)
        response: httpx.Response = self._library.Response(
            original.status_code,
            headers=_kept(original.headers),
            extensions=original.extensions,
            stream=stream,
        )
        return response


class _Relay:
    """Passes a reply on. If the agent stops early it reads the rest, where the counts are."""

    def __init__(self, chunks: Iterator[bytes], unrecorded: httpx.Response | None) -> None:
        self._chunks, self._unrecorded, self._reading = chunks, unrecorded, threading.Lock()
        self._is_read = False

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := self._next()) is not None:
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await off_the_loop(self._next)) is not None:
            yield chunk

    def close(self) -> None:
        if self._unrecorded is not None:
            self._unrecorded.close()
            return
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


def _by_lines(chunks: Iterator[bytes], change: Callable[[bytes], bytes]) -> Iterator[bytes]:
    waiting = bytearray()
    for chunk in chunks:
        head, ending, rest = chunk.rpartition(b"\n")
        if ending:
            yield change(bytes(waiting) + head + ending)
            waiting.clear()
        waiting += rest
    yield change(bytes(waiting))


def _kept(headers: httpx.Headers) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower() not in _STALE_HEADERS]
