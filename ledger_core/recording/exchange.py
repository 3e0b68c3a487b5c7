"""One attempt: sends a call's request, and journals what comes of it. No header or URL is ever recorded."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import httpx

from ledger_core.errors import BadInput
from ledger_core.recording.journal import TOO_LONG, Call
from ledger_core.recording.relay import fresh_headers, library_of, relayed
from ledger_core.recording.traffic import as_the_recorder
from ledger_core.schema.events import MOST_CHARACTERS_IN_A_CALL

Forward = Callable[[httpx.Request], httpx.Response]
"""Sends a request on, and returns its response unread."""
# By name, since httpx and httpx2 each have their own.
UNREACHABLE = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}
_NEVER_SENT = {*UNREACHABLE, "UnsupportedProtocol"}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_STREAMS = ("text/event-stream", "application/x-ndjson")


def exchange(
    call: Call,
    request: httpx.Request,
    forward: Forward,
    content: bytes | None = None,
    edit_lines: Callable[[bytes], bytes] | None = None,
) -> httpx.Response:
    """`content` replaces the request's. The call has ended on return, or for a stream once that is read."""

    def time_it(step: str, _: object) -> None:
        """From when a connection is in hand, so that a wait for the pool is no part of the call."""
        if step.endswith("send_request_headers.started"):
            call.clock.start()
        elif step.endswith("receive_response_body.complete"):
            call.clock.stop()

    attempt = request
    if content:
        attempt = library_of(request).Request(
            request.method, request.url, headers=fresh_headers(request.headers), content=content
        )
    attempt.extensions = {**request.extensions, "trace": time_it}
    try:
        with as_the_recorder():
            call.clock.start()
            response = forward(attempt)
    except Exception as error:
        _fail_by(call, error)
        raise
    chunks = _journalled(call, attempt, response)
    if response.is_success and response.headers.get("content-type", "").startswith(_STREAMS):
        return relayed(request, response, _by_lines(chunks, edit_lines) if edit_lines else chunks)
    return relayed(request, response, b"".join(chunks))


def fail_if_open(call: Call, cause: str, *, sent: bool = True) -> None:
    if call.is_open:
        with suppress(BadInput):  # Its reply came at that very moment.
            call.fail(cause, sent=sent)


def without_secrets(reply: str, request: httpx.Request, status: int) -> str:
    """An error may quote the key that it refused. But a short dummy key may be a word of a reply."""
    secrets = [value.split(" ")[-1] for name, value in request.headers.multi_items() if name in _KEY_HEADERS]
    if status >= 300:
        secrets += [request.url.password, *(value for _, value in request.url.params.multi_items())]
    for secret in secrets:
        if len(secret) >= (8 if status >= 300 else 16):
            reply = reply.replace(secret, "[removed]")
    return reply


def _journalled(call: Call, request: httpx.Request, response: httpx.Response) -> Iterator[bytes]:
    """The reply as it comes. The call is journalled as it ends."""
    received = bytearray()
    try:
        for chunk in response.iter_bytes():
            received += chunk
            if len(received) > MOST_CHARACTERS_IN_A_CALL:
                fail_if_open(call, f"its reply was {TOO_LONG}")
                raise BadInput(f"the reply is {TOO_LONG}")
            yield chunk
    except Exception as error:
        _fail_by(call, error)
        raise
    finally:
        call.clock.stop()
        response.close()
    if call.is_open:
        reply, status = received.decode(errors="replace"), response.status_code
        received.clear()
        call.finish(without_secrets(reply, request, status), status=status)


def _fail_by(call: Call, error: Exception) -> None:
    name = type(error).__name__
    what = "it timed out" if "Timeout" in name else "the connection failed"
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
