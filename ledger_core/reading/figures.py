"""A run's figures, for each arm and each question, from the audit's fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import accumulate
from math import ceil
from statistics import median
from typing import get_args

from ledger_core import designs
from ledger_core.audit.run import RunAudit
from ledger_core.rules.accounts import Account
from ledger_core.rules.comparison import Comparison, places_by_tag
from ledger_core.rules.costs import UNITS, Cell, ChargedCall
from ledger_core.rules.state import Answer
from ledger_core.rules.versions import TODAY
from ledger_core.schema.findings import ArmTotals
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.rule import CostCheck, CrossingCheck, Measure


@dataclass(frozen=True)
class Score:
    correct: int
    questions: int


@dataclass(frozen=True)
class Tagged:
    """One arm on the questions of one tag. An answer that is missing scores 0."""

    questions: int
    mean_score: Fraction
    processed_tokens: int


@dataclass(frozen=True)
class PerAnswer:
    """What was measured of one arm's answers, with no charge assumed for a lost call."""

    count: int
    """Those that reached the model."""
    means: dict[Measure, Fraction]
    """In tokens, currency or seconds, each with a share of the loading."""
    median_seconds: Fraction
    slow_seconds: Fraction
    """The 95th percentile, by nearest rank."""
    is_understated: bool


@dataclass(frozen=True)
class ArmView:
    totals: ArmTotals
    reading_tokens: int
    """Uncached prompt tokens after the loading. With loading and generated, they sum to the processed."""
    generated_tokens: int
    """Completion tokens after the loading."""
    one_file: Score
    two_file: Score
    by_tag: dict[str, Tagged]
    held_tokens: int | None
    """The prompt tokens that it keeps in cache; None for the user's own agents."""
    curves: dict[Measure, tuple[int, ...]]
    """Cumulative costs, in the audit's whole units: after the loading, then after each question, as asked."""
    answers: tuple[Answer, ...]
    """One that does not stand, and is filled against the claim, has no score."""
    least_scores: list[Fraction]
    """Each question's mean, with a missing answer as wrong."""
    most_scores: list[Fraction]
    per_answer: PerAnswer

    @cached_property
    def answers_by_question(self) -> dict[int, list[Answer]]:
        """In the order of their samples."""
        found: dict[int, list[Answer]] = {}
        for answer in sorted(self.answers, key=lambda each: each.sample):
            found.setdefault(answer.question, []).append(answer)
        return found


def cost_checks(plan: Plan) -> list[CrossingCheck | CostCheck]:
    """Those that claim an arm is cheaper."""
    return [*plan.rule.crossing, *plan.rule.cost]


@lru_cache(maxsize=1)
def comparison_of(run: RunAudit) -> Comparison:
    """Of a run that has ended. Kept, since each category and each candidate of a decision may ask for it."""
    return run.fold.comparison(run.fold.rule_version)


def arm_view(run: RunAudit, arm: Arm, account: Account) -> ArmView:
    totals, calls = account.totals(), account.calls
    answers = [
        each._replace(score=account.standing.get((each.question, each.sample))) for each in account.answers
    ]
    generated = sum(call.completion_tokens for call in calls if call.question)
    measures: set[Measure] = {"tokens", "processed_tokens", *(each.measure for each in cost_checks(run.plan))}
    cumulative = {measure: account.cumulative(measure) for measure in measures}
    reached = _as_asked(run, {*(call.question for call in calls), *(each.question for each in answers)})
    least_scores = account.scores(missing=0) if run.fold.has_ended or run.freeze.data.tags else []
    return ArmView(
        totals=totals,
        reading_tokens=totals.processed_tokens - totals.loading_tokens - generated,
        generated_tokens=generated,
        one_file=_score(run, answers, files=1),
        two_file=_score(run, answers, files=2),
        by_tag=_by_tag(run.freeze.data.tags, least_scores, cumulative["processed_tokens"]),
        held_tokens=designs.of(run.plan)[arm.name].held_tokens(arm, calls),
        curves={measure: _in_order(curve, reached) for measure, curve in cumulative.items()},
        answers=tuple(answers),
        least_scores=least_scores,
        most_scores=account.scores(missing=1) if least_scores and totals.unanswered else least_scores,
        per_answer=_per_answer(run.fold.calls, account),
    )


def _per_answer(every_call: Sequence[ChargedCall], account: Account) -> PerAnswer:
    own = (call for call in every_call if call.arm == account.name and call.is_the_arms)
    calls = [call for call in own if call.outcome not in ("open", "refused")]
    spent = Counter[Cell]()
    for call in calls:
        if call.question:
            spent[call.cell] += call.microseconds
    times = sorted(spent.values()) or [0]
    return PerAnswer(
        count=len(spent),
        means={
            measure: Fraction(sum(call.cost(measure) for call in calls), UNITS[measure] * len(times))
            for measure in get_args(Measure)
        },
        median_seconds=Fraction(median(times)) / UNITS["time"],
        slow_seconds=Fraction(times[ceil(len(times) * Fraction(95, 100)) - 1], UNITS["time"]),
        is_understated=account.went_round
        or bool(account.unpriced)
        or any(call.outcome != "finished" for call in calls),
    )


def _as_asked(run: RunAudit, begun: set[int | None]) -> list[int]:
    """The questions up to the last that an arm began. Earlier rules, and a crossing, go by their numbers."""
    numbers = list(range(1, run.questions + 1))
    if run.fold.rule_version == TODAY and not run.plan.rule.crossing:
        numbers = list(
            dict.fromkeys([*(call.question for call in run.fold.calls if call.question), *numbers])
        )
    return numbers[: max((place for place, number in enumerate(numbers, 1) if number in begun), default=0)]


def _in_order(cumulative: Sequence[int], numbers: Sequence[int]) -> tuple[int, ...]:
    steps = (cumulative[number] - cumulative[number - 1] for number in numbers)
    return tuple(accumulate(steps, initial=cumulative[0]))


def _score(run: RunAudit, answers: Sequence[Answer], files: int) -> Score:
    questions = run.freeze.data.questions
    grades = [each.correct for each in answers if len(questions[each.question - 1].files) == files]
    return Score(sum(grades), len(grades))


def _by_tag(
    tags: Sequence[Sequence[str]], scores: Sequence[Fraction], cumulative: Sequence[int]
) -> dict[str, Tagged]:
    places = {tag: among for tag, among in places_by_tag(tags).items() if tag is not None}
    return {
        tag: Tagged(
            len(among),
            Fraction(sum(scores[place] for place in among), len(among)),
            sum(cumulative[place + 1] - cumulative[place] for place in among),
        )
        for tag, among in sorted(places.items())
    }
