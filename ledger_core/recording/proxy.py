"""The recording proxy, for agents that take only a base URL. It forwards to the run's server alone."""

import os
import re
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from urllib.parse import quote

import httpx
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ledger_core.errors import BadInput, LedgerError
from ledger_core.recording.agents.provider_keys import STAND_IN, led_to
from ledger_core.recording.agents.replies import Replies
from ledger_core.recording.endpoint import Endpoint, time_limit
from ledger_core.recording.journal import TOO_LONG
from ledger_core.recording.request import RecordedRequest
from ledger_core.recording.traffic import OWN_PORTS
from ledger_core.recording.transport import response_to
from ledger_core.recording.turn import Turn
from ledger_core.schema.events import MOST_CHARACTERS_IN_A_CALL

_OF_ONE_HOP = (
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "expect",
    "upgrade",
    "proxy-authorization",
    "date",
    "server",
    "location",
)
_OPENAIS_KEYS = ("authorization", "api-key")
"""The agent's SDK may send one of these where the run's server takes the other."""
_AZURE = "azure"
_AZURES_VARIABLES = {"AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY", "AZURE_API_BASE": "AZURE_API_KEY"}
"""Those of OpenAI's SDK, and LiteLLM's."""
_AZURES_PATH = re.compile(rf"{_AZURE}/openai(/v1|/deployments/[^/]+)?/")


class Proxy:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._time_limit = time_limit(timeout)
        # OpenAI's SDK is given a URL that ends in /v1, and the others' add that themselves.
        path = endpoint.url.path.rstrip("/")
        self._version = "/v1" if endpoint.provider.name == "openai" and path.endswith("/v1") else ""
        self._root = replace(
            endpoint, url=endpoint.url.copy_with(path=path.removesuffix(self._version) or "/")
        )
        self._whose: dict[str, Callable[[], Turn]] = {}
        self._kept: dict[str, Replies] = {}
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self._port = self._listener.getsockname()[1]
        OWN_PORTS.add(self._port)
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            log_level="critical",
            timeout_keep_alive=600,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()

    def open(self, whose_turn: Callable[[], Turn]) -> str:
        """A path that nobody can guess, under which calls are charged to that turn."""
        token = secrets.token_urlsafe(24)
        self._whose[token] = whose_turn
        return token

    def keep_replies(self, token: str) -> Replies:
        return self._kept.setdefault(token, Replies())

    def shut(self, token: str) -> None:
        self._kept.pop(token, None)
        self._whose.pop(token, None)

    def url(self, token: str, wire: str) -> str:
        is_added = wire == "openai" and (self._version or self._root.provider.name != "openai")
        return f"http://127.0.0.1:{self._port}/{token}{'/v1' if is_added else ''}"

    def environment(self, token: str) -> dict[str, str]:
        """Every provider's SDK is led here. It gets no real key, so a call round the proxy is refused."""
        variables = led_to(partial(self.url, token), self._root.key)
        # Only for an author who uses Azure: these alone would turn some SDKs away from OpenAI's client.
        for address, key in _AZURES_VARIABLES.items():
            if address in os.environ:
                variables |= {address: f"http://127.0.0.1:{self._port}/{token}/{_AZURE}", key: STAND_IN}
        return variables

    def close(self) -> None:
        self._whose.clear()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(2)
        OWN_PORTS.discard(self._port)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if kept := self._kept.get(scope["path"].removeprefix("/").partition("/")[0]):
            return await kept.serve(self._forward, scope, receive, send)
        await self._forward(scope, receive, send)

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as endings:
            try:
                response = await self._respond(Request(scope, receive), endings)
            except ClientDisconnect:
                return
            except (LedgerError, httpx.InvalidURL) as error:
                response = _error(400, str(error))
            except httpx.HTTPError as error:
                status = 504 if isinstance(error, httpx.TimeoutException) else 502
                response = _error(status, f"no reply came ({type(error).__name__})")
            await response(scope, receive, send)

    async def _respond(self, request: Request, endings: AsyncExitStack) -> Response:
        token, _, path = request.scope["path"].removeprefix("/").partition("/")
        if (whose_turn := self._whose.get(token)) is None or ".." in path.split("/"):
            return _error(404, "this address is of no open question")
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            if len(content) > MOST_CHARACTERS_IN_A_CALL:
                raise BadInput(f"the request is {TOO_LONG}")
        query = request.scope["query_string"].replace(STAND_IN.encode(), quote(self._root.key or "").encode())
        # The run's server takes OpenAI's own paths, as Azure's /v1 does.
        if azures := _AZURES_PATH.match(path):
            path, query = f"{self._version}/{path[azures.end() :]}".removeprefix("/"), b""
        url, headers = self._root.url_of(f"/{path}", query), self._headers(request, is_azures=bool(azures))
        forwarded = httpx.Request(
            request.method, url, headers=headers, content=bytes(content), extensions=self._time_limit
        )
        reply = await response_to(RecordedRequest(forwarded, self._root.send), whose_turn)
        endings.push_async_callback(reply.aclose)  # If the agent hangs up, the counts are still to be read.
        if reply.is_redirect:
            return _error(400, "the server redirects to another, and only the run's own is forwarded to")
        passed_on = {name: value for name, value in reply.headers.items() if name not in _OF_ONE_HOP}
        return StreamingResponse(reply.aiter_raw(), reply.status_code, passed_on)

    def _headers(self, request: Request, *, is_azures: bool) -> httpx.Headers:
        """The agent's own, over the run's key and what its SDK would have taken from the environment."""
        root, headers, own = self._root, httpx.Headers(), []
        for name, value in request.headers.items():
            is_a_key = STAND_IN in value or (is_azures and name in _OPENAIS_KEYS)
            if is_a_key and name in _OPENAIS_KEYS and (is_azures or root.provider.name == "openai"):
                headers.update(root.key_headers)
            elif is_a_key and root.key:
                headers[name] = value.replace(STAND_IN, root.key)
            elif not is_a_key and name not in _OF_ONE_HOP:
                own.append((name.encode(), value.encode("latin-1")))
        headers.update(root.headers)
        headers.update(own)
        return headers


def _error(status: int, message: str) -> Response:
    return JSONResponse(
        {"error": {"message": f"science-engine: {message}", "type": "recorder_error"}}, status
    )
