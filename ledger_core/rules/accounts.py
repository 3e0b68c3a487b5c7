"""What each arm spent and scored, and the least and most that whatever is missing could have come to."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, product
from math import inf

from ledger_core.rules.costs import UNITS, Cell, ChargedCall, with_losses_charged
from ledger_core.rules.state import RunState, Task
from ledger_core.schema.findings import ArmTotals, amount
from ledger_core.schema.rule import Measure


class Account:
    """One arm's, at one moment of the run."""

    def __init__(self, name: str, run: RunState, charged: Iterable[ChargedCall]) -> None:
        self.name, self._run, self._samples = name, run, run.plan.samples
        self.calls = [
            call for call in charged if call.arm == name and call.is_the_arms and call.outcome != "open"
        ]
        self.answers = sorted(
            task.answer for (arm, _, _), task in run.tasks.items() if arm == name and task.answer
        )

    @staticmethod
    def charged(run: RunState) -> list[ChargedCall]:
        """Every call of the run, with the lost ones charged."""
        finished = [call for call in run.calls if call.outcome == "finished" and call.is_the_arms]
        return with_losses_charged(run.calls, run.plan, like=finished)

    @cached_property
    def standing(self) -> dict[tuple[int, int], Fraction]:
        """The score of each answer that counts as given, by question and sample."""
        return {
            (each.question, each.sample): each.score or Fraction(0)
            for each in self.answers
            if self._stands(self._run.task(self.name, each.question, each.sample))
        }

    def scores(self, missing: int, *, own_error: int | None = None) -> list[Fraction]:
        """Each question's mean. `own_error`, if given, stands for an exception that no outage explains."""
        sums: list[Fraction | int] = [0] * self._run.questions
        for question, sample, task in self._tasks():
            is_own_error = task.answer and task.answer.raised and not task.met_an_outage
            fill = own_error if is_own_error and own_error is not None else missing
            score = self.standing.get((question, sample), fill)
            sums[question - 1] += score.numerator if score.denominator == 1 else score  # Far faster.
        return [Fraction(total, self._samples) for total in sums]

    def by_cell(self, measure: Measure, *, with_losses: bool) -> dict[Cell, int]:
        spent: dict[Cell, int] = {}
        for call in self.calls:
            if call.outcome == "finished" or (call.outcome == "lost" and with_losses):
                spent[call.cell] = spent.get(call.cell, 0) + call.cost(measure)
        return spent

    def least_costs(self, measure: Measure) -> list[Fraction]:
        """Only what was measured: the loading, then each question's mean."""
        loading, *questions = self._costs(self.by_cell(measure, with_losses=False))
        # Loading after a pause may only have been done again, so it never counts for the claim.
        loads = [call for call in self.calls if call.outcome == "finished" and not call.question]
        loaded_by = min((seq for seq in self._run.pause_seqs if loads and seq > loads[0].seq), default=inf)
        return [loading - sum(call.cost(measure) for call in loads if call.seq > loaded_by), *questions]

    def most_costs(self, measure: Measure, fill: Fraction | int) -> list[Fraction]:
        """With lost calls charged, and `fill` as the cost of each answer that did not run whole."""
        return self._costs(self.by_cell(measure, with_losses=True), fill)

    def cumulative(self, measure: Measure) -> list[int]:
        """As charged: after the loading, then after each question."""
        steps = [0] * (self._run.questions + 1)
        for (_, question, _), cost in self.by_cell(measure, with_losses=True).items():
            steps[question or 0] += cost
        return list(accumulate(steps))

    def total(self, measure: Measure) -> Fraction:
        return Fraction(
            sum(call.cost(measure) for call in self.calls if call.outcome != "refused"), UNITS[measure]
        )

    @property
    def unanswered(self) -> int:
        return (self._run.due if self._run.has_ended else len(self.answers)) - len(self.standing)

    def totals(self) -> ArmTotals:
        outcomes, calls = [call.outcome for call in self.calls], self.calls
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
            price=amount(self.total("price")) if self._run.plan.prices else None,
            questions=len(self.answers),
            correct=sum(score == 1 for score in self.standing.values()),
            score=amount(sum(self.standing.values(), Fraction(0))),
            unanswered=self.unanswered,
        )

    def _stands(self, task: Task) -> bool:
        return task.ran_whole and task.score is not None

    def _costs(self, spent: dict[Cell, int], fill: Fraction | int | None = None) -> list[Fraction]:
        sums: list[Fraction | int] = [0] * self._run.questions
        for question, sample, task in self._tasks():
            measured = spent.get((self.name, question, sample), 0)
            sums[question - 1] += measured if fill is None or task.ran_whole else fill
        loading = spent.get((self.name, None, 1), 0)
        return [Fraction(loading), *(Fraction(total, self._samples) for total in sums)]

    def _tasks(self) -> Iterator[tuple[int, int, Task]]:
        for question, sample in product(range(1, self._run.questions + 1), range(1, self._samples + 1)):
            yield question, sample, self._run.task(self.name, question, sample)
