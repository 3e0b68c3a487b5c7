"""Where rule 2 differs from rule 3."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from ledger_core.rules import checks, tango
from ledger_core.rules.accounts import Account
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.costs import ChargedCall, Scale
from ledger_core.rules.faults.base import Watch
from ledger_core.rules.faults.counters import Miscounted
from ledger_core.rules.prices import Rates, Tokens
from ledger_core.rules.state import RunState, Task
from ledger_core.schema import events as e
from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, PairedTable
from ledger_core.schema.plan import Plan


def with_losses_charged(
    calls: Sequence[ChargedCall], plan: Plan, like: Sequence[ChargedCall]
) -> list[ChargedCall]:
    """An arm's lost call costs the plan's worst case, or as much as the dearest of `like` if that is more."""
    worst, rates = plan.faults.worst_case, Rates(plan)
    prompt, completion = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
    price = time = 0
    if like:
        dearest = min(like, key=lambda call: (-call.processed_tokens, call.end_seq))
        if dearest.processed_tokens > prompt + completion:
            prompt, completion = dearest.prompt_tokens - dearest.cached_tokens, dearest.completion_tokens
        price, time = max(call.scaled_price for call in like), max(call.microseconds for call in like)

    def charged(call: ChargedCall) -> ChargedCall:
        cost = rates.cost(call.model, Tokens(fresh=prompt, completion=completion))
        return call._replace(
            prompt_tokens=prompt,
            completion_tokens=completion,
            scaled_price=max(cost.price, price),
            microseconds=max(call.microseconds, time),
        )

    return [charged(call) if call.outcome == "lost" and call.is_the_arms else call for call in calls]


class SecondAccount(Account):
    """A reply that was cut off counts as it was graded, and all reuse is the arm's own."""

    @staticmethod
    def charged(run: RunState) -> list[ChargedCall]:
        finished = [call for call in run.calls if call.outcome == "finished" and call.is_the_arms]
        return with_losses_charged(run.calls, run.plan, like=finished)

    def warmed(self, scale: Scale) -> int:
        return 0

    def _stands(self, task: Task) -> bool:
        return task.ran_whole and task.score is not None


class SecondComparison(Comparison):
    """The bare ratio decides a cost with no cap, and right-or-wrong answers take Tango's interval."""

    dearest_includes_losses = True

    @staticmethod
    def intervals(plan: Plan, tags: int) -> int:
        return plan.rule.intervals

    def cost(self, check: rule.CostCheck) -> CheckResult:
        bare = checks.by_ratio(check, self)
        is_undefined = not sum(self.most_costs(check.baseline, check.measure, checks.cap_of(check)))
        if is_undefined or not all(map(self.has_independent_costs, (check.arm, check.baseline))):
            return bare
        bounded = checks.by_interval(check, self)
        return bounded if check.cap is not None else bare.model_copy(update={"interval": bounded.interval})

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

    def takes_tango(self, check: rule.QualityCheck) -> bool:
        plan, accounts = self.plan, self.accounts.values()
        if check.method == "dirichlet/1" or plan.samples > 1 or plan.judge or self.units < len(self.clusters):
            return False
        if check.method is None and plan.grader == "own/1" and any(each.unanswered for each in accounts):
            return False  # The missing score may have been a fraction, and a loss must not ease the rule.
        return all(answer.score in (None, 0, 1) for each in accounts for answer in each.answers)

    def by_tango(self, check: rule.QualityCheck) -> CheckResult:
        def least(differences: Sequence[Fraction], alpha: Fraction) -> Fraction:
            return tango.lower(differences.count(1), differences.count(-1), len(differences), alpha)

        decided, lower, upper = checks.quality_by(least, check, self)
        ours, theirs = self.accounts[check.arm].scores(0), self.accounts[check.baseline].scores(1)
        pairs = Counter(zip(map(int, ours), map(int, theirs), strict=True))
        table = PairedTable(
            both=pairs[1, 1],
            only_arm=pairs[1, 0],
            only_baseline=pairs[0, 1],
            neither=pairs[0, 0],
            lower=checks.places(lower, 6),
            upper=checks.places(upper, 6),
        )
        return CheckResult(outcome=decided, paired=table)


def score(check: rule.Check, arms: Comparison) -> CheckResult:
    assert isinstance(arms, SecondComparison)
    if isinstance(check, rule.CostCheck):
        return arms.cost(check)
    if isinstance(check, rule.QualityCheck) and arms.takes_tango(check):
        return arms.by_tango(check)
    return checks.score(check, arms)


class SecondMiscounted(Miscounted):
    def _may_leave_reuse_unreported(self) -> bool:
        return False


class SwappedName(Watch):
    """Any other spelling of the served model's name is a swap."""

    def prepare(self) -> None:
        self._served_by: dict[str, str] = {}

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if (
            data.model is not None
            and (first := self._served_by.setdefault(call.model, data.model)) != data.model
        ):
            self.found("swapped model", call=call, first=first, served=data.model)


class ScoreUnfitForMethod(Watch):
    def answered(self, seq: int, data: e.AnswerRecorded) -> None:
        is_a_fraction = data.score not in (None, "0", "1")
        if is_a_fraction and any(check.method == "tango/1" for check in self.run.plan.rule.quality):
            self.found("fractional score", seq=seq, answer=data)
