"""Which experiments and questions a reader is shown, and in what order."""

import os
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import SHIPPED, ShownLedgers

OUR_HEADLINE = "Does splitting the reading across agents save tokens?"
PLAIN_HEADLINE = "What did these experiments find?"
NO_LABEL = "No label yet"


def headline(shown: ShownLedgers) -> str:
    stated = (
        ledger.verification.headline
        for ledger in sorted(shown.own.ledgers or shown.ledgers, key=lambda ledger: ledger.name in SHIPPED)
        if ledger.verification
    )
    own = shown.own.experiments
    is_ours = not own or any(arm.kind == "specialists" for view in own for arm in view.plan.arms)
    fallback = OUR_HEADLINE if is_ours else PLAIN_HEADLINE
    return os.environ.get("SCIENCE_ENGINE_HEADLINE") or next(filter(None, stated), fallback)


def default_featured(shown: ShownLedgers) -> ExperimentView:
    """Raises BadInput if the setting names no experiment."""
    if named := os.environ.get("SCIENCE_ENGINE_FEATURED"):
        return shown.find(named)

    def rank(view: ExperimentView) -> tuple[object, ...]:
        return view.label is not None, view.ledger not in SHIPPED, bool(view.arms), _last_step(view)

    return max(shown.experiments, key=rank)


def newest_first(experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    return sorted(experiments, key=_last_step, reverse=True)


def _last_step(view: ExperimentView) -> str:
    """A later note or audit does not make an old run new."""
    return view.ended or view.started or view.last_time


def families(experiments: Sequence[ExperimentView]) -> list[list[ExperimentView]]:
    """Each is an original, then its repeats and theirs. The one with the newest member comes first."""
    unplaced = {view.id: view for view in newest_first(experiments)}
    found = []
    while unplaced:
        family = [unplaced.pop(next(iter(unplaced)))]
        for member in family:
            kin = (link.target for link in member.links if link.relation in ("repeats", "repeated by"))
            family.extend(unplaced.pop(other) for other in kin if other in unplaced)
        found.append(sorted(family, key=lambda view: (_is_repeat(view), view.started or view.last_time)))
    return found


def _is_repeat(view: ExperimentView) -> bool:
    return any(link.relation == "repeats" and link.target for link in view.links)


def matching(
    experiments: Sequence[ExperimentView], words: str, label: str | None, model: str | None
) -> set[str]:
    """The ids of those that have every word in their id, claim, question, label or models."""

    def has_words(view: ExperimentView) -> bool:
        text = " ".join(
            [view.id, view.claim, view.plan.question, view.label or "", *view.plan.models]
        ).casefold()
        return all(word in text for word in words.casefold().split())

    return {
        view.id
        for view in experiments
        if label in (None, view.label or NO_LABEL) and model in (None, *view.plan.models) and has_words(view)
    }


def other_pilots(view: ExperimentView, experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    """The tests of specialists that a chain of citations, in either direction, joins to this experiment."""
    by_id = {each.id: each for each in experiments}
    reached, waiting = {view.id}, [view]
    while waiting:
        for link in waiting.pop().links:
            if link.target in by_id and link.target not in reached:
                reached.add(link.target)
                waiting.append(by_id[link.target])
    return [
        each
        for each in newest_first(experiments)
        if each.id in reached
        and each.id != view.id
        and any((arm.kind, arm.cache) == ("specialists", "everything") for arm in each.plan.arms)
    ]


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
