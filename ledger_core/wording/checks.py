"""The sentences of each kind of check."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any, Generic, TypeVar

from ledger_core.rules import dirichlet
from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, Interval
from ledger_core.wording.figures import MEASURES, hundredths, points, rounded

C = TypeVar("C", bound=rule.Check)


class CheckWording(ABC, Generic[C]):
    undecided = "Undecided"

    def __init__(self, planned: C) -> None:
        self.planned, self.title = planned, type(self).__name__

    @abstractmethod
    def subject(self) -> str: ...

    @abstractmethod
    def thresholds(self) -> str: ...

    @abstractmethod
    def finding(self, result: CheckResult) -> str: ...


class Cost(CheckWording[rule.CostCheck]):
    def subject(self) -> str:
        return f"{self.planned.arm}'s {MEASURES[self.planned.measure]} over {self.planned.baseline}'s"

    def thresholds(self) -> str:
        check = self.planned
        by = f", by the ends of its interval with a cap of {check.cap}, unless questions share a cache"
        return f"passes at {check.pass_at_most} or less, fails above {check.fail_above}{by * bool(check.cap)}"

    def ratio_in_words(self, result: CheckResult) -> str:
        """With all that the outcome rests on."""
        check = self.planned
        said = _took(check.arm, check, result, check.pass_at_most, check.fail_above)
        if result.interval:
            return f"{said}; {self._interval_in_words(result.interval)}" if check.cap else said
        return f"{said}, for this stream of questions only" if result.figure else said

    def finding(self, result: CheckResult) -> str:
        if self.planned.cap or not result.interval:
            return self.ratio_in_words(result)
        return (
            f"{self.ratio_in_words(result)}; {self._interval_in_words(result.interval)}, and decides nothing"
        )

    def _interval_in_words(self, interval: Interval) -> str:
        assumed, cap = Fraction(interval.cap or 0), Fraction(self.planned.cap or 0)
        upper = "unbounded" if Fraction(interval.upper) == dirichlet.UNBOUNDED else interval.upper
        most = rounded(assumed, 0 if self.planned.measure == "processed_tokens" else 4, [cap])
        passed_cap = " (one did cost more than the plan's cap)" if self.planned.cap and assumed > cap else ""
        return (
            f"the interval, {interval.lower} to {upper}, assumes that no question costs more than "
            f"{most}, nor any cluster{passed_cap}"
        )


class Quality(CheckWording[rule.QualityCheck]):
    def subject(self) -> str:
        return f"{self.planned.arm}'s accuracy less {self.planned.baseline}'s, on the same questions"

    def thresholds(self) -> str:
        level, margin = hundredths(self.planned.confidence), hundredths(self.planned.margin)
        passing, failing = {
            "non-inferior": (f"above −{margin}", "below"),
            "better": (f"above +{margin}", "below"),
            "equivalent": (f"within ±{margin}", "outside"),
        }[self.planned.claim]
        return f"passes if the {level}% interval is wholly {passing} points, fails if wholly {failing}"

    def claim(self) -> str:
        margin = f"{hundredths(self.planned.margin)} points"
        return {
            "non-inferior": f"at most {margin} worse",
            "better": f"better by more than {margin}",
            "equivalent": f"within {margin} either way",
        }[self.planned.claim]

    def finding(self, result: CheckResult) -> str:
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

    def finding(self, result: CheckResult) -> str:
        mean = rounded(Fraction(result.figure or 0) * 100, 1, [Fraction(self.planned.at_least) * 100])
        return f"{self.planned.arm} got {mean}% right"


class Crossing(CheckWording[rule.CrossingCheck]):
    def subject(self) -> str:
        check, measure = self.planned, MEASURES[self.planned.measure]
        return f"the question from which {check.arm} stays under {check.baseline} in cumulative {measure}"

    def thresholds(self) -> str:
        late = f" or after question {self.planned.fail_after}" if self.planned.fail_after else ""
        return f"passes by question {self.planned.pass_by}, fails if never{late}"

    def finding(self, result: CheckResult) -> str:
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

    def finding(self, result: CheckResult) -> str:
        return _took(f"the control {self.planned.arm}", self.planned, result, self.planned.at_least)


_KINDS: dict[type, type[CheckWording[Any]]] = {
    rule.CostCheck: Cost,
    rule.QualityCheck: Quality,
    rule.FloorCheck: Floor,
    rule.CrossingCheck: Crossing,
    rule.IsolationCheck: Isolation,
}


def kind_of(planned: rule.Check) -> CheckWording[Any]:
    return _KINDS[type(planned)](planned)


def _took(arm: str, check: rule.CostCheck | rule.IsolationCheck, result: CheckResult, *limits: str) -> str:
    measure = MEASURES[check.measure]
    if result.figure is None:
        return f"{check.baseline}'s {measure} came to zero, so there is no ratio"
    shown, best = (
        each and rounded(Fraction(each), 2, map(Fraction, limits)) for each in (result.figure, result.best)
    )
    doubt = (
        f" with what is missing filled against the claim, and {best} with it filled in favour" if best else ""
    )
    return f"{arm} took {shown} times {check.baseline}'s {measure}{doubt}"
