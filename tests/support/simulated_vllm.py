"""A stand-in for vLLM's HTTP server. tests/servers/test_contract.py holds it to the real one.

    with SimulatedVllm(answer=lambda messages: "42") as vllm:
        vllm.before_call(9, vllm.evict)                # just before the ninth chat completion
        vllm.before_call(12, lambda: vllm.fail_next("no usage"))
        ...                                            # talk to vllm.url

Every field is a switch, and may be changed while the server runs.
"""

import contextlib
import json
import re
import socket
import threading
import time
import zlib
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

MODEL = "simulated/model"
MISHAPS = (
    *("hang", "drop", "dead engine", "bad gateway", "queue full", "key echoed"),
    *("not json", "no usage", "no choices", "no token ids"),
)
_PIECE = re.compile(r"<\|\w+\|>| ?[^\W\d_]{1,8}|.", re.DOTALL)


def token_ids(text):
    return [zlib.crc32(piece.encode(errors="replace")) % 1_000_000 for piece in _PIECE.findall(text)]


def chat_ids(messages):
    turns = "".join(f"<|start|>{turn['role']}\n{_content(turn)}<|end|>\n" for turn in messages)
    return token_ids(f"{turns}<|start|>assistant\n")


def _content(turn):
    content = turn.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _error(status, kind, message):
    return status, {"error": {"message": message, "type": kind, "param": None, "code": status}}


