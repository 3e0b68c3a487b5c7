"""Costs with no cap. Every answer is right, so that no other check hides a wrong pass on cost."""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import NamedTuple

from benchmarks.errors.simulated_run import ARM, BASELINE, Reply
from benchmarks.intervals import ALPHA, RUNS, SIZES, percentages, verdict
from ledger_core.rules.dirichlet import tail

THRESHOLD = 0.8
_USUAL_TOKENS, _RUNAWAY_TOKENS = 10_000, 155_000
Pair = tuple[int, int]
"""The arm's tokens at one question, and the baseline's."""


class World(NamedTuple):
    """In each, the arm's mean cost is `THRESHOLD` times the baseline's."""

    draw: Callable[[Random], Pair]
    loses_the_baselines_dearest: bool = False


def _lognormal(arms_sigma: float, baselines_sigma: float, random: Random) -> Pair:
    def tokens(mean: float, sigma: float) -> int:
        return round(mean * random.lognormvariate(-(sigma**2) / 2, sigma))

    return tokens(THRESHOLD * _USUAL_TOKENS, arms_sigma), tokens(_USUAL_TOKENS, baselines_sigma)


def _runaway(random: Random) -> Pair:
    baseline = random.randint(_USUAL_TOKENS // 2, _USUAL_TOKENS * 3 // 2)
    return round(_RUNAWAY_TOKENS if random.random() < 0.02 else baseline / 2), baseline


WORLDS = {
    **{f"Lognormal, σ = {sigma}": World(partial(_lognormal, sigma, sigma)) for sigma in (0.3, 1, 2)},
    "Lognormal, σ = 1, and the baseline's dearest call is lost": World(partial(_lognormal, 1, 1), True),
}
BEYOND_THE_CLAIM = {
    "Lognormal, σ = 2 for the arm and 0.3 for the baseline": World(partial(_lognormal, 2, 0.3)),
    "2% of the arm's answers run away, at 30 times its usual": World(_runaway),
}
"""The arm's cost lies in questions dearer than a run sees, which a claim with no cap leaves out."""


def replies(world: World, random: Random, questions: int) -> list[Reply]:
    pairs = [world.draw(random) for _ in range(questions)]
    lost = max(pairs, key=lambda pair: pair[1]) if world.loses_the_baselines_dearest else None
    return [
        reply
        for number, pair in enumerate(pairs, 1)
        for reply in (Reply(ARM, number, pair[0]), Reply(BASELINE, number, pair[1], is_lost=pair is lost))
    ]


def passes(run: list[Reply], threshold: float = THRESHOLD) -> bool:
    """The rule's verdict, from one p-value where its intervals take a hundred."""
    costs = [0 if reply.is_lost else reply.prompt for reply in run]
    savings = (threshold * theirs - ours for ours, theirs in zip(costs[::2], costs[1::2], strict=True))
    return tail([*savings, -max(costs)]) <= ALPHA


def error_rate(world: World, questions: int, runs: int) -> float:
    random = Random(questions)
    return sum(passes(replies(world, random, questions)) for _ in range(runs)) / runs


def rows() -> Iterator[str]:
    yield f"Costs with no cap: wrong passes in % of {RUNS:,} runs, at n = {' / '.join(map(str, SIZES))}"
    for name, world in (WORLDS | BEYOND_THE_CLAIM).items():
        rates = [error_rate(world, questions, RUNS) for questions in SIZES]
        ending = verdict(rates) if name in WORLDS else ", with no verdict: the claim leaves these out"
        yield f"{name}: {percentages(rates)}{ending}"
