"""Why a reply ended. One table serves every format, since gateways pass on each other's words."""

from collections.abc import Iterable
from typing import Any

from ledger_core.schema.events import Hindrance
from ledger_core.wire.documents import as_text, dig

_NO_HINDRANCE = (
    *("stop", "end_turn", "stop_sequence", "eos", "eos_token", "word", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call", "requires_action", "idle"),
    "compaction",  # Anthropic pauses after one only if the request says so.
    *("", "none", "null", "finish_reason_unspecified", "queued", "in_progress"),  # No end yet.
)
_AT_A_LIMIT = (
    *("length", "max_tokens", "max_output_tokens", "limit", "model_length", "model_context_window_exceeded"),
    *("continuation", "requires_continuation", "budget_exceeded"),
)
_REASONS: dict[str, Hindrance | None] = {
    **dict.fromkeys(_NO_HINDRANCE),
    **dict.fromkeys(_AT_A_LIMIT, "cut"),
    "refusal": "refused",
}
_ERROR_CODES: dict[str, Hindrance] = {
    "context_length_exceeded": "cut",
    "content_filter": "blocked",
    "content_policy_violation": "blocked",
    "invalid_prompt": "blocked",
}
_PRECEDENCE: tuple[Hindrance, ...] = ("cut", "blocked", "refused", "trimmed")


def hindrance_of(reason: Any, unknown: Hindrance | None = "blocked") -> Hindrance | None:
    """Providers keep adding filters, so a reason that we do not know is not the model's own ending."""
    return _REASONS.get(as_text(reason).lower(), unknown)


def hindrance_of_error(error: Any) -> Hindrance | None:
    """For a prompt that one of OpenAI's formats turned away."""
    return _ERROR_CODES.get(as_text(dig(error, "code")))


def foremost(hindrances: Iterable[Hindrance | None]) -> Hindrance | None:
    found = set(hindrances)
    return next((each for each in _PRECEDENCE if each in found), None)
