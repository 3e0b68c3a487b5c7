"""The first release's reading: OpenAI's `usage`, in any reply. Its calls are still recounted by it."""

from typing import Any

from ledger_core.wire.base import Format, Message, Reply, Request, Usage
from ledger_core.wire.documents import dig, is_count, json_object, model_name


class FirstReading(Format):
    name = "first/1"
    paths = "/(completions|responses|embeddings)"
    takes_salt = True

    def request(self, body: dict[str, Any], path: str = "") -> Request:
        turns, model = body.get("messages"), body.get("model")
        messages: list[Message] = [
            {"role": str(turn.get("role")), "content": turn["content"]}
            for turn in (turns if isinstance(turns, list) else ())
            if isinstance(dig(turn, "content"), str)
        ]
        return Request(model if isinstance(model, str) else None, messages)

    def reply(self, raw: str) -> Reply:
        whole = json_object(raw)
        lines = (line for line in raw.split("\n") if line.startswith("data:"))
        chunks = [whole] if whole else [json_object(line[5:]) for line in lines]
        parts = (part for chunk in reversed(chunks) for part in (chunk, dig(chunk, "response")))
        final = next((part for part in parts if isinstance(dig(part, "usage"), dict) and part["usage"]), None)
        text, ids = dig(whole, "choices", 0, "message", "content"), dig(whole, "prompt_token_ids")
        return Reply(
            usage=_usage(final["usage"]) if final else None,
            shows_work=final is not None,
            model=model_name(dig(final, "model")),
            text=text if isinstance(text, str) else "",
            prompt_ids=ids if isinstance(ids, list) and set(map(type, ids)) <= {int} else None,
        )


def _usage(usage: dict[str, Any]) -> Usage | None:
    for read, written in (("prompt", "completion"), ("input", "output")):
        prompt, completion = usage.get(f"{read}_tokens"), usage.get(f"{written}_tokens")
        if completion is None and usage.get("total_tokens") == prompt:
            completion = 0
        if is_count(prompt) and is_count(completion):
            cached = dig(usage, f"{read}_tokens_details", "cached_tokens")
            for key in ("cache_creation_input_tokens", "cache_read_input_tokens") if read == "input" else ():
                if is_count(usage.get(key)):
                    prompt += usage[key]
                    cached = usage[key] if "read" in key else cached
            if is_count(total := usage.get("total_tokens")):
                completion = max(completion, total - prompt)
            counts = Usage(prompt, cached if is_count(cached) else None, completion)
            return counts if counts.is_possible else None
    return None


FORMAT = FirstReading()
