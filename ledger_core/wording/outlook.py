"""What a plan commits its author to, and whether it can pass."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from statistics import fmean
from typing import NamedTuple

from ledger_core import wording
from ledger_core.rules import power
from ledger_core.rules.comparison import chances, places_by_tag
from ledger_core.rules.logged import Logged
from ledger_core.rules.params import params_of_arm
from ledger_core.rules.power import ENOUGH, Rehearsed, Spread
from ledger_core.schema.plan import MOST_QUESTIONS, Arm, Plan
from ledger_core.schema.rule import CostCheck, LimitCheck, QualityCheck, Rule
from ledger_core.wire.registry import PROVIDERS
from ledger_core.wording import sizes
from ledger_core.wording.candidates import arms_behind, told_once
from ledger_core.wording.figures import counted
from ledger_core.wording.rule import RuleWording

_DISAGREEMENTS = (0.05, 0.1, 0.2)
_SIGMAS = (0.2, 0.3, 0.5)
_SHARES_OF_THE_THRESHOLD = (0.5, 0.75, 0.9)
_LEAD_OVER_THE_MARGIN = 0.1
_WHAT_MOVES_THE_SPREAD = ("arms", "model", "grader", "judge", "samples")


class Case(NamedTuple):
    supposing: str
    chance: float
    """Of a pass on the plan's questions."""
    needed: int | None
    """Units for enough power, if an experiment can have so many."""
    whose: str = ""
    """The candidate, where each has a row."""


