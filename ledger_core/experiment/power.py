"""The chance that a check passes, and how many questions it needs. It takes no part in a label."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from ledger_core.experiment.dirichlet import GRID, MOST_UNITS
from ledger_core.experiment.statistics import chance_of_passing
from ledger_core.experiment.tally import Tally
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


def units_needed(chance: Callable[[int], float], at_hand: int = 0) -> int | None:
    """Where the power comes to be enough, if it can. An exact sum wavers, so `at_hand` is tried first."""
    too_few = 1
    for size in (at_hand, 32, 256, 2048, MOST_QUESTIONS):
        if size > too_few:
            if chance(size) >= ENOUGH:
                return bisect_left(range(size), True, too_few + 1, key=lambda n: chance(n) >= ENOUGH)
            too_few = size
    return None


def quality_spread(check: QualityCheck, rehearsal: Tally) -> Spread:
    ours, theirs = (rehearsal.scores(arm, "least") for arm in (check.arm, check.baseline))
    answered = rehearsal.answered_by((check.arm, check.baseline))
    return _spread([float(ours[number - 1] - theirs[number - 1]) for number in answered])


def cost_spread(check: CostCheck, rehearsal: Tally, units: int, unit_size: float = 1) -> Spread:
    """Of what a unit saves against the threshold, as a share of the cap: the bound is then a score's."""
    answered = rehearsal.answered_by((check.arm, check.baseline))
    ours, theirs = (
        [float(costs[number]) * unit_size + float(costs[0]) / units for number in answered]
        for costs in (rehearsal.costs(arm, check.measure, "least") for arm in (check.arm, check.baseline))
    )
    cap = max(float(check.cap or 0), *ours, *theirs) or 1
    return _spread([(float(check.pass_at_most) * b - a) / cap for a, b in zip(ours, theirs, strict=True)])


def _margin(check: QualityCheck) -> float:
    return float(check.margin) * (-1 if check.claim == "better" else 1)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), stdev(values))
