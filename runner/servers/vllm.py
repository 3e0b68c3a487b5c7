"""vLLM over HTTP."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from ledger_core import IdentityItem, Refused, VllmMonitor
from ledger_core.designs.specialists.agent import TEMPLATE_SETTINGS
from ledger_core.inputs.settings import number_setting
from ledger_core.wire.base import Message
from runner.servers.attestation import Attestation, confirms, is_alias
from runner.servers.base import Limits
from runner.servers.hashing import claimed
from runner.servers.locate import commit_of


class VllmServer(VllmMonitor):
    """With no attestation given, it uses the one that `serve` left on this machine, if any."""

    def __init__(
        self,
        url: str,
        model: str,
        revision: str | None = None,
        attestation: Attestation | None = None,
        *,
        api_key: str | None = None,
    ) -> None:
        seconds = number_setting("SCIENCE_ENGINE_TIMEOUT", default=600)
        super().__init__(url, model)
        self._timeout = httpx.Timeout(seconds, connect=30)
        self._revision, self._given_attestation = revision, attestation
        self._attestation = attestation
        if api_key:
            self.client.headers["Authorization"] = f"Bearer {api_key}"

    def served_names(self) -> list[str]:
        return list(self._model_cards())

    def identity(self) -> list[IdentityItem]:
        if is_alias(self.model):
            raise Refused(f"{self.model} marks one launch of the server: name the model itself in the plan")
        items, names = super().identity(), self.served_names()
        # `serve` may have been restarted.
        if self._attestation is None or self._attestation.alias not in names:
            self._attestation = (
                self._given_attestation or Attestation.on_this_machine(names) or self._attestation
            )
        if self._attestation:
            self._attestation.check_describes(names, self.counters().process_start)
            items += self._attestation.identity(self.model, self._revision)
        elif self._revision:
            if commit := commit_of(Path(str(self.model_card().get("root")))):
                confirms(commit, self.model, self._revision)
            items.append(claimed("model", "revision", self._revision))
        return list({(item.subject, item.name): item for item in items}.values())

    def limits(self) -> Limits:
        config = self.cache_config()
        window, block_size = _whole(self.model_card().get("max_model_len")), _whole(config.get("block_size"))
        if window is None:
            raise Refused("the server's /v1/models gives no max_model_len; is it vLLM?")
        if block_size is None:
            raise Refused("the server's /metrics gives no block size: start it without --disable-log-stats")
        if (engines := self.engines()) > 1:
            raise Refused(
                f"the server is data parallel, with {engines} engines that each have their own cache, so "
                "no call's reuse can be predicted: start it without --data-parallel-size"
            )
        blocks = _whole(config.get("num_gpu_blocks"))
        room = _whole(config.get("kv_cache_size_tokens")) or (blocks and blocks * block_size)
        return Limits(block_size, "everything", window, room)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenize({"prompt": text, "add_special_tokens": False}))

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        return self._tokenize({"messages": list(messages), "chat_template_kwargs": TEMPLATE_SETTINGS})

    def score(self, prompt: list[int], reply: list[int]) -> list[tuple[int, float]]:
        """At each token of the reply: the model's own choice, and its lead in log probability."""
        body = {"model": self.model, "prompt": prompt + reply, "max_tokens": 1, "prompt_logprobs": 1}
        # Such a request fills the prefix cache, so it gets a salt that no run has.
        body["cache_salt"] = secrets.token_hex(16)
        try:
            response = self.client.post("/v1/completions", json=body, timeout=self._timeout)
        except httpx.HTTPError as error:
            raise Refused(
                f"the vLLM server did not answer /v1/completions ({type(error).__name__})"
            ) from None
        try:
            scores, places = [], response.json()["choices"][0]["prompt_logprobs"][len(prompt) :]
            for token, place in zip(reply, places, strict=True):
                best = max(place, key=lambda key: place[key]["logprob"])
                scores.append((int(best), float(place[best]["logprob"] - place[str(token)]["logprob"])))
        except (ValueError, LookupError, TypeError):
            raise Refused(
                f"the server answered HTTP {response.status_code} with no prompt_logprobs: "
                "it must be a vLLM whose --max-model-len exceeds the prompt and the reply"
            ) from None
        return scores

    def close(self) -> None:
        self.client.close()

    def _tokenize(self, body: dict[str, Any]) -> list[int]:
        try:
            response = self.client.post("/tokenize", json={"model": self.model, **body})
        except httpx.HTTPError as error:
            raise Refused(f"the vLLM server did not answer /tokenize ({type(error).__name__})") from None
        try:
            return [int(token) for token in response.json()["tokens"]]
        except (ValueError, KeyError, TypeError):
            raise Refused(
                f"the server answered /tokenize with HTTP {response.status_code} and no tokens. It must be "
                "reachable, and the model's chat template must exist and accept a system message"
            ) from None


def url_with(model: str, urls: Sequence[str]) -> str:
    """The first of these vLLMs that has the model."""
    for url in urls:
        with closing(VllmServer(url, model)) as server:
            if model in server.served_names():
                return url
    raise Refused(
        f"no --server has the model {model}: start a vLLM for it, and give that as one more --server"
    )


def _whole(value: object) -> int | None:
    return int(str(value)) or None if str(value).isdecimal() else None
