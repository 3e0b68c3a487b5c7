"""Where a run's own calls go: those of prompt arms, of the judge, and of whatever uses the proxy."""

import re
import ssl
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import httpx

from ledger_core.errors import BadInput
from ledger_core.inputs.settings import set_variables
from ledger_core.recording.relay import library_of
from ledger_core.wire.documents import json_bytes
from ledger_core.wire.provider import Provider, first_set
from ledger_core.wire.registry import PROVIDERS
from ledger_core.wire.turns import Asked

_MOST_REDIRECTS = 5
_NOT_A_URL = "the server's address must be a URL such as http://127.0.0.1:8000"
_HEADERS_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Connections:
    """The way out where the agent gives none. Unlike a bare transport, it follows the proxy variables.

    Each open call has a client to itself. In a shared pool, httpcore can take one thread's reply for a server
    that hung up on an idle connection, and close it under that thread.
    """

    def __init__(self, **options: Any) -> None:
        self._options, self._lending = options, threading.Lock()
        self._clients: list[httpx.Client] = []
        self._idle: dict[ModuleType, list[httpx.Client]] = {}
        self._tls: dict[ModuleType, ssl.SSLContext] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        library = library_of(request)
        with self._lending:
            idle = self._idle.setdefault(library, [])
            client = idle.pop() if idle else self._new_client(library)
        try:
            response = client.send(request, stream=True)
        except BaseException:
            idle.append(client)
            raise
        closing = ExitStack()  # It acts once, however often it is closed.
        closing.callback(idle.append, client)
        closing.callback(response.stream.close)  # type: ignore[union-attr]
        response.stream.close = closing.close  # type: ignore[union-attr, method-assign]
        return response

    def close(self) -> None:
        self._idle.clear()
        while self._clients:
            self._clients.pop().close()

    def _new_client(self, library: ModuleType) -> httpx.Client:
        if library not in self._tls:  # Loading the certificates is the slow part.
            self._tls[library] = library.create_ssl_context(trust_env=self._options.get("trust_env", True))
        # Under servers' usual 5 s: a connection that one has just closed would look like a lost call.
        defaults = {"limits": library.Limits(keepalive_expiry=2), "verify": self._tls[library]}
        self._clients.append(library.Client(**defaults | self._options))
        return self._clients[-1]


@dataclass(frozen=True)
class Endpoint:
    """Where calls are sent, with the key and headers that they need. Make one with `Endpoint.of`."""

    provider: Provider
    url: httpx.URL
    """As the provider's SDK would be given it."""
    key: str | None = field(default=None, repr=False)
    transport: httpx.BaseTransport | Connections = field(default_factory=Connections)
    gives_token_ids: bool = False
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """Those that the provider's SDK would take from the environment."""
    other_urls: tuple[httpx.URL, ...] = ()
    """Where its transport sends the calls for some of the plan's models."""

    @classmethod
    def of(cls, wire: str, url: str | None) -> "Endpoint":
        """The endpoint for a format such as "openai". With no `url`, the one that its SDK would use."""
        variables = set_variables()
        try:
            provider, url = PROVIDERS[wire].located(url, variables)
            headers = provider.headers_for(url, variables)
        except ValueError:
            raise BadInput(_NOT_A_URL) from None
        for name, value in headers.items():
            if not (_HEADERS_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise BadInput(
                    f"{provider.headers_variable}, or an id beside it, holds a character that an HTTP header "
                    "cannot carry"
                )
        return cls(provider, server_url(url), key_in(provider.key_variables), headers=headers)

    @property
    def key_headers(self) -> dict[str, str]:
        return self.provider.auth_headers(self.key) if self.key else {}

    def url_of(self, path: str, query: bytes = b"") -> httpx.URL:
        """A path on this server and no other, whatever it holds."""
        queries = b"&".join(filter(None, (self.url.query, query)))
        return self.url.copy_with(path=self.url.path.rstrip("/") + path, query=queries or None)

    def send(self, request: httpx.Request) -> httpx.Response:
        """Follows redirects on this server. One that leads away would take the key with it."""
        for left in range(_MOST_REDIRECTS, -1, -1):
            response = self.transport.handle_request(request)
            if response.status_code not in (307, 308) or not left:
                break
            target = request.url.join(response.headers.get("location", ""))
            if (target.scheme, target.netloc) != (self.url.scheme, self.url.netloc):
                break
            response.close()
            request = httpx.Request(
                request.method,
                target,
                headers=request.headers,
                content=request.content,
                extensions=request.extensions,
            )
        return response

    def chat_request(
        self, model: str, system: str | None, asked: Asked, params: dict[str, Any], timeout: float
    ) -> httpx.Request:
        path, headers, body = self.provider.post(model, system, asked, params)
        return self.request(body, timeout, path, headers)

    def request(
        self,
        body: dict[str, Any],
        timeout: float,
        path: str = "/chat/completions",
        headers: dict[str, str] | None = None,
    ) -> httpx.Request:
        return httpx.Request(
            "POST",
            self.url_of(path),
            headers={
                **self.key_headers,
                **self.headers,
                **(headers or {}),
                "content-type": "application/json",
            },
            content=json_bytes({**body, "return_token_ids": True} if self.gives_token_ids else body),
            extensions=time_limit(timeout),
        )


def time_limit(seconds: float) -> dict[str, Any]:
    return {"timeout": httpx.Timeout(seconds, connect=30).as_dict()}


def server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput(_NOT_A_URL)
    return url


def key_in(variables: tuple[str, ...]) -> str | None:
    key = first_set(set_variables(), variables)
    if key and not (key.isascii() and key.isprintable()):
        raise BadInput(f"{' or '.join(variables)} holds a character that an HTTP header cannot carry")
    return key
