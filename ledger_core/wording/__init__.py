"""A plan's predictions, rates and limits, in plain sentences. `rule` has its claim and its checks."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction

from ledger_core.schema.findings import ArmTotals, PredictionResult
from ledger_core.schema.plan import Plan
from ledger_core.schema.prices import TokenRates
from ledger_core.schema.rule import Prediction, Rule
from ledger_core.wording.figures import MEASURES, counted, hundredths, rounded


def prediction_sentence(prediction: Prediction, result: PredictionResult | None, currency: str | None) -> str:
    if result is None:
        return f"{predicted(prediction, currency)}."
    seen = "" if prediction.figure == "label" else f"; it was {observed(prediction, result)}"
    return f"{predicted(prediction, currency)}{seen}. {'Met' if result.met else 'Missed'}."


def predicted(prediction: Prediction, currency: str | None) -> str:
    arm, baseline, measure = prediction.arm, prediction.baseline, MEASURES[prediction.measure]
    if prediction.figure == "label":
        return f"The label: {prediction.label}"
    unit = {"time": "seconds", "price": currency}.get(prediction.measure)
    subject = {
        "cost": f"{arm}'s {measure}" + (f" in {unit}" if unit else ""),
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
    left_out = {"quality": rule.no_quality_check}
    if plan.is_one_stream and not rule.isolation:  # Only the specialists' claim names a cause.
        left_out["isolation"] = rule.no_isolation_check or "nothing ties a difference to its supposed cause"
    return [f"No {kind} check: {why.removesuffix('.')}." for kind, why in left_out.items() if why]


def uncounted_calls(arms: Iterable[ArmTotals]) -> Iterator[str]:
    """What goes under a table of totals."""
    for arm in arms:
        if arm.lost_calls:
            yield f"{arm.name}'s totals include an assumed charge for {counted(arm.lost_calls, 'lost call')}."
        if arm.failed_calls:
            calls = counted(arm.failed_calls, "call")
            yield f"{arm.name}'s totals leave out {calls} that failed. A check on cost charges for those."
        if arm.refused_calls:
            yield f"The server refused {counted(arm.refused_calls, 'call')} of {arm.name}, at no cost."


def weaknesses(rule: Rule) -> Iterator[str]:
    """Where the rule asks less than a reader would assume."""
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
    """A list's other tiers and its fees are left to the plan."""
    currency = f" {plan.currency}" if plan.currency else ""
    for price in plan.prices:
        parts = [
            f"A million tokens{f' of {price.model}' if price.model else ''} cost {_rates(price, currency)}"
        ]
        for tier in (each for each in price.tiers if not (price.source and each.service)):
            when = [f"in a prompt of over {tier.above:,}"] * bool(tier.above)
            when += [f"at the {tier.service} tier"] * bool(tier.service)
            parts.append(f"{' '.join(when)}, {_rates(tier, currency)}")
        for name, fee in price.fees.items():
            if name == "call" or not price.source:
                parts.append(f"each {name.replace('_', ' ')} adds {fee}{currency}")
        yield "; ".join(parts) + (f" (the list price, from {price.source})." if price.source else ".")


def _rates(rates: TokenRates, currency: str) -> str:
    others = {
        "cached": rates.cached_input,
        "written to the cache": rates.cache_write,
        "written for an hour": rates.cache_write_1h,
    }
    between = "".join(f", {rate} {what}" for what, rate in others.items() if rate)
    return f"{rates.input}{currency} in{between} and {rates.output} out"
