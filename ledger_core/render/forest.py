"""Each arm's quality against its baseline: overall, as a forest plot, and for each category."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ledger_core.audit.run import RunAudit
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import comparison_of
from ledger_core.rules.checks import quality_among
from ledger_core.rules.comparison import places_by_tag
from ledger_core.schema.findings import CheckResult, Interval, Outcome, PairedTable
from ledger_core.schema.rule import QualityCheck, TagCheck
from ledger_core.wording.figures import hundredths, listed, points, three_figures

_MOST_COLUMNS = 4
_MOST_CATEGORIES = 6
_MARKS: dict[Outcome | None, str] = {"between": " ?", "fail": " ✗"}
_KEY = {"✗": "failed", "?": "undecided"}
_PADDING = Fraction(6, 100)

Facts = dict[str, Any]


def lead(view: ExperimentView, arm: str, baseline: str, among: Sequence[int] | None = None) -> Fraction:
    """By how much one arm's mean score is above another's, with missing answers counted against it."""
    ours, theirs = view.arms[arm].least_scores, view.arms[baseline].most_scores
    places = range(len(ours)) if among is None else among
    return Fraction(sum(ours[place] - theirs[place] for place in places), len(places))


def lead_in_words(
    view: ExperimentView, arm: str, baseline: str, margin: str, among: Sequence[int] | None = None
) -> str:
    both = (view.arms[name] for name in (arm, baseline))
    places = range(len(view.arms[arm].least_scores)) if among is None else among
    is_filled = any(each.least_scores[n] != each.most_scores[n] for each in both for n in places)
    share = lead(view, arm, baseline, among)
    shown = points(share, margin) if among is None else _points(share, margin)
    return "≥ " * is_filled + (shown if share else "0.0")


def forest(view: ExperimentView) -> Facts | None:
    """A place is in per cent of the plot's width. None unless a check on quality was scored."""
    if not (scored := _scored(view)):
        return None
    checks = [check for check, _ in scored]
    bars = sorted({bar for check in checks for bar in _bars(check)})
    ends = [Fraction(end) for _, result in scored for end in (_ends(result).lower, _ends(result).upper)]
    low, *_, high = sorted([Fraction(0), *bars, *ends])
    span = (high - low) or 1

    def place(figure: Fraction | str) -> float:
        share = _PADDING + (1 - 2 * _PADDING) * (Fraction(figure) - low) / span
        return float(round(100 * share, 1))

    rows = [
        {
            "name": _name(check, checks),
            "outcome": result.outcome,
            "interval": _span(_ends(result), check.margin),
            "lower": place(_ends(result).lower),
            "upper": place(_ends(result).upper),
            "estimate": place(lead(view, check.arm, check.baseline)),
            "margins": [place(bar) for bar in _bars(check)],
        }
        for check, result in scored
    ]
    levels = _levels(view, checks)
    return {
        "title": f"Quality alone, in points against {_baseline(checks)}, with {levels}% intervals"
        + " (a narrower one decides a failure)" * any(_fails_across_its_margin(*each) for each in scored),
        "rows": rows,
        "zero": place(Fraction(0)),
        "margins": [{"at": place(bar), "words": _whole_points(bar)} for bar in bars],
    }


