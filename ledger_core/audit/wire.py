"""What a raw request or reply says. Anything may be in one, so nothing here raises."""

import json
import re
from typing import Any, NamedTuple, TypeGuard

import orjson

_VOCABULARIES = (("prompt", "completion"), ("input", "output"))
_BESIDE_THE_INPUT = ("cache_creation_input_tokens", "cache_read_input_tokens")


class Counts(NamedTuple):
    prompt: int
    cached: int | None
    completion: int


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        # Servers also send what only a lenient parser takes: -Infinity, half a surrogate pair.
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def dig(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_count(value: Any) -> TypeGuard[int]:
    return type(value) is int and value >= 0


def prompt_text(request: dict[str, Any]) -> str:
    """The messages of a chat request, as one text."""
    messages = request.get("messages")
    contents = [dig(message, "content") for message in messages] if isinstance(messages, list) else []
    return "\n".join(content for content in contents if isinstance(content, str))


class Reply:
    def __init__(self, raw: str) -> None:
        self._whole = json_object(raw)
        chunks = (
            [self._whole]
            if self._whole
            else [json_object(line[5:]) for line in raw.split("\n") if line.startswith("data:")]
        )
        parts = (part for chunk in reversed(chunks) for part in (chunk, dig(chunk, "response")))
        self._final = next(
            (part for part in parts if isinstance(dig(part, "usage"), dict) and part["usage"]), None
        )
        """The last part that has a usage."""

    def counts(self) -> Counts | None:
        usage = dig(self._final, "usage") or {}
        for read, written in _VOCABULARIES:
            prompt, completion = usage.get(f"{read}_tokens"), usage.get(f"{written}_tokens")
            if completion is None and usage.get("total_tokens") == prompt:
                completion = 0
            if _is_count(prompt) and _is_count(completion):
                cached = dig(usage, f"{read}_tokens_details", "cached_tokens")
                for key in _BESIDE_THE_INPUT if read == "input" else ():
                    if _is_count(usage.get(key)):
                        prompt += usage[key]
                        cached = usage[key] if "read" in key else cached
                if _is_count(total := usage.get("total_tokens")) and total > prompt + completion:
                    completion = total - prompt
                return Counts(prompt, cached if _is_count(cached) else None, completion)
        return None

    def model(self) -> str | None:
        model = dig(self._final, "model")
        if not isinstance(model, str):
            return None
        is_path = re.match(r"/|.*\\", model, re.DOTALL)
        return (re.split(r"[/\\]", model)[-1] if is_path else model).encode(errors="replace").decode() or None

    def token_ids(self) -> list[int] | None:
        ids = dig(self._whole, "prompt_token_ids")
        return ids if isinstance(ids, list) and set(map(type, ids)) <= {int} else None

    def content(self) -> str:
        content = dig(self._whole, "choices", 0, "message", "content")
        return content if isinstance(content, str) else ""