class Forecast(NamedTuple):
    kind: str
    check: CostCheck | QualityCheck
    premise: str
    cases: list[Case]

    @property
    def typical(self) -> Case:
        return self.cases[len(self.cases) // 2]


@dataclass(frozen=True)
class Outlook:
    plan: Plan
    questions: int | None = None
    clusters: Sequence[int] = ()
    """Of the question file. With another number of `questions`, the rest are taken to be like them."""
    difference: float | None = None
    """In mean score, that the author expects."""
    rehearsal: Rehearsed | None = None
    attempt: int = 1
    tags: Sequence[Sequence[str]] = ()
    """Of each question in the file."""
    logs: Logged | None = None

    def lines(self) -> list[str]:
        plan, rule = self.plan, RuleWording(self.plan, attempt=self.attempt, tags=[*places_by_tag(self.tags)])
        sections = {
            "Arms": [
                f"{arm.name}: {_settings(arm)}, may reuse {arm.cache}. {arm.description}" for arm in plan.arms
            ],
            "The rule": rule.sentences() + rule.corrections(),
            "Shown with the label": [*wording.caveats(plan), *wording.weaknesses(rule.as_a_whole)],
            "Prices": [*wording.rates(plan)],
            "Predictions": [
                wording.prediction_sentence(each, None, plan.currency) for each in plan.predictions
            ],
            "Power: the chance of a pass": self.power_lines(),
        }
        texts = "published" if plan.publish_texts else "private"
        lines = [
            f"{plan.name}: {plan.question}",
            f"The claim: {rule.claim(self._units)}",
            f"Graded by {_grader(plan)}. Texts are {texts}.",
        ]
        for title, sentences in sections.items():
            if sentences:
                lines += ["", title, *(f"  {sentence.rstrip()}" for sentence in sentences)]
        if self._forecasts and not self.questions:
            lines += ["", "Give --questions N for the power at your own number of questions."]
        return [*lines, "", *warnings] if (warnings := self.warnings()) else lines

    def power_lines(self) -> list[str]:
        lines, on = [], f", on {self._amount(self._units, self.questions)}" if self.questions else ""
        for kind, check, premise, cases in self._forecasts:
            lines.append(f"{kind.title()} of {check.arm} against {check.baseline}{on}, {premise}:")
            for supposing, chance, needed, whose in cases:
                needs = f"needs {self._amount(needed)} for" if needed else "cannot reach"
                start = f"{whose}: " * bool(whose) + f"{chance:.0%} " * bool(on)
                lines.append(f"  {start}if {supposing}; {needs} {ENOUGH:.0%}")
        is_one_kind = len(self._rule.candidates) == 1
        for arm, least in self._leasts:
            lines.append(least.sentence if is_one_kind else f"{least.sentence.removesuffix('.')} ({arm}).")
        return [*lines, self._need()] if lines else []

    def warnings(self) -> list[str]:
        return [f"Warning: {warning}" for warning in dict.fromkeys(self._warnings())]

    def _need(self) -> str:
        """For every check that must pass, and those of the likeliest arm in `any_of`."""
        rivals = self.plan.rule.any_of
        needs = [(each.check.arm, each.typical.needed or math.inf) for each in self._forecasts]
        needs += [(arm, least.units) for arm, least in self._leasts]
        most = min(
            max((n for arm, n in needs if arm == rival or arm not in rivals), default=2)
            for rival in rivals or [""]
        )
        basis = " (by the middle rows)" if any(len(each.cases) > 1 for each in self._forecasts) else ""
        if most == math.inf:
            return f"No experiment is large enough for this rule{basis}."
        return f"The rule needs {self._amount(int(most))}{basis}."

    def _amount(self, units: int, questions: int | None = None) -> str:
        if not self.clusters:
            return counted(units, "question")
        questions = questions or math.ceil(round(units * self._mean_size, 6))
        return f"{counted(questions, 'question')} in {counted(units, 'cluster')}"

    @cached_property
    def _sizes(self) -> list[int]:
        return list(Counter(self.clusters).values()) or [1]

    @cached_property
    def _mean_size(self) -> float:
        return fmean(self._sizes)

    @property
    def _units(self) -> int:
        return max(1, round(self.questions / self._mean_size)) if self.questions else 0

    @cached_property
    def _rule(self) -> Rule:
        return told_once(self.plan.rule)

    @cached_property
    def _forecasts(self) -> list[Forecast]:
        costs = [] if self.plan.is_one_stream else self._rule.cost
        return [self._forecast(check) for check in (*self._rule.quality, *costs)]  # type: ignore[arg-type]

    def _forecast(self, check: CostCheck | QualityCheck) -> Forecast:
        """One for all the candidates. A rehearsal or logs tell them apart, so each then has a row."""
        arms = arms_behind(check.arm, self.plan.rule)
        if not (self.rehearsal or self.logs) or len(arms) == 1:
            return self._quality(check) if isinstance(check, QualityCheck) else self._cost(check)
        own = {arm: self._forecast(check.model_copy(update={"arm": arm})) for arm in arms}
        rows = (each.typical._replace(whose=arm) for arm, each in own.items())
        premise = own[arms[0]].premise.replace(f"supposing {arms[0]} ", f"supposing {check.arm} ")
        return Forecast(
            own[arms[0]].kind, check, premise, sorted(rows, key=lambda row: row.needed or math.inf)
        )

    @cached_property
    def _leasts(self) -> list[tuple[str, sizes.Least]]:
        """With the arm of each."""
        noun, found = "cluster" if self.clusters else "question", []
        for limit in (each for each in self._rule.limit if each.percentile):
            found.append(
                (limit.arm, sizes.for_a_percentile(limit, self._alpha(limit.arm, "0.9"), self._units, noun))
            )
        for check in self._rule.tags:
            alpha = self._alpha(check.arm, check.confidence)
            found.append((check.arm, sizes.for_each_tag(check, alpha, self.tags, self.clusters, noun)))
        return found

    def _case(self, supposing: str, chance: Callable[[int], float]) -> Case:
        needed = power.units_needed(chance)
        is_possible = needed and needed * self._mean_size <= MOST_QUESTIONS
        return Case(supposing, chance(self._units) if self._units else 0, needed if is_possible else None)

    def _alpha(self, arm: str, confidence: str) -> float:
        rule = self.plan.rule
        return (1 - float(confidence)) / 2 / chances(rule, arms_behind(arm, rule)[0], self.attempt)

    def _rehearsed(self, check: CostCheck | QualityCheck) -> str:
        answered = self.rehearsal.answered_by((check.arm, check.baseline)) if self.rehearsal else ()
        return f"as in the rehearsal on {counted(len(answered), 'question')}"

    def _quality(self, check: QualityCheck) -> Forecast:
        delta = self.difference
        if delta is None:
            delta = min(1, float(check.margin) + _LEAD_OVER_THE_MARGIN) if check.claim == "better" else 0
        lead = f"{check.arm} is {abs(delta) * 100:g} points {'better' if delta > 0 else 'worse'}"
        cases = [self._case(*each) for each in self._quality_cases(check, delta)]
        return Forecast("quality", check, f"supposing {lead if delta else 'the arms are equal'}", cases)

    def _quality_cases(self, check: QualityCheck, delta: float) -> list[tuple[str, Callable[[int], float]]]:
        alpha, size_ratio = self._alpha(check.arm, check.confidence), max(self._sizes) / self._mean_size

        def at(sigma: float) -> Callable[[int], float]:
            return partial(
                power.quality_power, check, spread=Spread(delta, sigma), alpha=alpha, size_ratio=size_ratio
            )

        if measured := self._measured(check):
            # Neither source records clusters, so suppose the worst: that a cluster's questions go together.
            sigma, source = measured
            widening = math.sqrt(fmean(size**2 for size in self._sizes)) / self._mean_size
            return [(f"σ is {sigma:.2f}, {source}", at(sigma * widening))]
        if self.plan.judge or self.plan.samples > 1 or self.clusters:
            return [(f"σ is {sigma}", at(sigma)) for sigma in _SIGMAS]
        shares = (min(1, share + abs(delta)) for share in _DISAGREEMENTS)
        return [(f"they disagree on {share:.0%}", at(math.sqrt(share - delta**2))) for share in shares]

    def _measured(self, check: QualityCheck) -> tuple[float, str] | None:
        """σ, and where it is from. One of 0 only shows that too few questions were asked."""
        if self.rehearsal and (sigma := self.rehearsal.quality_spread(check).sigma):
            return sigma, self._rehearsed(check)
        if self.logs and (logged := self.logs.quality(check)).sigma:
            on = counted(logged.questions, "question")
            alone = f"as for two arms that err independently, each like the one log of {on}"
            return logged.sigma, f"as between the logs on {on}" if logged.is_paired else alone
        return None

    def _cost(self, check: CostCheck) -> Forecast:
        alpha, limit, rehearsal = self._alpha(check.arm, "0.9"), float(check.pass_at_most), self.rehearsal
        measured = "supposing no question costs more than the dearest there, or the cap"
        if rehearsal:

            def chance(n: int) -> float:
                return power.power(n, rehearsal.cost_spread(check, n, self._mean_size), 0, alpha)

            return Forecast(
                "cost", check, measured, [self._case(f"costs are {self._rehearsed(check)}", chance)]
            )
        if self.logs and (spread := self.logs.cost(check, self._mean_size)):
            logged = partial(power.power, spread=spread, margin=0, alpha=alpha)
            return Forecast("cost", check, measured, [self._case("costs are as in the logs", logged)])
        cases = [
            self._case(
                f"the true ratio is {share * limit:.2g}",
                partial(power.power, spread=Spread((1 - share) * limit / 2, 0.1), margin=0, alpha=alpha),
            )
            for share in _SHARES_OF_THE_THRESHOLD
        ]
        dearest = "the cap" if check.cap else "the dearest question"
        return Forecast(
            "cost", check, f"supposing {check.baseline} costs half of {dearest} and σ is a tenth of it", cases
        )

    def _warnings(self) -> Iterator[str]:
        yield from (least.warning for _, least in self._leasts if least.warning)
        for cost in self._rule.cost:
            if Decimal(cost.pass_at_most) == 0:
                yield f"the cost check can hardly pass: {cost.arm} would have to cost nothing."
        yield from self._risks_of_a_lost_call()
        for floor in self._rule.floor:
            if Decimal(floor.at_least) == 0:
                yield f"the floor on {floor.arm} is 0, so it can never be missed."
            elif Decimal(floor.at_least) == 1:
                yield f"the floor can hardly pass: one wrong answer by {floor.arm} misses it."
        for each in self._forecasts if self.questions else ():
            # Nothing in a plan with no cap tells how its costs vary, so that forecast is only a guide.
            is_a_guess = isinstance(each.check, CostCheck) and not (
                each.check.cap or self._has_costs(each.check)
            )
            if each.typical.chance < 0.5 and not is_a_guess:
                yield (
                    f"the {each.kind} check can hardly pass ({each.typical.chance:.0%} if "
                    f"{each.typical.supposing}). Ask more questions, or claim less."
                )
        if self.rehearsal:
            yield from self._doubts_of(self.rehearsal)
        for check in self.plan.rule.quality if self.logs else ():
            if not self._measured(check):
                yield f"the logs' scores never varied, so they give no σ for {check.arm}."

    def _has_costs(self, check: CostCheck) -> bool:
        of_one_arm = check.model_copy(update={"arm": arms_behind(check.arm, self.plan.rule)[0]})
        return bool(self.rehearsal or (self.logs and self.logs.cost(of_one_arm, self._mean_size)))

    def _risks_of_a_lost_call(self) -> Iterator[str]:
        plan = self.plan
        uncapped: list[CostCheck | LimitCheck] = (
            [] if plan.is_one_stream else [check for check in plan.rule.cost if check.cap is None]
        )
        uncapped += [check for check in plan.rule.limit if not (check.cap or check.percentile)]
        unlimited = [
            arm.name
            for arm in plan.arms
            if not PROVIDERS[plan.server.wire].has_limit(params_of_arm(plan, arm))
        ]
        if arms := dict.fromkeys(
            each.arm for each in uncapped if each.measure != "time" and each.arm in unlimited
        ):
            yield (
                f"the plan sets no token limit for {', '.join(arms)}. If a call that has none times out or "
                "is cut short by a crash, nothing bounds its cost, and the cost check cannot pass. "
                "Set max_tokens under [run]."
            )
        if any(each.measure == "time" for each in uncapped):
            yield "the check on time has no cap, so it cannot pass if one of its arm's calls is lost."

    def _doubts_of(self, rehearsal: Rehearsed) -> Iterator[str]:
        then, now = rehearsal.plan.model_dump(), self.plan.model_dump()
        if changed := [key for key in _WHAT_MOVES_THE_SPREAD if then[key] != now[key]]:
            yield f"the plan's {', '.join(changed)} changed after the rehearsal, so its spread may not hold."
        for check in self.plan.rule.quality:
            if not rehearsal.quality_spread(check).sigma:
                yield f"{check.arm}'s rehearsed lead over {check.baseline} never varied, so it gives no σ."


def _grader(plan: Plan) -> str:
    if plan.scorer:
        return f"Inspect's scorer {plan.scorer.name}" if plan.scorer.name else "the task's scorer, in Inspect"
    return shlex.join(plan.script.command) if plan.script else plan.grader


def _settings(arm: Arm) -> str:
    """So that an author sees how a grid was read."""
    parts = {"to": arm.model, "with": arm.params, "given": arm.task_args, "from": arm.git_ref}
    return " ".join([arm.kind, *(f"{word} {value}" for word, value in parts.items() if value)])
