"""Whether a request fits its window, with no tokenizer at hand. The worker then counts exactly."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ledger_core import Dataset, Estimate, Plan, Refused
from ledger_core.designs.specialists.calls import plan_calls
from ledger_core.designs.specialists.generator import CountTokens
from ledger_core.designs.specialists.prompts import agents_of, contract_of

_TEMPLATE_TOKENS_IN_A_TURN = 5


class Call(NamedTuple):
    question: int
    """0 for loading."""
    files: tuple[int, ...]
    tokens: int
    """With the contract and a reply."""


def likely_tokens(text: str) -> int:
    return len(re.findall(r"[A-Za-z]{1,8}|\S|\n", text))


def fewest_tokens(text: str) -> int:
    """As if every word, number and run of punctuation were one."""
    return len(re.findall(r"\w+|[^\w\s]+\n?|\n", text))


def calls_of(
    plan: Plan, data: Dataset, count: CountTokens, estimate: Estimate | None = None
) -> Iterator[Call]:
    """Loading first. An estimate knows the files' sizes better than `count` does."""
    sizes = (
        [file.tokens or 0 for file in estimate.files] if estimate else [count(f.content) for f in data.files]
    )
    contract = sum(count(turn["content"]) + _TEMPLATE_TOKENS_IN_A_TURN for turn in contract_of(plan).turns)
    planned = (call for arm in plan.arms for call in plan_calls(arm, len(sizes), data.stream))
    for number, files in sorted({(call.question or 0, call.files) for call in planned}):
        asked = count(data.questions[number - 1].text) if number else 0
        read = sum(sizes[position] for position in files)
        yield Call(number, files, contract + read + asked + agents_of(plan).reply_tokens)


def require_window(
    plan: Plan, calls: Iterable[Call], place_of: Callable[[int], str], how_near: str, remedy: str
) -> None:
    window = agents_of(plan).window
    # Those that read no whole file come last, since naming a file says more.
    if too_long := sorted((call for call in calls if call.tokens > window), key=lambda call: not call.files):
        number, files, tokens = too_long[0]
        read = " and ".join(map(place_of, files)) or "its rows"
        subject = f"question {number} reads {read}, which" if number else read
        raise Refused(
            f"{subject} needs {how_near} {tokens:,} tokens with the contract and a reply, "
            f"and the window is {window:,}. {remedy}"
        )
