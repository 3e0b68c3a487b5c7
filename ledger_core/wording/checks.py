"""The sentences of each kind of check."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any, Generic, TypeVar

from ledger_core.rules import dirichlet
from ledger_core.rules.checks import COST_CONFIDENCE
from ledger_core.rules.versions import TODAY
from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, Interval, RuleVersion
from ledger_core.wording.figures import MEASURES, hundredths, points, rounded

C = TypeVar("C", bound=rule.Check)

DOUBTS = {
    "unrecorded": ", but the arm that seems cheaper went round the recorder, so its cost is not known",
    "unbounded": ", but the arm that seems cheaper lost a call, and no token limit or cap bounds its cost",
    "unpriced": ", but some calls were billed for a tier, a fee or a cache write that has no rate",
    "in turn": ", but the arms did not run in the frozen order, so their times cannot be compared",
    "cached": ", with cached tokens counted in full, since one arm may owe them to luck or to the other",
    "widened": ", which is too near to fail, since that takes an interval widened for all the checks",
    "worst case": ", but only through the worst case charged for lost calls",
}


class CheckWording(ABC, Generic[C]):
    undecided = "Undecided"
    doubts = DOUBTS

    def __init__(self, planned: C, version: RuleVersion = TODAY, chances: int = 1) -> None:
        """`chances` is how many rivals and attempts share its α."""
        self._is_todays, self._chances = version == TODAY, chances
        self._unknown = "what is missing or failed" if self._is_todays else "what is missing"
        self.planned, self.title = planned, type(planned).__name__.removesuffix("Check")

    def claim(self) -> str:
        """What it says of its arm, whose name comes before. A mere condition says nothing."""
        raise NotImplementedError

    @abstractmethod
    def subject(self) -> str: ...

    @abstractmethod
    def thresholds(self) -> str: ...

    @abstractmethod
    def figures(self, result: CheckResult) -> str: ...

    def finding(self, result: CheckResult) -> str:
        doubt: str | None = "worst case" if result.rests_on_worst_case else result.doubt
        if self._is_todays and not doubt and result.outcome == "between" and self._seems_to_fail(result):
            doubt = "widened"
        return self.figures(result) + (self.doubts[doubt] if doubt else "")

    def outcome(self, result: CheckResult) -> str:
        return {"pass": "Passed", "between": self.undecided, "fail": "Failed"}[result.outcome]

    def sentence(self, result: CheckResult) -> str:
        return f"{self.title}: {self.finding(result)} ({self.thresholds()}). {self.outcome(result)}."

    def _seems_to_fail(self, result: CheckResult) -> bool:
        """By the interval that is shown, which is the one for passing."""
        return False

    def level(self, confidence: Fraction) -> str:
        level = rounded(100 - 100 * (1 - confidence) / self._chances, 2, [Fraction(100)])
        return level.rstrip("0").removesuffix(".")


class Cost(CheckWording[rule.CostCheck]):
    currency: str | None = None

    def subject(self) -> str:
        return f"{self.planned.arm}'s {MEASURES[self.planned.measure]} over {self.planned.baseline}'s"

    def claim(self) -> str:
        check = self.planned
        return f"takes at most {check.pass_at_most} times {check.baseline}'s {MEASURES[check.measure]}"

    def thresholds(self) -> str:
        check = self.planned
        return (
            f"passes if the {self.level(COST_CONFIDENCE)}% interval is wholly at or under "
            f"{check.pass_at_most}, fails if wholly above {check.fail_above}"
        )

    def ratio_in_words(self, result: CheckResult) -> str:
        """With all that the outcome rests on."""
        check, interval = self.planned, result.interval
        limits = check.pass_at_most, check.fail_above
        said = _took(check.arm, check, result, self._unknown, *limits)
        if interval is None:
            return said
        lower, upper = (
            rounded(Fraction(end), 2, map(Fraction, limits)) for end in (interval.lower, interval.upper)
        )
        ends = (
            f"{lower} or more" if Fraction(interval.upper) == dirichlet.UNBOUNDED else f"{lower} to {upper}"
        )
        return f"{said}; the interval is {ends}" + f", if {self._assumption(interval)}" * bool(check.cap)

    def figures(self, result: CheckResult) -> str:
        return self.ratio_in_words(result)

    def _seems_to_fail(self, result: CheckResult) -> bool:
        interval = result.interval
        return interval is not None and Fraction(interval.lower) > Fraction(self.planned.fail_above)

    def _assumption(self, interval: Interval) -> str:
        assumed, cap = Fraction(interval.cap or 0), Fraction(self.planned.cap or 0)
        most = rounded(assumed, 0 if self.planned.measure.endswith("tokens") else 4, [cap])
        most += f" {self.currency}" if self.currency and self.planned.measure == "price" else ""
        passed_cap = " (one did cost more than the plan's cap)" if self.planned.cap and assumed > cap else ""
        return f"no question costs more than {most}, nor any cluster{passed_cap}"


class CostOfAStream(Cost):
    """The specialists', and any under rules 1 and 2, where a bare ratio could decide."""

    def thresholds(self) -> str:
        check = self.planned
        by = f", by the ends of its interval with a cap of {check.cap}, unless questions share a cache"
        return f"passes at {check.pass_at_most} or less, fails above {check.fail_above}{by * bool(check.cap)}"

    def ratio_in_words(self, result: CheckResult) -> str:
        check = self.planned
        said = _took(check.arm, check, result, self._unknown, check.pass_at_most, check.fail_above)
        if result.interval:
            return f"{said}; {self._interval_in_words(result.interval)}" if check.cap else said
        return f"{said}, for this stream of questions only" if result.figure else said

    def figures(self, result: CheckResult) -> str:
        if self.planned.cap or not result.interval:
            return self.ratio_in_words(result)
        return (
            f"{self.ratio_in_words(result)}; {self._interval_in_words(result.interval)}, and decides nothing"
        )

    def _interval_in_words(self, interval: Interval) -> str:
        upper = "unbounded" if Fraction(interval.upper) == dirichlet.UNBOUNDED else interval.upper
        return f"the interval, {interval.lower} to {upper}, assumes that {self._assumption(interval)}"


