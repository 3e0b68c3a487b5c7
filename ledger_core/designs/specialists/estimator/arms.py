"""Adds up each arm's calls over a stream of questions, or over the streams that a shape could give."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from ledger_core.designs.specialists.calls import held_tokens
from ledger_core.designs.specialists.estimator.costs import CallTokens, Length, PromptCosts
from ledger_core.designs.specialists.estimator.shapes import with_reuse
from ledger_core.schema.contract import Stream
from ledger_core.schema.plan import Arm

ESTIMATED_ARMS = (
    Arm(name="G", kind="generalist", cache="previous", description="one generalist, held to one slot"),
    Arm(name="S", kind="specialists", cache="everything", description="persistent specialists"),
    Arm(name="S0", kind="specialists", cache="nothing", description="stateless specialists"),
    Arm(
        name="G-whole",
        kind="generalist",
        cache="everything",
        description="one generalist, with the whole cache",
    ),
    Arm(
        name="G-rows",
        kind="lookup",
        cache="everything",
        description="one generalist, given only the rows that an index matches",
    ),
)

QUESTIONS_DRAWN = 4000
MOST_LOADS = 20_000
"""Each stream loads every file, so many files and few questions would take a minute."""


@dataclass(frozen=True)
class Prices:
    """What a million tokens of each kind cost, for `estimate`."""

    input: float
    cached_input: float
    output: float

    def of(self, tokens: CallTokens) -> float:
        fresh = tokens.prompt - tokens.cached
        return (fresh * self.input + tokens.cached * self.cached_input + tokens.generated * self.output) / 1e6


@dataclass(frozen=True)
class ArmEstimate:
    description: str
    calls: int
    processed_tokens: int
    loading_tokens: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    held_tokens: int
    price: float | None
    cumulative: tuple[int, ...]
    """Processed tokens after loading, then after each question."""
    cumulative_price: tuple[float, ...] = ()
    """The same in money, if there are prices."""


def drawn_streams(file_count: int, questions: int, two_file_share: float) -> list[Stream]:
    """Streams as the runner draws them, the same every time, and enough for their mean to settle."""
    draw = random.Random(0).random
    two_file = math.floor(Fraction(str(two_file_share)) * questions + Fraction(1, 2)) if file_count > 1 else 0
    streams: list[Stream] = []
    for _ in range(math.ceil(min(QUESTIONS_DRAWN / questions, MOST_LOADS / file_count))):
        stream: list[tuple[int, ...]] = []
        left = two_file
        for place in range(questions):
            first = int(draw() * file_count)
            if draw() * (questions - place) < left:
                left -= 1
                stream.append((first, (first + 1 + int(draw() * (file_count - 1))) % file_count))
            else:
                stream.append((first,))
        streams.append(stream)
    return streams


def estimate_arm(
    arm: Arm, costs: PromptCosts, files: Sequence[Length], streams: Sequence[Stream], prices: Prices | None
) -> ArmEstimate:
    steps = [0.0] * (len(streams[0]) + 1)
    spent = steps.copy()
    rows = [file.rows for file in files]
    known: dict[tuple[object, ...], CallTokens] = {}
    calls, cached, generated, held = 0, 0.0, 0.0, 0.0
    for stream in streams:
        planned = []
        for call, reuse in with_reuse(arm, rows, stream, costs.keeps_all):
            key = (call.purpose, call.files, call.ending, reuse)
            tokens = known.get(key) or known.setdefault(key, costs.tokens(arm.kind, call, reuse, files))
            planned.append((call.slot, tokens.prompt, tokens.cached))
            steps[call.question or 0] += tokens.prompt - tokens.cached + tokens.generated
            spent[call.question or 0] += prices.of(tokens) if prices else 0
            cached += tokens.cached
            generated += tokens.generated
        calls += len(planned)
        held += held_tokens(arm, planned)

    def mean(total: float) -> int:
        return round(total / len(streams))

    money = tuple(total / len(streams) for total in accumulate(spent)) if prices else ()
    cumulative = tuple(map(mean, accumulate(steps)))
    return ArmEstimate(
        description=arm.description,
        calls=mean(calls),
        processed_tokens=cumulative[-1],
        loading_tokens=cumulative[0],
        prompt_tokens=cumulative[-1] + mean(cached) - mean(generated),
        cached_tokens=mean(cached),
        completion_tokens=mean(generated),
        held_tokens=mean(held),
        price=money[-1] if money else None,
        cumulative=cumulative,
        cumulative_price=money,
    )
