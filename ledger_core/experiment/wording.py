"""The rule, its results and its limits, in plain sentences."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from ledger_core.experiment.models.findings import CheckResult, Findings, PredictionResult
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.models.rule import (
    Check,
    CostCheck,
    CrossingCheck,
    FloorCheck,
    IsolationCheck,
    Prediction,
    QualityCheck,
)

_MEASURES = {"processed_tokens": "processed tokens", "price": "price", "time": "time"}
_OUTCOMES = {"pass": "Passed", "between": "Undecided", "fail": "Failed"}
_TITLES = {
    CostCheck: "Cost",
    QualityCheck: "Quality",
    FloorCheck: "Floor",
    CrossingCheck: "Crossing",
    IsolationCheck: "Isolation",
}


def check_title(check: Check) -> str:
    return _TITLES[type(check)]


def thresholds(check: Check) -> str:
    match check:
        case CostCheck():
            return f"passes at {check.pass_at_most} or less, fails above {check.fail_above}"
        case QualityCheck():
            limit = f"−{_hundredths(check.margin)} points"
            return (
                f"passes if the {_hundredths(check.confidence)}% interval is wholly above {limit}, "
                "fails if wholly below"
            )
        case FloorCheck():
            return f"needs at least {_hundredths(check.at_least)}%"
        case CrossingCheck():
            late = f" or after question {check.fail_after}" if check.fail_after else ""
            return f"passes by question {check.pass_by}, fails if never{late}"
        case IsolationCheck():
            return f"needs at least {check.at_least}"


def rule_sentences(plan: Plan) -> list[str]:
    return [f"{check_title(check)}: {_subject(check)}; {thresholds(check)}." for check in plan.rule.checks]


def check_sentence(check: Check, result: CheckResult) -> str:
    missed = result.outcome == "between" and isinstance(check, FloorCheck | IsolationCheck)
    outcome = "Missed" if missed else _OUTCOMES[result.outcome]
    return f"{check_title(check)}: {finding(check, result)} ({thresholds(check)}). {outcome}."


def finding(check: Check, result: CheckResult) -> str:
    doubt = ", but only through the worst case charged for lost calls" if result.rests_on_worst_case else ""
    return _figure_in_words(check, result) + doubt


def _figure_in_words(check: Check, result: CheckResult) -> str:
    if isinstance(check, QualityCheck):
        assert result.paired is not None
        table = result.paired
        questions = table.both + table.only_arm + table.only_baseline + table.neither
        lower, upper = (_points(end, check.margin) for end in (table.lower, table.upper))
        return (
            f"{check.arm} got {table.both + table.only_arm:,} of {questions:,} right and {check.baseline} "
            f"{table.both + table.only_baseline:,}, a difference between {lower} and {upper} points"
        )
    if isinstance(check, FloorCheck):
        accuracy = _rounded(Fraction(result.figure or 0) * 100, 1, [Fraction(check.at_least) * 100])
        return f"{check.arm} got {accuracy}% right"
    measure = _MEASURES[check.measure]
    if isinstance(check, CrossingCheck):
        when = f"from question {result.figure} on" if result.figure else "for good at no question"
        return f"{check.arm} was under {check.baseline} in {measure} {when}"
    if result.figure is None:
        return f"{check.baseline}'s {measure} came to zero, so there is no ratio"
    limits = [check.pass_at_most, check.fail_above] if isinstance(check, CostCheck) else [check.at_least]
    ratio = _rounded(Fraction(result.figure), 2, map(Fraction, limits))
    arm = f"the control {check.arm}" if isinstance(check, IsolationCheck) else check.arm
    return f"{arm} took {ratio} times {check.baseline}'s {measure}"


def reason(findings: Findings) -> str:
    """Why the label is what it is, in one sentence."""
    if findings.faults:
        return f"The run cannot carry the claim: {findings.faults[0].removesuffix('.')}."
    scored = list(zip(findings.rule.checks, findings.checks, strict=True))
    if findings.label == "SUPPORTED":
        return f"Every check of the rule passed: {finding(*scored[0])}."
    deciding = "fail" if findings.label == "NOT SUPPORTED" else "between"
    check, result = next(pair for pair in scored if pair[1].outcome == deciding)
    verb = "failed" if deciding == "fail" else "did not pass"
    return f"The {check_title(check).lower()} check {verb}: {finding(check, result)} ({thresholds(check)})."


def prediction_sentence(prediction: Prediction, result: PredictionResult | None = None) -> str:
    if result is None:
        return f"{predicted(prediction)}."
    seen = "" if prediction.figure == "label" else f"; it was {observed(prediction, result)}"
    return f"{predicted(prediction)}{seen}. {'Met' if result.met else 'Missed'}."


def predicted(prediction: Prediction) -> str:
    arm, baseline, measure = prediction.arm, prediction.baseline, _MEASURES[prediction.measure]
    if prediction.figure == "label":
        return f"The label: {prediction.label}"
    subject = {
        "cost": f"{arm}'s {measure}" + (" in seconds" if prediction.measure == "time" else ""),
        "ratio": f"{arm}'s {measure} over {baseline}'s",
        "accuracy": f"{arm}'s accuracy",
        "crossing": f"The question from which {arm} stays under {baseline} in {measure}",
    }[prediction.figure]
    low, high, estimate = (
        end and f"{Decimal(end):,f}" for end in (prediction.low, prediction.high, prediction.estimate)
    )
    span = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    return f"{subject}: {span}" + (f", estimated at {estimate}" if estimate else "")


def observed(prediction: Prediction, result: PredictionResult) -> str:
    if result.figure is None:
        return "never" if prediction.figure == "crossing" else "undefined"
    figure = Fraction(result.figure)
    limits = [Fraction(end) for end in (prediction.low, prediction.high) if end]
    return _rounded(figure, 0 if figure.denominator == 1 else 3, limits)


def caveats(plan: Plan) -> list[str]:
    """What the rule leaves out. A label is always shown with these."""
    waivers = {"quality": plan.rule.no_quality_check, "isolation": plan.rule.no_isolation_check}
    return [f"No {kind} check: {why.removesuffix('.')}." for kind, why in waivers.items() if why]


def evidence_notes(plan: Plan) -> list[str]:
    """Where the plan said beforehand that its evidence would be weaker."""
    server = plan.server
    notes = [
        (server.shared, "The server is shared, so its counters cannot confirm the journal."),
        (not server.counters, "The server has no counters, so nothing but the journal shows the calls made."),
        (not server.cache_report, "The server may not report reuse; unreported reuse is charged in full."),
        (not server.salts, "The server takes no cache salts, so arms and runs may share its cache."),
        (
            plan.grader == "own/1",
            "Answers are graded by the author's own function, which no audit can rerun.",
        ),
        (plan.faults.timeouts, f"Up to {plan.faults.timeouts} lost calls are charged the plan's worst case."),
    ]
    return [note for applies, note in notes if applies]


def _subject(check: Check) -> str:
    if isinstance(check, FloorCheck):
        return f"{check.arm}'s accuracy"
    if isinstance(check, QualityCheck):
        return f"{check.arm}'s accuracy less {check.baseline}'s, on the same questions"
    measure = _MEASURES[check.measure]
    if isinstance(check, CrossingCheck):
        return f"the question from which {check.arm} stays under {check.baseline} in cumulative {measure}"
    return f"{check.arm}'s {measure} over {check.baseline}'s"


def _hundredths(share: str) -> str:
    return f"{(Decimal(share) * 100).normalize():f}"


def _points(end: str, margin: str) -> str:
    shown = _rounded(Fraction(end) * 100, 1, [-Fraction(margin) * 100])
    return shown.replace("-", "−") if shown.startswith("-") else f"+{shown}"


def _rounded(figure: Fraction, places: int, limits: Iterable[Fraction]) -> str:
    """Takes more places where rounding would reach zero, or reach or cross a limit."""
    marks = [Fraction(0), *limits]

    def sides(value: Fraction) -> list[int]:
        return [(value > mark) - (value < mark) for mark in marks]

    while sides(round(figure, places)) != sides(figure):
        places += 1
    return f"{Decimal(round(figure * 10**places)).scaleb(-places):,f}"
