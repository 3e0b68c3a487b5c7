"""What differs between two runs of a series, so that their figures or labels do not compare.

An arm's files and prompts are not among these: they are what a series is there to follow.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ledger_core.reading.experiment import ExperimentView
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import PRIVATE

_OF_A_PLAN: dict[str, Callable[[Plan], object]] = {
    "the rule": lambda plan: (plan.rule.checks, plan.rule.any_of),
    "the grader": lambda plan: (plan.grader, plan.judge_model, plan.judge and plan.judge.scale),
    "the arms": lambda plan: {(arm.name, arm.kind, arm.model or plan.model.name) for arm in plan.arms},
}


class Changes(NamedTuple):
    certain: list[str]
    may_have_other_questions: bool
    """Where they are private, and their digests cannot be compared."""


@lru_cache(maxsize=1024)
def changes(before: ExperimentView, after: ExperimentView) -> Changes:
    """Kept, since it reads every question, and a page draws the same runs again and again."""
    is_the_same = _has_the_same_questions(before, after)
    found = ["the questions"] * (is_the_same is False)
    found += (what for what, part in _OF_A_PLAN.items() if part(before.plan) != part(after.plan))
    rubrics = {each.plan.judge.rubric for each in (before, after) if each.plan.judge} - {PRIVATE}
    if len(rubrics) > 1 and "the grader" not in found:
        found.append("the grader")
    if (before.plan.currency, bool(before.plan.prices)) != (after.plan.currency, bool(after.plan.prices)):
        found.append("the currency")
    elif any(_rates(before.plan, model) != _rates(after.plan, model) for model in _models(before, after)):
        found.append("the prices")
    return Changes(found, is_the_same is None)


def _has_the_same_questions(before: ExperimentView, after: ExperimentView) -> bool | None:
    if before.questions != after.questions:
        return False
    ours, theirs = _as_read(before), _as_read(after)
    if ours and theirs:
        return ours == theirs and before.asked.by_text == after.asked.by_text  # Those take in images too.
    if before.asked.by_digest & after.asked.by_digest:
        return before.asked.by_digest == after.asked.by_digest
    return False if _digests_key(before) and _digests_key(before) == _digests_key(after) else None


def _as_read(view: ExperimentView) -> set[tuple[str | None, str | None]] | None:
    """With their expected answers. None unless all can be read."""
    found = {(view.asked.text(n), view.asked.expected(n)) for n in range(1, view.questions + 1)}
    return None if any(None in each for each in found) else found


def _digests_key(view: ExperimentView) -> str | None:
    """Under one writer's key a private question has one digest, unless it quotes files."""
    has_digests = view.asked.by_digest and view.data and not view.data.files
    return view.freeze.signer if view.freeze and has_digests else None


def _models(before: ExperimentView, after: ExperimentView) -> set[str]:
    return {*before.plan.models} & {*after.plan.models}


def _rates(plan: Plan, model: str) -> object:
    price = plan.price_of(model)
    return price and price.model_dump(exclude={"model", "source"})
