"""How often the Dirichlet bound is wrong, in a seeded simulation, and what it costs."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import NormalDist, fmean
from typing import NamedTuple

from benchmarks.measure import Row, interleaved, timed
from ledger_core import ratio_interval, score_interval
from ledger_core.rules.dirichlet import tail

ALPHA = 0.05
RUNS, SIZES = 10_000, (20, 40, 100)
Answers = list[tuple[float, float]]
"""Those of one unit: a difference in score and its weight, or the arm's cost and the baseline's."""


class World(NamedTuple):
    draw: Callable[[Random], Answers]
    truth: float
    """The margin is put exactly here, so that every pass is an error."""
    cap: float | None = None
    """Only for costs."""


def _samples(random: Random) -> Answers:
    skill = 0 if random.random() < 0.1 else 0.8
    return [(((random.random() < skill) - (random.random() < 0.8)) / 5, 1 / 5) for _ in range(5)]


def _uneven_cluster(random: Random) -> Answers:
    size = random.randint(1, 20)
    return [(-(random.random() < size / 100), 1)] * size


def _light_costs(random: Random) -> Answers:
    baseline = random.uniform(50, 150)
    return [(baseline * random.uniform(0.6, 1), baseline)]


def _runaway_costs(random: Random) -> Answers:
    baseline = random.uniform(50, 150)
    return [(1000 if random.random() < 0.02 else baseline / 2, baseline)]


WORLDS = {
    "Scores: small gains, and 5% fall by 0.9": World(
        lambda random: [(-0.9 if random.random() < 0.05 else random.uniform(0, 0.04), 1)], -0.026
    ),
    "5 samples: the arm is broken on 10% of questions": World(_samples, -0.08),
    "Clusters of 5: a tenth fail whole": World(lambda random: [(-(random.random() < 0.1), 1)] * 5, -0.1),
    "Clusters of 1 to 20: large ones fail more": World(_uneven_cluster, -41 / 300),
    "Cost: light tails": World(_light_costs, 0.8, cap=150),
    "Cost: 2% run away, at 20 times the usual": World(_runaway_costs, 0.69, cap=1000),
}


def totals(units: list[Answers]) -> Answers:
    return [(sum(x for x, _ in unit), sum(w for _, w in unit)) for unit in units]


def rules_out(world: World, units: list[Answers]) -> bool:
    """Whether the end that carries the claim excludes the truth: one p-value, where an interval takes 30."""
    summed = totals(units)
    worst = world.cap or (1 + world.truth) * max(w for _, w in summed)
    return tail([*_leads(world, summed), -worst]) <= ALPHA


def naively_rules_out(world: World, units: list[Answers]) -> bool:
    """By the usual normal interval, with each answer counted as a question."""
    leads = _leads(world, [answer for unit in units for answer in unit])
    mean = fmean(leads)
    variance = sum((lead - mean) ** 2 for lead in leads) / (len(leads) - 1)
    return mean > NormalDist().inv_cdf(1 - ALPHA) * math.sqrt(variance / len(leads))


def error_rates(world: World, size: int, runs: int) -> tuple[float, float]:
    """The bound's, and the usual interval's on the same runs."""
    random, ours, naive = Random(size), 0, 0
    for _ in range(runs):
        units = [world.draw(random) for _ in range(size)]
        ours, naive = ours + rules_out(world, units), naive + naively_rules_out(world, units)
    return ours / runs, naive / runs


def percentages(rates: Sequence[float]) -> str:
    return " / ".join(f"{100 * rate:.1f}" for rate in rates)


def verdict(rates: Sequence[float]) -> str:
    return f", at most 5: {'reached' if max(rates) <= ALPHA else 'MISSED'}"


def error_rows(_scratch: Path) -> Iterator[str]:
    yield f"The bound alone: wrong passes in % of {RUNS:,} runs, at {' / '.join(map(str, SIZES))} units"
    for name, world in WORLDS.items():
        ours, naive = zip(*(error_rates(world, size, RUNS) for size in SIZES), strict=True)
        yield f"{name}: {percentages(ours)}{verdict(ours)}\n    the usual interval: {percentages(naive)}"


def speed_rows(_scratch: Path) -> Iterator[Row]:
    random = Random(0)
    differences = [round(random.uniform(-0.5, 0.5), 4) for _ in range(10_000)]
    arm, baseline = ([random.randint(50, 500) for _ in differences] for _ in range(2))
    intervals: dict[str, Callable[[int], object]] = {
        "score_interval": lambda n: score_interval(differences[:n]),
        "ratio_interval": lambda n: ratio_interval(arm[:n], baseline[:n], 500),
    }
    for name, interval in intervals.items():
        long, short = interleaved(15, *(partial(timed, partial(interval, n)) for n in (10_000, 1000)))
        yield Row(f"{name} on 10,000 questions", long, "the same on 1,000", short, 2)


def _leads(world: World, pairs: Answers) -> list[float]:
    """Each one's evidence for the claim: a higher score, or a lower cost."""
    return [(x - world.truth * w) * (-1 if world.cap else 1) for x, w in pairs]
