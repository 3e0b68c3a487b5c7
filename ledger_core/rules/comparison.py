"""The arms side by side: what every check is scored from."""

from collections.abc import Sequence
from fractions import Fraction

from ledger_core.rules.accounts import Account
from ledger_core.schema.findings import CheckResult, Outcome
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

Costs = list[Fraction]
"""The loading, then each question."""
Figure = Fraction | int | None


class Comparison:
    def __init__(self, plan: Plan, accounts: dict[str, Account], clusters: Sequence[int]) -> None:
        """`clusters` names each question's by its first."""
        self.plan, self.accounts = plan, accounts
        self.clusters, self.units = clusters, len(set(clusters))
        self._dearest: dict[Measure, int] = {}

    def accuracy(self, arm: str) -> Fraction:
        return Fraction(sum(self.accounts[arm].scores(0)), len(self.clusters))

    def most_costs(self, arm: str, measure: Measure, cap: Fraction | int = 0) -> Costs:
        """A missing answer costs the cap, or as much as the dearest of any arm if that is more."""
        if measure not in self._dearest:
            spent = (each.by_cell(measure, with_losses=True) for each in self.accounts.values())
            costs = (cost for cells in spent for (_, question, _), cost in cells.items() if question)
            self._dearest[measure] = max(costs, default=0)
        return self.accounts[arm].most_costs(measure, max(cap, self._dearest[measure]))

    def fillings(
        self, saver: str, other: str, measure: Measure, cap: Fraction | int = 0
    ) -> list[tuple[Costs, Costs]]:
        """Both arms' costs, filled against the claim that the first saves, and then in its favour."""
        return [
            (self.most_costs(saver, measure, cap), self.accounts[other].least_costs(measure)),
            (self.accounts[saver].least_costs(measure), self.most_costs(other, measure, cap)),
        ]

    def alphas(self, arm: str, confidence: Fraction) -> tuple[Fraction, Fraction]:
        """The error of one end in passing, and in failing: each shared among those that could make it."""
        rule, alpha = self.plan.rule, (1 - confidence) / 2
        return alpha / (len(rule.any_of) if arm in rule.any_of else 1), alpha / max(rule.intervals, 1)

    def by_unit(self, values: Sequence[Fraction]) -> list[Fraction]:
        if self.units == len(values):
            return list(values)
        sums = dict.fromkeys(self.clusters, Fraction(0))
        for cluster, value in zip(self.clusters, values, strict=True):
            sums[cluster] += value
        return list(sums.values())

    def has_independent_costs(self, arm: str) -> bool:
        """False if some unit began by reusing more than the arm's loading could have left it."""
        reached = [call for call in self.accounts[arm].calls if call.outcome != "refused"]
        loads = [call for call in reached if call.question is None]
        if any(call.outcome == "lost" for call in loads):
            return True  # It may have left any amount, and a loss must not ease the rule.
        loaded = max((call.prompt_tokens for call in loads), default=0)
        first_reuse = {
            self.clusters[call.question - 1]: call.cached_tokens
            for call in reversed(reached)
            if call.question
        }
        return all(reused <= loaded for reused in first_reuse.values())

    def result(
        self, worst: Figure, best: Figure, passes: bool, fails: bool, best_passes: bool
    ) -> CheckResult:
        """`worst` is the figure with whatever is missing filled against the claim, and `best` in favour."""
        return CheckResult(
            outcome=outcome(passes, fails), figure=exact(worst), best=exact(best) if best != worst else None
        )


def outcome(passes: bool, fails: bool) -> Outcome:
    return "pass" if passes else "fail" if fails else "between"


def exact(figure: Figure) -> str | None:
    return None if figure is None else str(figure)
