"""The Dirichlet bound, for scores, samples, clusters and costs. See docs/formats/statistics.md.

It adds one unit as bad for the claim as a unit can be, and asks how often a random reweighting of the units
would still favour the claim. It draws no random number, so every machine gives the same ends.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from fractions import Fraction

GRID = 10_000
MOST_UNITS = 1000
UNBOUNDED = 1000
Unit = tuple[Fraction, Fraction]
"""A total, and its weight."""
_ZERO = Fraction(0)


def score_lower(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    pools = _pooled(units)
    largest = max(weight for _, weight in pools)
    return _lower([*pools, (-largest, largest)], -1, 1, alpha)


def ratio_lower(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    pools, most = _capped(units, cap)
    return _lower([*pools, (_ZERO, most)], 0, UNBOUNDED, alpha)


def ratio_upper(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    pools, most = _capped(units, cap)
    return -_lower([*((-a, b) for a, b in pools), (-most, _ZERO)], -UNBOUNDED, 0, alpha)


def mean_lower(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    pools = _pooled(units)
    return _lower([*pools, (_ZERO, max(weight for _, weight in pools))], 0, UNBOUNDED, alpha)


def mean_upper(units: Sequence[Unit], cap: Fraction, alpha: Fraction) -> Fraction:
    pools = _pooled(units)
    most = max(cap * len(units[::MOST_UNITS]), *(x for x, _ in pools))
    pad = (-most, Fraction(len(units[::MOST_UNITS])))
    return -_lower([*((-x, w) for x, w in pools), pad], -UNBOUNDED, 0, alpha)


def share_upper(units: Sequence[Unit], alpha: Fraction) -> Fraction:
    pools = _pooled(units)
    largest = max(weight for _, weight in pools)
    return -_lower([*((-x, w) for x, w in pools), (-largest, largest)], -1, 0, alpha)


def tail(values: Iterable[Fraction | float]) -> float:
    """The chance that the values, each times a standard exponential of its own, sum to at most 0."""
    ordered = sorted(map(float, values))
    gains = [value for value in ordered if value > 0]
    row = [1.0] + [0.0] * len(gains)
    for loss in (-value for value in ordered if value < 0):
        for k, gain in enumerate(gains, 1):
            row[k] = (gain * row[k] + loss * row[k - 1]) / (loss + gain)
    return row[-1]


def _lower(units: Sequence[Unit], low: int, high: int, alpha: Fraction) -> Fraction:
    # Whole numbers divide to the same double as fractions do, and far sooner.
    ratios = [
        (x.numerator * w.denominator, w.numerator * x.denominator, x.denominator * w.denominator)
        for x, w in units
    ]

    def is_plausible(step: int) -> bool:
        return tail((x * GRID - step * w) / (common * GRID) for x, w, common in ratios) > float(alpha)

    return low + Fraction(bisect_left(range(low * GRID + 1, high * GRID + 1), True, key=is_plausible), GRID)


def _pooled(units: Sequence[Unit]) -> list[Unit]:
    pools = (units[first::MOST_UNITS] for first in range(min(len(units), MOST_UNITS)))
    return [(sum((x for x, _ in pool), _ZERO), sum((w for _, w in pool), _ZERO)) for pool in pools]


def _capped(units: Sequence[Unit], cap: Fraction) -> tuple[list[Unit], Fraction]:
    pools = _pooled(units)
    return pools, max(cap * len(units[::MOST_UNITS]), *map(max, pools))
