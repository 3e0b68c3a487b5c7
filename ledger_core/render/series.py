"""A series, run by run, as plain facts. Every figure is in words, and `trends.py` places it in a chart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from ledger_core.reading.changes import Changes, changes
from ledger_core.reading.experiment import ExperimentView, Gap, SeriesEntry, SeriesView
from ledger_core.reading.ledgers import Runs
from ledger_core.reading.means import CONFIDENCE, Mean, cost_measure, means
from ledger_core.render.choices import stands_for_a_series
from ledger_core.render.forest import Facts
from ledger_core.render.trends import Plotted, trends
from ledger_core.wording.figures import MEASURES, counted, listed, percent, some_of, three_figures

_SCORE, _TIME = "Score", "Seconds each"
_SHORT_COMMIT = 7
_GAPS: dict[Gap, str] = {
    "broken": "Its ledger fails verification.",
    "cut short": "Its ledger lacks the line that a later run cites.",
    "missing": "A later run cites it, and its ledger is not here.",
    "not in this file": "A later run cites it.",
}


def series(view: ExperimentView, runs_drawn: Runs) -> Facts | None:
    if view.series is None:
        return None
    brief = view.series.briefly(view)
    drawn = view.series if runs_drawn == "all" else brief
    figures = [_figures(run.view) if run.view and _has_figures(run.view) else {} for run in drawn.runs]
    measured = [run.view for run in drawn.runs if run.view and _has_figures(run.view)]
    costs = list(dict.fromkeys(map(_cost_heading, measured or [view])))
    changed = {after.id: changes(before, after) for before, after in pairwise(measured)}
    own = drawn.place_of(view)
    runs = [
        {
            **_heading(run),
            "is_this_one": place == own,
            "is_folded": not brief.earlier <= drawn.earlier + place < brief.earlier + len(brief.runs),
            "follows_a_change": any(changed.get(run.id, ())),
            "remark": " ".join(_remarks(run, changed.get(run.id))),
            "arms": [_arm(run, name, each, len(costs) > 1) for name, each in figures[place].items()],
        }
        for place, run in enumerate(drawn.runs)
    ]
    return {
        "title": _title(view, view.series, drawn),
        "headings": [_SCORE, costs[0] if len(costs) == 1 else "Cost", _TIME],
        "runs": runs,
        "note": " ".join(_notes(drawn, runs)),
        "trends": trends(runs, figures, [_SCORE, *costs, _TIME]) if runs_drawn == "all" else None,
    }


def in_a_row(view: ExperimentView) -> Facts | None:
    """What a list says of a series, beside the run that stands for it."""
    if not (view.series and stands_for_a_series(view)):
        return None
    runs = [_heading(run) for run in view.series.runs]
    outcomes = Counter(run["outcome"] for run in runs).most_common()
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    return {"name": view.series.name, "runs": runs, "tally": f"{counted(len(runs), 'run')}: {tally}"}


def _has_figures(view: ExperimentView) -> bool:
    return view.label not in (None, "NOT EVALUABLE")


def _cost_heading(view: ExperimentView) -> str:
    measure = cost_measure(view)
    return (
        f"{view.plan.currency} per 1,000" if measure == "price" else f"{MEASURES[measure].capitalize()} each"
    )


def _figures(view: ExperimentView) -> Plotted:
    scales = {_SCORE: 100, _cost_heading(view): 1000 if view.plan.prices else 1, _TIME: 1}
    return {
        name: {
            heading: mean and mean.times(scale)
            for (heading, scale), mean in zip(scales.items(), each, strict=True)
        }
        for name, each in means(view).items()
    }


def _heading(run: SeriesEntry) -> Facts:
    view = run.view
    return {
        "id": view and view.id,
        "name": run.name,
        "date": (view.ended or view.started or view.last_time)[:10] if view else "",
        "commit": _commit(view, None),
        "outcome": (view.label or view.state(None)) if view else run.gap,
    }


def _commit(view: ExperimentView | None, arm: str | None) -> str:
    commits = view.freeze.frozen.commits if view and view.freeze else []
    return next((each.id[:_SHORT_COMMIT] + "+" * each.has_edits for each in commits if each.arm == arm), "")


def _arm(run: SeriesEntry, name: str, figures: dict[str, Mean | None], names_the_unit: bool) -> Facts:
    (_, score), (heading, cost), (_, time) = figures.items()
    unit = f" {heading[0].lower() + heading[1:] if heading.endswith('each') else heading}" * names_the_unit
    return {
        "name": name,
        "commit": _commit(run.view, name),
        "cells": [_cell(score, "%"), _cell(cost, unit), _cell(time, "")],
    }


def _cell(mean: Mean | None, unit: str) -> Facts:
    def in_words(figure: Fraction) -> str:
        return percent(figure / 100) if unit == "%" else three_figures(figure)

    if mean is None:
        return {"figure": "–", "interval": ""}
    return {
        "figure": f"{'≥ ' * mean.is_understated}{in_words(mean.estimate)}{unit}",
        "interval": f"({' to '.join(map(in_words, mean.ends))})" if mean.ends else "",
    }


def _remarks(run: SeriesEntry, changed: Changes | None) -> Iterator[str]:
    if run.gap:
        yield _GAPS[run.gap]
    if changed and changed.certain:
        yield f"Changed: {listed(changed.certain)}."
    if changed and changed.may_have_other_questions:
        yield "Its questions are private, and may be others."
    if run.is_beside_the_last:
        yield "Run alongside the one before, and not after it."


def _title(view: ExperimentView, whole: SeriesView, drawn: SeriesView) -> str:
    """A run that is not here may have cited others."""
    shown, total = len(drawn.runs), drawn.earlier + len(drawn.runs) + drawn.later
    name = f"The series {drawn.name}{', up to this run' * bool(view.unseen)}"
    at_least = "at least " * any(run.gap in ("missing", "not in this file") for run in whole.runs)
    if shown == total:
        return f"{name}: {at_least}{counted(total, 'run')}"
    first = drawn.earlier + 1
    which = f"runs {first:,} to {drawn.earlier + shown:,}" if shown > 1 else f"run {first:,}"
    return f"{name}: {which} of {at_least}{total:,}"


def _notes(drawn: SeriesView, runs: Sequence[Facts]) -> Iterator[str]:
    if any(run["arms"] for run in runs):
        yield f"Each figure is a mean, with a {100 * CONFIDENCE}% Dirichlet interval that decides nothing."
        yield "Those of cost and time leave out questions dearer than any seen."
    if any(run["commit"].endswith("+") for run in runs):
        yield "+ marks a checkout with edits that were not committed."
    if any("≥" in cell["figure"] for run in runs for arm in run["arms"] for cell in arm["cells"]):
        yield "≥ marks a figure that missing answers or counts could raise."
    if any(run["follows_a_change"] for run in runs):
        yield "Runs do not compare across a change."
    if left_out := [run.name for run in drawn.runs if run.gap == "not in this file"]:
        yield f"This file leaves out {some_of(left_out)}, and may leave out earlier runs."
