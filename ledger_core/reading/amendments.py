"""What each amendment changed."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import Any

from ledger_core.reading.experiment import ExperimentView
from ledger_core.rules.versions import TODAY
from ledger_core.schema.privacy import without_texts
from ledger_core.wording.figures import some_of

_LONGEST_VALUE = 80
_Values = dict[str, Any]


def amended(view: ExperimentView) -> Iterator[str]:
    for before, after in pairwise(view.history):
        plans, unseen = [before.plan, after.plan], []
        if (before.plan.private is None) != (after.plan.private is None):  # Or every text would seem new.
            plans = [without_texts(plan) for plan in plans]
            unseen = ["its texts cannot be compared, since one version's are private"]
        elif before.plan.private != after.plan.private:
            unseen = ["its private texts changed"]
        was, now = (plan.model_dump(exclude={"private"}) for plan in plans)
        found = _briefly(was, now) if view.rule_version == TODAY else plan_changes(was, now)
        changes = "; ".join([*found, *unseen])
        yield f"The plan was amended (“{after.reason}”): {changes or 'nothing that is recorded changed'}."


def _briefly(was: _Values, now: _Values) -> list[str]:
    """In a grid, one edit adds an arm with its price and its checks, or changes every candidate's check."""
    before, after = ([arm["name"] for arm in each["arms"]] for each in (was, now))
    added = [name for name in after if name not in before]
    removed = [name for name in before if name not in after]
    told = []
    if len(before) != len(after):
        was, now = _without(removed, was, now), _without(added, now, was)
        for names, how in ((added, "added"), (removed, "removed")):
            told += [f"arms were {how}, with their checks and prices: {some_of(names)}"] * bool(names)
    changes = list(plan_changes(was, now))
    alike = [re.sub(r"^(rule\.\w+|arms)\[\d+\]", r"\1", change) for change in changes]
    counts = Counter(alike)
    once = (
        each if counts[like] == 1 else f"{like}, in {counts[like]} places"
        for each, like in zip(changes, alike, strict=True)
    )
    return [*told, *dict.fromkeys(once)]


def _without(arms: list[str], plan: _Values, other: _Values) -> _Values:
    """Less these arms, and what concerns only them."""

    def is_kept(part: Any) -> bool:
        return (part if isinstance(part, str) else part["arm"]) not in arms

    rule = {
        key: [*filter(is_kept, value)] if isinstance(value, list) else value
        for key, value in plan["rule"].items()
    }
    gone = {arm["model"] for arm in plan["arms"] if arm["name"] in arms} - {None}
    gone -= {price["model"] for price in other["prices"]}
    return plan | {
        "arms": [arm for arm in plan["arms"] if arm["name"] not in arms],
        "prices": [price for price in plan["prices"] if price["model"] not in gone],
        "rule": rule,
    }


def plan_changes(before: Any, after: Any, place: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in after | before:
            yield from plan_changes(before.get(key), after.get(key), f"{place}.{key}" if place else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True), 1):
            yield from plan_changes(pair[0], pair[1], f"{place}[{number}]" if len(after) > 1 else place)
    elif before != after:
        pairs = zip(before, after, strict=False) if isinstance(before, str) and isinstance(after, str) else ()
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if same > _LONGEST_VALUE // 2:  # Or two long texts would look the same.
            before, after = (f"…{text[same - _LONGEST_VALUE // 4 :]}" for text in (before, after))
        yield f"{place} went from {_shown(before)} to {_shown(after)}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]" if value else "none"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} {_shown(each)}' for key, each in value.items() if each is not None)}}}"
    text = "none" if value is None else value if isinstance(value, str) else json.dumps(value)
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return f"“{text}”" if " " in text or not text else text
