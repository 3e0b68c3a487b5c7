"""The Dirichlet bound, in ten-thousandths. The order of its floating-point steps is part of the format."""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

STEPS = 10_000
LARGEST_RATIO = 1000 * STEPS
_POOLS = 1000
Pair = tuple[Fraction, Fraction]


def least_difference(units: Sequence[Pair], alpha: Fraction) -> int:
    pools = _pools(units)
    heaviest = max(weight for _, weight in pools)
    return _last_ruled_out([*pools, (-heaviest, heaviest)], -STEPS, STEPS, alpha)


def ratio_end(units: Sequence[Pair], cap: Fraction, alpha: Fraction, *, upper: bool) -> int:
    pools, nothing = _pools(units), Fraction(0)
    ceiling = max([cap * -(-len(units) // _POOLS), *(cost for pool in pools for cost in pool)])
    if upper:
        mirrored = [(-ours, theirs) for ours, theirs in [*pools, (ceiling, nothing)]]
        return -_last_ruled_out(mirrored, -LARGEST_RATIO, 0, alpha)
    return _last_ruled_out([*pools, (nothing, ceiling)], 0, LARGEST_RATIO, alpha)


def _pools(units: Sequence[Pair]) -> list[Pair]:
    pools = list(units[:_POOLS])
    for number in range(_POOLS, len(units)):
        (total, weight), (more, heavier) = pools[number % _POOLS], units[number]
        pools[number % _POOLS] = (total + more, weight + heavier)
    return pools


def _last_ruled_out(units: Sequence[Pair], low: int, high: int, alpha: Fraction) -> int:
    # In whole numbers, whose division rounds just as a fraction's does, and far sooner.
    scale = lcm(*(part.denominator for unit in units for part in unit))
    whole = [(int(total * scale) * STEPS, int(weight * scale)) for total, weight in units]
    while low < high:
        middle = (low + high + 1) // 2
        excesses = [(total - weight * middle) / (scale * STEPS) for total, weight in whole]
        low, high = (middle, high) if _chance_of_no_excess(excesses) <= float(alpha) else (low, middle - 1)
    return low


def _chance_of_no_excess(excesses: list[float]) -> float:
    above = sorted(excess for excess in excesses if excess > 0)
    chances = [0.0] * len(above)
    for below in sorted((-excess for excess in excesses if excess < 0), reverse=True):
        left = 1.0
        chances = [
            left := (up * chance + below * left) / (below + up)
            for up, chance in zip(above, chances, strict=True)
        ]
    return chances[-1] if above else 1.0
