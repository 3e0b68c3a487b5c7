"""One arm's sums and grades."""

from copy import copy
from fractions import Fraction
from itertools import accumulate

from ledger_core.experiment.models.events import CallFailed, CallFinished, CallStarted
from ledger_core.experiment.models.findings import ArmTotals
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.models.rule import Measure

_LOADING = 0


class Tally:
    def __init__(self, name: str, plan: Plan, questions: int) -> None:
        self.name = name
        self.grades: dict[int, bool] = {}
        self._questions = questions
        self._worst_case = plan.faults.worst_case
        self._rates = {
            price.model: (Fraction(price.input), Fraction(price.cached_input), Fraction(price.output))
            for price in plan.prices
        }
        self._lost: list[tuple[CallStarted, int, int]] = []
        self._sums = dict.fromkeys(ArmTotals.model_fields.keys() - {"name", "price"}, 0)
        self._costs: dict[Measure, list[int | Fraction]] = {
            "processed_tokens": [0] * (questions + 1),
            "price": [0] * (questions + 1),
            "time": [0] * (questions + 1),
        }

    def add_call(self, start: CallStarted, end: CallFinished | CallFailed) -> None:
        if isinstance(end, CallFinished):
            self._sums["calls"] += 1
            self._charge(
                start, end.prompt_tokens, end.cached_tokens or 0, end.completion_tokens, end.microseconds
            )
            return
        self._sums[f"{end.outcome}_calls"] += 1
        if end.outcome == "lost":
            worst = self._worst_case
            prompt, completion = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
            self._charge(start, prompt, 0, completion, end.microseconds)
            self._lost.append((start, prompt, completion))

    def without_worst_cases(self) -> "Tally":
        """Its costs if its lost calls processed nothing."""
        least = copy(self)
        least._sums, least._costs = dict(self._sums), {key: [*costs] for key, costs in self._costs.items()}
        for start, prompt, completion in self._lost:
            least._charge(start, -prompt, 0, -completion, 0)
        return least

    def add_answer(self, question: int, correct: bool) -> None:
        self.grades[question] = correct
        self._sums["questions"] += 1
        self._sums["correct"] += correct

    def cumulative(self, measure: Measure) -> list[Fraction]:
        """The cost after loading, then after each question; in tokens, currency or seconds."""
        unit = 1 if measure == "processed_tokens" else 10**6
        return [Fraction(cost, unit) for cost in accumulate(self._costs[measure])]

    def cost(self, measure: Measure) -> Fraction:
        return self.cumulative(measure)[-1]

    def accuracy(self) -> Fraction:
        return Fraction(self._sums["correct"], self._questions)

    def totals(self) -> ArmTotals:
        price = str(self.cost("price")) if self._rates else None
        return ArmTotals(name=self.name, price=price, **self._sums)

    def _charge(self, start: CallStarted, prompt: int, cached: int, completion: int, time: int) -> None:
        processed, place, sums = prompt - cached + completion, start.question or _LOADING, self._sums
        sums["prompt_tokens"] += prompt
        sums["cached_tokens"] += cached
        sums["completion_tokens"] += completion
        sums["processed_tokens"] += processed
        sums["loading_tokens"] += processed if place == _LOADING else 0
        sums["microseconds"] += time
        self._costs["processed_tokens"][place] += processed
        self._costs["time"][place] += time
        if self._rates and (rates := self._rates.get(start.model, self._rates.get(None))):
            self._costs["price"][place] += (
                (prompt - cached) * rates[0] + cached * rates[1] + completion * rates[2]
            )
