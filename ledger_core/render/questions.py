"""Which questions a reader is shown."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from ledger_core.projections.experiment import ExperimentView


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


def tags(view: ExperimentView) -> list[str]:
    return sorted({tag for its_tags in view.data.tags for tag in its_tags}) if view.data else []


def filtered(view: ExperimentView, only_disagreeing: bool, tag: str | None) -> Sequence[int]:
    numbers = disagreeing(view) if only_disagreeing else range(1, view.questions + 1)
    if tag is None or view.data is None:
        return numbers
    return [number for number in numbers if tag in view.data.tags[number - 1]]
