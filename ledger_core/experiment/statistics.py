"""Tango's score interval for a paired difference in accuracy, and the power of a test on it."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Context, Decimal, localcontext
from numbers import Integral
from statistics import NormalDist

_GRID = 10**6


def paired_interval(a: int, b: int, c: int, d: int, confidence: float = 0.9) -> tuple[float, float]:
    """Tango's two-sided interval for (b − c) / n, its ends rounded outward to six places.

    Both arms were right on `a` questions, only the first on `b`, only the second on `c`, neither on `d`.
    """
    cells = (a, b, c, d)
    if any(not isinstance(cell, Integral) or cell < 0 for cell in cells) or not any(cells):
        raise ValueError(f"a, b, c and d must be whole numbers, not negative and not all 0; got {cells}")
    if not 0 < float(confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9; got {confidence}")
    lower, upper = rounded_ends(int(b), int(c), int(sum(cells)), float(confidence))
    return float(lower), float(upper)


def rounded_ends(b: int, c: int, n: int, confidence: float) -> tuple[Decimal, Decimal]:
    z = _critical_value(confidence)
    # A context of our own, so that the caller's precision cannot move an end.
    with localcontext(Context(prec=60)):
        lower, upper = _lower_end(b, c, n, z), -_lower_end(c, b, n, z)
        return Decimal(lower).scaleb(-6), Decimal(upper).scaleb(-6)


def chance_of_passing(
    n: int,
    disagreement: float,
    margin: float,
    confidence: float,
    difference: float = 0,
    *,
    is_two_sided: bool = False,
) -> float:
    """That the interval lies above −margin, and if two-sided under +margin, at this true difference."""
    wins = (1 + difference / disagreement) / 2
    z, boundary = _critical_value(confidence), math.floor(round(-margin * _GRID, 3)) + 1
    total = 0.0
    with localcontext(Context(prec=30)):
        for split, weight in _binomial(n, disagreement):

            def passes(b: int, split: int = split) -> bool:
                return _rules_out(boundary, b, split - b, n, z)

            fewest = bisect_left(range(split + 1), True, key=passes)
            most = split - fewest if is_two_sided else split
            total += weight * sum(chance for b, chance in _binomial(split, wins) if fewest <= b <= most)
    return total


def _critical_value(confidence: float) -> Decimal:
    return Decimal(-NormalDist().inv_cdf((1 - confidence) / 2))


def _lower_end(b: int, c: int, n: int, z: Decimal) -> int:
    """In millionths: the highest difference below the estimate that the data rules out, or −1."""
    candidates = range(-_GRID + 1, _GRID + 1)
    return -_GRID + bisect_left(candidates, True, key=lambda step: not _rules_out(step, b, c, n, z))


def _rules_out(millionths: int, b: int, c: int, n: int, z: Decimal) -> bool:
    delta = Decimal(millionths) / _GRID
    surplus = b - c - n * delta
    if surplus <= 0:
        return False
    linear = (2 * n - b + c) * delta - b - c
    discriminant = max(linear**2 + 8 * n * c * delta * (1 - delta), Decimal(0))
    likeliest_loss = (discriminant.sqrt() - linear) / (4 * n)
    return surplus**2 >= z**2 * n * (2 * likeliest_loss + delta * (1 - delta))


def _binomial(n: int, p: float) -> Iterator[tuple[int, float]]:
    """Each count and its chance, less the tails that could not show in a percentage."""
    if not 0 < p < 1:
        yield n * (p >= 1), 1.0
        return
    reach = 6 * math.sqrt(n * p * (1 - p)) + 6
    for k in range(max(0, int(n * p - reach)), min(n, int(n * p + reach)) + 1):
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        yield k, math.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p))