class Quality(CheckWording[rule.QualityCheck]):
    def subject(self) -> str:
        return f"{self.planned.arm}'s accuracy less {self.planned.baseline}'s, on the same questions"

    def thresholds(self) -> str:
        level, margin = self.level(Fraction(self.planned.confidence)), hundredths(self.planned.margin)
        passing, failing = {
            "non-inferior": (f"above −{margin}", "below"),
            "better": (f"above +{margin}", "below"),
            "equivalent": (f"within ±{margin}", "outside"),
        }[self.planned.claim]
        return f"passes if the {level}% interval is wholly {passing} points, fails if wholly {failing}"

    def claim(self) -> str:
        margin, baseline = f"{hundredths(self.planned.margin)} points", self.planned.baseline
        if self.planned.claim == "equivalent":
            return f"scores within {margin} of {baseline}"
        if self.planned.margin == "0":
            return f"scores above {baseline}"
        is_better = self.planned.claim == "better"
        return (
            f"scores over {margin} above {baseline}"
            if is_better
            else f"scores at most {margin} below {baseline}"
        )

    def _seems_to_fail(self, result: CheckResult) -> bool:
        assert result.interval is not None
        lower, upper, margin = map(
            Fraction, (result.interval.lower, result.interval.upper, self.planned.margin)
        )
        if self.planned.claim == "better":
            return upper < margin
        return upper < -margin or (self.planned.claim == "equivalent" and lower > margin)

    def margin(self) -> str:
        margin = f"{hundredths(self.planned.margin)} points"
        return {
            "non-inferior": f"at most {margin} worse",
            "better": f"better by more than {margin}",
            "equivalent": f"within {margin} either way",
        }[self.planned.claim]

    def figures(self, result: CheckResult) -> str:
        check, table, ends = self.planned, result.paired, result.paired or result.interval
        assert ends is not None
        lower, upper = (points(end, check.margin) for end in (ends.lower, ends.upper))
        is_worse = check.claim == "non-inferior" and result.outcome == "pass" and Fraction(ends.upper) < 0
        between = (
            f"between {lower} and {upper} points" + ": measurably worse, but within the margin" * is_worse
        )
        if result.interval or not table:
            units = result.interval.units if result.interval else 0
            return (
                f"over {units:,} independent units, {check.arm}'s mean score less {check.baseline}'s is "
                f"{between}"
            )
        questions = table.both + table.only_arm + table.only_baseline + table.neither
        return (
            f"{check.arm} got {table.both + table.only_arm:,} of {questions:,} right and {check.baseline} "
            f"{table.both + table.only_baseline:,}, a difference {between}"
        )


