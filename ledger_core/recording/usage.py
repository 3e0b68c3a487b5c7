"""Takes the token counts from a raw reply in the OpenAI shape, streamed or whole."""

import json
from dataclasses import dataclass
from typing import Any, TypeGuard

import orjson

from ledger_core.experiment.models.events import MOST_TOKENS_IN_A_CALL

_CHAT_KEYS = ("prompt_tokens", "prompt_tokens_details", "completion_tokens")
_RESPONSES_KEYS = ("input_tokens", "input_tokens_details", "output_tokens")


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    cached_tokens: int | None
    """None when the server did not say. They are part of `prompt_tokens`."""
    completion_tokens: int

    @property
    def is_possible(self) -> bool:
        cached = 0 if self.cached_tokens is None else self.cached_tokens
        prompt, completion = self.prompt_tokens, self.completion_tokens
        return (
            type(prompt) is type(cached) is type(completion) is int
            and 0 <= cached <= prompt <= MOST_TOKENS_IN_A_CALL
            and 0 <= completion <= MOST_TOKENS_IN_A_CALL
        )


def read_reply(reply: str) -> tuple[dict[str, Any] | None, str | None]:
    """The reply's `usage` object, and the model that it names there."""
    usage = model = None
    for document in _documents(reply):
        if isinstance(document.get("response"), dict) and document.get("usage") is None:
            document = document["response"]
        if isinstance(document.get("usage"), dict):
            usage, model = document["usage"], document.get("model")
    if not isinstance(model, str):
        return usage, None
    if model.startswith("/") or "\\" in model:  # A local server may name its model by a path.
        model = model.replace("\\", "/").rpartition("/")[2]
    return usage, model.encode(errors="replace").decode()


def counts_in(usage: dict[str, Any]) -> Usage | None:
    is_chat = "prompt_tokens" in usage
    prompt, prompt_details, completion = _CHAT_KEYS if is_chat else _RESPONSES_KEYS
    details, total = usage.get(prompt_details), usage.get("total_tokens")
    asked: Any = usage.get(prompt)
    cached: Any = details.get("cached_tokens") if isinstance(details, dict) else None
    generated: Any = usage.get(completion)
    if generated is None and total == asked:
        generated = 0  # An embedding: the total shows that nothing was generated.
    if not (_is_count(asked) and _is_count(generated)):
        return None
    if not is_chat:  # Some servers leave what their cache wrote or read out of the input.
        written, read = usage.get("cache_creation_input_tokens"), usage.get("cache_read_input_tokens")
        asked += sum(filter(_is_count, (written, read)))
        cached = read if _is_count(read) else cached
    if _is_count(total):  # Some count hidden reasoning only in the total.
        generated = max(generated, total - asked)
    counts = Usage(asked, cached, generated)
    return counts if counts.is_possible else None


def json_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:  # Half an emoji, or -Infinity among logprobs, must not hide a call or its counts.
            document = json.loads(text)
        except (ValueError, RecursionError):
            return None
    return document if isinstance(document, dict) else None


def json_bytes(document: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(document)
    except orjson.JSONEncodeError:
        return json.dumps(document).encode()


def _is_count(value: Any) -> TypeGuard[int]:
    return type(value) is int and value >= 0


def _documents(reply: str) -> list[dict[str, Any]]:
    if (whole := json_object(reply)) is not None:
        return [whole]
    lines = (line for line in reply.split("\n") if line.startswith("data:") and '"usage"' in line)
    return [document for line in lines if (document := json_object(line[5:]))]
