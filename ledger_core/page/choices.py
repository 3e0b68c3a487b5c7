"""What the page puts first: the headline, the featured experiment, and the two arms that it compares."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ledger_core.estimator.sources import PILOT, Shelf
from ledger_core.experiment.models.plan import Arm, Plan
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.shipped import REFERENCE

OUR_HEADLINE = "Does splitting the reading across agents save tokens?"
PLAIN_HEADLINE = "What did these experiments find?"


class Pair(NamedTuple):
    arm: str
    baseline: str


class WholeCacheTest(NamedTuple):
    view: ExperimentView
    pair: Pair


def headline(shelf: Shelf) -> str:
    stated = (
        ledger.verification.headline
        for ledger in sorted(shelf.own.ledgers or shelf.ledgers, key=lambda ledger: ledger.name == REFERENCE)
        if ledger.verification
    )
    own = shelf.own.experiments
    is_ours = not own or any(view.plan.uses_runner for view in own)
    fallback = OUR_HEADLINE if is_ours else PLAIN_HEADLINE
    return os.environ.get("SCIENCE_ENGINE_HEADLINE") or next(filter(None, stated), fallback)


def default_featured(shelf: Shelf) -> ExperimentView:
    """Raises BadInput if the setting names no experiment."""
    if named := os.environ.get("SCIENCE_ENGINE_FEATURED"):
        return shelf.find(named)

    def rank(view: ExperimentView) -> tuple[object, ...]:
        audited = view.label is not None
        shipped = view.ledger == REFERENCE
        return audited, not shipped, shipped and view.name == PILOT, bool(view.arms), _last_step(view)

    return max(shelf.experiments, key=rank)


def newest_first(experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    return sorted(experiments, key=_last_step, reverse=True)


def _last_step(view: ExperimentView) -> str:
    """A later note or audit does not make an old run new."""
    return view.ended or view.started or view.last_time


def compared(plan: Plan) -> Pair:
    """The pair that the rule is first about. Every rule has one."""
    first = (plan.rule.crossing or plan.rule.cost or plan.rule.quality)[0]
    return Pair(first.arm, first.baseline)


def arms_like(plan: Plan, kind: str, cache: str) -> list[Arm]:
    return [arm for arm in plan.arms if (arm.kind, arm.cache) == (kind, cache)]


def whole_cache_tests(
    view: ExperimentView, experiments: Sequence[ExperimentView]
) -> Iterator[WholeCacheTest]:
    """This experiment and those linked to it, where specialists met a generalist with the whole cache."""
    linked = {view.id, *(link.target for link in view.links)}
    # A test that broke and was repeated is linked only through its first attempt.
    for other in experiments:
        if other.id in linked and other is not view:
            linked.update(link.target for link in other.links if link.relation == "repeated by")
    for other in experiments:
        whole = arms_like(other.plan, "generalist", "everything")
        specialists = arms_like(other.plan, "specialists", "everything")
        if other.id in linked and whole and specialists:
            yield WholeCacheTest(other, Pair(specialists[0].name, whole[0].name))
