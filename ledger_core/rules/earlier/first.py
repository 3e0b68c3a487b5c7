"""Where rule 1 differs from rule 2."""

from fractions import Fraction

from ledger_core.rules.comparison import Costs, Figure, exact, outcome
from ledger_core.rules.costs import ChargedCall, Scale
from ledger_core.rules.earlier.second import (
    SecondAccount,
    SecondComparison,
    SecondMiscounted,
    with_losses_charged,
)
from ledger_core.rules.faults.base import Watch
from ledger_core.rules.faults.ending import left_undone
from ledger_core.rules.state import RunState, Task
from ledger_core.schema import events as e
from ledger_core.schema.findings import CheckResult


class FirstAccount(SecondAccount):
    """Every recorded answer stands, and a lost call costs the plan's worst case."""

    @staticmethod
    def charged(run: RunState) -> list[ChargedCall]:
        return with_losses_charged(run.calls, run.plan, like=())

    @property
    def unanswered(self) -> int:
        return 0

    def least_costs(self, scale: Scale) -> Costs:
        return self._costs(self.by_cell(scale, with_losses=scale == "time"))

    def most_costs(self, scale: Scale, fill: Fraction | int) -> Costs:
        return self._costs(self.by_cell(scale, with_losses=True))

    def _stands(self, task: Task) -> bool:
        return task.answer is not None


class FirstComparison(SecondComparison):
    def fillings(
        self, saver: str, other: str, scale: Scale, cap: Fraction | int = 0
    ) -> list[tuple[Costs, Costs]]:
        """The cheaper arm has no benefit of the doubt, even in judging a failure."""
        (charged, least), (_, most) = super().fillings(saver, other, scale, cap)
        return [(charged, least), (charged, most)]

    def alphas(self, arm: str, confidence: Fraction) -> tuple[Fraction, Fraction]:
        return (1 - confidence) / 2, (1 - confidence) / 2

    def has_independent_costs(self, arm: str) -> bool:
        return False  # So no cost has an interval.

    def result(
        self, worst: Figure, best: Figure, passes: bool, fails: bool, best_passes: bool
    ) -> CheckResult:
        """It shows the figure with every worst case charged, and passes it only if none flattered it."""
        return CheckResult(
            outcome=outcome(passes and best_passes, fails),
            figure=exact(best),
            rests_on_worst_case=best_passes and not passes,
        )


class FirstMiscounted(SecondMiscounted):
    def _server_was_unreachable(self) -> None:
        """That excuses no restart."""

    def _most_lost(self) -> tuple[int, int]:
        worst = self.run.plan.faults.worst_case
        return (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)


class Refusals(Watch):
    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if self.run.retries_are_spent(call.cell):
            self.found("too many retries", call=call, retries=self.run.plan.faults.retries)

    def call_failed(self, call: ChargedCall, data: e.CallFailed) -> None:
        if data.outcome == "refused" and not self.run.contracts[call.arm].retried_under_rule_1:
            self.found("refused", call=call, cause=data.cause)


class Unanswered(Watch):
    def ended(self, data: e.RunEnded) -> None:
        self.faults += left_undone(self.run, lambda task: task.answer, is_a_sequel=data.fault is not None)
