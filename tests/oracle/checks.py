"""Each kind of check: how it is scored. docs/formats/events.md, "The rule", specifies it.

A check passes only with what is missing filled against the claim, and fails only with it filled in favour.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any, Generic, TypeVar

from ledger_core.schema import rule
from ledger_core.schema.findings import CheckResult, Doubt, Interval, Outcome, PairedTable, TagResult
from tests.oracle import dirichlet
from tests.oracle.doubts import first_doubt, is_unbounded, is_unpriced, reuse_is_fair, reuse_is_its_own
from tests.oracle.statistics import rounded_ends
from tests.oracle.tally import Side, Tally

C = TypeVar("C", bound=rule.Check)
S = TypeVar("S", bound=rule.Saving)
Costs = Sequence[Fraction]
"""The loading, then each question."""
Units = Sequence[Sequence[int]]
"""The questions of each."""
_SIDES: tuple[Side, Side] = ("most", "least")


class Check(ABC, Generic[C]):
    def __init__(self, planned: C) -> None:
        self.planned = planned

    @abstractmethod
    def score(self, tally: Tally) -> CheckResult: ...


class Saving(Check[S]):
    """A check on what two arms cost, which under rule 3 must also be free of doubt."""

    @property
    def cheap_and_dear(self) -> tuple[str, str]:
        """By the claim."""
        return self.planned.arm, self.planned.baseline

    @abstractmethod
    def on_its_figures(self, tally: Tally, is_in_full: bool) -> CheckResult: ...

    def score(self, tally: Tally) -> CheckResult:
        result, measure, pair = self.on_its_figures(tally, False), self.planned.measure, self.cheap_and_dear
        if tally.rule_version < 3:
            return result
        result = result.model_copy(update={"was_warmed": any(tally.warming(arm, measure) for arm in pair)})
        if result.outcome == "between":
            return result
        cheaper, dearer = pair if result.outcome == "pass" else reversed(pair)
        has_cap = getattr(self.planned, "cap", None) is not None
        if doubt := first_doubt(tally, cheaper, dearer, measure, has_cap=has_cap):
            return result.model_copy(update={"outcome": "between", "doubt": doubt})
        if reuse_is_fair(tally, *pair, measure):
            return result
        in_full = self.on_its_figures(tally, True)
        if in_full.outcome == result.outcome:
            return result
        return in_full.model_copy(update={"outcome": "between", "doubt": "cached"})

    def fillings(
        self, tally: Tally, is_in_full: bool, cap: Fraction | int = 0
    ) -> tuple[tuple[Costs, Costs], tuple[Costs, Costs]]:
        """The cheap arm's costs and the dear one's, at their worst for the claim, then at their best.

        Version 1 gave the cheaper arm no benefit of the doubt, even in judging a failure.
        """

        def costs(arm: str, side: Side) -> Costs:
            return tally.costs(arm, self.planned.measure, side, cap, is_in_full=is_in_full)

        cheap, dear = self.cheap_and_dear
        at_best = costs(cheap, "most" if tally.rule_version == 1 else "least")
        return (costs(cheap, "most"), costs(dear, "least")), (at_best, costs(dear, "most"))


class Cost(Saving[rule.CostCheck]):
    def on_its_figures(self, tally: Tally, is_in_full: bool) -> CheckResult:
        check, cap = self.planned, Fraction(self.planned.cap or 0)
        passing, failing = Fraction(check.pass_at_most), Fraction(check.fail_above)
        worst, best = self.fillings(tally, is_in_full, cap)
        high, low = ratio(*worst), ratio(*best)
        passed, failed = high is not None and high <= passing, (low or 0) > failing
        if tally.rule_version == 1:
            return _by_version_1(low, low is not None and low <= passing, passed, failed)
        if low is None or self._has_no_interval(tally):
            return _result(high, low, passed, failed)
        to_pass, to_fail = _alphas(tally, check.arm, "0.9")
        against, in_favour = (self._units(tally, *filling) for filling in (worst, best))
        lower, upper = (
            dirichlet.ratio_lower(in_favour, cap, to_pass),
            dirichlet.ratio_upper(against, cap, to_pass),
        )
        if check.cap is not None or tally.rule_version >= 3:
            passed = upper <= passing and upper < dirichlet.UNBOUNDED
            failed = (
                lower if to_fail == to_pass else dirichlet.ratio_lower(in_favour, cap, to_fail)
            ) > failing
        interval = _interval(lower, upper, tally.units, str(max(cap, *map(max, against))))
        return _result(high, low, passed, failed).model_copy(update={"interval": interval})

    def _has_no_interval(self, tally: Tally) -> bool:
        if tally.rule_version >= 3:
            return tally.plan.agents is not None
        return any(map(tally.shares_a_cache, self.cheap_and_dear))

    @staticmethod
    def _units(tally: Tally, arm: Costs, baseline: Costs) -> list[dirichlet.Unit]:
        def cost(costs: Costs, unit: list[int]) -> Fraction:
            return sum((costs[question] for question in unit), costs[0] / len(tally.units))

        return [(cost(arm, unit), cost(baseline, unit)) for unit in tally.units]


class Quality(Check[rule.QualityCheck]):
    def score(self, tally: Tally) -> CheckResult:
        check, margin = self.planned, Fraction(self.planned.margin)
        worst = tally.scores(check.arm, "least"), tally.scores(check.baseline, "most")
        # To raise on a question that it would have won must not make an arm look equivalent.
        ours = tally.scores(check.arm, "most", own_errors_are_wrong=check.claim != "equivalent")
        theirs = tally.scores(check.baseline, "least")
        is_tango = tally.rule_version < 3 and self._takes_tango(tally)

        def ends(alpha: Fraction) -> tuple[Fraction, Fraction]:
            lower = _tango_lower if is_tango else _dirichlet_lower
            return lower(tally.units, *worst, alpha), -lower(tally.units, theirs, ours, alpha)

        to_pass, to_fail = _alphas(tally, check.arm, check.confidence)
        lower, upper = ends(to_pass)
        least, most = (lower, upper) if to_fail == to_pass else ends(to_fail)
        passed, failed = {
            "non-inferior": (lower > -margin, most < -margin),
            "better": (lower > margin, most < margin),
            "equivalent": (-margin < lower and upper < margin, most < -margin or least > margin),
        }[check.claim]
        if not is_tango:
            return CheckResult(
                outcome=_outcome(passed, failed), interval=_interval(lower, upper, tally.units)
            )
        cells = Counter(zip(*(map(int, scores) for scores in worst), strict=True))
        table = PairedTable(
            both=cells[1, 1],
            only_arm=cells[1, 0],
            only_baseline=cells[0, 1],
            neither=cells[0, 0],
            lower=_places(lower, 6),
            upper=_places(upper, 6),
        )
        return CheckResult(outcome=_outcome(passed, failed), paired=table)

    def _takes_tango(self, tally: Tally) -> bool:
        plan = tally.plan
        is_simple = plan.samples == 1 and plan.judge is None and len(tally.units) == tally.questions
        if plan.grader == "own/1" and self.planned.method is None and tally.lacks_an_answer():
            return False  # The missing score may have been a fraction, and a loss must not ease the rule.
        is_right_or_wrong = all(task.score in (None, 0, 1) for task in tally.tasks.values())
        return is_simple and is_right_or_wrong and self.planned.method != "dirichlet/1"


class Floor(Check[rule.FloorCheck]):
    def score(self, tally: Tally) -> CheckResult:
        mean = accuracy(tally, self.planned.arm)
        return _result(mean, mean, mean >= Fraction(self.planned.at_least))


class Crossing(Saving[rule.CrossingCheck]):
    def on_its_figures(self, tally: Tally, is_in_full: bool) -> CheckResult:
        check = self.planned
        late, early = (crossing(*each) for each in self.fillings(tally, is_in_full))
        passed, failed = (
            late is not None and late <= check.pass_by,
            early is None or early > (check.fail_after or early),
        )
        if tally.rule_version == 1:
            return _by_version_1(early, early is not None and early <= check.pass_by, passed, failed)
        return _result(late, early, passed, failed)


class Isolation(Saving[rule.IsolationCheck]):
    @property
    def cheap_and_dear(self) -> tuple[str, str]:
        """Here the claim needs the control to be dear."""
        return self.planned.baseline, self.planned.arm

    def on_its_figures(self, tally: Tally, is_in_full: bool) -> CheckResult:
        least, (worst, best) = Fraction(self.planned.at_least), self.fillings(tally, is_in_full)
        low, high = ratio(*reversed(worst)), ratio(*reversed(best))
        passed = low is not None and low >= least
        if tally.rule_version == 1:
            return _by_version_1(high, high is not None and high >= least, passed, False)
        return _result(low, high, passed)


class EachTag(Check[rule.TagCheck]):
    def score(self, tally: Tally) -> CheckResult:
        check, least = self.planned, -Fraction(self.planned.margin)
        worst = tally.scores(check.arm, "least"), tally.scores(check.baseline, "most")
        best = (
            tally.scores(check.baseline, "least"),
            tally.scores(check.arm, "most", own_errors_are_wrong=True),
        )
        to_pass, to_fail = _alphas(tally, check.arm, check.confidence)

        def on_one(units: Units) -> TagResult:
            lower, upper = _dirichlet_lower(units, *worst, to_pass), -_dirichlet_lower(units, *best, to_pass)
            outcome = _outcome(lower > least, -_dirichlet_lower(units, *best, to_fail) < least)
            return TagResult(outcome=outcome, interval=_interval(lower, upper, units))

        tags = [on_one(units) for units in tally.units_by_tag()]
        outcomes = {tag.outcome for tag in tags}
        return CheckResult(outcome=_outcome(outcomes == {"pass"}, "fail" in outcomes), tags=tags)


class Limit(Check[rule.LimitCheck]):
    def score(self, tally: Tally) -> CheckResult:
        check = self.planned
        on_its_figures = self._on_a_percentile if check.percentile else self._on_the_mean
        result = on_its_figures(tally, False)
        if doubt := self._first_doubt(tally, result.outcome):
            return result.model_copy(update={"outcome": "between", "doubt": doubt})
        if result.outcome != "pass" or reuse_is_its_own(tally, check.arm):
            return result
        in_full = on_its_figures(tally, True)
        if in_full.outcome == "pass":
            return result
        return in_full.model_copy(update={"outcome": "between", "doubt": "cached"})

    def _first_doubt(self, tally: Tally, outcome: Outcome) -> Doubt | None:
        check, has_cap = self.planned, self.planned.cap is not None
        if outcome == "pass":
            if check.arm in tally.went_round:
                return "unrecorded"
            if not check.percentile and is_unbounded(tally, check.arm, check.measure, has_cap=has_cap):
                return "unbounded"
        return "unpriced" if outcome != "between" and is_unpriced(tally, check.measure, check.arm) else None

    def _on_the_mean(self, tally: Tally, is_in_full: bool) -> CheckResult:
        check, limit, cap = self.planned, Fraction(self.planned.at_most), Fraction(self.planned.cap or 0)
        worst, best = (
            tally.costs(check.arm, check.measure, side, cap, is_in_full=is_in_full) for side in _SIDES
        )
        against, in_favour = (
            _weighed(tally.units, [each / limit for each in costs], loading / limit / len(tally.units))
            for loading, *costs in (worst, best)
        )
        to_pass, to_fail = _alphas(tally, check.arm, "0.9")
        lower, upper = (
            dirichlet.mean_lower(in_favour, to_pass),
            dirichlet.mean_upper(against, cap / limit, to_pass),
        )
        high, low = (Fraction(sum(costs), tally.questions) for costs in (worst, best))
        result = _result(high, low, upper <= 1, dirichlet.mean_lower(in_favour, to_fail) > 1)
        interval = _interval(lower, upper, tally.units, str(max(cap, *(x * limit for x, _ in against))))
        was_warmed = not is_in_full and bool(tally.warming(check.arm, check.measure))
        return result.model_copy(update={"interval": interval, "was_warmed": was_warmed})

    def _on_a_percentile(self, tally: Tally, is_in_full: bool) -> CheckResult:
        check, limit = self.planned, Fraction(self.planned.at_most)
        allowed = 1 - Fraction(check.percentile or 0) / 100
        worst, best = (
            tally.shares_over(check.arm, check.measure, side, limit, is_in_full=is_in_full) for side in _SIDES
        )
        against, in_favour = _weighed(tally.units, worst), _weighed(tally.units, best)
        to_pass, to_fail = _alphas(tally, check.arm, "0.9")
        lower, upper = dirichlet.mean_lower(in_favour, to_pass), dirichlet.share_upper(against, to_pass)
        high, low = (Fraction(sum(shares), tally.questions) for shares in (worst, best))
        result = _result(high, low, upper <= allowed, dirichlet.mean_lower(in_favour, to_fail) > allowed)
        return result.model_copy(update={"interval": _interval(lower, upper, tally.units)})


_KINDS: dict[type, type[Check[Any]]] = {
    rule.CostCheck: Cost,
    rule.QualityCheck: Quality,
    rule.FloorCheck: Floor,
    rule.CrossingCheck: Crossing,
    rule.IsolationCheck: Isolation,
    rule.TagCheck: EachTag,
    rule.LimitCheck: Limit,
}


def kind_of(planned: rule.Check) -> Check[Any]:
    return _KINDS[type(planned)](planned)


def accuracy(tally: Tally, arm: str) -> Fraction:
    return Fraction(sum(tally.scores(arm, "least")), tally.questions)


def ratio(arm: Costs, baseline: Costs) -> Fraction | None:
    return Fraction(sum(arm), sum(baseline)) if any(baseline) else None


def crossing(arm: Costs, baseline: Costs) -> Fraction | None:
    under = [a < b for a, b in zip(accumulate(arm), accumulate(baseline), strict=True)]
    if not under[-1]:
        return None
    return Fraction(1 + max((number for number, is_under in enumerate(under) if not is_under), default=0))


def _alphas(tally: Tally, arm: str, confidence: str) -> tuple[Fraction, Fraction]:
    """The error of one end in passing, and in failing: each shared among the checks that could make it."""
    alpha, whole = (1 - Fraction(confidence)) / 2, tally.plan.rule
    if tally.rule_version == 1:
        return alpha, alpha
    if tally.rule_version == 2:
        on_costs = sum(check.cap is not None for check in whole.cost)
    else:
        on_costs = len(whole.cost) if tally.plan.agents is None else 0
    chances = (len(whole.any_of) if arm in whole.any_of else 1) * 2 ** (tally.attempt - 1)
    intervals = len(whole.quality) + on_costs + len(whole.limit) + len(whole.tags) * len(tally.units_by_tag())
    return alpha / chances, alpha / max(intervals, 1)


def _tango_lower(units: Units, arm: Costs, baseline: Costs, alpha: Fraction) -> Fraction:
    signs = Counter(int(ours - theirs) for ours, theirs in zip(arm, baseline, strict=True))
    return Fraction(rounded_ends(signs[1], signs[-1], len(units), float(1 - 2 * alpha))[0])


def _dirichlet_lower(units: Units, arm: Costs, baseline: Costs, alpha: Fraction) -> Fraction:
    differences = [ours - theirs for ours, theirs in zip(arm, baseline, strict=True)]
    return dirichlet.score_lower(_weighed(units, differences), alpha)


def _weighed(units: Units, figures: Sequence[Fraction], extra: Fraction | int = 0) -> list[dirichlet.Unit]:
    """Each unit's total, with `extra`, and its number of questions."""
    return [
        (sum((figures[each - 1] for each in unit), Fraction(extra)), Fraction(len(unit))) for unit in units
    ]


def _places(end: Fraction, places: int) -> str:
    return f"{Decimal(f'{int(end * 10**places)}e-{places}'):f}"


def _interval(lower: Fraction, upper: Fraction, units: Units, cap: str | None = None) -> Interval:
    return Interval(lower=_places(lower, 4), upper=_places(upper, 4), units=len(units), cap=cap)


def _outcome(passed: bool, failed: bool) -> Outcome:
    return "pass" if passed else "fail" if failed else "between"


def _result(
    figure: Fraction | None, best: Fraction | None, passed: bool, failed: bool = False
) -> CheckResult:
    return CheckResult(
        outcome=_outcome(passed, failed),
        figure=None if figure is None else str(figure),
        best=None if best in (None, figure) else str(best),
    )


def _by_version_1(figure: Fraction | None, would_pass: bool, holds: bool, failed: bool) -> CheckResult:
    """It showed the figure with every worst case charged, and passed it only if none had flattered it."""
    result = _result(figure, figure, would_pass and holds, failed)
    return result.model_copy(update={"rests_on_worst_case": would_pass and not holds})
