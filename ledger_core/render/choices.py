"""What the page puts first: the headline, the featured experiment, and its charts."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ledger_core.audit.costs import UNITS
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.figures import cost_checks
from ledger_core.projections.shelf import Shelf
from ledger_core.projections.shipped import SHIPPED
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.rule import Measure

OUR_HEADLINE = "Does splitting the reading across agents save tokens?"
PLAIN_HEADLINE = "What did these experiments find?"


class Pair(NamedTuple):
    arm: str
    baseline: str


class Chart(NamedTuple):
    measure: Measure
    pair: Pair
    crossing: int | None
    curves: dict[str, list[float]]


def headline(shelf: Shelf) -> str:
    stated = (
        ledger.verification.headline
        for ledger in sorted(shelf.own.ledgers or shelf.ledgers, key=lambda ledger: ledger.name in SHIPPED)
        if ledger.verification
    )
    own = shelf.own.experiments
    is_ours = not own or any(arm.kind == "specialists" for view in own for arm in view.plan.arms)
    fallback = OUR_HEADLINE if is_ours else PLAIN_HEADLINE
    return os.environ.get("SCIENCE_ENGINE_HEADLINE") or next(filter(None, stated), fallback)


def default_featured(shelf: Shelf) -> ExperimentView:
    """Raises BadInput if the setting names no experiment."""
    if named := os.environ.get("SCIENCE_ENGINE_FEATURED"):
        return shelf.find(named)

    def rank(view: ExperimentView) -> tuple[object, ...]:
        return view.label is not None, view.ledger not in SHIPPED, bool(view.arms), _last_step(view)

    return max(shelf.experiments, key=rank)


def newest_first(experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    return sorted(experiments, key=_last_step, reverse=True)


def _last_step(view: ExperimentView) -> str:
    """A later note or audit does not make an old run new."""
    return view.ended or view.started or view.last_time


def compared(plan: Plan, measure: Measure | None = None) -> Pair:
    """The pair that the rule is first about, in one measure if it checks that. Every rule has one."""
    checks = [check for check in cost_checks(plan) if measure in (None, check.measure)]
    first = (checks or cost_checks(plan) or plan.rule.quality)[0]
    return Pair(first.arm, first.baseline)


def charts(view: ExperimentView) -> Iterator[Chart]:
    """One for each measure of cost that the rule checks. If it checks none, one of tokens."""
    checked = list(dict.fromkeys(check.measure for check in cost_checks(view.plan)))
    measures: list[Measure] = checked or ["processed_tokens"]
    for measure in measures:
        unit, pair = UNITS[measure], compared(view.plan, measure)
        curves = {name: [cost / unit for cost in arm.curves[measure]] for name, arm in view.arms.items()}
        if any(curve[-1] for curve in curves.values()):
            is_marked = checked and not view.has_gaps(*pair)
            yield Chart(measure, pair, view.crossing(*pair, measure) if is_marked else None, curves)


def arms_like(plan: Plan, kind: str, cache: str) -> list[Arm]:
    return [arm for arm in plan.arms if (arm.kind, arm.cache) == (kind, cache)]


def other_pilots(view: ExperimentView, experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    """The tests of specialists that a chain of citations, in either direction, joins to this experiment."""
    by_id = {each.id: each for each in experiments}
    reached, waiting = {view.id}, [view]
    while waiting:
        for link in waiting.pop().links:
            if link.target in by_id and link.target not in reached:
                reached.add(link.target)
                waiting.append(by_id[link.target])
    others = (each for each in experiments if each.id in reached and each.id != view.id)
    return newest_first([each for each in others if arms_like(each.plan, "specialists", "everything")])
