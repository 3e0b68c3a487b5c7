"""Which experiments and questions a reader is shown, and in what order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple
from urllib.parse import urlencode

from ledger_core.reading.attempts import joined_to
from ledger_core.reading.experiment import ExperimentView
from ledger_core.schema.fields import Label

LABELS: tuple[Label, ...] = ("SUPPORTED", "NOT SUPPORTED", "UNINFORMATIVE", "NOT EVALUABLE")
NO_LABEL = "No label yet"
OPEN, OVERDUE = "open", "overdue"
_TERM = re.compile(r"not[ _-](?:supported|evaluable)\b|not [se]\w*$|\S+")
"""A word; or a label of two, which at the end may be half typed."""


class Searchable(NamedTuple):
    """What a search sees of an experiment. All but the ledger and the models is case-folded."""

    label: str
    stages: list[str]
    ledger: str
    models: list[str]
    text: str
    states: list[str]
    """These match a word only from their start, since NOT SUPPORTED is not SUPPORTED."""


def searchable(view: ExperimentView, now: datetime) -> Searchable:
    stages = _stages(view, now)
    return Searchable(
        label=(view.label or NO_LABEL).casefold(),
        stages=stages,
        ledger=view.ledger,
        models=view.plan.models,
        text=" ".join([view.id, view.claim, view.plan.question, *view.plan.models]).casefold(),
        states=[(view.label or "").casefold(), view.stage, *stages],
    )


class Search(NamedTuple):
    """Narrows the list of experiments, as site/lists.js does. Its fields are the address's parameters."""

    find: str = ""
    label: str | None = None
    stage: str | None = None
    ledger: str | None = None
    model: str | None = None

    def among(self, experiments: Sequence[ExperimentView], now: datetime) -> set[str]:
        """The ids of those that match."""
        return {view.id for view in experiments if not any(self) or self._matches(searchable(view, now))}

    def _matches(self, one: Searchable) -> bool:
        return (
            (self.label is None or self.label.casefold() == one.label)
            and (self.stage is None or self.stage.casefold() in one.stages)
            and self.ledger in (None, one.ledger)
            and self.model in (None, *one.models)
            and all(
                any(state.startswith(re.sub("^not[_-]", "not ", term)) for state in one.states)
                or all(word in one.text for word in term.split())
                for term in _TERM.findall(" ".join(self.find.casefold().split()))
            )
        )


def options(experiments: Sequence[ExperimentView], now: datetime) -> dict[str, list[str]]:
    """For each of a search's fields but its words."""
    stages = {stage for view in experiments for stage in _stages(view, now)}
    return {
        "label": [*LABELS, NO_LABEL],
        "stage": sorted(stages, key=lambda stage: (stage != OPEN, stage)),
        "ledger": sorted({view.ledger for view in experiments}),
        "model": sorted({name for view in experiments for name in view.plan.models}),
    }


def is_open(view: ExperimentView) -> bool:
    return view.label is None and view.stage != "withdrawn"


def _stages(view: ExperimentView, now: datetime) -> list[str]:
    return [view.state(now), *[OPEN] * is_open(view), *[OVERDUE] * view.is_overdue(now.date())]


def current(experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    """Of a series, only its last run that can be read, and any that is open."""
    return [view for view in experiments if not view.series or is_open(view) or stands_for_a_series(view)]


def stands_for_a_series(view: ExperimentView) -> bool:
    runs = reversed(view.series.runs) if view.series else iter(())
    return next((run.id for run in runs if run.view), None) == view.id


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


def other_pilots(view: ExperimentView, experiments: Sequence[ExperimentView]) -> list[ExperimentView]:
    """The tests of specialists that a chain of citations, in either direction, joins to this experiment."""
    reached = joined_to([view.id], {each.id: each.links for each in (*experiments, view)})
    return [
        each
        for each in newest_first(experiments)
        if each.id in reached
        and each.id != view.id
        and any((arm.kind, arm.cache) == ("specialists", "everything") for arm in each.plan.arms)
    ]


class QuestionFilter(NamedTuple):
    """Narrows an experiment's list of questions. Its fields are the parameters of the address."""

    disagree: bool = False
    tag: str | None = None

    def among(self, view: ExperimentView) -> Sequence[int]:
        found = disagreeing(view) if self.disagree else range(1, view.questions + 1)
        if self.tag is None:
            return found
        tags = view.data.tags if view.data else []
        return [number for number in found if tags and self.tag in tags[number - 1]]

    @property
    def query(self) -> str:
        """To add to an address, so that a link keeps the filter."""
        given = {"disagree": self.disagree and "true", "tag": self.tag}
        query = urlencode({key: value for key, value in given.items() if value}, errors="replace")
        return query and f"&{query}"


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
