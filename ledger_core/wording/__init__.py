"""The rule, its results and its limits, in plain sentences."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from ledger_core.rules.checks import outcomes_by_arm
from ledger_core.schema.findings import ArmTotals, CheckResult, Findings, PredictionResult
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Check, CostCheck, Prediction, QualityCheck, Rule
from ledger_core.wording.checks import Cost, Quality, kind_of
from ledger_core.wording.figures import MEASURES, counted, hundredths, rounded


def rule_sentences(plan: Plan) -> list[str]:
    return [
        f"{kind.title}: {kind.subject()}; {kind.thresholds()}." for kind in map(kind_of, plan.rule.checks)
    ]


def corrections(plan: Plan) -> list[str]:
    rule, sentences = plan.rule, []
    if rule.any_of:
        sentences.append(
            f"Only one of {', '.join(rule.any_of)} need pass its checks, so their intervals are "
            f"widened for {len(rule.any_of)} comparisons."
        )
    if rule.intervals > 1:
        sentences.append(f"A check fails only on an interval widened for {rule.intervals} comparisons.")
    return sentences


def outcome(check: Check, result: CheckResult) -> str:
    return {"pass": "Passed", "between": kind_of(check).undecided, "fail": "Failed"}[result.outcome]


def check_sentence(check: Check, result: CheckResult) -> str:
    kind = kind_of(check)
    return f"{kind.title}: {finding(check, result)} ({kind.thresholds()}). {outcome(check, result)}."


def finding(check: Check, result: CheckResult) -> str:
    doubt = ", but only through the worst case charged for lost calls" if result.rests_on_worst_case else ""
    return kind_of(check).finding(result) + doubt


def reason(findings: Findings, plan: Plan, questions: int) -> str:
    """Why the label is what it is, and the headline figures."""
    if findings.faults:
        return f"The run cannot carry the claim: {findings.faults[0].removesuffix('.')}."
    rule, scored = findings.rule, list(zip(findings.rule.checks, findings.checks, strict=True))
    if findings.label == "SUPPORTED":
        passing = [
            arm for arm, worst in outcomes_by_arm(rule, findings.checks).items() if arm and worst == "pass"
        ]
        opening = (
            f"{' and '.join(passing)} passed every check, of {', '.join(rule.any_of)}"
            if passing
            else "Every check of the rule passed"
        )
        return f"{opening}. {_headline(findings, plan, questions, passing[0] if passing else None)}"
    deciding = "fail" if findings.label == "NOT SUPPORTED" else "between"
    check, result = next(pair for pair in scored if pair[1].outcome == deciding)
    kind, verb = kind_of(check), "failed" if deciding == "fail" else "did not pass"
    return (
        f"The {kind.title.lower()} check {verb}: {finding(check, result)} ({kind.thresholds()}). "
        f"{_headline(findings, plan, questions, None, told=check)}{_failed_elsewhere(findings, check)}"
    )


def _failed_elsewhere(findings: Findings, told: Check) -> str:
    """The figures of one pair alone would flatter an arm that did worse against another baseline."""
    rule = findings.rule
    compared: list[CostCheck | QualityCheck] = [*rule.cost, *rule.quality]
    failed = [
        finding(check, result)
        for check, result in zip(compared, findings.checks, strict=False)
        if result.outcome == "fail" and check is not told and (check.arm, check.baseline) != _pairs(rule)[0]
    ]
    return f" Also failed: {'; '.join(failed)}." if failed else ""


def _pairs(rule: Rule) -> list[tuple[str, str]]:
    return [
        (each.arm, each.baseline) for checks in (rule.cost, rule.quality, rule.crossing) for each in checks
    ]


def _headline(
    findings: Findings, plan: Plan, questions: int, arm: str | None, told: Check | None = None
) -> str:
    """The number of questions, both accuracies, the margin and the ratio, for the rule's first pair."""
    rule, totals = findings.rule, {each.name: each for each in findings.arms}
    pair = next(each for each in _pairs(rule) if arm in (None, each[0]))
    due = questions * plan.samples
    ours, theirs = (_accuracy(totals[name], due) for name in pair)
    each = f", {plan.samples} samples of each" if plan.samples > 1 else ""
    parts = [f"On {counted(questions, 'question')}{each}, {pair[0]} scored {ours} and {pair[1]} {theirs}"]
    claims = [Quality(check).claim() for check in rule.quality if (check.arm, check.baseline) == pair]
    parts[0] += f", against a claim of {claims[0]}" if claims else ", with no margin set"
    costs = [
        each
        for each in zip(rule.cost, findings.checks, strict=False)
        if (each[0].arm, each[0].baseline) == pair
    ]
    parts += (Cost(check).ratio_in_words(result) for check, result in costs if check is not told)
    tokens, is_whole = (
        [totals[name].processed_tokens for name in pair],
        not any(totals[name].unanswered for name in pair),
    )
    if not costs and tokens[1] and is_whole:
        parts.append(
            f"{pair[0]} took {rounded(Fraction(*tokens), 2, [Fraction(1)])} times {pair[1]}'s "
            "processed tokens, with no limit set"
        )
    return "; ".join(parts) + "."


