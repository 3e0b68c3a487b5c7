"""A series' charts as plain geometry. A place is in per cent of the frame, from its left or its foot."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor

from ledger_core.reading.means import Mean
from ledger_core.render.forest import Facts

Plotted = dict[str, dict[str, Mean | None]]
"""One run's figures, by arm and then by heading."""

_MOST_IN_A_PANEL = 3
_MOST_STEPS = 4
_MOST_NAMED = 4
_CROWDS = {"sparse": 24, "close": 100}
"""The most points side by side that dots of each size can take."""


def trends(runs: Sequence[Facts], figures: Sequence[Plotted], headings: Sequence[str]) -> Facts | None:
    """The first heading is the score's. None until there are two runs to draw."""
    if sum(map(bool, figures)) < 2:
        return None
    arms = list(dict.fromkeys(name for each in reversed(figures) for name in each))
    panels = [arms] if len(arms) <= _MOST_IN_A_PANEL else [[arm] for arm in arms]
    crowd = len(runs) * (len(arms) if len(panels) == 1 else _MOST_IN_A_PANEL)
    drawn = (_chart(heading, figures, panels, is_a_score=heading == headings[0]) for heading in headings)
    charts = [*filter(None, drawn)]
    step = ceil(len(runs) / _MOST_NAMED)
    return {
        "charts": charts,
        "gutter": max(len(tick["words"]) for chart in charts for tick in chart["ticks"]),
        "key": arms if len(panels) == 1 else [],
        "crowding": next((name for name, most in _CROWDS.items() if crowd <= most), "dense"),
        "changes": [_place(n, len(runs)) for n, run in enumerate(runs) if run["follows_a_change"]],
        "named": [
            {
                "at": _place(n + Fraction(1, 2), len(runs)),
                "date": runs[n]["date"],
                "commit": runs[n]["commit"],
            }
            for n in reversed(range(len(runs) - 1, -1, -step))
        ],
    }


def _chart(
    heading: str, figures: Sequence[Plotted], panels: list[list[str]], *, is_a_score: bool
) -> Facts | None:
    """Its panels share one scale. A cost's starts at zero."""
    ends = [
        end for run in figures for arm in run.values() if (mean := arm.get(heading)) for end in _span(mean)
    ]
    if not ends:
        return None
    ticks = _ticks(min(ends) if is_a_score else Fraction(0), max(ends))
    low, height = Fraction(ticks[0]), Fraction(ticks[-1] - ticks[0])

    def points(arms: list[str]) -> list[Facts]:
        return [
            {
                "run": n,
                "arm": arm,
                "order": order,
                "at": _place(n + Fraction(order + 2, len(arms) + 3), len(figures)),
                "estimate": _place(mean.estimate - low, height),
                "lower": _place(_span(mean)[0] - low, height),
                "upper": _place(_span(mean)[1] - low, height),
            }
            for n, run in enumerate(figures)
            for order, arm in enumerate(arms)
            if (mean := run.get(arm, {}).get(heading))
        ]

    return {
        "title": heading,
        "ticks": [
            {"at": _place(Fraction(each) - low, height), "words": f"{each.normalize():,f}{'%' * is_a_score}"}
            for each in ticks
        ],
        "panels": [{"name": arms[0] if len(panels) > 1 else None, "points": points(arms)} for arms in panels],
    }


def _span(mean: Mean) -> tuple[Fraction, Fraction]:
    low, *_, high = sorted([mean.estimate, *(mean.ends or [mean.estimate])])
    return low, high


def _ticks(low: Fraction, high: Fraction) -> list[Decimal]:
    """Round figures that take in both."""
    span = (high - low) or Fraction(1)
    power = (Decimal(span.numerator) / span.denominator).adjusted() - 1
    steps = (Decimal(digits).scaleb(power) for digits in (2, 5, 10, 20, 25, 50))
    step = next(each for each in steps if span <= _MOST_STEPS * Fraction(each))
    return [step * n for n in range(floor(low / Fraction(step)), ceil((low + span) / Fraction(step)) + 1)]


def _place(part: Fraction | int, whole: Fraction | int) -> float:
    return float(round(100 * Fraction(part) / whole, 2))
