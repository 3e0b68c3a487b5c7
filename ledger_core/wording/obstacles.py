"""What stopped a candidate, in a few words. `checks` has the whole sentences."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from ledger_core.rules.labels import bearing_on, worst_of
from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, Findings
from ledger_core.wording.figures import (
    MEASURES,
    hundredths,
    listed,
    rounded,
    some_of,
    tag_in_words,
    three_figures,
    unit_of,
)
from ledger_core.wording.limits import MOST_TAGS_TOLD, deciding_tags
from ledger_core.wording.rule import RuleWording

_TOO = {"price": "too costly", "time": "too slow"}
_DOUBTS = {
    "unrecorded": "some calls went round the recorder",
    "unbounded": "a call was lost",
    "unpriced": "some calls have no rate",
    "in turn": "the arms did not take turns",
    "cached": "it rests on a shared cache",
}


def obstacles(arm: str, findings: Findings, wording: RuleWording) -> list[str]:
    """The checks that it failed; or, if it failed none, those that it did not pass."""
    scored = bearing_on(arm, findings)
    outcome = worst_of(scored)
    deciding = [each for each in scored if each[1].outcome == outcome != "pass"]
    # A clause about the candidate has no subject, so it must not follow one about another arm.
    deciding.sort(key=lambda each: each[0].arm != arm)
    return list(dict.fromkeys(_obstacle(check, result, arm, wording) for check, result in deciding))


def cut_off(counts: dict[str, int]) -> str:
    """`counts` has how many answers each arm lost to its token limit."""
    whose = listed([f"{count:,} of {arm}'s" for arm, count in counts.items()])
    were = "was" if sum(counts.values()) == 1 else "were"
    return (
        f"Missing answers keep it undecided: {whose} replies {were} cut off at the token limit. "
        "Raise that limit, or use a prompt that answers sooner."
    )


def _obstacle(check: rule.Check, result: CheckResult, arm: str, wording: RuleWording) -> str:
    if result.doubt:
        return (
            f"its {MEASURES[getattr(check, 'measure', 'price')]} cannot be judged, as {_DOUBTS[result.doubt]}"
        )
    match check:
        case rule.QualityCheck():
            return _quality(check, result)
        case rule.TagCheck():
            return _tags(check, result, wording.tags)
        case rule.CostCheck():
            return _cost(check, result)
        case rule.LimitCheck():
            return _limit(check, result, wording.plan.currency)
        case rule.CrossingCheck():
            return f"not under {check.baseline} in {MEASURES[check.measure]} by question {check.pass_by:,}"
        case rule.IsolationCheck():
            return f"the control, {check.arm}, does not tie the saving to its supposed cause"
    floor = f"scored under the floor of {hundredths(check.at_least)}%"
    return floor if check.arm == arm else f"{check.arm} itself {floor}"


def _quality(check: rule.QualityCheck, result: CheckResult) -> str:
    margin, is_failed = f"{hundredths(check.margin)} points", result.outcome == "fail"
    if check.claim == "equivalent":
        found = f"over {margin} away from" if is_failed else f"may be over {margin} away from"
    elif check.margin == "0":
        found = "worse than" if is_failed else "may be no better than"
    elif check.claim == "better":
        found = f"not {margin} better than" if is_failed else f"may not be {margin} better than"
    elif is_failed and (ends := result.paired or result.interval):
        found = f"{_loss(ends.upper, check.margin)} than"
    else:
        found = f"may be over {margin} worse than"
    return f"{found} {check.baseline}"


def _tags(check: rule.TagCheck, result: CheckResult, names: Sequence[str | None]) -> str:
    deciding = deciding_tags(names, result)
    where = some_of([tag_in_words(name) for name, _ in deciding], MOST_TAGS_TOLD) or "some tag"
    if result.outcome != "fail":
        return f"may be over {hundredths(check.margin)} points worse on {where}"
    mildest = max((tag.interval.upper for _, tag in deciding), key=Fraction)
    return f"{_loss(mildest, check.margin)} on {where}"


def _loss(upper_end: str, margin: str) -> str:
    least = max(Decimal(int(-100 * Fraction(upper_end))), Decimal(hundredths(margin)))
    return f"at least {least} points worse"


def _cost(check: rule.CostCheck, result: CheckResult) -> str:
    if result.figure is None:
        return f"no saving is shown, as {check.baseline}'s {MEASURES[check.measure]} came to zero"
    ratio = rounded(_least(result), 2, map(Fraction, (check.pass_at_most, check.fail_above)))
    took = f"{_at_least(result)}{ratio} times {check.baseline}'s {MEASURES[check.measure]}"
    if result.outcome == "fail":
        return f"{_too(check.measure)}, at {took}"
    if _least(result) > Fraction(check.pass_at_most):
        return f"{took}, where the rule asks for {check.pass_at_most} or less"
    return f"{took}, which the run cannot show to be surely {check.pass_at_most} or less"


def _mean(check: rule.LimitCheck, result: CheckResult, currency: str | None) -> str:
    """A price is for as many answers as in the table."""
    times, per = (1000, "per 1,000") if check.measure == "price" else (1, "an answer")
    limit, unit = (Decimal(check.at_most) * times).normalize(), _unit(check, currency)
    if result.outcome != "fail":
        return f"may average more than {limit:,f} {unit} {per}"
    mean = _at_least(result) + three_figures(_least(result) * times, [Fraction(limit)])
    return f"{_too(check.measure)}, at {mean} {unit} {per} against a limit of {limit:,f}"


def _unit(check: rule.LimitCheck, currency: str | None) -> str:
    return "seconds" if check.measure == "time" else unit_of(check.measure, currency)


def _limit(check: rule.LimitCheck, result: CheckResult, currency: str | None) -> str:
    if check.percentile is None:
        return _mean(check, result, currency)
    limit = f"{Decimal(check.at_most):,f} {_unit(check, currency)}"
    allowed = 100 - Decimal(check.percentile)
    if result.outcome != "fail":
        return f"may exceed {limit} on more than {allowed}% of answers"
    share = rounded(100 * _least(result), 0, [Fraction(allowed)])
    return f"{_too(check.measure)}, with {_at_least(result)}{share}% of answers over {limit}"


def _too(measure: str) -> str:
    return _TOO.get(measure, "too many tokens")


def _least(result: CheckResult) -> Fraction:
    """A check fails on the figure that is kindest to the arm."""
    return Fraction(result.best or result.figure or 0)


def _at_least(result: CheckResult) -> str:
    return "no less than " if result.best else ""
