"""The rule and the predictions, applied to the arms' accounts."""

from fractions import Fraction

from ledger_core.audit.costs import Account, crossing
from ledger_core.audit.interval import GRID, millionths, six_places
from ledger_core.experiment.models.fields import Label
from ledger_core.experiment.models.findings import (
    CheckResult,
    Findings,
    Outcome,
    PairedTable,
    PredictionResult,
)
from ledger_core.experiment.models.plan import Plan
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

Accounts = dict[str, Account]


def conclude(plan: Plan, accounts: Accounts, faults: list[str]) -> Findings:
    checks = [] if faults else [_score_warily(check, accounts) for check in plan.rule.checks]
    outcomes = {result.outcome for result in checks}
    label: Label = "SUPPORTED"
    if faults:
        label = "NOT EVALUABLE"
    elif "fail" in outcomes:
        label = "NOT SUPPORTED"
    elif "between" in outcomes:
        label = "UNINFORMATIVE"
    return Findings(
        rule=plan.rule,
        arms=[account.totals() for account in accounts.values()],
        faults=faults,
        checks=checks,
        predictions=[] if faults else [_foretold(each, accounts, label) for each in plan.predictions],
        label=label,
    )


def _figure(kind: str, arm: Account, baseline: Account, measure: Measure) -> Fraction | int | None:
    if kind == "accuracy":
        return Fraction(len(arm.right()), arm.questions)
    if kind == "crossing":
        return crossing(arm.cumulative(measure), baseline.cumulative(measure))
    divisor = baseline.cost(measure) if kind == "ratio" else 1
    return arm.cost(measure) / divisor if divisor else None


def _exact(figure: Fraction | int | None) -> str | None:
    return None if figure is None else str(figure)


def _outcome(passes: bool, fails: bool) -> Outcome:
    return "pass" if passes else "fail" if fails else "between"


def _score_warily(check: Check, accounts: Accounts) -> CheckResult:
    result = _score(check, accounts)
    if result.outcome == "pass" and isinstance(check, CostCheck | CrossingCheck | IsolationCheck):
        inflated = check.arm if isinstance(check, IsolationCheck) else check.baseline
        if _score(check, accounts | {inflated: accounts[inflated].as_measured()}).outcome != "pass":
            return result.model_copy(update={"outcome": "between", "rests_on_worst_case": True})
    return result


def _score(check: Check, accounts: Accounts) -> CheckResult:
    arm = accounts[check.arm]
    if isinstance(check, QualityCheck):
        return _paired(check, arm, accounts[check.baseline])
    if isinstance(check, FloorCheck):
        figure = _figure("accuracy", arm, arm, "processed_tokens")
    else:
        kind = "crossing" if isinstance(check, CrossingCheck) else "ratio"
        figure = _figure(kind, arm, accounts[check.baseline], check.measure)
    if figure is None:
        return CheckResult(outcome=_outcome(False, isinstance(check, CrossingCheck)))
    match check:
        case CostCheck():
            outcome = _outcome(figure <= Fraction(check.pass_at_most), figure > Fraction(check.fail_above))
        case CrossingCheck():
            outcome = _outcome(figure <= check.pass_by, figure > (check.fail_after or figure))
        case FloorCheck() | IsolationCheck():
            outcome = _outcome(figure >= Fraction(check.at_least), False)
    return CheckResult(outcome=outcome, figure=str(figure))


def _paired(check: QualityCheck, arm: Account, baseline: Account) -> CheckResult:
    ours, theirs = arm.right(), baseline.right()
    only_arm, only_baseline = len(ours - theirs), len(theirs - ours)
    lower, upper = millionths(only_arm, only_baseline, arm.questions, check.confidence)
    table = PairedTable(
        both=len(ours & theirs),
        only_arm=only_arm,
        only_baseline=only_baseline,
        neither=arm.questions - len(ours | theirs),
        lower=six_places(lower),
        upper=six_places(upper),
    )
    limit = -Fraction(check.margin) * GRID
    return CheckResult(outcome=_outcome(lower > limit, upper < limit), paired=table)


def _foretold(prediction: Prediction, accounts: Accounts, label: Label) -> PredictionResult:
    if prediction.arm is None:
        return PredictionResult(met=prediction.label == label)
    arm = accounts[prediction.arm]
    figure = _figure(prediction.figure, arm, accounts[prediction.baseline or arm.name], prediction.measure)
    met = figure is not None and Fraction(prediction.low or 0) <= figure <= Fraction(
        prediction.high or figure
    )
    return PredictionResult(met=met, figure=_exact(figure))
