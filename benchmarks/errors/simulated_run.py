"""A made-up run of two arms, put through the product's own fold under the default rule."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from ledger_core import designs
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.wording.faults import to_author

ARM, BASELINE = ARMS = ("new", "old")
MODEL = "simulated"


class Reply(NamedTuple):
    """An answer of one call."""

    arm: str
    question: int
    prompt: int
    cached: int = 0
    completion: int = 0
    is_right: bool = True
    is_lost: bool = False


@cache
def default_plan(pass_at_most: float, margin: float = 0.5, *, has_prices: bool = False) -> Plan:
    """It states only what has no default. A margin of 0 claims that the arm is better."""
    pair = {"arm": ARM, "baseline": BASELINE}
    return Plan.model_validate(
        {
            "name": "simulated",
            "question": "Is the new arm as good, and cheaper?",
            "grader": "exact",
            "model": {"name": MODEL},
            "server": {"kind": "other"},
            "arms": [{"name": name} for name in ARMS],
            "prices": [{"input": 1, "cached_input": 0.02, "output": 4}] * has_prices,
            "rule": {
                "quality": {**pair, "margin": margin} if margin else {**pair, "claim": "better"},
                "floor": {"arm": BASELINE, "at_least": 0},
                "cost": {**pair, "pass_at_most": pass_at_most, "fail_above": 1},
            },
        }
    )


def is_supported(plan: Plan, replies: list[Reply], seed: str = "") -> bool:
    """`replies` are in the order of their calls, and `seed` stands for the hash of the freeze."""
    fold = RunFold(plan, designs.of(plan), len(replies) // len(ARMS), seed=seed)
    for seq, event in enumerate(_events(replies)):
        fold.apply(seq, event)
    findings = fold.findings(to_author)
    if findings.faults:
        raise ValueError(f"a simulated run has a fault, so it could never pass: {findings.faults[0]}")
    return findings.label == "SUPPORTED"


def _events(replies: Iterable[Reply]) -> Iterator[e.EventData]:
    for call, reply in zip(count(step=3), replies):
        cell: dict[str, Any] = {"arm": reply.arm, "question": reply.question, "sample": 1}
        yield e.CallStarted(**cell, **_START)
        if reply.is_lost:
            yield e.CallFailed(
                call=call, outcome="lost", cause="late", status=504, reply=None, microseconds=1
            )
        else:
            yield e.CallFinished(
                call=call,
                prompt_tokens=reply.prompt,
                cached_tokens=reply.cached,
                completion_tokens=reply.completion,
                **_FINISH,
            )
        yield e.AnswerRecorded(**cell, answer=[], raised=False, score=str(int(reply.is_right)), calls=[call])
    yield e.RunEnded(fault=None, identity=[])


_START: dict[str, Any] = {
    **dict.fromkeys(("repeats", "salt_sha256", "token_limit")),
    "slot": 0,
    "purpose": "question",
    "model": MODEL,
    "wire": "openai-chat/1",
    "request": [],
    "characters": 0,
}
_FINISH: dict[str, Any] = {
    **dict.fromkeys(("expected_cached_tokens", "hindrance")),
    **dict.fromkeys(("cache_write_tokens", "cache_write_1h_tokens", "microseconds"), 0),
    "model": MODEL,
    "wire": "openai-chat/1",
    "reply": [],
    "counted_by": "reply",
    "is_cut": False,
    "sequences": 1,
    "surcharges": [],
}
