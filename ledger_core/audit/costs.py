"""What each arm spent and how it answered, question by question."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate
from typing import Literal, NamedTuple

from ledger_core.experiment.models.events import Purpose
from ledger_core.experiment.models.findings import ArmTotals
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.models.rule import Measure

_RATE_SCALE = 10**18  # a plan's numbers have at most 18 decimals, so scaled rates are whole
_UNITS: dict[Measure, int] = {"processed_tokens": 1, "price": _RATE_SCALE * 10**6, "time": 10**6}


class Call(NamedTuple):
    """A call of the run, without its texts. A lost call's counts are the worst case that it is charged."""

    seq: int
    arm: str
    slot: int
    question: int | None
    purpose: Purpose
    model: str
    salt_sha256: str | None
    outcome: Literal["open", "finished", "refused", "lost"] = "open"
    end_seq: int | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    microseconds: int = 0

    @property
    def processed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.completion_tokens


class Answer(NamedTuple):
    seq: int
    arm: str
    question: int
    correct: bool
    """The audit's own grade, where it could read the texts."""
    raised: bool
    calls: tuple[int, ...]


@dataclass
class Account:
    """One arm's running sums."""

    name: str
    plan: Plan
    questions: int
    answers: list[Answer] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rates = {
            price.model: [
                int(Fraction(rate) * _RATE_SCALE) for rate in (price.input, price.cached_input, price.output)
            ]
            for price in self.plan.prices
        }
        # Position 0 is the loading.
        self._spent: dict[Measure, list[int]] = {measure: [0] * (self.questions + 1) for measure in _UNITS}
        self._measured = {measure: list(spent) for measure, spent in self._spent.items()}
        """The same, less the worst cases of lost calls."""
        self._outcomes = {"finished": 0, "refused": 0, "lost": 0}
        self._prompt = self._cached = self._completion = 0

    def charge(self, call: Call) -> None:
        self._outcomes[call.outcome] += 1
        if call.outcome == "refused":
            return
        self._prompt += call.prompt_tokens
        self._cached += call.cached_tokens
        self._completion += call.completion_tokens
        rates = self._rates.get(call.model) or self._rates.get(None) or ()
        amounts = (call.prompt_tokens - call.cached_tokens, call.cached_tokens, call.completion_tokens)
        charges: dict[Measure, int] = {
            "processed_tokens": call.processed_tokens,
            "time": call.microseconds,
            "price": sum(map(int.__mul__, amounts, rates)),
        }
        for measure, amount in charges.items():
            self._spent[measure][call.question or 0] += amount
            if call.outcome == "finished" or measure == "time":
                self._measured[measure][call.question or 0] += amount

    def as_measured(self) -> "Account":
        measured = copy(self)
        measured._spent = self._measured
        return measured

    def cost(self, measure: Measure) -> Fraction:
        return Fraction(sum(self._spent[measure]), _UNITS[measure])

    def cumulative(self, measure: Measure) -> list[int]:
        """After the loading, then after each question; in a unit that is the same for every arm."""
        return list(accumulate(self._spent[measure]))

    def right(self) -> set[int]:
        return {answer.question for answer in self.answers if answer.correct}

    def totals(self) -> ArmTotals:
        # Not validated: a plan's worst case can take a sum past what an event may hold.
        return ArmTotals.model_construct(
            name=self.name,
            calls=self._outcomes["finished"],
            refused_calls=self._outcomes["refused"],
            lost_calls=self._outcomes["lost"],
            prompt_tokens=self._prompt,
            cached_tokens=self._cached,
            completion_tokens=self._completion,
            processed_tokens=self._prompt - self._cached + self._completion,
            loading_tokens=self._spent["processed_tokens"][0],
            microseconds=sum(self._spent["time"]),
            price=str(self.cost("price")) if self._rates else None,
            questions=len(self.answers),
            correct=sum(answer.correct for answer in self.answers),
        )


def crossing(arm: Sequence[int], baseline: Sequence[int]) -> int | None:
    """The first question from which one cumulative line stays strictly under another."""
    first = None
    for question in range(len(arm) - 1, 0, -1):
        if arm[question] >= baseline[question]:
            break
        first = question
    return first
