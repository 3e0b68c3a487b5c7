"""The chance that a check passes, and how many questions it needs. It takes no part in a label."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from ledger_core.rules.costs import UNITS
from ledger_core.rules.dirichlet import GRID, MOST_UNITS
from ledger_core.rules.run import RunFold
from ledger_core.schema.plan import MOST_QUESTIONS
from ledger_core.schema.rule import CostCheck, Measure, QualityCheck

ENOUGH = 0.8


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


def units_needed(chance: Callable[[int], float]) -> int | None:
    """Where the power comes to be enough, if it can."""
    if chance(MOST_QUESTIONS) < ENOUGH:
        return None
    return bisect_left(range(MOST_QUESTIONS), True, 2, key=lambda n: chance(n) >= ENOUGH)


class Rehearsed:
    """What a rehearsal says of the arms' spread."""

    def __init__(self, run: RunFold) -> None:
        self.plan, (self._calls, self._accounts) = run.plan, run.books()

    def cost_of_an_answer(self, measure: Measure) -> float:
        """Over all its arms, with the judge's calls."""
        spent = sum(call.spend(measure) for call in self._calls if call.outcome == "finished")
        return float(spent / sum(len(account.answers) for account in self._accounts.values()))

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
        answered = self.answered_by((check.arm, check.baseline))

        def unit_costs(arm: str) -> list[float]:
            costs = [
                float(each / UNITS[check.measure]) for each in self._accounts[arm].least_costs(check.measure)
            ]
            return [costs[number] * unit_size + costs[0] / units for number in answered]

        return saving_spread(check, unit_costs(check.arm), unit_costs(check.baseline))


def saving_spread(check: CostCheck, ours: Sequence[float], theirs: Sequence[float]) -> Spread:
    """Of what a unit saves against the threshold, as a share of the cap: the bound is then a score's."""
    cap = max(float(check.cap or 0), *ours, *theirs) or 1
    return _spread([(float(check.pass_at_most) * b - a) / cap for a, b in zip(ours, theirs, strict=True)])


def _margin(check: QualityCheck) -> float:
    return float(check.margin) * (-1 if check.claim == "better" else 1)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), stdev(values))