@dataclass
class SimulatedVllm:
    answer: Callable[[list[dict]], str] = lambda messages: "ok"
    model: str = MODEL
    root: str | None = None
    aliases: list[str] = field(default_factory=list)
    version: str = "0.32.0"
    window: int = 4096
    block_size: int = 16
    cache_tokens: int = 200_000
    api_key: str | None = None
    port: int = 0

    reports_cached: bool = True
    null_on_miss: bool = False
    prefix_caching: bool = True
    honours_salt: bool = True
    exact_repeats_only: bool = False
    longest_reuse: int | None = None
    """As with sliding-window layers: a longer prefix is not reused."""
    reports_capacity: bool = True
    reports_counters: bool = True
    counter_error: int = 0
    """Prompt tokens that the counters add for each call, beyond what its reply says."""
    counter_lag: int = 0
    """How many readings of /metrics pass before a call shows in them."""
    reply_model: str | None = None
    idle_engines: int = 0
    """As under data parallelism, where each engine has its own counters."""

    def __post_init__(self):
        self.requests = []
        """The body of every chat completion received."""
        self.hanging = threading.Event()
        self._hooks = defaultdict(list)
        self._mishap = None
        self._lock = threading.RLock()
        self._released = threading.Event()
        self._connections = set()
        self._started = round(time.time(), 2)
        self.restart()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._http.vllm = self
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self._released.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def before_call(self, number, action):
        """Runs `action()` when the chat completion of that number (from 1) arrives."""
        self._hooks[number].append(action)

    def fail_next(self, mishap):
        assert mishap in MISHAPS
        self._mishap = mishap

    def restart(self):
        self._started += 1
        self._counters = Counter()
        self._pending = []
        self.evict()

    def evict(self):
        self._blocks = OrderedDict()
        self._prompts = set()

    def preempt(self):
        self._counters["num_preemptions"] += 1

    def swap_model(self, name="simulated/another"):
        """Goes on answering to the old name, as a proxy would."""
        self.reply_model = self.root = name

    def foreign_call(self):
        self.evaluate(chat_ids([{"role": "user", "content": "Someone else's question"}]), None, 3)

    def evaluate(self, prompt, salt, generated):
        """Returns the cached tokens. A call's blocks are released last first, and the oldest are evicted."""
        size, salt = self.block_size, salt if self.honours_salt else None
        keys = [hash(salt)]
        for end in range(size, len(prompt) + 1, size):
            keys.append(hash((keys[-1], *prompt[end - size : end])))
        del keys[0]
        with self._lock:
            hits = 0
            while hits < (len(prompt) - 1) // size and keys[hits] in self._blocks:
                hits += 1
            if (
                not self.prefix_caching
                or (self.exact_repeats_only and (salt, *prompt) not in self._prompts)
                or hits * size > (self.longest_reuse or self.window)
            ):
                hits = 0
            if self.exact_repeats_only:
                self._prompts.add((salt, *prompt))
            keys += [object() for _ in range(-(-(len(prompt) + generated - 1) // size) - len(keys))]
            for key in reversed(keys):
                self._blocks[key] = None
                self._blocks.move_to_end(key)
            while len(self._blocks) > self.cache_tokens // size - 1:  # vLLM reserves one block
                self._blocks.popitem(last=False)
            change = Counter(
                prompt_tokens=len(prompt) + self.counter_error,
                prefix_cache_hits=hits * size,
                prompt_tokens_cached=hits * size,
                generation_tokens=generated,
                request_success=1,
            )
            self._pending.append((self.counter_lag, change))
        return hits * size

    def _metrics(self):
        with self._lock:
            for lag, change in self._pending:
                if not lag:
                    self._counters.update(change)
            self._pending = [(lag - 1, change) for lag, change in self._pending if lag]
        lines = ["# TYPE process_start_time_seconds gauge", f"process_start_time_seconds {self._started}"]
        if not self.reports_counters:
            return "\n".join(lines) + "\n"
        labels = f'engine="0",model_name="{self.model}"'
        for name in (
            *("prompt_tokens", "prefix_cache_hits", "prompt_tokens_cached"),
            *("generation_tokens", "num_preemptions"),
        ):
            lines.append(f"# TYPE vllm:{name}_total counter")
            lines.append(f"vllm:{name}_total{{{labels}}} {self._counters[name]:.1f}")
            lines += (f'vllm:{name}_total{{engine="{n + 1}"}} 0.0' for n in range(self.idle_engines))
        lines.append("# TYPE vllm:request_success_total counter")
        calls = self._counters["request_success"]
        for reason, count in (("stop", calls - calls // 2), ("length", calls // 2)):
            lines.append(f'vllm:request_success_total{{{labels},finished_reason="{reason}"}} {count:.1f}')
        config = {"block_size": self.block_size, "enable_prefix_caching": self.prefix_caching, "engine": 0}
        if self.reports_capacity:
            config["kv_cache_size_tokens"] = self.cache_tokens
            config["num_gpu_blocks"] = self.cache_tokens // self.block_size
        labels = ",".join(f'{name}="{value}"' for name, value in config.items())
        lines += ["# TYPE vllm:cache_config_info gauge", f"vllm:cache_config_info{{{labels}}} 1.0"]
        return "\n".join(lines) + "\n"

    def _respond(self, path, authorization, body):
        if self.api_key and path.startswith("/v1") and authorization != f"Bearer {self.api_key}":
            return 401, {"error": "Unauthorized"}
        if path == "/health":
            return 200, ""
        if path == "/version":
            return 200, {"version": self.version}
        if path == "/metrics":
            return 200, self._metrics()
        names = [self.model, *self.aliases]
        if path == "/v1/models":
            card = {"object": "model", "created": int(time.time()), "owned_by": "vllm"}
            card |= {"root": self.root or self.model, "max_model_len": self.window}
            return 200, {"object": "list", "data": [{"id": name, **card} for name in names]}
        if path not in ("/tokenize", "/v1/chat/completions"):
            return 404, {"detail": "Not Found"}
        try:
            request = json.loads(body)
        except ValueError:
            return _error(400, "Bad Request", "JSON decode error")
        if request.get("model") not in (None, *names):
            return _error(404, "NotFoundError", f"The model `{request['model']}` does not exist.")
        if path == "/tokenize":
            ids = chat_ids(request["messages"]) if "messages" in request else token_ids(request["prompt"])
            return 200, {"count": len(ids), "max_model_len": self.window, "tokens": ids}
        return self._complete(request)

    def _complete(self, request):
        with self._lock:
            self.requests.append(request)
            for action in self._hooks.pop(len(self.requests), []):
                action()
            mishap, self._mishap = self._mishap, None
        prompt, salt = chat_ids(request["messages"]), request.get("cache_salt")
        most = request.get("max_completion_tokens") or request.get("max_tokens")
        if salt is not None and not re.fullmatch(r"[^@/\\]{1,128}", salt):
            return _error(400, "BadRequestError", "Parameter 'cache_salt' is not valid.")
        if len(prompt) + (most or 1) > self.window:
            return _error(
                400, "BadRequestError", f"This model's maximum context length is {self.window} tokens."
            )
        if mishap == "queue full":
            return _error(503, "ServiceUnavailableError", "The queue is full.")
        if mishap == "key echoed":  # as some proxies do
            return _error(403, "PermissionDeniedError", f"The key {self.api_key} has expired.")
        if mishap == "bad gateway":
            return 502, "<html>Bad Gateway</html>"
        if mishap == "dead engine":
            return _error(500, "InternalServerError", "EngineCore encountered an issue.")
        pieces = [*_PIECE.findall(self.answer(request["messages"])), ""][:most]  # "" ends the turn
        cached = self.evaluate(prompt, salt, len(pieces))
        if mishap == "hang":
            self.hanging.set()
            self._released.wait()
        if mishap in ("hang", "drop"):
            return None
        if mishap == "not json":
            return 200, "<html>upstream hiccup</html>"
        return 200, self._reply(request, prompt, pieces, cached, mishap)

    def _reply(self, request, prompt, pieces, cached, mishap):
        reported = self.reports_cached and (cached or not self.null_on_miss)
        usage = {
            "prompt_tokens": len(prompt),
            "total_tokens": len(prompt) + len(pieces),
            "completion_tokens": len(pieces),
            "prompt_tokens_details": {"cached_tokens": cached} if reported else None,
        }
        counts = {} if mishap == "no usage" else {"usage": usage}
        head = {
            "id": f"chatcmpl-{len(self.requests)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.reply_model or self.model,
            "system_fingerprint": f"vllm-{self.version}-simulated",
        }
        ending = {"index": 0, "finish_reason": "length" if pieces[-1] else "stop"}
        with_ids = request.get("return_token_ids") and mishap != "no token ids"
        ids = {"prompt_token_ids": prompt if with_ids else None}
        if not request.get("stream"):
            choice = {**ending, "message": {"role": "assistant", "content": "".join(pieces)}}
            choice["token_ids"] = [(token_ids(piece) or [2])[0] for piece in pieces] if with_ids else None
            return {**head, "choices": [] if mishap == "no choices" else [choice], **counts, **ids}
        head["object"] = "chat.completion.chunk"
        chunks = [{"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}], **ids}]
        chunks += [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces[:-1]]
        chunks.append({"choices": [{**ending, "delta": {"content": pieces[-1]}}]})
        if (request.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], **counts})
        events = [json.dumps(head | chunk, ensure_ascii=False) for chunk in chunks]
        return [f"data: {event}\n\n" for event in (*events, "[DONE]")]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.vllm._connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.vllm._connections.discard(self.connection)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.vllm._respond(urlsplit(self.path).path, self.headers["Authorization"], body)
        if response is None:
            self.close_connection = True
            return
        status, content = response
        head = f"HTTP/1.1 {status} {self.responses[status][0]}\r\nContent-Type: "
        if isinstance(content, list):
            self.wfile.write(f"{head}text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n".encode())
            for chunk in (*map(str.encode, content), b""):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            return
        kind = "text/plain; charset=utf-8" if isinstance(content, str) else "application/json"
        payload = (content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)).encode()
        self.wfile.write(f"{head}{kind}\r\nContent-Length: {len(payload)}\r\n\r\n".encode() + payload)

    do_POST = do_GET
