"""OpenAI's `usage`, as each server and gateway that imitates it fills it in."""

from typing import Any

from ledger_core.wire.base import Usage, believable
from ledger_core.wire.documents import are_counts_or_absent, as_object, dig, is_count


def openai_usage(usage: dict[str, Any], text: str, timings: Any = None) -> Usage | None:
    """In the words of chat or of responses. `timings` is llama.cpp's."""
    is_chat = usage.get("prompt_tokens") or usage.get("input_tokens") is None
    read, wrote = ("prompt", "completion") if is_chat else ("input", "output")
    prompt, completion, total = (usage.get(f"{name}_tokens") for name in (read, wrote, "total"))
    if completion is None and total == prompt and not text:  # An embedding.
        completion = 0
    details = as_object(usage.get(f"{read}_tokens_details"))
    reads = [
        details.get("cached_tokens"),
        usage.get("prompt_cache_hit_tokens"),  # DeepSeek
        usage.get("cached_tokens"),  # Kimi
        usage.get("cache_read_input_tokens"),  # Gateways to Anthropic
        dig(timings, "cache_n"),
    ]
    writes = [
        details.get("cache_write_tokens"),
        details.get("created_cache_tokens"),  # vLLM
        details.get("cache_creation_tokens"),  # LiteLLM
        details.get("cache_creation_input_tokens"),  # Alibaba
        usage.get("cache_creation_input_tokens"),
    ]
    long_writes = [
        dig(details, "cache_write_tokens_details", "ttl_12h_tokens"),
        dig(details, "cache_creation_token_details", "ephemeral_1h_input_tokens"),
        dig(usage, "cache_creation", "ephemeral_1h_input_tokens"),
    ]
    if not (
        is_count(prompt)
        and is_count(completion)
        and are_counts_or_absent(total, *reads, *writes, *long_writes)
    ):
        return None
    cached, written = _largest(reads), _largest(writes) or 0
    excess = None if total is None else total - prompt - completion
    prompt += _cache_outside(usage, prompt, cached or 0, written, excess)
    # What the total holds beyond the parts is reasoning that they leave out.
    completion = max(completion, (total or 0) - prompt)
    return believable(Usage(prompt, cached, completion, written, _largest(long_writes) or 0), text)


def _largest(counts: list[int | None]) -> int | None:
    """A gateway may pass a count on under one name, and put zero under another."""
    return max((count for count in counts if count is not None), default=None)


def _cache_outside(usage: dict[str, Any], prompt: int, cached: int, written: int, excess: int | None) -> int:
    """The cache's tokens that a gateway left out of the prompt's count, as Anthropic does."""
    both = cached + written
    if not (usage.get("cache_read_input_tokens") or usage.get("cache_creation_input_tokens")):
        return both if prompt < both == excess else 0
    if excess and excess in (both, cached, written):
        return excess
    if excess is None and "prompt_tokens" not in usage:  # Anthropic's own words.
        return both
    if both <= prompt:
        return 0
    has_reads_inside = dig(usage, "prompt_tokens_details", "cached_tokens") and cached <= prompt
    return written if has_reads_inside else both