class Floor(CheckWording[rule.FloorCheck]):
    undecided = "Missed"

    def subject(self) -> str:
        return f"{self.planned.arm}'s accuracy"

    def thresholds(self) -> str:
        return f"needs at least {hundredths(self.planned.at_least)}%"

    def figures(self, result: CheckResult) -> str:
        mean = rounded(Fraction(result.figure or 0) * 100, 1, [Fraction(self.planned.at_least) * 100])
        return f"{self.planned.arm} got {mean}% right"


class Crossing(CheckWording[rule.CrossingCheck]):
    def subject(self) -> str:
        check, measure = self.planned, MEASURES[self.planned.measure]
        return f"the question from which {check.arm} stays under {check.baseline} in cumulative {measure}"

    def claim(self) -> str:
        check, measure = self.planned, MEASURES[self.planned.measure]
        return f"stays under {check.baseline} in cumulative {measure} from question {check.pass_by} on"

    def thresholds(self) -> str:
        late = f" or after question {self.planned.fail_after}" if self.planned.fail_after else ""
        return f"passes by question {self.planned.pass_by}, fails if never{late}"

    def figures(self, result: CheckResult) -> str:
        when = f"from question {result.figure} on" if result.figure else "for good at no question"
        return (
            f"{self.planned.arm} was under {self.planned.baseline} in {MEASURES[self.planned.measure]} {when}"
        )


class Isolation(CheckWording[rule.IsolationCheck]):
    undecided = "Missed"

    def subject(self) -> str:
        return f"{self.planned.arm}'s {MEASURES[self.planned.measure]} over {self.planned.baseline}'s"

    def thresholds(self) -> str:
        return f"needs at least {self.planned.at_least}"

    def figures(self, result: CheckResult) -> str:
        return _took(
            f"the control {self.planned.arm}", self.planned, result, self._unknown, self.planned.at_least
        )


KINDS: dict[type, type[CheckWording[Any]]] = {
    rule.QualityCheck: Quality,
    rule.FloorCheck: Floor,
    rule.CrossingCheck: Crossing,
    rule.IsolationCheck: Isolation,
}


def _took(
    arm: str, check: rule.CostCheck | rule.IsolationCheck, result: CheckResult, unknown: str, *limits: str
) -> str:
    measure = MEASURES[check.measure]
    if result.figure is None:
        return f"{check.baseline}'s {measure} came to zero, so there is no ratio"
    shown, best = (
        each and rounded(Fraction(each), 2, map(Fraction, limits)) for each in (result.figure, result.best)
    )
    doubt = f" with {unknown} filled against the claim, and {best} with it filled in favour" if best else ""
    warmed = ", charging in full for what either found already cached" * result.was_warmed
    return f"{arm} took {shown} times {check.baseline}'s {measure}{doubt}{warmed}"
