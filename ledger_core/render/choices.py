"""What the page puts first: the headline, the featured experiment, its kin, and its telling questions."""

import os
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from ledger_core.reading.calibration import Shelf
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import SHIPPED
from ledger_core.schema.plan import Arm

OUR_HEADLINE = "Does splitting the reading across agents save tokens?"
PLAIN_HEADLINE = "What did these experiments find?"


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
    return newest_first([each for each in others if any(map(_is_persistent, each.plan.arms))])


def _is_persistent(arm: Arm) -> bool:
    return (arm.kind, arm.cache) == ("specialists", "everything")


def disagreeing(view: ExperimentView) -> list[int]:
    """Those on which two arms scored differently. Once the run has ended, a missing answer scores 0."""
    totals: dict[int, set[Fraction]] = defaultdict(set)
    for arm in view.arms.values():
        scores: dict[int, list[Fraction]] = defaultdict(list)
        for answer in arm.answers:
            if answer.score is not None:
                scores[answer.question].append(answer.score)
        for number in range(1, view.questions + 1):
            if view.ended or len(scores[number]) == view.plan.samples:
                totals[number].add(sum(scores[number], Fraction(0)))
    return sorted(number for number, different in totals.items() if len(different) > 1)
