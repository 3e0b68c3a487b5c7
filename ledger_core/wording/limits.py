"""The sentences of a limit, and of a margin on each tag."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from ledger_core.rules import dirichlet
from ledger_core.rules.checks import COST_CONFIDENCE
from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, Interval, TagResult
from ledger_core.wording.checks import DOUBTS, CheckWording
from ledger_core.wording.figures import (
    counted,
    hundredths,
    points,
    rounded,
    some_of,
    tag_in_words,
    three_figures,
    unit_of,
)

MOST_TAGS_TOLD = 3


def deciding_tags(names: Sequence[str | None], result: CheckResult) -> list[tuple[str | None, TagResult]]:
    """Those whose outcome is the check's, the worst first."""
    deciding = (each for each in zip(names, result.tags, strict=False) if each[1].outcome == result.outcome)
    return sorted(deciding, key=lambda each: Fraction(each[1].interval.lower))


class Limit(CheckWording[rule.LimitCheck]):
    doubts = DOUBTS | {
        "unrecorded": ", but it went round the recorder, so its cost is not known",
        "unbounded": ", but it lost a call, and no token limit or cap bounds that call's cost",
        "cached": ", with cached tokens counted in full, since it may owe them to the calls of others",
    }

    def __init__(self, planned: rule.LimitCheck, chances: int, currency: str | None) -> None:
        super().__init__(planned, chances=chances)
        self._unit = unit_of(planned.measure, currency)
        self._limit = f"{Decimal(planned.at_most):,f} {self._unit}"

    def subject(self) -> str:
        if self.planned.percentile:
            return f"the share of {self.planned.arm}'s answers that take over {self._limit}"
        return f"{self.planned.arm}'s mean for one answer"

    def claim(self) -> str:
        percentile = self.planned.percentile
        return f"takes at most {self._limit} " + (
            f"for {percentile}% of answers" if percentile else "on average"
        )

    def thresholds(self) -> str:
        bar = f"{100 - Decimal(self.planned.percentile)}%" if self.planned.percentile else self._limit
        level = self.level(COST_CONFIDENCE)
        return f"passes if the {level}% interval is wholly at or under {bar}, fails if wholly above"

    def figures(self, result: CheckResult) -> str:
        assert result.interval is not None
        check, ends = self.planned, (result.interval.lower, result.interval.upper)
        scale = 1 if check.percentile else Fraction(check.at_most)
        lower, upper = (self._shown(Fraction(end) * scale) for end in ends)
        span = f"{lower} or more" if Fraction(ends[1]) == dirichlet.UNBOUNDED else f"{lower} to {upper}"
        worst, best = (each and self._shown(Fraction(each)) for each in (result.figure, result.best))
        said = (
            f"{worst} of {check.arm}'s answers took over {self._limit}"
            if check.percentile
            else f"{check.arm} took {worst} {self._unit} on average"
        )
        filled = f", with {self._unknown} filled against the claim, and {best} with it filled in favour"
        warmed = ", charging in full for what it found already cached" * result.was_warmed
        said += (filled if best else "") + warmed
        return f"{said}; the interval is {span}{self._assumption(result.interval)}"

    def _assumption(self, interval: Interval) -> str:
        if (cap := self.planned.cap) is None:
            return ""
        assumed = Fraction(interval.cap or 0)
        passed_cap = " (one did cost more than the plan's cap)" * (assumed > Fraction(cap))
        return f", if no question or cluster takes more than {self._shown(assumed)} {self._unit}{passed_cap}"

    def _seems_to_fail(self, result: CheckResult) -> bool:
        return result.interval is not None and Fraction(result.interval.lower) > self._allowed

    @property
    def _allowed(self) -> Fraction:
        return 1 - Fraction(self.planned.percentile) / 100 if self.planned.percentile else Fraction(1)

    def _shown(self, figure: Fraction) -> str:
        if self.planned.percentile:
            return f"{rounded(100 * figure, 1, [100 * self._allowed])}%"
        return three_figures(figure, [Fraction(self.planned.at_most)])


class Tag(CheckWording[rule.TagCheck]):
    def __init__(self, planned: rule.TagCheck, chances: int, tags: Sequence[str | None]) -> None:
        super().__init__(planned, chances=chances)
        self._tags = tags

    def subject(self) -> str:
        return f"{self.planned.arm}'s accuracy less {self.planned.baseline}'s, on each tag's questions"

    def claim(self) -> str:
        margin = hundredths(self.planned.margin)
        return f"scores at most {margin} points below {self.planned.baseline} on each tag"

    def thresholds(self) -> str:
        level, margin = self.level(Fraction(self.planned.confidence)), hundredths(self.planned.margin)
        return f"passes if every {level}% interval is wholly above −{margin} points, fails if one is below"

    def figures(self, result: CheckResult) -> str:
        if not (deciding := deciding_tags(self._tags, result)):
            return "no question has a tag"
        told = [self._on(name, tag) for name, tag in deciding]
        ends = (
            f"{told[0]}, the lowest of {counted(len(told), 'tag')}"
            if result.outcome == "pass" and len(told) > 1
            else some_of(told, MOST_TAGS_TOLD)
        )
        return f"{self.planned.arm}'s mean score less {self.planned.baseline}'s is {ends}"

    def _seems_to_fail(self, result: CheckResult) -> bool:
        return any(Fraction(tag.interval.upper) < -Fraction(self.planned.margin) for tag in result.tags)

    def _on(self, name: str | None, tag: TagResult) -> str:
        lower, upper = (points(end, self.planned.margin) for end in (tag.interval.lower, tag.interval.upper))
        return f"between {lower} and {upper} points on {tag_in_words(name)}"
