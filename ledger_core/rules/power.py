"""The chance that a check passes, and how many questions it needs. It takes no part in a label."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from ledger_core.rules import tango
from ledger_core.rules.costs import UNITS
from ledger_core.rules.dirichlet import GRID, MOST_UNITS
from ledger_core.rules.run import RunFold
from ledger_core.schema.plan import MOST_QUESTIONS
from ledger_core.schema.rule import CostCheck, QualityCheck

ENOUGH = 0.8
_MOST_FOR_AN_EXACT_SUM = 2048
"""Beyond it the sum takes seconds, and the closed form is as good."""


class Spread(NamedTuple):
    """Of one unit's difference between the arms."""

    mean: float
    sigma: float


def power(n: int, spread: Spread, margin: float, alpha: float, size_ratio: float = 1) -> float:
    """That the Dirichlet bound on n units lies above −margin. `size_ratio` is largest unit over mean."""
    delta, sigma = spread
    pool = math.ceil(n / MOST_UNITS)
    if delta + margin <= 0:
        return 0
    if not sigma:  # Only the added unit is below the margin, so its chance of outweighing the rest is exact.
        reach = margin - 1 / GRID
        pad = (1 - reach) * size_ratio
        return float(delta + reach > 0 and (pad / (pad + delta + reach)) ** (n / pool) <= alpha)
    z, rho = NormalDist().inv_cdf(1 - alpha), size_ratio * pool
    r = (1 + delta) * rho
    variance = n * sigma**2 + r**2
    lead = n * (delta + margin) - (1 - margin) * rho - z * math.sqrt(variance)
    return NormalDist().cdf((lead - (z**2 - 1) * r**3 / (3 * variance)) / (sigma * math.sqrt(n)))


def quality_power(check: QualityCheck, n: int, spread: Spread, alpha: float, size_ratio: float = 1) -> float:
    above = power(n, spread, _margin(check), alpha, size_ratio)
    if check.claim != "equivalent":
        return above
    return max(0, above + power(n, Spread(-spread.mean, spread.sigma), _margin(check), alpha, size_ratio) - 1)


def tango_power(check: QualityCheck, n: int, difference: float, disagreement: float, alpha: float) -> float:
    margin, is_two_sided = _margin(check), check.claim == "equivalent"
    if n <= _MOST_FOR_AN_EXACT_SUM:
        return chance_of_passing(
            n, disagreement, margin, 1 - 2 * alpha, difference, is_two_sided=is_two_sided
        )
    spread = Spread(difference, math.sqrt(max(0, disagreement - difference**2)))
    return quality_power(check, n, spread, alpha, 1 / math.ceil(n / MOST_UNITS))  # Tango's pools nothing.


def chance_of_passing(
    n: int,
    disagreement: float,
    margin: float,
    confidence: float,
    difference: float = 0,
    *,
    is_two_sided: bool = False,
) -> float:
    """That Tango's interval lies above −margin, and if two-sided under +margin, at this true difference."""
    wins = (1 + difference / disagreement) / 2
    z_squared = tango.squared_critical_value((1 - confidence) / 2)
    boundary, total = math.floor(round(-margin * tango.GRID, 3)) + 1, 0.0
    for split, weight in _binomial(n, disagreement):

        def passes(b: int, split: int = split) -> bool:
            return tango.rules_out(boundary, b, split - b, n, z_squared)

        fewest = bisect_left(range(split + 1), True, key=passes)
        most = split - fewest if is_two_sided else split
        total += weight * sum(chance for b, chance in _binomial(split, wins) if fewest <= b <= most)
    return total


def units_needed(chance: Callable[[int], float], at_hand: int = 0) -> int | None:
    """Where the power comes to be enough, if it can. An exact sum wavers, so `at_hand` is tried first."""
    too_few = 1
    for size in (at_hand, 32, 256, 2048, MOST_QUESTIONS):
        if size > too_few:
            if chance(size) >= ENOUGH:
                return bisect_left(range(size), True, too_few + 1, key=lambda n: chance(n) >= ENOUGH)
            too_few = size
    return None


class Rehearsed:
    """What a rehearsal says of the arms' spread."""

    def __init__(self, run: RunFold) -> None:
        self.plan, self._accounts = run.plan, run.books()[1]
        self.has_fractions = any(task.score not in (None, 0, 1) for task in run.tasks.values())

    def answered_by(self, arms: Collection[str]) -> list[int]:
        """The questions of which every sample stands, in each of these arms."""
        if not self._accounts.keys() >= set(arms):
            return []
        standing = Counter(question for arm in arms for question, _ in self._accounts[arm].standing)
        return sorted(number for number, count in standing.items() if count == len(arms) * self.plan.samples)

    def quality_spread(self, check: QualityCheck) -> Spread:
        ours, theirs = (self._accounts[arm].scores(0) for arm in (check.arm, check.baseline))
        answered = self.answered_by((check.arm, check.baseline))
        return _spread([float(ours[number - 1] - theirs[number - 1]) for number in answered])

    def cost_spread(self, check: CostCheck, units: int, unit_size: float) -> Spread:
        """Of what a unit saves against the threshold, as a share of the cap: the bound is then a score's."""
        answered = self.answered_by((check.arm, check.baseline))

        def unit_costs(arm: str) -> list[float]:
            costs = [
                float(each / UNITS[check.measure]) for each in self._accounts[arm].least_costs(check.measure)
            ]
            return [costs[number] * unit_size + costs[0] / units for number in answered]

        ours, theirs = unit_costs(check.arm), unit_costs(check.baseline)
        cap = max(float(check.cap or 0), *ours, *theirs) or 1
        return _spread([(float(check.pass_at_most) * b - a) / cap for a, b in zip(ours, theirs, strict=True)])


def _margin(check: QualityCheck) -> float:
    return float(check.margin) * (-1 if check.claim == "better" else 1)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), stdev(values))


def _binomial(n: int, p: float) -> Iterator[tuple[int, float]]:
    """Each count and its chance, less the tails that could not show in a percentage."""
    if not 0 < p < 1:
        yield n * (p >= 1), 1.0
        return
    reach = 6 * math.sqrt(n * p * (1 - p)) + 6
    for k in range(max(0, int(n * p - reach)), min(n, int(n * p + reach)) + 1):
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        yield k, math.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p))
