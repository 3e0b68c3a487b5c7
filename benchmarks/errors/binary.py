"""Right-or-wrong scores. Their tables can be counted, so the error is exact, and its worst can be sought."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import product
from math import comb
from typing import NamedTuple

from benchmarks.errors.simulated_run import ARM, BASELINE, Reply
from benchmarks.intervals import ALPHA, verdict
from ledger_core.rules import dirichlet, tango

SIZES = range(10, 151)
MARGINS = (0, 0.02, 0.05, 0.1, 0.15, 0.2)
WIN_RATES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
Passes = Callable[[int, int, int, float], bool]
"""From the questions that only the arm got right, those that only the baseline did, all, and the margin."""


class Worst(NamedTuple):
    error: float
    questions: int
    win_rate: float


def replies(wins: int, losses: int, questions: int) -> list[Reply]:
    """The arm costs next to nothing, so that no other check hides a wrong pass on quality."""
    return [
        reply
        for number in range(1, questions + 1)
        for reply in (
            Reply(ARM, number, 1, is_right=not wins < number <= wins + losses),
            Reply(BASELINE, number, 100, is_right=number > wins),
        )
    ]


def passes(wins: int, losses: int, questions: int, margin: float) -> bool:
    """The rule's verdict, from one p-value where its intervals take a hundred."""
    truth = 1 / dirichlet.GRID - margin
    differences = [1] * wins + [0] * (questions - wins - losses) + [-1] * (losses + 1)
    return dirichlet.tail(each - truth for each in differences) <= ALPHA


def passes_by_tango(wins: int, losses: int, questions: int, margin: float) -> bool:
    return tango.lower(wins, losses, questions, Fraction(str(ALPHA))) > -Fraction(str(margin))


def most_losses(test: Passes, questions: int, margin: float) -> list[int]:
    """For each number of wins, the most losses that pass, or −1. No win hurts, and no loss helps."""
    edge, losses = [], -1
    for wins in range(questions + 1):
        losses = min(losses, questions - wins)
        while wins + losses < questions and test(wins, losses + 1, questions, margin):
            losses += 1
        edge.append(losses)
    return edge


def chance_of_a_pass(edge: list[int], win_rate: float, loss_rate: float) -> float:
    questions = len(edge) - 1
    return sum(
        _binomial(wins, questions, win_rate) * _binomial(losses, questions - wins, loss_rate / (1 - win_rate))
        for wins, most in enumerate(edge)
        if _binomial(wins, questions, win_rate) > 1e-12
        for losses in range(most + 1)
    )


def worst(test: Passes, margin: float, sizes: range = SIZES) -> Worst:
    edges = {questions: most_losses(test, questions, margin) for questions in sizes}
    return max(
        Worst(chance_of_a_pass(edges[questions], rate, rate + margin), questions, rate)
        for questions, rate in product(sizes, WIN_RATES)
    )


def rows() -> Iterator[str]:
    yield f"Right-or-wrong scores: the exact % of wrong passes, at the worst n from {SIZES[0]} to {SIZES[-1]}"
    for margin in MARGINS:
        ours, tangos = worst(passes, margin), worst(passes_by_tango, margin)
        yield (
            f"{f'Margin {margin}' if margin else 'Better'}: {_shown(ours)}{verdict([ours.error])}\n"
            f"    Tango's interval: {_shown(tangos)}"
        )


def _shown(found: Worst) -> str:
    return f"{100 * found.error:.2f} (n = {found.questions}, the arm alone right on {found.win_rate:.0%})"


def _binomial(hits: int, tries: int, rate: float) -> float:
    return comb(tries, hits) * rate**hits * (1 - rate) ** (tries - hits)
