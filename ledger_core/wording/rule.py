"""A plan's rule in words: its claim, its checks, and why they gave their label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from ledger_core.rules.comparison import chances
from ledger_core.rules.labels import LABELS, Scored, bearing_on, passing_arms, worst_of
from ledger_core.rules.versions import TODAY, VERSIONS
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import ArmTotals, CheckResult, Findings, RuleVersion
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Check, CostCheck, LimitCheck, Measure, QualityCheck, Rule, TagCheck
from ledger_core.wording.candidates import EACH, arms_behind, told_once
from ledger_core.wording.checks import KINDS, CheckWording, Cost, CostOfAStream, Quality
from ledger_core.wording.figures import MEASURES, counted, listed, rounded
from ledger_core.wording.limits import Limit, Tag

_RULE_OF_THREE = 3
"""What never came up in n draws has a chance under 3 in n, at 95% confidence."""


class Candidate(NamedTuple):
    arm: str
    label: Label | None
    reason: str | None


@dataclass(frozen=True)
class RuleWording:
    plan: Plan
    version: RuleVersion = TODAY
    attempt: int = 1
    tags: Sequence[str | None] = ()
    """In the order in which the questions first have them."""

    @property
    def rule(self) -> Rule:
        """As its checks are listed."""
        return told_once(self.plan.rule) if self.version == TODAY else self.plan.rule

    @property
    def as_a_whole(self) -> Rule:
        """For sentences that join an arm's checks, and so cannot mix the shared ones with its own."""
        told = self.rule
        return told if told.candidates == [EACH] else self.plan.rule

    @property
    def _has_cost_intervals(self) -> bool:
        return self.version == TODAY and not self.plan.is_one_stream

    @property
    def token_measure(self) -> Measure:
        """The count of tokens to show where no check names one."""
        return "tokens" if self._has_cost_intervals else "processed_tokens"

    def of(self, check: Check) -> CheckWording[Any]:
        match check:
            case CostCheck():
                return self._cost(check)
            case LimitCheck():
                return Limit(check, self._chances(check), self.plan.currency)
            case TagCheck():
                return Tag(check, self._chances(check), self.tags)
        return KINDS[type(check)](check, self.version, self._chances(check))

    def claim(self, units: int) -> str:
        """The sentence that the label stands against. `units` is how many independent questions there are."""
        rule = self.as_a_whole
        by_arm: dict[str, list[str]] = defaultdict(list)
        for check in sorted(rule.claims, key=lambda check: not isinstance(check, QualityCheck | TagCheck)):
            by_arm[check.arm].append(self.of(check).claim())
        some = f"{'at least one' if rule.any_of else 'each'} of {listed(self.plan.rule.candidates)}"
        said = {arm: f"{some if arm == EACH else arm} {listed(claims)}" for arm, claims in by_arm.items()}
        either = "; or ".join(said.pop(arm) for arm in rule.any_of if arm in said)
        clauses = filter(None, [*said.values(), either and f"either {either}"])
        return f"{'; and '.join(clauses)}{self._scope(units)}."

    def sentences(self) -> list[str]:
        return [
            f"{kind.title}: {kind.subject()}; {kind.thresholds()}." for kind in map(self.of, self.rule.checks)
        ]

    def corrections(self) -> list[str]:
        rivals, sentences = self.plan.rule.any_of, []
        if rivals:
            sentences.append(
                f"Only one of {', '.join(rivals)} need pass its checks, so their intervals are "
                f"widened for {len(rivals)} comparisons."
            )
        if self.attempt > 1:
            sentences.append(
                f"The intervals are widened for {counted(self.attempt - 1, 'earlier attempt')}: "
                "each halves the chance of a wrong pass that is allowed."
            )
        if (intervals := VERSIONS[self.version].comparison.intervals(self.plan, len(self.tags))) > 1:
            sentences.append(f"A check fails only on an interval widened for {intervals} comparisons.")
        return sentences

    def reason(self, findings: Findings, questions: int) -> str:
        """Why the label is what it is, and the headline figures."""
        if findings.faults:
            return f"The run cannot carry the claim: {findings.faults[0].removesuffix('.')}."
        rule, scored = findings.rule, list(zip(findings.rule.checks, findings.checks, strict=True))
        if findings.label == "SUPPORTED":
            passing = [arm for arm in passing_arms(findings) if arm in rule.any_of]
            opening = "Every check of the rule passed"
            if passing and self.version == TODAY:
                opening = f"Of {len(rule.any_of)} candidates, {listed(passing)} passed every check"
            elif passing:
                opening = f"{' and '.join(passing)} passed every check, of {', '.join(rule.any_of)}"
            return (
                f"{opening}. {self._headline(findings, questions, passing[0] if passing else None)}".strip()
            )
        common = [each for each in scored if each[0].arm not in rule.any_of]
        if self.version == TODAY and rule.any_of and LABELS[worst_of(common)] != findings.label:
            return self._none_passed(findings, questions)
        scored = common if self.version == TODAY else scored
        deciding = "fail" if findings.label == "NOT SUPPORTED" else "between"
        check, result = next(pair for pair in scored if pair[1].outcome == deciding)
        return (
            f"{self._what_stopped_it((check, result)).removesuffix('.')} ({self.of(check).thresholds()}). "
            + self._headline(findings, questions, None, told=check)
            + self._failed_elsewhere(findings, check)
        ).strip()

    def candidates(self, findings: Findings) -> list[Candidate]:
        """Of a run with no fault."""
        found = []
        for arm in findings.rule.candidates:
            outcome = worst_of(scored := bearing_on(arm, findings))
            deciding = [each for each in scored if each[1].outcome == outcome]
            reason = " ".join(map(self._what_stopped_it, deciding))
            if outcome == "pass":
                compared = (
                    each for each in scored if isinstance(each[0], CostCheck | QualityCheck | LimitCheck)
                )
                figures = "; ".join(self.of(check).finding(result) for check, result in compared)
                reason = f"It passed every check{': ' * bool(figures)}{figures}."
                if arm not in findings.rule.any_of and findings.label != "SUPPORTED":
                    reason += " But the rule needs other arms to pass too, and makes no claim for one alone."
            found.append(Candidate(arm, LABELS[outcome], reason))
        return found

    def _what_stopped_it(self, scored: Scored) -> str:
        kind, result = self.of(scored[0]), scored[1]
        verb = "failed" if result.outcome == "fail" else "did not pass"
        return f"The {kind.title.lower()} check {verb}: {kind.finding(result)}."

    def _none_passed(self, findings: Findings, questions: int) -> str:
        outcomes = {arm: worst_of(bearing_on(arm, findings)) for arm in findings.rule.any_of}
        failed, undecided = (
            [arm for arm in outcomes if outcomes[arm] == each] for each in ("fail", "between")
        )
        parts = [f"{listed(failed)} failed a check"] if failed else []
        parts += [f"the run cannot tell for {listed(undecided)}"] if undecided else []
        return f"On {counted(questions, 'question')}, no candidate passed: {', and '.join(parts)}."

    def _cost(self, check: CostCheck) -> Cost:
        kind = (Cost if self._has_cost_intervals else CostOfAStream)(
            check, self.version, self._chances(check)
        )
        kind.currency = self.plan.currency
        return kind

    def _chances(self, check: Check) -> int:
        rule = self.plan.rule
        return chances(rule, arms_behind(check.arm, rule)[0], self.attempt) if self.version == TODAY else 1

    def _scope(self, units: int) -> str:
        rule = self.plan.rule
        if rule.crossing or (rule.cost and not self._has_cost_intervals):
            return ", on this stream of questions"
        if all(check.cap for check in rule.cost) and all(
            check.cap or check.percentile for check in rule.limit
        ):
            return ""
        rarity = units // _RULE_OF_THREE
        how_rare = f" (fewer than 1 in {rarity:,})" if rarity > 1 else ""
        return f", leaving out questions dearer than any seen{how_rare}"

    def _accuracy(self, arm: ArmTotals, due: int) -> str:
        least, most = (
            rounded(100 * (Fraction(arm.score) + right) / due, 1, [Fraction(100)])
            for right in (0, arm.unanswered)
        )
        as_right = f", and {most}% as right" if self.version == TODAY else ""
        lacking = f" (with {counted(arm.unanswered, 'missing answer')} as wrong{as_right})"
        return f"{least}%{lacking if arm.unanswered else ''}"

    def _failed_elsewhere(self, findings: Findings, told: Check) -> str:
        """The figures of one pair alone would flatter an arm that did worse against another baseline."""
        rule, first = findings.rule, findings.rule.comparisons[:1]
        compared: list[CostCheck | QualityCheck] = [*rule.cost, *rule.quality]
        failed = [
            self.of(check).finding(result)
            for check, result in zip(compared, findings.checks, strict=False)
            if result.outcome == "fail" and check is not told and _pair(check) != _pair(first[0])
        ]
        return f" Also failed: {'; '.join(failed)}." if failed else ""

    def _headline(
        self, findings: Findings, questions: int, arm: str | None, told: Check | None = None
    ) -> str:
        """The number of questions, both accuracies, the margin and the ratio, for the rule's first pair."""
        rule, totals, samples = findings.rule, {each.name: each for each in findings.arms}, self.plan.samples
        if not (pair := next((_pair(each) for each in rule.comparisons if arm in (None, each.arm)), None)):
            return ""
        ours, theirs = (self._accuracy(totals[name], questions * samples) for name in pair)
        each = f", {samples} samples of each" if samples > 1 else ""
        parts = [f"On {counted(questions, 'question')}{each}, {pair[0]} scored {ours} and {pair[1]} {theirs}"]
        margins = [Quality(check).margin() for check in rule.quality if _pair(check) == pair]
        parts[0] += f", against a claim of {margins[0]}" if margins else ", with no margin set"
        costs: list[tuple[CostCheck, CheckResult]] = [
            each for each in zip(rule.cost, findings.checks, strict=False) if _pair(each[0]) == pair
        ]
        parts += (self._cost(check).ratio_in_words(result) for check, result in costs if check is not told)
        scored = zip(rule.checks, findings.checks, strict=True)
        limits = [each for each in scored if isinstance(each[0], LimitCheck) and each[0].arm == pair[0]]
        parts += (self.of(check).finding(result) for check, result in limits if check is not told)
        tokens = [getattr(totals[name], self.token_measure) for name in pair]
        if not (costs or limits) and tokens[1] and not any(totals[name].unanswered for name in pair):
            parts.append(
                f"{pair[0]} took {rounded(Fraction(*tokens), 2, [Fraction(1)])} times {pair[1]}'s "
                f"{MEASURES[self.token_measure]}, with no limit set"
            )
        return "; ".join(parts) + "."


def _pair(check: Any) -> tuple[str, str]:
    return check.arm, check.baseline
