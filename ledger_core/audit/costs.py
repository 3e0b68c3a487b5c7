"""What each arm spent and how it answered, question by question."""

from collections.abc import Container, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from math import inf
from typing import Literal, NamedTuple

from ledger_core.schema.events import Purpose
from ledger_core.schema.findings import ArmTotals, amount
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

_RATE_SCALE = 10**18  # a plan's numbers have at most 18 decimals, so scaled rates are whole
UNITS: dict[Measure, int] = {"processed_tokens": 1, "price": _RATE_SCALE * 10**6, "time": 10**6}
Cell = tuple[str, int | None, int]
"""An arm, a question or None for its loading, and a sample."""


class ChargedCall(NamedTuple):
    """A call of the run, without its texts. A lost call's counts are what it is charged."""

    seq: int
    arm: str
    slot: int
    question: int | None
    sample: int
    purpose: Purpose
    model: str
    salt_sha256: str | None
    wire: str
    outcome: Literal["open", "finished", "refused", "lost"] = "open"
    end_seq: int | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    microseconds: int = 0
    scaled_price: int = 0
    is_cut: bool = False
    sequences: int = 1

    @property
    def processed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.completion_tokens

    @property
    def is_the_arms(self) -> bool:
        """False for the judge's calls and those that warm a cache, which are charged to nobody."""
        return self.purpose not in ("judge", "warm")

    @property
    def cell(self) -> Cell:
        return self.arm, self.question, self.sample if self.question else 1

    def cost(self, measure: Measure) -> int:
        """In a unit that is the same for every call."""
        if measure == "processed_tokens":
            return self.processed_tokens
        return self.scaled_price if measure == "price" else self.microseconds


class Answer(NamedTuple):
    seq: int
    arm: str
    question: int
    sample: int
    score: Fraction | None
    """The audit's own grade, where it could read the texts. None until a judge gives it."""
    raised: bool

    @property
    def correct(self) -> bool:
        return self.score == 1


class Rates:
    def __init__(self, plan: Plan) -> None:
        self._by_model = {
            price.model: [int(Fraction(rate) * _RATE_SCALE) for rate in price.rates] for price in plan.prices
        }

    def priced(self, call: ChargedCall, written_for_an_hour: int = 0) -> ChargedCall:
        if not (rates := self._by_model.get(call.model) or self._by_model.get(None)):
            return call
        fresh = call.prompt_tokens - call.cached_tokens - call.cache_write_tokens
        briefly = call.cache_write_tokens - written_for_an_hour
        amounts = (fresh, call.cached_tokens, briefly, written_for_an_hour, call.completion_tokens)
        return call._replace(scaled_price=sum(map(int.__mul__, amounts, rates)))


def with_losses_charged(calls: Sequence[ChargedCall], plan: Plan, rule_version: int) -> list[ChargedCall]:
    worst, rates = plan.faults.worst_case, Rates(plan)
    prompt, completion, price, time = (
        (worst.prompt_tokens, worst.completion_tokens, 0, 0) if worst else (0, 0, 0, 0)
    )
    finished = [call for call in calls if call.outcome == "finished" and call.is_the_arms]
    if finished and rule_version > 1:
        dearest = min(finished, key=lambda call: (-call.processed_tokens, call.end_seq))
        if dearest.processed_tokens > prompt + completion:
            prompt, completion = dearest.prompt_tokens - dearest.cached_tokens, dearest.completion_tokens
        price, time = max(call.scaled_price for call in finished), max(call.microseconds for call in finished)

    def charged(call: ChargedCall) -> ChargedCall:
        call = rates.priced(call._replace(prompt_tokens=prompt, completion_tokens=completion))
        return call._replace(
            scaled_price=max(call.scaled_price, price), microseconds=max(call.microseconds, time)
        )

    return [charged(call) if call.outcome == "lost" and call.is_the_arms else call for call in calls]


