"""One server that answers as OpenAI (chat and responses), Anthropic, Gemini and Ollama do.

    with SimulatedProviders(answer=lambda system, user: "42") as server:
        OpenAI(base_url=f"{server.url}/v1"), Anthropic(base_url=server.url), ...

A token is a word, and nothing is cached. It shares no code with `ledger_core.wire`, which it tests.
"""

import contextlib
import json
import re
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class SimulatedProviders:
    answer: Callable[[str, str], str] = lambda system, user: "ok"
    """From the system prompt ("" if none) and the last user turn. It is cut at the request's token limit."""
    intercept: Callable | None = None
    """Called with (path, body) first. It may sleep, or return the (status, headers, bytes) to send."""

    def __post_init__(self):
        self.requests = []
        """(path with its query, headers with names in lower case, body as JSON or None) of each."""
        self._connections = set()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.providers = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _respond(self, path, headers, body):
        self.requests.append((path, headers, body))
        if self.intercept and (response := self.intercept(path, body)):
            return response
        for ending, speak in _ROUTES.items():
            if body is not None and unquote(urlsplit(path).path).endswith(ending):
                return 200, *speak(self.answer, path, body)
        return 404, *_whole({"error": {"message": "No such path.", "type": "not_found_error"}})


class _Said:
    def __init__(self, answer, system, turns, limit):
        """`turns` are (role, content)."""
        turns = [(role or "user", _text(content)) for role, content in [("system", system), *turns]]
        system = "\n".join(text for role, text in turns if text and role in ("system", "developer"))
        user = next((text for role, text in reversed(turns) if role == "user"), "")
        words = re.findall(r"\s*\S+\s*", answer(system, user))
        self.pieces = words[:limit]
        self.text, self.is_cut = "".join(self.pieces), len(self.pieces) < len(words)
        self.read, self.wrote = sum(len(text.split()) for _, text in turns), len(self.pieces)


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def _turns(messages, key="content"):
    return [(message.get("role"), message.get(key)) for message in messages]


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _whole(document):
    return {"content-type": "application/json"}, _json(document).encode()


def _events(chunks, *last):
    events = [
        (f"event: {chunk['type']}\n" if "type" in chunk else "") + f"data: {_json(chunk)}" for chunk in chunks
    ]
    return {"content-type": "text/event-stream"}, [f"{event}\n\n".encode() for event in (*events, *last)]


def _chat(answer, path, body):
    limit = body.get("max_completion_tokens") or body.get("max_tokens")
    said = _Said(answer, None, _turns(body["messages"]), limit)
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": body["model"]}
    usage = {
        "prompt_tokens": said.read,
        "completion_tokens": said.wrote,
        "total_tokens": said.read + said.wrote,
        "prompt_tokens_details": {"cached_tokens": 0},
    }
    end = {"index": 0, "finish_reason": "length" if said.is_cut else "stop"}
    if not body.get("stream"):
        choice = end | {"message": {"role": "assistant", "content": said.text}}
        return _whole(head | {"choices": [choice], "usage": usage})
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in said.pieces)]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [end | {"delta": {}}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return _events([head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks], "data: [DONE]")


def _responses(answer, path, body):
    turns = [("user", body["input"])] if isinstance(body["input"], str) else _turns(body["input"])
    said = _Said(answer, body.get("instructions"), turns, body.get("max_output_tokens"))
    status = "incomplete" if said.is_cut else "completed"
    part = {"type": "output_text", "text": said.text, "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "status": status, "content": [part]}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    response = head | {
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if said.is_cut else None,
        "output": [item],
        "usage": {
            "input_tokens": said.read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": said.wrote,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": said.read + said.wrote,
        },
    }
    if not body.get("stream"):
        return _whole(response)
    at = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": head | {"status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": item | {"status": "in_progress", "content": []}}),
        ("content_part.added", at | {"part": part | {"text": ""}}),
        *(("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in said.pieces),
        ("output_text.done", at | {"text": said.text, "logprobs": []}),
        ("content_part.done", at | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        (status, {"response": response}),
    ]
    return _events(
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    )


def _messages(answer, path, body):
    said = _Said(answer, body.get("system"), _turns(body["messages"]), body["max_tokens"])
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    usage = {"input_tokens": said.read, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    end = {"stop_reason": "max_tokens" if said.is_cut else "end_turn", "stop_sequence": None}
    wrote = {"output_tokens": said.wrote}
    if not body.get("stream"):
        return _whole(head | end | {"content": [{"type": "text", "text": said.text}], "usage": usage | wrote})
    start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    deltas = [{"type": "text_delta", "text": piece} for piece in said.pieces]
    return _events(
        [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": wrote},
            {"type": "message_stop"},
        ]
    )


def _gemini(answer, path, body):
    system, limit = body.get("systemInstruction", {}), body.get("generationConfig", {}).get("maxOutputTokens")
    said = _Said(answer, system.get("parts"), _turns(body["contents"], "parts"), limit)
    model, verb = re.search(r"/models/(.+):(\w+)", unquote(path)).groups()

    def chunk(text, wrote=0, **end):
        usage = {"promptTokenCount": said.read, "totalTokenCount": said.read + wrote}
        return {
            "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **end}],
            "usageMetadata": usage | ({"candidatesTokenCount": wrote} if wrote else {}),
            "modelVersion": model,
        }

    reason = "MAX_TOKENS" if said.is_cut else "STOP"
    if verb == "generateContent":
        return _whole(chunk(said.text, said.wrote, finishReason=reason))
    chunks = [*map(chunk, said.pieces), chunk("", said.wrote, finishReason=reason)]
    return _events(chunks) if "alt=sse" in path else _whole(chunks)


def _ollama(answer, path, body):
    is_chat = "messages" in body
    turns = _turns(body["messages"]) if is_chat else [("user", body.get("prompt"))]
    said = _Said(answer, body.get("system"), turns, (body.get("options") or {}).get("num_predict"))

    def line(text):
        words = {"message": {"role": "assistant", "content": text}} if is_chat else {"response": text}
        return {"model": body["model"], **words, "done": False}

    end = {
        "done": True,
        "done_reason": "length" if said.is_cut else "stop",
        "prompt_eval_count": said.read,
        "prompt_eval_cached_count": 0,
        "eval_count": said.wrote,
    }
    if body.get("stream") is False:
        return _whole(line(said.text) | end)
    lines = [*map(line, said.pieces), line("") | end]
    return {"content-type": "application/x-ndjson"}, [f"{_json(each)}\n".encode() for each in lines]


_ROUTES = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/v1/messages": _messages,
    (":generateContent", ":streamGenerateContent"): _gemini,
    ("/api/chat", "/api/generate"): _ollama,
}


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.providers._connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.providers._connections.discard(self.connection)

    def do_POST(self):
        body = None
        with contextlib.suppress(ValueError):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        received = {name.lower(): value for name, value in self.headers.items()}
        status, headers, content = self.server.providers._respond(self.path, received, body)
        is_streamed = not isinstance(content, bytes)
        framing = {"transfer-encoding": "chunked"} if is_streamed else {"content-length": len(content)}
        self.send_response(status)
        for name, value in (framing | {name.lower(): value for name, value in headers.items()}).items():
            self.send_header(name, value)
        self.end_headers()
        if not is_streamed:
            self.wfile.write(content)
            return
        for chunk in content:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_):
        pass
