"""What follows from a label, in a plain sentence or two."""

from fractions import Fraction

from ledger_core.reading.experiment import ExperimentView
from ledger_core.rules.labels import bearing_on
from ledger_core.rules.versions import TODAY
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import FloorCheck, Rule
from ledger_core.wording.figures import listed


def what_follows(view: ExperimentView) -> str | None:
    """None until there is a label."""
    if view.label is None:
        return None
    if view.label == "NOT EVALUABLE":
        return f"Decide nothing from this run: {_why_not(view)}."
    if today := view.label_today:
        by = "with every attempt counted" if view.rule_version == TODAY else "by today's rule"
        return f"Decide nothing from this label: {by}, it would be {today}."
    rule, candidates = view.plan.rule, view.candidates
    passed, failed, undecided = (
        [each.arm for each in candidates if each.label == label]
        for label in ("SUPPORTED", "NOT SUPPORTED", "UNINFORMATIVE")
    )
    if view.label == "SUPPORTED":
        return _go(view, passed)
    held = {arm: floors for arm in undecided if (floors := _only_baselines_floors(view, arm))}
    undecided = [arm for arm in undecided if arm not in held]
    found = [f"{_some(failed, rule)} failed a check"] if failed else []
    found += [f"the run cannot tell whether {listed(undecided, 'or')} would pass"] if undecided else []
    found += [f"{listed(passed)} passed, but the rule needs every part of the claim"] if passed else []
    if held:
        return _held_by_a_floor(view, held, found)
    return f"{_stay(rule, is_final=view.label == 'NOT SUPPORTED')}: {'; '.join(found)}."


def held_to_one_slot(plan: Plan) -> list[str]:
    return [arm.name for arm in plan.arms if (arm.kind, arm.cache) == ("generalist", "previous")]


def _why_not(view: ExperimentView) -> str:
    if view.disagreements or not (view.findings and view.findings.faults):
        return "the audit disagrees with the record"
    return view.findings.faults[0].removesuffix(".")


def _only_baselines_floors(view: ExperimentView, arm: str) -> list[FloorCheck]:
    """The floors that a baseline missed, if nothing else stops this candidate."""
    rule = view.plan.rule
    baselines = set(_baselines(rule, rule.candidates)) - {arm}
    scored = bearing_on(arm, view.findings) if view.findings else []
    missed = [check for check, result in scored if result.outcome != "pass"]
    floors = [check for check in missed if isinstance(check, FloorCheck) and check.arm in baselines]
    return floors if floors == missed else []


def _held_by_a_floor(view: ExperimentView, held: dict[str, list[FloorCheck]], others: list[str]) -> str:
    """To say "stay" here would be to keep the baseline because it is bad."""
    arms, floors = list(held), [floor for each in held.values() for floor in each]
    baselines = list(dict.fromkeys(floor.arm for floor in floors))
    passed = f"{listed(arms)} passed {'its' if len(arms) == 1 else 'their'} own checks"
    under = f"the baseline{'s' * (len(baselines) > 1)} {listed(baselines)} scored under the floor"
    found = "; ".join([f"{passed}, but {under}, which prevents a pass", *others])
    if all(
        sum(view.arms[each.arm].most_scores) >= Fraction(each.at_least) * view.questions for each in floors
    ):
        # A claim of "better" would count those answers as right, and so settle nothing.
        return f"{found}. Missing answers may be why the floor was missed: mend their cause, and run again."
    return f'{found}. To settle it, use a rule with claim = "better" and a floor on {listed(arms)} alone.'


def _stay(rule: Rule, *, is_final: bool) -> str:
    baselines = _baselines(rule, rule.candidates)
    if not baselines:
        return "Do not go ahead" if is_final else "Do not go ahead yet"
    return f"Stay with {listed(baselines, 'or')}{'' if is_final else ' for now'}"


def _some(arms: list[str], rule: Rule) -> str:
    return "every candidate" if len(arms) == len(rule.candidates) > 2 else listed(arms)


def _go(view: ExperimentView, passed: list[str]) -> str:
    rule = view.plan.rule
    baselines = _baselines(rule, passed)
    compared = {(check.arm, check.baseline) for check in rule.comparisons if check.arm in passed}
    if not baselines or not compared <= {(check.arm, check.baseline) for check in rule.quality}:
        return f"{listed(passed)} passed every check, which does not show that its answers are as good."
    if set(baselines) <= set(held_to_one_slot(view.plan)):
        return f"{listed(passed)} passed every check, but only against a generalist held to one cache slot."
    if any(caution.kind == "weak-rule" for caution in view.cautions):
        return f"{listed(passed)} passed every check, but the rule asks little: read its caution first."
    if len(passed) == 1:
        return f"{passed[0]} can replace {listed(baselines)}: it passed every check."
    if len(compared) < len(passed) * len(baselines):
        return f"{listed(passed)} can replace their baselines: each passed every check."
    cheapest = _cheapest(view, passed)
    return f"{listed(passed, 'or')} can replace {listed(baselines)}: each passed every check{cheapest}."


def _cheapest(view: ExperimentView, arms: list[str]) -> str:
    """Only where the rule asks for a saving in price, and every price is known."""
    each = {arm: view.arms[arm].per_answer for arm in arms}
    if not view.plan.rule.measures("price") or any(its.is_understated for its in each.values()):
        return ""
    least = min(its.means["price"] for its in each.values())
    cheapest = [arm for arm in arms if each[arm].means["price"] == least]
    return f", and {cheapest[0]} cost least" if len(cheapest) == 1 else ""


def _baselines(rule: Rule, arms: list[str]) -> list[str]:
    return list(dict.fromkeys(check.baseline for check in rule.comparisons if check.arm in arms))
