"""Tango's score interval, decided exactly on the grid of six decimal places.

No root is taken. A difference `delta` is rejected when the score reaches z, which holds exactly when the
constrained estimate of the baseline-only share is at most a bound that `delta` and z give. The likelihood
is concave, so its slope at that bound answers the question, in rational arithmetic.
"""

from bisect import bisect_left
from fractions import Fraction
from statistics import NormalDist

GRID = 10**6


def millionths(only_arm: int, only_baseline: int, pairs: int, confidence: str | Fraction) -> tuple[int, int]:
    """The ends for arm less baseline in millionths, rounded outward."""
    z = Fraction(NormalDist().inv_cdf(float((1 + Fraction(confidence)) / 2)))
    return _lower(only_arm, only_baseline, pairs, z), -_lower(only_baseline, only_arm, pairs, z)


def in_places(value: int, places: int = 6) -> str:
    whole, rest = divmod(abs(value), 10**places)
    return f"{'-' if value < 0 else ''}{whole}.{rest:0{places}d}"


def _lower(wins: int, losses: int, pairs: int, z: Fraction) -> int:
    def is_kept(step: int) -> bool:
        return not _too_low(Fraction(step, GRID), wins, losses, pairs, z)

    inner = range(1 - GRID, GRID)
    return bisect_left(inner, True, key=is_kept) - GRID


def _too_low(delta: Fraction, wins: int, losses: int, pairs: int, z: Fraction) -> bool:
    surplus = wins - losses - pairs * delta
    if surplus <= 0:
        return False
    bound = (surplus**2 / (z**2 * pairs) - delta * (1 - delta)) / 2
    loss_share, win_share, tie_share = bound, bound + delta, 1 - 2 * bound - delta
    if tie_share <= 0:
        return True
    slope = -2 * (pairs - wins - losses) / tie_share
    for count, share in ((wins, win_share), (losses, loss_share)):
        if share < 0 or (share == 0 and count):
            return False
        if count:
            slope += count / share
    return slope <= 0
