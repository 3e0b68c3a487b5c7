"""Several vLLMs as one server, for a plan that compares models: a vLLM holds only one."""

from collections.abc import Mapping
from dataclasses import replace

import httpx

from ledger_core import Counters, Endpoint, IdentityItem
from ledger_core.rules.faults.identity import named_for
from ledger_core.wire.documents import json_object
from runner.servers.vllm import VllmServer

_SUMMED = ("prompt_tokens", "cached_tokens", "completion_tokens", "requests", "preemptions")


class VllmGroup:
    """`servers` gives each model its own. The plan's first model comes first."""

    def __init__(self, servers: Mapping[str, VllmServer]) -> None:
        self._by_model = servers
        self._first, *self._others = dict.fromkeys(servers.values())

    @property
    def endpoint(self) -> Endpoint:
        first = self._first.endpoint
        elsewhere = {
            model: each.endpoint.url for model, each in self._by_model.items() if each is not self._first
        }
        return replace(first, transport=_ByModel(first, elsewhere), other_urls=tuple(elsewhere.values()))

    def identity(self) -> list[IdentityItem]:
        items = self._first.identity()
        for server in self._others:
            items += (
                item.model_copy(update={"name": named_for(item.name, server.model)})
                for item in server.identity()
            )
        return items

    def counters(self) -> Counters:
        readings = [server.counters() for server in (self._first, *self._others)]
        sums = {figure: sum(getattr(each, figure) for each in readings) for figure in _SUMMED}
        return Counters(**sums, process_start=" ".join(str(each.process_start) for each in readings))


class _ByModel(httpx.BaseTransport):
    """Takes requests for the first server, and sends each to the one that has its model."""

    def __init__(self, first: Endpoint, elsewhere: Mapping[str, httpx.URL]) -> None:
        self._first, self._elsewhere = first, elsewhere

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        model = (json_object(request.read()) or {}).get("model")
        if isinstance(model, str) and (other := self._elsewhere.get(model)):
            path = _root(other) + request.url.path.removeprefix(_root(self._first.url))
            headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"host"]
            request = httpx.Request(
                request.method,
                other.copy_with(path=path),
                headers=headers,
                content=request.content,
                extensions=request.extensions,
            )
        return self._first.transport.handle_request(request)

    def close(self) -> None:
        self._first.transport.close()


def _root(url: httpx.URL) -> str:
    return url.path.removesuffix("/v1")
