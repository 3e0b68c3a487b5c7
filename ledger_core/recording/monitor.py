"""Watching a server from outside: what it says it is, and what it has counted."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal, Protocol

import httpx
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from ledger_core.errors import Refused
from ledger_core.recording.endpoint import Endpoint, key_in, server_url
from ledger_core.schema.events import Counters, IdentityItem
from ledger_core.wire.registry import PROVIDERS

_COUNTERS = {
    "prompt_tokens": ("vllm:prompt_tokens_total",),
    "cached_tokens": ("vllm:prompt_tokens_cached_total", "vllm:prefix_cache_hits_total"),
    "completion_tokens": ("vllm:generation_tokens_total",),
    "requests": ("vllm:request_success_total",),
    "preemptions": ("vllm:num_preemptions_total",),
}


class NoCounters(Refused):
    """The server was started without them."""


class Monitor(Protocol):
    """What the recorder asks of a server. Give an object with these methods as `server`, in place of a URL.

    One that also has an `endpoint`, an `Endpoint`, can serve the plan's prompt and command arms.
    """

    def identity(self) -> list[IdentityItem]:
        """The facts about the model and the server that the freeze fixes."""

    def counters(self) -> Counters:
        """The server's running totals now."""


def claimed(subject: Literal["model", "server"], values: Mapping[str, object]) -> list[IdentityItem]:
    return [
        IdentityItem(subject=subject, name=name, value=str(value), basis="claimed")
        for name, value in values.items()
        if value is not None
    ]


class VllmMonitor:
    """The `Monitor` of the vLLM at `url`, which serves `model`. Its API key comes from `VLLM_API_KEY`.

    No message holds the key, or the server's address. A server that does not answer raises `Refused`.
    """

    def __init__(self, url: str, model: str) -> None:
        address, key = server_url(url), key_in(("VLLM_API_KEY",))
        self.model = model
        self.client = httpx.Client(
            base_url=address.copy_with(path=address.path.rstrip("/").removesuffix("/v1"), query=None),
            params=address.params,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=30,
            # A kept connection that the server has just closed would look like a call lost in flight.
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    @property
    def endpoint(self) -> Endpoint:
        """Where its chat completions are sent."""
        base, key = self.client.base_url, self.client.headers.get("Authorization", "").removeprefix("Bearer ")
        url = base.copy_with(path=f"{base.path.rstrip('/')}/v1", params=self.client.params or None)
        return Endpoint(PROVIDERS["openai"], url, key or None, gives_token_ids=True)

    def get(self, path: str) -> httpx.Response:
        try:
            response = self.client.get(path)
        except httpx.HTTPError as error:
            raise Refused(f"the vLLM server did not answer {path} ({type(error).__name__})") from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise Refused("the vLLM server wants another API key: set VLLM_API_KEY")
        if not response.is_success:
            raise Refused(f"the server answered {path} with HTTP {response.status_code}; is it vLLM?")
        return response

    def metrics(self) -> dict[str, list[Sample]]:
        # Histograms are most of the page, and none is needed.
        lines = (line for line in self.get("/metrics").text.split("\n") if "_bucket{" not in line)
        samples = defaultdict(list)
        try:
            for family in text_string_to_metric_families("\n".join(lines)):
                for sample in family.samples:
                    samples[sample.name].append(sample)
        except ValueError:
            raise Refused("the server's /metrics is not in the Prometheus format; is it vLLM?") from None
        return dict(samples)

    def cache_config(self) -> dict[str, str]:
        samples = self.metrics().get("vllm:cache_config_info")
        return samples[0].labels if samples else {}

    def _model_cards(self) -> dict[str, Any]:
        try:
            return {str(card["id"]): card for card in self.get("/v1/models").json()["data"]}
        except (ValueError, KeyError, TypeError):
            raise Refused("the server's /v1/models is not a list of models; is it vLLM?") from None

    def model_card(self) -> dict[str, Any]:
        """The plan's model, as /v1/models lists it."""
        if self.model not in (cards := self._model_cards()):
            served = [name for name in cards if not _is_path(name)] or ["a model from a folder"]
            raise Refused(f"the plan names the model {self.model}, but the server has {', '.join(served)}")
        return dict(cards[self.model])

    def identity(self) -> list[IdentityItem]:
        """The model's name and the server's version and settings, as the server claims them."""
        card = self.model_card()
        try:
            version = self.get("/version").json()["version"]
        except (ValueError, KeyError, TypeError):
            raise Refused("the server's /version gives no version; is it vLLM?") from None
        root = card.get("root")
        server = {
            "kind": "vllm",
            "version": version,
            "window": card.get("max_model_len"),
            "block size": self.cache_config().get("block_size"),
            "cache keeps": "everything",
        }
        model = {"name": self.model, "root": None if _is_path(str(root)) else root}
        return claimed("model", model) + claimed("server", server)

    def engines(self) -> int:
        """More than one under data parallelism, each with a cache of its own."""
        return len(
            {sample.labels.get("engine") for sample in self.metrics().get("vllm:prompt_tokens_total", ())}
        )

    def counters(self) -> Counters:
        """The running totals on the server's `/metrics`."""
        metrics, values = self.metrics(), {}
        for figure, names in _COUNTERS.items():
            samples = next((metrics[name] for name in names if name in metrics), None)
            if samples is None:
                raise NoCounters(
                    f"the server's /metrics lacks {names[-1]}: start it without --disable-log-stats"
                )
            values[figure] = round(sum(sample.value for sample in samples))
        starts = metrics.get("process_start_time_seconds")
        return Counters(**values, process_start=repr(starts[0].value) if starts else None)


def _is_path(name: str) -> bool:
    return name.startswith(("/", ".", "~")) or name.count("/") > 1 or "\\" in name
