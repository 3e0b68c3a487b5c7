"""The chart as plain geometry, in per cent of its frame, since a report runs no script.

Reports that are already out are drawn again with these numbers. Never change one: add another function.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Any

_MOST_POINTS = 300
_LABEL_GAP = Fraction(11, 2)


def plot(
    curves: Mapping[str, Sequence[int | float | Fraction]], questions: int, crossing: tuple[str, int] | None
) -> dict[str, Any]:
    """Each curve is cumulative, and one ends above zero. `crossing` is an arm and a question."""
    top = max(Fraction(curve[-1]) for curve in curves.values()) * Fraction(104, 100)

    def x(question: int | Decimal) -> str:
        return _places(100 * Fraction(question) / questions)

    def y(value: int | float | Fraction | Decimal) -> Fraction:
        return 100 - 100 * Fraction(value) / top

    lines, below = [], Fraction(100) + _LABEL_GAP
    for arm, curve in sorted(curves.items(), key=lambda each: each[1][-1]):
        shown = sorted({*range(0, len(curve), ceil(questions / _MOST_POINTS)), len(curve) - 1})
        below = min(y(curve[-1]), below - _LABEL_GAP)
        points = " ".join(f"{x(n)},{_places(y(curve[n]))}" for n in shown)
        lines.append({"arm": arm, "points": points, "label_at": _places(below)})
    across = [each for each in _ticks(Fraction(questions)) if each == int(each)]
    return {
        "across": [{"at": x(each), "words": _words(each)} for each in across],
        "up": [{"at": _places(y(each)), "words": _words(each)} for each in _ticks(top)],
        "lines": lines,
        "crossing": (x(crossing[1]), _places(y(curves[crossing[0]][crossing[1]]))) if crossing else None,
    }


def _ticks(top: Fraction) -> list[Decimal]:
    """At most seven, a step of 1, 2 or 5 apart."""
    power = (Decimal(top.numerator) / top.denominator).adjusted() - 1
    steps = (Decimal(digit).scaleb(power) for digit in (1, 2, 5, 10, 20))
    step = next(each for each in steps if top < 7 * Fraction(each))
    return [step * n for n in range(top // Fraction(step) + 1)]


def _words(value: Decimal) -> str:
    size, suffix = next(((s, x) for s, x in ((10**9, "G"), (10**6, "M"), (1000, "k")) if value >= s), (1, ""))
    return f"{(value / size).normalize():f}{suffix}"


def _places(value: Fraction) -> str:
    return f"{float(round(value, 2)):g}"
