"""Where a run's own calls go: those of prompt arms, of the judge, and of whatever uses the proxy."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx

from ledger_core.errors import BadInput
from ledger_core.recording.exchange import Exchange
from ledger_core.recording.transport import Connections
from ledger_core.recording.turns import Turn
from ledger_core.schema.plan import Plan
from ledger_core.wire import PROVIDERS, format_at
from ledger_core.wire.base import Provider
from ledger_core.wire.documents import json_bytes

_MOST_REDIRECTS = 5
_SHOWN_OF_AN_ERROR = 500


class CallFailed(Exception):
    """Its text quotes the server, so it stays private."""

    def __init__(self, status: int, reply: str) -> None:
        super().__init__(f"HTTP {status}: {reply[:_SHOWN_OF_AN_ERROR]}")
        self.status = status


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: httpx.URL
    """As the provider's SDK would be given it."""
    key: str | None = field(default=None, repr=False)
    transport: httpx.BaseTransport | None = None
    """For a model in this process."""
    gives_token_ids: bool = False

    @classmethod
    def of(cls, wire: str, url: str | None) -> "Endpoint":
        """With no `url`, the one that the provider's SDK would use."""
        provider = PROVIDERS[wire]
        if url is None:
            url = _first_set(provider.base_url_variables) or provider.default_url
            url = url if "://" in url else _completed(url, provider)
        return cls(provider, server_url(url), key_in(provider.key_variables))

    def url_of(self, path: str, query: bytes = b"") -> httpx.URL:
        """A path on this server and no other, whatever it holds."""
        queries = b"&".join(filter(None, (self.url.query, query)))
        return self.url.copy_with(path=self.url.path.rstrip("/") + path, query=queries or None)

    def send(self, request: httpx.Request) -> httpx.Response:
        """Follows redirects on this server. One that leads away would take the key with it."""
        for left in range(_MOST_REDIRECTS, -1, -1):
            response = (
                self.transport.handle_request(request) if self.transport else self.connections.send(request)
            )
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

    def chat(
        self, turn: Turn, model: str, system: str | None, user: str, params: dict[str, Any]
    ) -> tuple[str, bool]:
        """The reply's text, and whether it was cut at its limit."""
        path, headers, body = self.provider.chat(model, system, user, params)
        headers = {
            **headers,
            **(self.provider.auth_headers(self.key) if self.key else {}),
            "content-type": "application/json",
        }
        body |= {"return_token_ids": True} if self.gives_token_ids else {}
        request = httpx.Request(
            "POST",
            self.url_of(path),
            headers=headers,
            content=json_bytes(body),
            extensions=time_limit(turn.journal.plan),
        )
        response = Exchange(lambda: turn, request, self.send).response()
        raw, wire = response.read().decode(errors="replace"), format_at(path)
        if wire is None or (reply := wire.reply(raw)).usage is None:
            raise CallFailed(response.status_code, raw.replace(self.key, "[removed]") if self.key else raw)
        return reply.text, reply.is_cut

    @cached_property
    def connections(self) -> Connections:
        return Connections()


def time_limit(plan: Plan) -> dict[str, Any]:
    return {"timeout": httpx.Timeout(float(plan.run.timeout), connect=30).as_dict()}


def server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput("the server's address must be a URL such as http://127.0.0.1:8000")
    return url


def _completed(host: str, provider: Provider) -> str:
    """OLLAMA_HOST may leave out the scheme and the port."""
    url = server_url(f"http://{host}")
    has_port = url.port or host.partition("/")[0].endswith(":80")
    return str(url if has_port else url.copy_with(port=httpx.URL(provider.default_url).port))


def key_in(variables: tuple[str, ...]) -> str | None:
    key = _first_set(variables)
    if key and not (key.isascii() and key.isprintable()):
        raise BadInput(f"{' or '.join(variables)} holds a character that an HTTP header cannot carry")
    return key


def _first_set(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
