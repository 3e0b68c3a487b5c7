"""Analysis after the fact: what a fairer generalist would have cost in a pilot, from recorded token ids."""

from collections.abc import Iterator
from typing import NamedTuple

from ledger_core.designs.specialists.reuse import Caching, Reuse
from ledger_core.reading.experiment import ExperimentView
from ledger_core.rules.costs import ChargedCall
from ledger_core.wire.registry import format_of_reply

_CACHE = Caching(block_size=32, keeps="everything")
_HASH, _NEWLINE = 19, 198
"""SmolLM2's tokens for the ends of a marker, the line that holds G to one slot."""


class Call(NamedTuple):
    charged: ChargedCall
    prompt: list[int]


def as_one_agent(pilot: ExperimentView, arm: str) -> int:
    """The arm's processed tokens with one cache that keeps everything, no loading, and the same replies."""
    cache = Reuse("everything", _CACHE)
    return sum(
        len(prompt) - cache.expect("shared", prompt) + call.completion_tokens
        for call, prompt in calls_of(pilot, arm)
        if call.purpose != "load"
    )


def calls_of(pilot: ExperimentView, arm: str) -> Iterator[Call]:
    for call in pilot.calls:
        if call.arm == arm:
            raw = pilot.text(call.end_seq, "reply") or ""
            prompt = format_of_reply(raw).reply(raw).prompt_ids
            if prompt is None:
                raise ValueError(f"the call at event {call.seq} has no token ids")
            yield Call(call, _without_markers(prompt))


def _without_markers(prompt: list[int]) -> list[int]:
    while _HASH in prompt:
        start = prompt.index(_HASH)
        prompt = prompt[:start] + prompt[prompt.index(_NEWLINE, start) + 1 :]
    return prompt
