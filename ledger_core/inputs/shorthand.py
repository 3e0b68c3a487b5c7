"""Writes out what a plan's file may say briefly, since a signed plan states every arm and every check."""

import re
from collections.abc import Iterable
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.inputs.grid import arms_of

Values = dict[str, Any]
_COMPARISONS = ("cost", "quality", "crossing", "isolation")
_CHECKS = (*_COMPARISONS, "floor", "limit")


def written_out(values: Values) -> Values:
    """What is of the wrong type is left for the plan's model to refuse."""
    values = dict(values)
    if isinstance(server := values.get("server", {}), dict):
        values["server"] = {"kind": "other", **server}
    is_inspects = any("inspect_task" in data for data in tables_in(values.get("data")))
    values |= _grader(values, is_inspects)
    if isinstance(series := values.get("series"), bool):
        values["series"] = values.get("name") if series else None
    elif series not in (None, values.get("name")):
        raise BadInput("series: must be true or false. A series has the name of its plan")
    if "grid" in values:
        values["arms"] = [*tables_in(values.get("arms")), *arms_of(values.pop("grid"), is_inspects)]
    if is_inspects and isinstance(listed := values.get("arms"), list):
        values["arms"] = [{"kind": "inspect", **arm} if isinstance(arm, dict) else arm for arm in listed]
    arms = tables_in(values.get("arms"))
    is_named_by_all = arms and all(isinstance(arm.get("model"), str) for arm in arms)
    if is_named_by_all and isinstance(model := values.get("model", {}), dict):
        values["model"] = {"name": arms[0]["model"], **model}
    names = [arm.get("name") for arm in arms]
    if (
        isinstance(rule := values.get("rule"), dict)
        and names
        and all(isinstance(each, str) for each in names)
    ):
        values["rule"] = _of_every_arm(rule, list(map(str, names)))
    return values


def as_written(mistakes: Iterable[str], values: Values) -> list[str]:
    """Each once, and at its place in the file."""
    listed = len(tables_in(values.get("arms")))
    rule = values["rule"] if isinstance(values.get("rule"), dict) else {}
    repeated = [kind for kind in _CHECKS if any("arm" not in check for check in tables_in(rule.get(kind)))]

    def place(found: re.Match[str]) -> str:
        if found[1] == "arms":
            return "grid" if "grid" in values and int(found[2]) > listed else found[0]
        return found[1] if found[1].removeprefix("rule.") in repeated else found[0]

    placed = (re.sub(r"^(arms|rule\.\w+)\[(\d+)\]", place, mistake) for mistake in mistakes)
    placed = (re.sub(r"^rule\.\w+: unknown key \(known: ", r"\g<0>baseline, ", mistake) for mistake in placed)
    placed = (re.sub(r"^scorer\b(.*?)\bname\b", r"scorer\1scorer", mistake) for mistake in placed)
    if values.get("series") is True:
        placed = (re.sub(r"^series\b", "name", mistake) for mistake in placed)
    return list(dict.fromkeys(re.sub(r"^(script|scorer)\b", "grader", mistake) for mistake in placed))


def tables_in(value: object) -> list[Values]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _grader(values: Values, is_inspects: bool) -> Values:
    grader = values.get("grader")
    if isinstance(grader, dict) and ("scorer" in grader or (is_inspects and "command" not in grader)):
        scorer = {"name" if key == "scorer" else key: value for key, value in grader.items()}
        return {"grader": "inspect/1", "scorer": scorer}
    if isinstance(grader, dict):
        return {"grader": "script/1", "script": grader}
    if is_inspects and grader in (None, "inspect", "inspect/1"):
        return {"grader": "inspect/1", "scorer": values.get("scorer", {})}
    return {}


def _of_every_arm(written: Values, names: list[str]) -> Values:
    """A check that names no arm is made of each arm but the baseline, and any one of those may pass."""
    rule = dict(written)
    baseline = _baseline(rule, names)
    rule.pop("baseline", None)
    controls = [check.get("arm") for check in tables_in(rule.get("isolation"))]
    candidates = [name for name in names if name != baseline and name not in controls]
    is_of_each = False
    for kind in rule.keys() & _CHECKS:
        checks: list[Any] = []
        for check in rule[kind] if isinstance(rule[kind], list) else [rule[kind]]:
            if not isinstance(check, dict) or (baseline is None and "arm" in check):
                checks.append(check)
                continue
            check = {"baseline": baseline, **check} if kind in _COMPARISONS else check
            if "arm" in check or kind == "isolation":
                checks.append(check)
                continue
            if baseline is None and any(map(rule.get, _COMPARISONS)):
                raise BadInput(f'rule.{kind}: names no arm, so say baseline = "NAME" under [rule]')
            arms = [baseline, *candidates] if kind == "floor" and baseline else candidates
            checks += ({"arm": arm, **check} for arm in arms if arm != check.get("baseline"))
            is_of_each |= kind != "floor"
        rule[kind] = checks
    return {"any_of": candidates, **rule} if is_of_each and len(candidates) > 1 else rule


def _baseline(rule: Values, names: list[str]) -> str | None:
    """The rule's; or else the one that all its comparisons name."""
    if "baseline" in rule:
        if rule["baseline"] not in names:
            raise BadInput(
                f"rule.baseline: no arm is named {rule['baseline']} (the arms are {', '.join(names)})"
            )
        return str(rule["baseline"])
    named = [check.get("baseline") for kind in _COMPARISONS for check in tables_in(rule.get(kind))]
    return named[0] if named and named[0] in names and named.count(named[0]) == len(named) else None
