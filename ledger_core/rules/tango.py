"""Tango's score interval for a paired difference in accuracy, decided exactly to six decimal places."""

from bisect import bisect_left
from fractions import Fraction
from numbers import Integral
from statistics import NormalDist

GRID = 10**6


def paired_interval(a: int, b: int, c: int, d: int, confidence: float = 0.9) -> tuple[float, float]:
    """Tango's interval for the difference in accuracy, (b − c) / n, rounded outward to six places.

    Both arms were right on `a` questions, only the first on `b`, only the second on `c`, neither on `d`.
    It decided the runs of earlier releases. New runs use `score_interval`.
    """
    cells = (a, b, c, d)
    if any(not isinstance(cell, Integral) or cell < 0 for cell in cells) or not any(cells):
        raise ValueError(f"a, b, c and d must be whole numbers, not negative and not all 0; got {cells}")
    if not 0 < float(confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9; got {confidence}")
    wins, losses, pairs, alpha = int(b), int(c), int(sum(cells)), (1 - Fraction(float(confidence))) / 2
    return float(lower(wins, losses, pairs, alpha)), float(-lower(losses, wins, pairs, alpha))


def lower(wins: int, losses: int, pairs: int, alpha: Fraction) -> Fraction:
    """The highest difference below the estimate that the data rules out, or −1."""
    z_squared = squared_critical_value(alpha)

    def is_kept(step: int) -> bool:
        return not rules_out(step, wins, losses, pairs, z_squared)

    return Fraction(bisect_left(range(1 - GRID, GRID), True, key=is_kept) - GRID, GRID)


def squared_critical_value(alpha: Fraction | float) -> tuple[int, int]:
    """As a numerator and a denominator."""
    return (Fraction(NormalDist().inv_cdf(float(1 - alpha))) ** 2).as_integer_ratio()


def rules_out(step: int, wins: int, losses: int, pairs: int, z_squared: tuple[int, int]) -> bool:
    """Whether a difference of `step` millionths is too low for the data.

    No root is taken. The score reaches z exactly when the constrained estimate of the share of losses is at
    most a bound that the difference and z give. The likelihood is concave, so its slope at that bound
    answers the question. The three shares there have one denominator, so all of it is in whole numbers.
    """
    surplus = (wins - losses) * GRID - pairs * step
    if surplus <= 0:
        return False
    scale = z_squared[0] * pairs
    loss_share = surplus**2 * z_squared[1] - step * (GRID - step) * scale
    win_share = loss_share + 2 * GRID * step * scale
    tie_share = 2 * GRID**2 * scale - win_share - loss_share
    if tie_share <= 0:
        return True
    if any(share < 0 or (count and not share) for count, share in ((wins, win_share), (losses, loss_share))):
        return False
    win_share, loss_share = win_share or 1, loss_share or 1  # A share of 0 has no count, and adds nothing.
    ties = pairs - wins - losses
    return (wins * loss_share + losses * win_share) * tie_share <= 2 * ties * win_share * loss_share
