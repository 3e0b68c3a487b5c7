"""Applies the rule to the arms' tallies, and scores the predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ledger_core.experiment.models.fields import Label
from ledger_core.experiment.models.findings import CheckResult, Outcome, PairedTable, PredictionResult
from ledger_core.experiment.models.rule import (
    Check,
    CostCheck,
    CrossingCheck,
    FloorCheck,
    IsolationCheck,
    Measure,
    Prediction,
    QualityCheck,
)
from ledger_core.experiment.statistics import rounded_ends
from ledger_core.experiment.tally import Tally


def score_check(check: Check, arms: Mapping[str, Tally]) -> CheckResult:
    result = _score(check, arms)
    if result.outcome != "pass" or isinstance(check, QualityCheck | FloorCheck):
        return result
    # A worst case is a guess, and on this arm it flatters the claim.
    costlier = check.arm if isinstance(check, IsolationCheck) else check.baseline
    if _score(check, {**arms, costlier: arms[costlier].without_worst_cases()}).outcome == "pass":
        return result
    return CheckResult(outcome="between", figure=result.figure, rests_on_worst_case=True)


def _score(check: Check, arms: Mapping[str, Tally]) -> CheckResult:
    arm = arms[check.arm]
    match check:
        case CostCheck():
            ratio = _ratio(arm, arms[check.baseline], check.measure)
            return _result(
                ratio,
                passed=ratio is not None and ratio <= Fraction(check.pass_at_most),
                failed=ratio is not None and ratio > Fraction(check.fail_above),
            )
        case QualityCheck():
            return _quality(check, arm, arms[check.baseline])
        case FloorCheck():
            return _result(arm.accuracy(), passed=arm.accuracy() >= Fraction(check.at_least))
        case CrossingCheck():
            question = _crossing(arm, arms[check.baseline], check.measure)
            return _result(
                question,
                passed=question is not None and question <= check.pass_by,
                failed=question is None or (check.fail_after is not None and question > check.fail_after),
            )
        case IsolationCheck():
            ratio = _ratio(arm, arms[check.baseline], check.measure)
            return _result(ratio, passed=ratio is not None and ratio >= Fraction(check.at_least))


def label_of(results: Sequence[CheckResult]) -> Label:
    outcomes = {result.outcome for result in results}
    if "fail" in outcomes:
        return "NOT SUPPORTED"
    return "UNINFORMATIVE" if "between" in outcomes else "SUPPORTED"


def score_prediction(prediction: Prediction, arms: Mapping[str, Tally], label: Label) -> PredictionResult:
    if prediction.arm is None:
        return PredictionResult(met=prediction.label == label)
    arm, figure = arms[prediction.arm], None
    if prediction.baseline is None:
        figure = arm.accuracy() if prediction.figure == "accuracy" else arm.cost(prediction.measure)
    else:
        compare = _ratio if prediction.figure == "ratio" else _crossing
        figure = compare(arm, arms[prediction.baseline], prediction.measure)
    if figure is None:
        return PredictionResult(met=False)
    met = Fraction(prediction.low or 0) <= figure <= Fraction(prediction.high or figure)
    return PredictionResult(met=met, figure=str(figure))


def _outcome(passed: bool, failed: bool) -> Outcome:
    return "pass" if passed else "fail" if failed else "between"


def _result(figure: Fraction | None, *, passed: bool, failed: bool = False) -> CheckResult:
    return CheckResult(outcome=_outcome(passed, failed), figure=None if figure is None else str(figure))


def _ratio(arm: Tally, baseline: Tally, measure: Measure) -> Fraction | None:
    base = baseline.cost(measure)
    return arm.cost(measure) / base if base else None


def _crossing(arm: Tally, baseline: Tally, measure: Measure) -> Fraction | None:
    under = [a < b for a, b in zip(arm.cumulative(measure), baseline.cumulative(measure), strict=True)]
    if not under[-1]:
        return None
    return Fraction(1 + max((number for number, is_under in enumerate(under) if not is_under), default=0))


def _quality(check: QualityCheck, arm: Tally, baseline: Tally) -> CheckResult:
    cells = Counter((right, baseline.grades[question]) for question, right in arm.grades.items())
    gained, lost = cells[True, False], cells[False, True]
    lower, upper = rounded_ends(gained, lost, cells.total(), float(check.confidence))
    limit = -Fraction(check.margin)
    return CheckResult(
        outcome=_outcome(Fraction(lower) > limit, Fraction(upper) < limit),
        paired=PairedTable(
            both=cells[True, True],
            only_arm=gained,
            only_baseline=lost,
            neither=cells[False, False],
            lower=f"{lower:f}",
            upper=f"{upper:f}",
        ),
    )
