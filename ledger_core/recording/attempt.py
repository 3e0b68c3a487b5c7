"""One HTTP attempt of the user's agent: what is sent, what is journalled, what the agent gets back."""

import sys
import time
from datetime import timedelta
from types import ModuleType
from typing import TYPE_CHECKING, Any

import httpx

from ledger_core.errors import BadInput
from ledger_core.recording.usage import json_bytes, json_object

if TYPE_CHECKING:
    from ledger_core.recording.run import Run, Turn

_COUNTED = ("/completions", "/responses", "/embeddings")
_FREE = ("/tokenize", "/detokenize")
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "UnsupportedProtocol"}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_SHORTEST_SECRET = 8


def library_of(request: httpx.Request) -> ModuleType:
    """httpx, or its fork httpx2, which the OpenAI SDK also takes and whose classes do not mix with it."""
    return sys.modules[type(request).__module__.partition(".")[0]]


def attempt_at(run: "Run", request: httpx.Request) -> "Attempt | None":
    """Journals a request that runs a model. None for any other, which passes unrecorded."""
    path = request.url.path.rstrip("/")
    if request.method != "POST" or path.endswith(_FREE):
        return None
    body = json_object(request.content)
    if path.endswith(_COUNTED):
        if body is None:
            raise BadInput("a request for a model must be a JSON object, or it cannot be journalled")
        return Attempt(run._current_turn(), request, path, body)
    if body is not None and "model" in body:
        run._current_turn().run._stop(
            "the transport counts only completions, responses and embeddings; use run.call"
        )
    return None


class Attempt:
    def __init__(self, turn: "Turn", request: httpx.Request, path: str, body: dict[str, Any]) -> None:
        run = turn.run  # Not the transport's own: a client made for a rehearsal may go on to serve the run.
        if salts := run.plan.server.salts:
            body["cache_salt"] = run.salt()
        options = body.get("stream_options") or {}
        self._hides_usage = bool(
            body.get("stream") and path.endswith("/completions") and not options.get("include_usage")
        )
        if self._hides_usage:
            body["stream_options"] = {**options, "include_usage": True}
        if salts or self._hides_usage:
            request = library_of(request).Request(
                "POST",
                request.url,
                headers=_without_length(request.headers),
                content=json_bytes(body),
                extensions=request.extensions,
            )
        self.turn, self.request = turn, request
        self._received, self._passed_on = bytearray(), 0
        self.call = run._call_in(turn, body, request.content.decode(errors="replace"))
        self._sent = time.perf_counter()

    def receive(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Keeps the chunk, and returns what the agent may read of the reply now."""
        self._received += chunk
        end = len(self._received) if last else self._received.rfind(b"\n") + 1
        ready, self._passed_on = bytes(self._received[self._passed_on : end]), end
        if self._hides_usage and b'"usage"' in ready:
            # Code that did not ask for usage does not expect a chunk with no choices.
            return b"\n".join(line for line in ready.split(b"\n") if not _is_usage_chunk(line))
        return ready

    def finish(self, status: int) -> None:
        reply = self._received.decode(errors="replace")
        if status >= 300:  # An error may quote the key that it refused.
            keys = [self.request.headers.get(name, "").split(" ")[-1] for name in _KEY_HEADERS]
            for secret in (*keys, *(value for _, value in self.request.url.params.multi_items())):
                if len(secret) >= _SHORTEST_SECRET:
                    reply = reply.replace(secret, "[removed]")
        self.call.finish(reply, status=status)

    def fail(self, error: BaseException) -> None:
        name = type(error).__name__
        if self.call.is_open and not isinstance(error, KeyboardInterrupt):
            what = (
                "it timed out" if "Timeout" in name or name == "CancelledError" else "the connection failed"
            )
            self.call.fail(f"{what} ({name})", sent=name not in _NEVER_SENT)

    def whole(self, response: httpx.Response) -> httpx.Response:
        """Journals a reply that has been read to its end, and gives it to the agent as it is."""
        response.elapsed = timedelta(seconds=time.perf_counter() - self._sent)  # httpx times only open ones.
        self._received += response.content
        self.finish(response.status_code)
        return response

    def streamed(self, original: httpx.Response, decoded: object) -> httpx.Response:
        response: httpx.Response = library_of(self.request).Response(
            original.status_code,
            headers=_without_length(original.headers),
            extensions=original.extensions,
            stream=decoded,
        )
        return response


def _without_length(headers: httpx.Headers) -> list[tuple[bytes, bytes]]:
    stale = (b"content-length", b"content-encoding", b"transfer-encoding")
    return [(name, value) for name, value in headers.raw if name.lower() not in stale]


def _is_usage_chunk(line: bytes) -> bool:
    chunk = json_object(line[5:]) if line.startswith(b"data:") else None
    return chunk is not None and chunk.get("choices") == [] and chunk.get("usage") is not None