def categories(view: ExperimentView) -> Facts | None:
    """A table of the weakest tags. Its longer side runs down the page."""
    tagged = places_by_tag(view.data.tags) if view.data else {}
    checks = [check for check, _ in _scored(view)]
    if len(tagged) < 2 or not checks:
        return None
    is_upright = len(checks) <= _MOST_COLUMNS
    ruled = {
        (check.arm, check.baseline, tag): (check.margin, found)
        for check, result in view.checks
        if isinstance(check, TagCheck)
        for tag, found in zip(tagged, result.tags, strict=False)
    }
    failed = {tag for (_, _, tag), (_, found) in ruled.items() if found.outcome == "fail"}

    def weakness(tag: str | None) -> tuple[bool, Fraction]:
        return tag not in failed, min(lead(view, each.arm, each.baseline, tagged[tag]) for each in checks)

    def cell(check: QualityCheck, tag: str | None) -> Facts:
        outcome: Outcome | None = None
        if known := ruled.get((check.arm, check.baseline, tag)):
            margin, outcome, interval = known[0], known[1].outcome, known[1].interval
        else:
            margin, interval = "0", _described(view.run, checks.index(check), tuple(tagged[tag]))
        return {
            "lead": lead_in_words(view, check.arm, check.baseline, margin, tagged[tag]),
            "interval": _span(interval, margin),
            "outcome": outcome,
            "mark": _MARKS.get(outcome, ""),
        }

    shown = sorted(tagged, key=weakness)[: _MOST_CATEGORIES if is_upright else _MOST_COLUMNS]
    tags = [f"{'no tag' if tag is None else tag} (n={len(tagged[tag]):,})" for tag in shown]
    arms = [_name(check, checks) for check in checks]
    cells = [[cell(check, tag) for check in checks] for tag in shown]
    names, columns = (tags, arms) if is_upright else (arms, tags)
    lines = cells if is_upright else [list(each) for each in zip(*cells, strict=True)]
    which = (
        f"The {len(shown)} weakest of {len(tagged):,} categories"
        if len(shown) < len(tagged)
        else "By category (tag)"
    )
    marks = {each["mark"].strip() for line in cells for each in line}
    key = "".join(f"; {mark} is {meaning}" for mark, meaning in _KEY.items() if mark in marks)
    return {
        "title": f"{which}, in points; {_margins_of_tags(view)}{key}",
        "columns": columns,
        "rows": [{"name": name, "cells": line} for name, line in zip(names, lines, strict=True)],
    }


@lru_cache(maxsize=256)
def _described(run: RunAudit, place: int, among: tuple[int, ...]) -> Interval:
    """As a check on those questions would find it. Kept, since a page draws a run again and again."""
    return quality_among(among, run.plan.rule.quality[place], comparison_of(run)).interval


def _scored(view: ExperimentView) -> list[tuple[QualityCheck, CheckResult]]:
    return [(check, result) for check, result in view.checks if isinstance(check, QualityCheck)]


def _ends(result: CheckResult) -> Interval | PairedTable:
    ends = result.paired or result.interval
    assert ends is not None
    return ends


def _fails_across_its_margin(check: QualityCheck, result: CheckResult) -> bool:
    """Later attempts and rival arms widen only the interval that must pass."""
    lower, upper = Fraction(_ends(result).lower), Fraction(_ends(result).upper)
    return result.outcome == "fail" and any(lower < bar < upper for bar in _bars(check))


def _bars(check: QualityCheck) -> list[Fraction]:
    margin = Fraction(check.margin)
    return {"non-inferior": [-margin], "better": [margin], "equivalent": [-margin, margin]}[check.claim]


def _span(ends: Interval | PairedTable, margin: str) -> str:
    return f"{_points(ends.lower, margin)} to {_points(ends.upper, margin)}"


def _points(share: Fraction | str, margin: str) -> str:
    """To two figures, from ten points up."""
    return points(share, margin, places=int(abs(Fraction(share)) < Fraction(1, 10)))


def _whole_points(share: Fraction) -> str:
    return points(share, "0").removesuffix(".0") if share else "0"


def _name(check: QualityCheck, checks: Sequence[QualityCheck]) -> str:
    has_one_baseline = len({each.baseline for each in checks}) == 1
    return check.arm if has_one_baseline else f"{check.arm} against {check.baseline}"


def _baseline(checks: Sequence[QualityCheck]) -> str:
    return checks[0].baseline if len({each.baseline for each in checks}) == 1 else "the baseline"


def _levels(view: ExperimentView, checks: Sequence[QualityCheck]) -> str:
    levels = (view.wording.of(check).level(Fraction(check.confidence)) for check in checks)
    shown = (three_figures(Fraction(each), [Fraction(100)]).removesuffix(".0") for each in levels)
    return listed(list(dict.fromkeys(shown)), "or")


def _margins_of_tags(view: ExperimentView) -> str:
    margins = list(dict.fromkeys(f"−{hundredths(check.margin)}" for check in view.plan.rule.tags))
    return f"the margin is {listed(margins, 'or')}" if margins else "these decide nothing"
