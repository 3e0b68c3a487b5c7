"""How each kind of check is scored, and the predictions.

A check passes only with what is missing filled against the claim, and fails only with it filled in favour.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import singledispatch
from itertools import accumulate

from ledger_core.rules import dirichlet
from ledger_core.rules.comparison import Comparison, Costs, Figure, exact, outcome
from ledger_core.rules.costs import UNITS, crossing
from ledger_core.schema import rule
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import CheckResult, Interval, Outcome, PredictionResult, TagResult

COST_CONFIDENCE = Fraction(9, 10)


@singledispatch
def score(check: object, arms: Comparison) -> CheckResult:
    raise NotImplementedError(f"nothing here scores a {type(check).__name__}")


@score.register
def _floor(check: rule.FloorCheck, arms: Comparison) -> CheckResult:
    mean = arms.accuracy(check.arm)
    passes = mean >= Fraction(check.at_least)
    return arms.result(mean, mean, passes, False, passes)


@score.register
def _cost(check: rule.CostCheck, arms: Comparison) -> CheckResult:
    return by_ratio(check, arms) if arms.plan.is_one_stream else by_interval(check, arms)


def cap_of(check: rule.CostCheck) -> Fraction:
    return Fraction(check.cap or 0) * UNITS[check.measure]


def by_ratio(check: rule.CostCheck, arms: Comparison) -> CheckResult:
    fillings = arms.fillings(check.arm, check.baseline, check.measure, cap_of(check))
    worst, best = (_ratio(*each) for each in fillings)
    passes, best_passes = (
        each is not None and each <= Fraction(check.pass_at_most) for each in (worst, best)
    )
    fails = best is not None and best > Fraction(check.fail_above)
    return arms.result(worst, best, passes, fails, best_passes)


def by_interval(check: rule.CostCheck, arms: Comparison) -> CheckResult:
    cap = cap_of(check)
    fillings = arms.fillings(check.arm, check.baseline, check.measure, cap)
    worst, best = (_ratio(*each) for each in fillings)
    if best is None:
        return CheckResult(outcome="between")
    dear, cheap = (list(zip(*map(arms.costs_by_unit, filling), strict=True)) for filling in fillings)
    to_pass, to_fail = arms.alphas(check.arm, COST_CONFIDENCE)
    lower, upper = dirichlet.ratio_lower(cheap, cap, to_pass), dirichlet.ratio_upper(dear, cap, to_pass)
    widened = lower if to_fail == to_pass else dirichlet.ratio_lower(cheap, cap, to_fail)
    passes = upper <= Fraction(check.pass_at_most) and upper < dirichlet.UNBOUNDED
    result = arms.result(worst, best, passes, widened > Fraction(check.fail_above), passes)
    assumed = max([cap, *map(max, dear)]) / UNITS[check.measure]
    interval = Interval(lower=places(lower, 4), upper=places(upper, 4), units=arms.units, cap=str(assumed))
    return result.model_copy(update={"interval": interval})


@score.register
def _crossing(check: rule.CrossingCheck, arms: Comparison) -> CheckResult:
    worst, best = (_crossed(*each) for each in arms.fillings(check.arm, check.baseline, check.measure))
    passes, best_passes = (each is not None and each <= check.pass_by for each in (worst, best))
    return arms.result(worst, best, passes, best is None or best > (check.fail_after or best), best_passes)


@score.register
def _isolation(check: rule.IsolationCheck, arms: Comparison) -> CheckResult:
    # Here the claim needs the control to be dear, so the arms change places.
    fillings = arms.fillings(check.baseline, check.arm, check.measure)
    worst, best = (_ratio(control, baseline) for baseline, control in fillings)
    passes, best_passes = (each is not None and each >= Fraction(check.at_least) for each in (worst, best))
    return arms.result(worst, best, passes, False, best_passes)


@score.register
def _quality(check: rule.QualityCheck, arms: Comparison) -> CheckResult:
    found = quality_among(None, check, arms)
    return CheckResult(outcome=found.outcome, interval=found.interval)


@score.register
def _tags(check: rule.TagCheck, arms: Comparison) -> CheckResult:
    each = rule.QualityCheck(**check.model_dump())
    tags = [quality_among(among, each, arms) for among in arms.tagged.values()]
    outcomes = {tag.outcome for tag in tags}
    return CheckResult(outcome=outcome(outcomes == {"pass"}, "fail" in outcomes), tags=tags)


def quality_among(among: Sequence[int] | None, check: rule.QualityCheck, arms: Comparison) -> TagResult:
    sizes = arms.by_unit([Fraction(1)] * len(arms.clusters), among)

    def least(differences: Sequence[Fraction], alpha: Fraction) -> Fraction:
        return dirichlet.score_lower(list(zip(arms.by_unit(differences, among), sizes, strict=True)), alpha)

    decided, lower, upper = quality_by(least, check, arms)
    interval = Interval(lower=places(lower, 4), upper=places(upper, 4), units=len(sizes))
    return TagResult(outcome=decided, interval=interval)


def quality_by(
    least: Callable[[Sequence[Fraction], Fraction], Fraction], check: rule.QualityCheck, arms: Comparison
) -> tuple[Outcome, Fraction, Fraction]:
    """With the interval's ends. `least` gives the lower end for some differences, at an α."""
    arm, baseline, margin = arms.accounts[check.arm], arms.accounts[check.baseline], Fraction(check.margin)
    lead = [a - b for a, b in zip(arm.scores(0), baseline.scores(1), strict=True)]
    # To raise on a question that it would have won must not make an arm look equivalent.
    hoped = arm.scores(1, own_error=None if check.claim == "equivalent" else 0)
    lag = [b - a for a, b in zip(hoped, baseline.scores(0), strict=True)]
    to_pass, to_fail = arms.alphas(check.arm, Fraction(check.confidence))
    lower, upper = least(lead, to_pass), -least(lag, to_pass)
    is_two_sided, bar = check.claim == "equivalent", margin if check.claim == "better" else -margin
    if lower > bar and (upper < margin or not is_two_sided):
        return "pass", lower, upper
    is_under = (upper if to_fail == to_pass else -least(lag, to_fail)) < bar
    return outcome(False, is_under or (is_two_sided and least(lead, to_fail) > margin)), lower, upper


def score_prediction(prediction: rule.Prediction, arms: Comparison, label: Label) -> PredictionResult:
    arm, measure = prediction.arm, prediction.measure
    figure: Figure
    if arm is None:
        return PredictionResult(met=prediction.label == label)
    if prediction.baseline is None:
        figure = arms.accounts[arm].total(measure) if prediction.figure == "cost" else arms.accuracy(arm)
    else:
        compare = _ratio if prediction.figure == "ratio" else _crossed
        figure = compare(arms.most_costs(arm, measure), arms.most_costs(prediction.baseline, measure))
    if figure is None:
        return PredictionResult(met=False)
    met = Fraction(prediction.low or 0) <= figure <= Fraction(prediction.high or figure)
    return PredictionResult(met=met, figure=exact(figure))


def _ratio(arm: Costs, baseline: Costs) -> Fraction | None:
    return Fraction(sum(arm)) / divisor if (divisor := sum(baseline)) else None


def _crossed(arm: Costs, baseline: Costs) -> int | None:
    return crossing(list(accumulate(arm)), list(accumulate(baseline)))


def places(end: Fraction, count: int) -> str:
    whole, rest = divmod(int(abs(end) * 10**count), 10**count)
    return f"{'-' if end < 0 else ''}{whole}.{rest:0{count}d}"