class Account:
    """One arm, by one version of the rule. In the cells of `refusing`, a refusal was never made good."""

    def __init__(
        self,
        name: str,
        plan: Plan,
        questions: int,
        rule_version: int,
        calls: Iterable[ChargedCall],
        answers: Iterable[Answer],
        refusing: Container[Cell],
        pauses: Sequence[int],
    ) -> None:
        self.name, self.questions, self._plan, self._is_first_rule = name, questions, plan, rule_version == 1
        self.calls = [
            call for call in calls if call.arm == name and call.is_the_arms and call.outcome != "open"
        ]
        self.answers = [answer for answer in answers if answer.arm == name]
        self._answer_in = {(name, each.question, each.sample): each for each in self.answers}
        lost = {call.cell for call in self.calls if call.outcome == "lost"}
        finished = {call.cell for call in self.calls if call.outcome == "finished"}
        loaded_at = min(
            (call.seq for call in self.calls if call.outcome == "finished" and not call.question), default=inf
        )
        self._loaded_by = min((pause for pause in pauses if pause > loaded_at), default=inf)
        """Loading after this pause may only have been done again, so it never counts for the claim."""
        self._cut_off = {cell for cell in self._answer_in if cell in lost or cell in refusing}
        self._whole: set[Cell] = {
            cell
            for cell, answer in self._answer_in.items()
            if self._is_first_rule or (cell in finished and cell not in self._cut_off and not answer.raised)
        }

    @cached_property
    def standing(self) -> dict[tuple[int, int], Fraction]:
        """The score of each answer that counts as given, by question and sample."""
        return {
            (answer.question, answer.sample): answer.score or Fraction(0)
            for cell, answer in self._answer_in.items()
            if cell in self._whole and (self._is_first_rule or answer.score is not None)
        }

    def scores(self, missing: int, *, own_error: int | None = None) -> list[Fraction]:
        """Each question's mean. `own_error`, if given, stands for an exception that no outage explains."""
        sums = [Fraction(0)] * self.questions
        for cell in self._cells():
            _, question, sample = cell
            answer = self._answer_in.get(cell)
            is_own_error = own_error is not None and answer and answer.raised and cell not in self._cut_off
            sums[question - 1] += self.standing.get(
                (question, sample), own_error or 0 if is_own_error else missing
            )
        return [total / self._plan.samples for total in sums]

    def by_cell(self, measure: Measure, *, with_losses: bool) -> dict[Cell, int]:
        spent: dict[Cell, int] = {}
        for call in self.calls:
            if call.outcome == "finished" or (call.outcome == "lost" and with_losses):
                spent[call.cell] = spent.get(call.cell, 0) + call.cost(measure)
        return spent

    def costs(self, measure: Measure, fill: Fraction | int | None) -> list[Fraction]:
        """The loading, then each question's mean. With no `fill`, only what was measured."""
        with_losses = fill is not None or (self._is_first_rule and measure == "time")
        spent = self.by_cell(measure, with_losses=with_losses)
        sums: list[Fraction | int] = [0] * self.questions
        for cell in self._cells():
            sums[cell[1] - 1] += spent.get(cell, 0) if fill is None or cell in self._whole else fill
        means = (Fraction(total, self._plan.samples) for total in sums)
        again = (call for call in self.calls if not call.question and call.seq > self._loaded_by)
        doubtful = (
            0 if with_losses else sum(call.cost(measure) for call in again if call.outcome == "finished")
        )
        return [Fraction(spent.get((self.name, None, 1), 0) - doubtful), *means]

    def cumulative(self, measure: Measure) -> list[int]:
        """As charged: after the loading, then after each question."""
        steps = [0] * (self.questions + 1)
        for (_, question, _), cost in self.by_cell(measure, with_losses=True).items():
            steps[question or 0] += cost
        return list(accumulate(steps))

    def total(self, measure: Measure) -> Fraction:
        return Fraction(
            sum(call.cost(measure) for call in self.calls if call.outcome != "refused"), UNITS[measure]
        )

    def totals(self, *, has_ended: bool) -> ArmTotals:
        outcomes, calls = [call.outcome for call in self.calls], self.calls
        due = (
            self.questions * self._plan.samples
            if has_ended and not self._is_first_rule
            else len(self._answer_in)
        )
        # Not validated: a plan's worst case can take a sum past what an event may hold.
        return ArmTotals.model_construct(
            name=self.name,
            calls=outcomes.count("finished"),
            refused_calls=outcomes.count("refused"),
            lost_calls=outcomes.count("lost"),
            prompt_tokens=sum(call.prompt_tokens for call in calls),
            cached_tokens=sum(call.cached_tokens for call in calls),
            cache_write_tokens=sum(call.cache_write_tokens for call in calls),
            completion_tokens=sum(call.completion_tokens for call in calls),
            processed_tokens=int(self.total("processed_tokens")),
            loading_tokens=sum(call.processed_tokens for call in calls if call.question is None),
            microseconds=int(self.total("time") * UNITS["time"]),
            price=amount(self.total("price")) if self._plan.prices else None,
            questions=len(self._answer_in),
            correct=sum(score == 1 for score in self.standing.values()),
            score=amount(sum(self.standing.values(), Fraction(0))),
            unanswered=due - len(self.standing),
        )

    def _cells(self) -> Iterable[tuple[str, int, int]]:
        samples = range(1, self._plan.samples + 1)
        return (
            (self.name, question, sample) for question in range(1, self.questions + 1) for sample in samples
        )


def crossing(arm: Sequence[Fraction | float], baseline: Sequence[Fraction | float]) -> int | None:
    """The first question from which one cumulative line stays strictly under another."""
    first = None
    for question in range(len(arm) - 1, 0, -1):
        if arm[question] >= baseline[question]:
            break
        first = question
    return first
