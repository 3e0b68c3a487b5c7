"""The ways to make an arm. Each module here that names a `DESIGN` is one, so a new design is one new file."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ledger_core.designs.base import Design
from ledger_core.errors import NeedsNewerRelease, Refused
from ledger_core.schema.plan import Arm, Plan

THE_GRADER = "the grader"


@cache
def by_kind() -> dict[str, Design]:
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    designs = (module.DESIGN for module in modules if hasattr(module, "DESIGN"))
    return {kind: design for design in designs for kind in design.kinds}


def of(plan: Plan) -> dict[str, Design]:
    """By arm."""
    for arm in plan.arms:
        if arm.kind not in by_kind():
            raise NeedsNewerRelease(f"an arm of kind {arm.kind!r} needs a newer release of science-engine")
    return {arm.name: by_kind()[arm.kind] for arm in plan.arms}


def mistakes(plan: Plan) -> list[str]:
    found: list[str] = []
    for number, arm in enumerate(plan.arms, 1):
        if design := by_kind().get(arm.kind):
            found += design.mistakes(plan, arm)
        else:
            found.append(f"arms[{number}].kind: must be one of {', '.join(by_kind())}")
    return list(dict.fromkeys(found))


def in_turn(plan: Plan) -> list[Arm]:
    """The order of its arms if they cannot be interleaved. Otherwise it is empty."""
    by_arm = of(plan)
    places = {arm.name: by_arm[arm.name].place_in_turn(arm) for arm in plan.arms}
    if set(places.values()) == {None}:
        return []
    return sorted(plan.arms, key=lambda arm: places[arm.name] or 0)


def commands_of(plan: Plan) -> dict[str, list[str]]:
    """By whose each is. No arm can have the grader's name."""
    by_arm = of(plan)
    commands = {arm.name: words for arm in plan.arms if (words := by_arm[arm.name].command(plan, arm))}
    return commands | ({THE_GRADER: plan.script.command} if plan.script else {})


def require_allowed(plan: Plan, allow_commands: bool) -> None:
    """A plan is data that strangers pass around."""
    commands = [f"{whose}: {command}" for whose, command in commands_of(plan).items()]
    if commands and not allow_commands:
        which = f"the Inspect task {plan.inspect_task}" if plan.inspect_task else "; ".join(commands)
        raise Refused(
            f"{plan.name} runs programs on this machine ({which}). "
            "If you trust them, give --allow-commands, or in Python allow_commands=True"
        )
