"""The Dirichlet bound, for scores, samples, clusters and costs. See docs/formats/statistics.md.

It adds one unit as bad for the claim as a unit can be, and asks how often a random reweighting of the units
would still favour the claim. It draws no random number, so every machine gives the same ends.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import lcm
from typing import SupportsFloat

GRID = 10_000
MOST_UNITS = 1000
UNBOUNDED = 1000
Unit = tuple[Fraction, Fraction]
"""A total, and its weight."""
_ZERO = Fraction(0)


def score_interval(
    differences: Iterable[SupportsFloat],
    weights: Iterable[SupportsFloat] | None = None,
    confidence: float = 0.9,
) -> tuple[float, float]:
    """The interval for the mean difference in score, arm less baseline, rounded outward to four places.

    Give one difference for each question. For clusters give each one's sum, and its size as its weight.
    Raises `ValueError` for a difference beyond ± its weight.

    Example:
        >>> from ledger_core import score_interval
        >>> score_interval([1] * 6 + [-1] * 2 + [0] * 92)  # Six wins, two losses and 92 ties.
        (-0.0169, 0.0998)
    """
    totals = _exact(differences, "differences")
    sizes = [Fraction(1)] * len(totals) if weights is None else _exact(weights, "weights")
    if (
        len(sizes) != len(totals)
        or not any(sizes)
        or any(abs(x) > w for x, w in zip(totals, sizes, strict=True))
    ):
        raise ValueError(
            "give a weight for each difference; a difference lies within ± its weight, by default 1"
        )
    units, alpha = list(zip(totals, sizes, strict=True)), _alpha(confidence)
    return float(score_lower(units, alpha)), float(-score_lower([(-x, w) for x, w in units], alpha))


def ratio_interval(
    arm: Iterable[SupportsFloat],
    baseline: Iterable[SupportsFloat],
    cap: SupportsFloat,
    confidence: float = 0.9,
) -> tuple[float, float]:
    """The interval for the arm's total cost over the baseline's, from their costs on the same questions.

    `cap` is the most that one question can cost. An upper end of 1000 means unbounded.
    Raises `ValueError` if the lists differ in length, a cost is negative, or the baseline's are all 0.

    Example:
        >>> from ledger_core import ratio_interval
        >>> ratio_interval([40, 60] * 25, [90, 110] * 25, cap=200)
        (0.4435, 0.6239)
    """
    ours, theirs, (most,) = _exact(arm, "arm"), _exact(baseline, "baseline"), _exact([cap], "cap")
    if len(ours) != len(theirs) or min(*ours, *theirs, most) < 0 or not any(theirs):
        raise ValueError(
            "give both arms' costs on the same questions: none negative, and the baseline's not all 0"
        )
    units, alpha = list(zip(ours, theirs, strict=True)), _alpha(confidence)
    return float(ratio_lower(units, most, alpha)), float(ratio_upper(units, most, alpha))


def score_lower(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    pools = pooled(units, MOST_UNITS)
    largest = max(weight for _, weight in pools)
    return _lower([*pools, (-largest, largest)], -1, 1, alpha)


def ratio_lower(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    pools, most = _capped(units, cap)
    return _lower([*pools, (_ZERO, most)], 0, UNBOUNDED, alpha)


def ratio_upper(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    pools, most = _capped(units, cap)
    return -_lower([*((-a, b) for a, b in pools), (-most, _ZERO)], -UNBOUNDED, 0, alpha)


def mean_lower(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    """For totals that are never negative."""
    pools = pooled(units, MOST_UNITS)
    return _lower([*pools, (_ZERO, max(weight for _, weight in pools))], 0, UNBOUNDED, alpha)


def mean_upper(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    """The worst unit is one question that costs the cap, or as much as any cluster did."""
    pools, size = pooled(units, MOST_UNITS), len(units[::MOST_UNITS])
    pad = (-max(cap * size, *(total for total, _ in pools)), Fraction(size))
    return -_lower([*((-total, weight) for total, weight in pools), pad], -UNBOUNDED, 0, alpha)


def share_upper(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    return -score_lower([(-total, weight) for total, weight in units], alpha)


def tail(values: Iterable[Fraction | float]) -> float:
    """The chance that the values, each times a standard exponential of its own, sum to at most 0.

    The order of its floating-point steps is part of the format.
    """
    ordered = sorted(map(float, values))
    gains = [value for value in ordered if value > 0]
    chances = [0.0] * len(gains)
    for loss in (-value for value in ordered if value < 0):
        left = 1.0
        chances = [
            left := (gain * chance + loss * left) / (loss + gain)
            for gain, chance in zip(gains, chances, strict=True)
        ]
    return chances[-1] if gains else 1.0


def _lower(units: Sequence[Unit], low: int, high: int, alpha: Fraction) -> Fraction:
    # In whole numbers, whose division rounds just as a fraction's does, and far sooner.
    scale = lcm(*(part.denominator for unit in units for part in unit))
    whole = [(int(total * scale) * GRID, int(weight * scale)) for total, weight in units]
    low, high = low * GRID, high * GRID
    while low < high:
        middle = (low + high + 1) // 2
        chance = tail((total - weight * middle) / (scale * GRID) for total, weight in whole)
        low, high = (middle, high) if chance <= float(alpha) else (low, middle - 1)
    return Fraction(low, GRID)


def pooled(units: Sequence[Unit], most: int) -> list[Unit]:
    pools = (units[first::most] for first in range(min(len(units), most)))
    return [(sum((x for x, _ in pool), _ZERO), sum((w for _, w in pool), _ZERO)) for pool in pools]


def _capped(units: Sequence[Unit], cap: Fraction) -> tuple[list[Unit], Fraction]:
    pools = pooled(units, MOST_UNITS)
    return pools, max(cap * len(units[::MOST_UNITS]), *map(max, pools))


def _exact(numbers: Iterable[SupportsFloat], name: str) -> list[Fraction]:
    """By their spelling, so that 0.1 is a tenth."""
    try:
        exact = [Fraction(int(each) if isinstance(each, bool) else str(each)) for each in numbers]
    except ValueError:
        raise ValueError(f"{name} must be finite numbers") from None
    if not exact:
        raise ValueError(f"{name} must not be empty")
    return exact


def _alpha(confidence: float) -> Fraction:
    if not 0 < float(confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9; got {confidence}")
    return (1 - Fraction(str(confidence))) / 2
