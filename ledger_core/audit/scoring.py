"""The rule and the predictions, applied to the arms' accounts."""

from collections.abc import Sequence
from fractions import Fraction
from functools import singledispatchmethod
from itertools import accumulate

from ledger_core.audit import bound
from ledger_core.audit.costs import UNITS, Account, crossing
from ledger_core.audit.interval import GRID, in_places, millionths
from ledger_core.schema import rule
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import CheckResult, Interval, Outcome, PairedTable, PredictionResult
from ledger_core.schema.plan import Plan

Costs = list[Fraction]


class Scoring:
    def __init__(
        self, plan: Plan, accounts: dict[str, Account], clusters: Sequence[int], rule_version: int
    ) -> None:
        """`clusters` names each question's by its first."""
        self._plan, self._accounts, self._is_first_rule = plan, accounts, rule_version == 1
        self._clusters, self._units = clusters, len(set(clusters))

    def label(self, results: Sequence[CheckResult]) -> Label:
        rivals = self._plan.rule.any_of
        scored = [
            (check.arm, result.outcome) for check, result in zip(self._plan.rule.checks, results, strict=True)
        ]
        ways = [
            {outcome for arm, outcome in scored if arm == rival or arm not in rivals}
            for rival in rivals or [""]
        ]
        if all("fail" in outcomes for outcomes in ways):
            return "NOT SUPPORTED"
        return "SUPPORTED" if {"pass"} in ways else "UNINFORMATIVE"

    @singledispatchmethod
    def check(self, check: rule.FloorCheck) -> CheckResult:
        mean = self._accuracy(check.arm)
        return self._result(mean, mean, mean >= Fraction(check.at_least), False)

    @check.register
    def _cost(self, check: rule.CostCheck) -> CheckResult:
        cap, limit = Fraction(check.cap or 0) * UNITS[check.measure], Fraction(check.pass_at_most)
        against, in_favour = self._ways_to_fill(check.arm, check.baseline, check.measure, cap)
        worst, best = _quotient(*against), _quotient(*in_favour)
        passes, fails = (
            worst is not None and worst <= limit,
            best is not None and best > Fraction(check.fail_above),
        )
        if (
            self._is_first_rule
            or best is None
            or self._shares_cache(check.arm)
            or self._shares_cache(check.baseline)
        ):
            return self._result(worst, best, passes, fails, best is not None and best <= limit)
        dear, cheap = (list(zip(*map(self._unit_costs, way), strict=True)) for way in (against, in_favour))
        for_passing, for_failing = self._errors(check.arm, Fraction(9, 10))
        upper = bound.ratio_end(dear, cap, for_passing, upper=True)
        lower = bound.ratio_end(cheap, cap, for_passing, upper=False)
        if check.cap is not None:
            widened = (
                lower if for_failing == for_passing else bound.ratio_end(cheap, cap, for_failing, upper=False)
            )
            passes = upper != bound.LARGEST_RATIO and Fraction(upper, bound.STEPS) <= limit
            fails = Fraction(widened, bound.STEPS) > Fraction(check.fail_above)
        assumed = max([cap, *(cost for unit in dear for cost in unit)]) / UNITS[check.measure]
        interval = Interval(
            lower=in_places(lower, 4), upper=in_places(upper, 4), units=self._units, cap=str(assumed)
        )
        return self._result(worst, best, passes, fails).model_copy(update={"interval": interval})

    @check.register
    def _crossing(self, check: rule.CrossingCheck) -> CheckResult:
        worst, best = (_crossed(*way) for way in self._ways_to_fill(check.arm, check.baseline, check.measure))
        passes, would_pass = (
            question is not None and question <= check.pass_by for question in (worst, best)
        )
        return self._result(
            worst, best, passes, best is None or best > (check.fail_after or best), would_pass
        )

    @check.register
    def _isolation(self, check: rule.IsolationCheck) -> CheckResult:
        ways = self._ways_to_fill(check.baseline, check.arm, check.measure)
        worst, best = (_quotient(control, baseline) for baseline, control in ways)
        passes, would_pass = (each is not None and each >= Fraction(check.at_least) for each in (worst, best))
        return self._result(worst, best, passes, False, would_pass)

    @check.register
    def _quality(self, check: rule.QualityCheck) -> CheckResult:
        arm, baseline, margin = (
            self._accounts[check.arm],
            self._accounts[check.baseline],
            Fraction(check.margin),
        )
        ours, theirs = arm.scores(0), baseline.scores(1)
        lead = [a - b for a, b in zip(ours, theirs, strict=True)]
        hoped = arm.scores(1, own_error=None if check.claim == "equivalent" else 0)
        lag = [b - a for a, b in zip(hoped, baseline.scores(0), strict=True)]
        is_paired_table = self._is_right_or_wrong() and (
            check.method == "tango/1" if self._may_lack_a_fraction() else check.method != "dirichlet/1"
        )
        grid = GRID if is_paired_table else bound.STEPS

        def least(differences: list[Fraction], error: Fraction) -> int:
            if is_paired_table:
                return millionths(
                    differences.count(Fraction(1)),
                    differences.count(Fraction(-1)),
                    len(differences),
                    1 - 2 * error,
                )[0]
            sizes = self._by_unit([Fraction(1)] * len(differences))
            return bound.least_difference(list(zip(self._by_unit(differences), sizes, strict=True)), error)

        errors = self._errors(check.arm, Fraction(check.confidence))
        ends = {error: (least(lead, error), -least(lag, error)) for error in set(errors)}
        (lower, upper), (widest_lower, widest_upper), limit = ends[errors[0]], ends[errors[1]], margin * grid
        threshold = limit if check.claim == "better" else -limit
        passes, fails = lower > threshold, widest_upper < threshold
        if check.claim == "equivalent":
            passes, fails = passes and upper < limit, fails or widest_lower > limit
        if not is_paired_table:
            interval = Interval(lower=in_places(lower, 4), upper=in_places(upper, 4), units=self._units)
            return CheckResult(outcome=_outcome(passes, fails), interval=interval)
        gained, lost = lead.count(Fraction(1)), lead.count(Fraction(-1))
        both = int(sum(ours)) - gained
        table = PairedTable(
            both=both,
            only_arm=gained,
            only_baseline=lost,
            neither=len(lead) - both - gained - lost,
            lower=in_places(lower),
            upper=in_places(upper),
        )
        return CheckResult(outcome=_outcome(passes, fails), paired=table)

    def prediction(self, prediction: rule.Prediction, label: Label) -> PredictionResult:
        arm, measure = prediction.arm, prediction.measure
        figure: Fraction | int | None
        if arm is None:
            return PredictionResult(met=prediction.label == label)
        if prediction.baseline is None:
            figure = (
                self._accounts[arm].total(measure) if prediction.figure == "cost" else self._accuracy(arm)
            )
        else:
            both = (self._at_most(name, measure) for name in (arm, prediction.baseline))
            figure = _quotient(*both) if prediction.figure == "ratio" else _crossed(*both)
        met = figure is not None and Fraction(prediction.low or 0) <= figure <= Fraction(
            prediction.high or figure
        )
        return PredictionResult(met=met, figure=_exact(figure))

    def _result(
        self,
        worst: Fraction | int | None,
        best: Fraction | int | None,
        passes: bool,
        fails: bool,
        would_pass: bool = False,
    ) -> CheckResult:
        if self._is_first_rule:
            outcome = _outcome(passes and (would_pass or worst == best), fails)
            return CheckResult(
                outcome=outcome, figure=_exact(best), rests_on_worst_case=would_pass and not passes
            )
        return CheckResult(
            outcome=_outcome(passes, fails),
            figure=_exact(worst),
            best=_exact(best) if best != worst else None,
        )

    def _accuracy(self, arm: str) -> Fraction:
        return Fraction(sum(self._accounts[arm].scores(0)), len(self._clusters))

    def _at_most(self, arm: str, measure: rule.Measure, cap: Fraction | int = 0) -> Costs:
        spent = (each.by_cell(measure, with_losses=True) for each in self._accounts.values())
        dearest = max(
            (cost for cells in spent for (_, question, _), cost in cells.items() if question), default=0
        )
        return self._accounts[arm].costs(measure, max(cap, dearest))

    def _ways_to_fill(
        self, saver: str, other: str, measure: rule.Measure, cap: Fraction | int = 0
    ) -> list[tuple[Costs, Costs]]:
        """Against the claim that the first arm saves, and then in its favour."""
        charged = self._at_most(saver, measure, cap)
        measured = charged if self._is_first_rule else self._accounts[saver].costs(measure, None)
        return [
            (charged, self._accounts[other].costs(measure, None)),
            (measured, self._at_most(other, measure, cap)),
        ]

    def _errors(self, arm: str, confidence: Fraction) -> tuple[Fraction, Fraction]:
        """That one end may have in passing a check, and in failing it."""
        checks, error = self._plan.rule, (1 - confidence) / 2
        capped = [check for check in checks.cost if check.cap is not None]
        deciding = 1 if self._is_first_rule else len(capped + checks.quality) or 1
        return error / len(checks.any_of) if arm in checks.any_of else error, error / deciding

    def _by_unit(self, values: Sequence[Fraction]) -> list[Fraction]:
        sums = dict.fromkeys(self._clusters, Fraction(0))
        for cluster, value in zip(self._clusters, values, strict=True):
            sums[cluster] += value
        return list(sums.values())

    def _unit_costs(self, costs: Costs) -> list[Fraction]:
        return [cost + costs[0] / self._units for cost in self._by_unit(costs[1:])]

    def _shares_cache(self, arm: str) -> bool:
        reached = [call for call in self._accounts[arm].calls if call.outcome != "refused"]
        loads = [call for call in reached if call.question is None]
        if any(call.outcome == "lost" for call in loads):
            return False
        loaded = max((call.prompt_tokens for call in loads), default=0)
        first_reuse = {
            self._clusters[call.question - 1]: call.cached_tokens
            for call in reversed(reached)
            if call.question
        }
        return any(reused > loaded for reused in first_reuse.values())

    def _may_lack_a_fraction(self) -> bool:
        lacking = (account.totals(has_ended=True).unanswered for account in self._accounts.values())
        return self._plan.grader == "own/1" and any(lacking)

    def _is_right_or_wrong(self) -> bool:
        scores = {answer.score for account in self._accounts.values() for answer in account.answers}
        is_simple = self._plan.samples == 1 and self._units == len(self._clusters) and not self._plan.judge
        return is_simple and scores <= {None, 0, 1}


def _quotient(arm: Costs, baseline: Costs) -> Fraction | None:
    return Fraction(sum(arm)) / divisor if (divisor := sum(baseline)) else None


def _crossed(arm: Costs, baseline: Costs) -> int | None:
    return crossing(list(accumulate(arm)), list(accumulate(baseline)))


def _exact(figure: Fraction | int | None) -> str | None:
    return None if figure is None else str(figure)


def _outcome(passes: bool, fails: bool) -> Outcome:
    return "pass" if passes else "fail" if fails else "between"
