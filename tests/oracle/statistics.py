"""Tango's score interval for a paired difference in accuracy, by its closed form."""

from bisect import bisect_left
from decimal import Context, Decimal, localcontext
from statistics import NormalDist

_GRID = 10**6


def rounded_ends(b: int, c: int, n: int, confidence: float) -> tuple[Decimal, Decimal]:
    z = _critical_value(confidence)
    # A context of our own, so that the caller's precision cannot move an end.
    with localcontext(Context(prec=60)):
        lower, upper = _lower_end(b, c, n, z), -_lower_end(c, b, n, z)
        return Decimal(lower).scaleb(-6), Decimal(upper).scaleb(-6)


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
