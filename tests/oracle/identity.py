"""Holds an identity to its plan, and to its freeze."""

from collections.abc import Iterator, Sequence

from ledger_core.schema.events import IdentityItem
from ledger_core.schema.plan import EarlierPlan, Plan

_MUST_BE_HASHED = {"model": ("weights", "tokenizer", "chat template"), "server": ("program",)}


def departures_from_plan(plan: Plan, identity: Sequence[IdentityItem]) -> Iterator[str]:
    items = _by_name(identity)
    planned = {
        "model name": plan.model.name,
        "model revision": plan.model.revision,
        "server kind": plan.server.kind,
    }
    for name, value in planned.items():
        found = items[name].value if name in items else "missing"
        if value is not None and found != value:
            yield f"the {name} is {found}, but the plan says {value}"
    for subject in plan.require_hashed:
        endings = [""] + [
            f" of {model}"
            for model in plan.models[1:]
            if not isinstance(plan, EarlierPlan) and (subject == "model" or f"model name of {model}" in items)
        ]
        for part in (name + ending for ending in endings for name in _MUST_BE_HASHED[subject]):
            item = items.get(f"{subject} {part}")
            if item is None or item.basis != "hashed":
                yield (
                    f"the plan requires a hashed {subject}, but its {part} was not hashed "
                    "(start the server with `science-engine serve`)"
                )


def changes(frozen: Sequence[IdentityItem], now: Sequence[IdentityItem]) -> Iterator[str]:
    def shown(item: IdentityItem | None) -> str:
        return "absent" if item is None else f"{item.value} ({item.basis})"

    before, after = _by_name(frozen), _by_name(now)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name} was frozen as {shown(before.get(name))} and is now {shown(after.get(name))}"


def _by_name(identity: Sequence[IdentityItem]) -> dict[str, IdentityItem]:
    return {f"{item.subject} {item.name}": item for item in identity}
