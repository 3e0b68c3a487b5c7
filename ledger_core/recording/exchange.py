"""One attempt: sends a call's request, and journals what comes of it. No header or URL is ever recorded."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import httpx

from ledger_core.errors import BadInput
from ledger_core.recording.journal import TOO_LONG, Call, Stopwatch, quoted
from ledger_core.recording.relay import fresh_headers, library_of, relayed
from ledger_core.recording.traffic import as_the_recorder
from ledger_core.schema.events import MOST_CHARACTERS_IN_A_CALL
from ledger_core.wire.errors import read_error

Forward = Callable[[httpx.Request], httpx.Response]
"""Sends a request on, and returns its response unread."""
# By name, since httpx and httpx2 each have their own.
UNREACHABLE = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}
_NEVER_SENT = {*UNREACHABLE, "UnsupportedProtocol"}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
# A gateway's secret may be in a header of any other name.
_HOLDS_NO_KEY = re.compile(
    "(accept|content|x-stainless).*|host|connection|user-agent|anthropic-(version|beta)|x-goog-api-client"
)
_LONGEST_PRELUDE = 65_536
_STREAMS = ("text/event-stream", "application/x-ndjson")


def exchange(
    call: Call,
    request: httpx.Request,
    forward: Forward,
    timeout: float,
    content: bytes | None = None,
    edit_lines: Callable[[bytes], bytes] | None = None,
) -> httpx.Response:
    """`content` replaces the request's. The call has ended on return, or for a stream once that is read."""
    attempt = request
    if content:
        attempt = library_of(request).Request(
            request.method, request.url, headers=fresh_headers(request.headers), content=content
        )
    attempt.extensions = {**request.extensions, "trace": partial(_time_it, call.clock)}
    try:
        with as_the_recorder():
            call.clock.start()
            response = forward(attempt)
    except Exception as error:
        _fail_by(call, attempt, error)
        raise
    call.headers = response.headers
    chunks = _journalled(call, attempt, response, timeout)
    if response.is_success and response.headers.get("content-type", "").startswith(_STREAMS):
        prelude = _prelude(call, chunks)
        chunks = chain([prelude], chunks)
        if call.is_open or not call.error:
            return relayed(request, response, _by_lines(chunks, edit_lines) if edit_lines else chunks)
    body = b"".join(chunks)
    if call.error:  # The agent's exception will quote it.
        body = without_secrets(body.decode(errors="replace"), attempt, is_an_error=True).encode()
    return relayed(request, response, body)


def fail_if_open(call: Call, cause: str, *, sent: bool = True) -> None:
    if call.is_open:
        with suppress(BadInput):  # Its reply came at that very moment.
            call.fail(cause, sent=sent)


def without_secrets(reply: str, request: httpx.Request, *, is_an_error: bool) -> str:
    """An error may quote the key that it refused. But a short dummy key may be a word of a reply."""
    secrets = [
        value.split(" ")[-1]
        for name, value in request.headers.multi_items()
        if (not _HOLDS_NO_KEY.fullmatch(name) if is_an_error else name in _KEY_HEADERS)
    ]
    if is_an_error:
        secrets += [request.url.password, *(value for _, value in request.url.params.multi_items())]
    for secret in secrets:
        if len(secret) >= (8 if is_an_error else 16):
            reply = reply.replace(secret, "[removed]").replace(secret.replace("/", r"\/"), "[removed]")
    return reply


def _time_it(clock: Stopwatch, step: str, _: object) -> None:
    """From when a connection is in hand, so that a wait for the pool is no part of the call."""
    if step.endswith("send_request_headers.started"):
        clock.start()
    elif step.endswith("receive_response_body.complete"):
        clock.stop()


def _prelude(call: Call, chunks: Iterator[bytes]) -> bytes:
    """A stream up to its first sign of work. If an error comes first, the agent need never see it."""
    held, wire = b"", call.intent.wire
    for chunk in chunks:
        held += chunk
        if not wire or len(held) > _LONGEST_PRELUDE:
            break
        if b"}" in chunk and wire.reply(held.decode(errors="replace")).shows_work:
            break
    return held


def _journalled(
    call: Call, request: httpx.Request, response: httpx.Response, timeout: float
) -> Iterator[bytes]:
    """The reply as it comes. The call is journalled as it ends."""
    received = bytearray()
    try:
        for chunk in _within(timeout, request, response.iter_bytes()):
            received += chunk
            if len(received) > MOST_CHARACTERS_IN_A_CALL:
                fail_if_open(call, f"its reply was {TOO_LONG}")
                raise BadInput(f"the reply is {TOO_LONG}")
            yield chunk
    except Exception as error:
        _fail_by(call, request, error)
        raise
    finally:
        call.clock.stop()
        response.close()
    if call.is_open:
        reply, status = received.decode(errors="replace"), response.status_code
        received.clear()
        is_an_error = read_error(status, reply, {}) is not None
        call.finish(without_secrets(reply, request, is_an_error=is_an_error), status=status)


def _within(timeout: float, request: httpx.Request, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """httpx times each read alone, so a server could drip for ever. The agent's own time is left out."""
    deadline = time.monotonic() + timeout
    for chunk in chunks:
        if (came := time.monotonic()) > deadline:
            raise library_of(request).ReadTimeout(f"no end to the reply in {timeout:g} s", request=request)
        yield chunk
        deadline += time.monotonic() - came


def _fail_by(call: Call, request: httpx.Request, error: Exception) -> None:
    name = type(error).__name__
    what = "it timed out" if "Timeout" in name else "the connection failed"
    call.words = quoted("The system", without_secrets(str(error), request, is_an_error=True))
    fail_if_open(call, f"{what} ({name})", sent=name not in _NEVER_SENT)


def _by_lines(chunks: Iterator[bytes], edit: Callable[[bytes], bytes]) -> Iterator[bytes]:
    waiting = bytearray()
    for chunk in chunks:
        head, ending, rest = chunk.rpartition(b"\n")
        if ending:
            yield edit(bytes(waiting) + head + ending)
            waiting.clear()
        waiting += rest
    yield edit(bytes(waiting))
