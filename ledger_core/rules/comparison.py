"""The arms side by side: what every check is scored from."""

from collections.abc import Sequence
from fractions import Fraction

from ledger_core.rules.accounts import Account
from ledger_core.rules.costs import Scale
from ledger_core.schema.findings import CheckResult, Outcome
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Rule

Costs = list[Fraction]
"""The loading, then each question."""
Figure = Fraction | int | None


class Comparison:
    dearest_includes_losses = False

    def __init__(
        self, plan: Plan, accounts: dict[str, Account], clusters: Sequence[int], attempt: int, seed: str
    ) -> None:
        """`clusters` names each question's by its first. `seed` is the freeze's hash."""
        self.plan, self.accounts, self.attempt, self.seed = plan, accounts, attempt, seed
        self.clusters, self.units = clusters, len(set(clusters))
        self._dearest: dict[Scale, int] = {}

    @staticmethod
    def intervals(plan: Plan) -> int:
        """How many checks an interval decides."""
        return len(plan.rule.quality) + (0 if plan.is_one_stream else len(plan.rule.cost))

    def accuracy(self, arm: str) -> Fraction:
        return Fraction(sum(self.accounts[arm].scores(0)), len(self.clusters))

    def most_costs(self, arm: str, scale: Scale, cap: Fraction | int = 0) -> Costs:
        """A missing answer costs the cap, or as much as the dearest of any arm if that is more."""
        if scale not in self._dearest:
            with_losses = self.dearest_includes_losses
            spent = (each.by_cell(scale, with_losses=with_losses) for each in self.accounts.values())
            costs = (cost for cells in spent for (_, question, _), cost in cells.items() if question)
            self._dearest[scale] = max(costs, default=0)
        return self.accounts[arm].most_costs(scale, max(cap, self._dearest[scale]))

    def fillings(
        self, saver: str, other: str, scale: Scale, cap: Fraction | int = 0
    ) -> list[tuple[Costs, Costs]]:
        """Both arms' costs, filled against the claim that the first saves, and then in its favour."""
        return [
            (self.most_costs(saver, scale, cap), self.accounts[other].least_costs(scale)),
            (self.accounts[saver].least_costs(scale), self.most_costs(other, scale, cap)),
        ]

    def alphas(self, arm: str, confidence: Fraction) -> tuple[Fraction, Fraction]:
        """The error of one end in passing, and in failing: each shared among those that could make it."""
        alpha = (1 - confidence) / 2
        return alpha / chances(self.plan.rule, arm, self.attempt), alpha / max(self.intervals(self.plan), 1)

    def by_unit(self, values: Sequence[Fraction]) -> list[Fraction]:
        if self.units == len(values):
            return list(values)
        sums = dict.fromkeys(self.clusters, Fraction(0))
        for cluster, value in zip(self.clusters, values, strict=True):
            sums[cluster] += value
        return list(sums.values())

    def result(
        self, worst: Figure, best: Figure, passes: bool, fails: bool, best_passes: bool
    ) -> CheckResult:
        """`worst` is the figure with whatever is missing filled against the claim, and `best` in favour."""
        return CheckResult(
            outcome=outcome(passes, fails), figure=exact(worst), best=exact(best) if best != worst else None
        )


def chances(rule: Rule, arm: str, attempt: int) -> int:
    """What α is divided by, for this arm to pass."""
    return (len(rule.any_of) if arm in rule.any_of else 1) << (attempt - 1)


def outcome(passes: bool, fails: bool) -> Outcome:
    return "pass" if passes else "fail" if fails else "between"


def exact(figure: Figure) -> str | None:
    return None if figure is None else str(figure)
