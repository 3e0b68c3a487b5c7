"""Whether one plan tries again what another tried, and whether it asks less."""

from collections.abc import Iterator
from decimal import Decimal

from ledger_core.schema import rule
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import without_texts

_HIGHER_IS_LOOSER = ("pass_at_most", "pass_by", "at_most")
_TAKE_ONE_ANSWER = ("answer/", "numbers/", "choice/")
_LOWER_IS_LOOSER = ("confidence", "at_least", "cap", "percentile")


def has_the_same_arms_and_rule(plan: Plan, earlier: Plan) -> bool:
    """Whatever the arms are called, where the plan itself says what they do."""
    plan = _as_hidden_as(earlier, plan)
    ours, theirs = (
        {(*_arms(of, check), *_terms(check)) for check in of.rule.checks} for of in (plan, earlier)
    )
    return ours == theirs


def has_the_same_name_or_rule(plan: Plan, earlier: Plan) -> bool:
    """All that is left to go by where private texts cannot be compared."""
    ours, theirs = ({_terms(check) for check in of.rule.checks} for of in (plan, earlier))
    return (plan.series or plan.name) == (earlier.series or earlier.name) or ours == theirs


def loosenings(plan: Plan, earlier: Plan, *, has_passed: bool) -> Iterator[str]:
    """Each check of the earlier plan that this one drops or eases."""
    plan = _as_hidden_as(earlier, plan)
    is_lenient_now = plan.grader.startswith("contains/") and earlier.grader.startswith(_TAKE_ONE_ANSWER)
    if is_lenient_now and not has_passed:
        yield f"grader: {plan.grader} passes hedged replies, which {earlier.grader} did not"
    for old in earlier.rule.checks:
        is_still_tested = any(_is_of_the_same_arms(plan, new, earlier, old) for new in plan.rule.checks)
        like = [new for new in plan.rule.checks if _kind(new) == _kind(old)]
        if is_still_tested:
            like = [new for new in like if _is_of_the_same_arms(plan, new, earlier, old)]
        elif has_passed:
            continue
        else:  # Other arms may be put to another test, but not to an easier form of one that failed.
            like = [new for new in like if getattr(new, "claim", None) == getattr(old, "claim", None)]
        eased = [list(_eased(new, old)) for new in like]
        if is_still_tested and not like:
            yield f"it has no {' on '.join(filter(None, _kind(old)))} check of {old.arm}"
        elif eased and all(eased):
            place = "quality" if isinstance(old, rule.TagCheck) else _kind(old)[0]
            yield from (f"rule.{place}: {each}" for each in eased[0])
        elif (
            is_still_tested
            and old.arm not in earlier.rule.any_of
            and all(new.arm in plan.rule.any_of for new in like)
        ):
            yield f"rule.any_of: {like[0].arm} no longer has to pass"


def _as_hidden_as(earlier: Plan, plan: Plan) -> Plan:
    """A text that cannot be read may be the same."""
    return without_texts(plan) if earlier.private else plan


def _terms(check: rule.Check) -> tuple[object, ...]:
    return _kind(check), *check.model_dump(exclude={"arm", "baseline", "method", "measure"}).items()


def _eased(new: rule.Check, old: rule.Check) -> Iterator[str]:
    if isinstance(new, rule.QualityCheck) and isinstance(old, rule.QualityCheck):
        is_one_sided_now = old.claim == "equivalent" != new.claim
        if is_one_sided_now or _least_difference(new) < _least_difference(old):
            yield f"{new.claim} with a margin of {new.margin}, where it was {old.claim} with {old.margin}"
    if isinstance(new, rule.TagCheck) and isinstance(old, rule.TagCheck):
        was_narrower = Decimal(old.margin) < Decimal(new.margin)
        yield from [f"each_tag is {new.margin}, where it was {old.margin}"] * was_narrower
    if getattr(new, "percentile", None) and not getattr(old, "percentile", None):
        yield "it is on a percentile, where it was on the mean"
    for key in (*_HIGHER_IS_LOOSER, *_LOWER_IS_LOOSER):
        now, was = (Decimal(getattr(each, key, None) or 0) for each in (new, old))
        if now > was if key in _HIGHER_IS_LOOSER else now < was:
            yield f"{key} is {getattr(new, key) or 'left out'}, where it was {was}"


def _least_difference(check: rule.QualityCheck) -> Decimal:
    return Decimal(check.margin) * (1 if check.claim == "better" else -1)


def _kind(check: rule.Check) -> tuple[str, str]:
    """With its measure. Either count of tokens stands for the other, since their default has changed."""
    measure = getattr(check, "measure", "").removeprefix("processed_")
    return type(check).__name__.removesuffix("Check").lower(), measure


def _is_of_the_same_arms(plan: Plan, new: rule.Check, earlier: Plan, old: rule.Check) -> bool:
    return _names(new) == _names(old) or _arms(plan, new) == _arms(earlier, old)


def _names(check: rule.Check) -> list[str]:
    return [check.arm, check.baseline] if hasattr(check, "baseline") else [check.arm]


def _arms(plan: Plan, check: rule.Check) -> list[str]:
    """What each of the check's arms is. Of the author's own agent a plan knows only the name."""
    by_name = {arm.name: arm.model_copy(update={"model": arm.model or plan.model.name}) for arm in plan.arms}
    return [
        arm.model_dump_json(exclude={"description"} if arm.kind == "own" else {"description", "name"})
        for arm in map(by_name.__getitem__, _names(check))
    ]
