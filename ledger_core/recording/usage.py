"""Takes the token counts from a raw reply in the OpenAI shape, streamed or whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from ledger_core.experiment.models.events import MOST_TOKENS_IN_A_CALL


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    cached_tokens: int | None
    """None when the server did not say. They are part of `prompt_tokens`."""
    completion_tokens: int

    @property
    def is_possible(self) -> bool:
        cached = 0 if self.cached_tokens is None else self.cached_tokens
        counts = (self.prompt_tokens, cached, self.completion_tokens)
        in_range = all(type(count) is int and 0 <= count <= MOST_TOKENS_IN_A_CALL for count in counts)
        return in_range and cached <= self.prompt_tokens


def read_reply(reply: str) -> tuple[dict[str, Any] | None, str | None]:
    """The reply's `usage` object, and the model that it names there."""
    usage = model = None
    for document in _documents(reply):
        if isinstance(document.get("response"), dict) and document.get("usage") is None:
            document = document["response"]
        if isinstance(document.get("usage"), dict):
            usage, model = document["usage"], document.get("model")
    return usage, model if isinstance(model, str) else None


def counts_in(usage: dict[str, Any]) -> Usage | None:
    is_chat = "prompt_tokens" in usage
    prompt, completion = ("prompt", "completion") if is_chat else ("input", "output")
    details = usage.get(f"{prompt}_tokens_details")
    asked: Any = usage.get(f"{prompt}_tokens")
    generated: Any = usage.get(f"{completion}_tokens")
    if generated is None and usage.get("total_tokens") == asked:
        generated = 0  # An embedding: the total shows that nothing was generated.
    counts = Usage(asked, details.get("cached_tokens") if isinstance(details, dict) else None, generated)
    return counts if counts.is_possible else None


def json_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def _documents(reply: str) -> Iterator[dict[str, Any]]:
    if (whole := json_object(reply)) is not None:
        yield whole
        return
    for line in reply.split("\n"):
        if line.startswith("data:") and '"usage"' in line and (document := json_object(line[5:])):
            yield document