def _accuracy(arm: ArmTotals, due: int) -> str:
    lacking = f" (with {counted(arm.unanswered, 'missing answer')} as wrong)" if arm.unanswered else ""
    return f"{rounded(100 * Fraction(arm.score) / due, 1, [Fraction(100)])}%{lacking}"


def prediction_sentence(prediction: Prediction, result: PredictionResult | None = None) -> str:
    if result is None:
        return f"{predicted(prediction)}."
    seen = "" if prediction.figure == "label" else f"; it was {observed(prediction, result)}"
    return f"{predicted(prediction)}{seen}. {'Met' if result.met else 'Missed'}."


def predicted(prediction: Prediction) -> str:
    arm, baseline, measure = prediction.arm, prediction.baseline, MEASURES[prediction.measure]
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
    return rounded(figure, 0 if figure.denominator == 1 else 3, limits)


def caveats(plan: Plan) -> list[str]:
    """What the rule leaves out. A label is always shown with these."""
    rule = plan.rule
    left_out = {"quality": rule.no_quality_check, "isolation": rule.no_isolation_check}
    if not rule.isolation:
        left_out["isolation"] = left_out["isolation"] or "nothing ties a difference to its supposed cause"
    return [f"No {kind} check: {why.removesuffix('.')}." for kind, why in left_out.items() if why]


def weaknesses(plan: Plan) -> Iterator[str]:
    """Where the rule asks less than a reader would assume."""
    rule = plan.rule
    for check in rule.quality:
        if check.claim != "better" and Decimal(check.margin) > Decimal("0.15"):
            yield f"The margin for {check.arm} is {hundredths(check.margin)} points, and over 15 is wide."
        if Decimal(check.confidence) < Decimal("0.9"):
            yield (
                f"The interval for {check.arm} is at {hundredths(check.confidence)}% confidence, under "
                "the usual 90%."
            )
    judged = {(check.arm, check.baseline) for check in rule.quality}
    judged |= {(check.baseline, check.arm) for check in rule.quality if check.claim == "equivalent"}
    for cost in rule.cost:
        if Decimal(cost.pass_at_most) >= 1:
            yield f"The cost check passes at {cost.pass_at_most} times {cost.baseline}'s, which is no saving."
    for pair in dict.fromkeys(
        (check.arm, check.baseline) for checks in (rule.cost, rule.crossing) for check in checks
    ):
        if pair not in judged:
            yield f"{pair[0]}'s cost is compared with {pair[1]}'s, but its quality is not."


def rates(plan: Plan) -> Iterator[str]:
    for price in plan.prices:
        writes = f", {price.cache_write} written to the cache" if price.cache_write else ""
        writes += f", {price.cache_write_1h} written for an hour" if price.cache_write_1h else ""
        yield (
            f"A million tokens{f' of {price.model}' if price.model else ''} cost {price.input} in, "
            f"{price.cached_input} cached{writes} and {price.output} out."
        )
