"""Adds up each arm's calls over a stream of questions, or over the streams that a shape could give."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from ledger_core.estimator.calls import Call, Stream, with_reuse
from ledger_core.estimator.costs import CallTokens, Length, PromptCosts
from ledger_core.experiment.models.plan import Arm

ARMS = (
    Arm(name="G", kind="generalist", cache="previous", description="one generalist, held to one slot"),
    Arm(name="S", kind="specialists", cache="everything", description="persistent specialists"),
    Arm(name="S0", kind="specialists", cache="nothing", description="stateless specialists"),
    Arm(
        name="G-whole",
        kind="generalist",
        cache="everything",
        description="one generalist, with the whole cache",
    ),
)

QUESTIONS_DRAWN = 4000


@dataclass(frozen=True)
class Prices:
    """For a million tokens."""

    input: float
    cached_input: float
    output: float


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


def drawn_streams(file_count: int, questions: int, two_file_share: float) -> list[Stream]:
    """Streams as the runner draws them, the same every time, and enough for their mean to settle."""
    draw = random.Random(0).random
    two_file = math.floor(Fraction(str(two_file_share)) * questions + Fraction(1, 2)) if file_count > 1 else 0
    streams: list[Stream] = []
    for _ in range(math.ceil(QUESTIONS_DRAWN / questions)):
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
    rows = [file.rows for file in files]
    known: dict[tuple[object, ...], CallTokens] = {}
    calls, prompt, cached, generated, held = 0, 0.0, 0.0, 0.0, 0.0
    for stream in streams:
        planned = []
        for call, reuse in with_reuse(arm, rows, stream, costs.keeps_all):
            key = (call.purpose, call.files, call.ending, reuse)
            tokens = known.get(key) or known.setdefault(key, costs.tokens(arm.kind, call, reuse, files))
            planned.append((call, tokens))
            steps[call.question or 0] += tokens.prompt - tokens.cached + tokens.generated
            prompt += tokens.prompt
            cached += tokens.cached
            generated += tokens.generated
        calls += len(planned)
        held += _held(arm, planned)

    def mean(total: float) -> int:
        return round(total / len(streams))

    price = None
    if prices is not None:
        price = (prompt - cached) * prices.input + cached * prices.cached_input + generated * prices.output
        price /= 1_000_000 * len(streams)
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
        price=price,
        cumulative=cumulative,
    )


def _held(arm: Arm, calls: list[tuple[Call, CallTokens]]) -> float:
    """As a run reports it: each slot's longest prompt, or all that a whole-cache generalist has read."""
    if arm.cache == "nothing":
        return 0
    if arm.kind == "generalist" and arm.cache == "everything":
        return sum(tokens.prompt - tokens.cached for _, tokens in calls)
    longest: dict[int, float] = defaultdict(float)
    for call, tokens in calls:
        longest[call.slot] = max(longest[call.slot], tokens.prompt)
    return sum(longest.values())
