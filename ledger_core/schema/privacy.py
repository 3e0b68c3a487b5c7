"""What a private plan and its data keep out of their events, and how a holder of the texts puts it back."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from ledger_core.schema.events import DataRecorded
from ledger_core.schema.fields import Prose, Text
from ledger_core.schema.plan import Plan

Read = Callable[[Text], str | None]
"""Puts a recorded text together. None if it is out of reach."""

PRIVATE = "(private)"
_SHAPE_A_RUN = (
    *("arms.system", "arms.system_file", "arms.params", "arms.command"),
    *("judge.rubric", "judge.params", "agents.contract", "tool_hosts"),
    *("arms.template", "script.command"),
    *("arms.task_args", "data.inspect_task", "scorer.name"),
)
_OTHERS = (
    *("background", "arms.description", "predictions.note", "run.trial"),
    *(f"data.columns.{key}" for key in ("question", "answer", "id", "tags", "cluster")),
    *("data.template", "data.columns.files", "data.columns.image", "data.columns.choices"),
)
_TAGS = TypeAdapter(list[Prose])


class _Place(NamedTuple):
    path: str
    table: dict[str, Any]
    key: str

    @property
    def stand_in(self) -> str | list[str]:
        """Valid where it stands, so that every reader can treat the plan as any other."""
        if self.key in ("params", "task_args"):
            return json.dumps({PRIVATE: True})
        return [PRIVATE] if isinstance(self.table[self.key], list) else PRIVATE


def veiled(plan: Plan, hide: Callable[[str], Text]) -> Plan:
    """With a stand-in for each of the author's texts, which `hide` is given as one."""
    values, texts = plan.model_dump(), []
    for place in _places(values):
        texts.append(place.table[place.key])
        place.table[place.key] = place.stand_in
    return Plan.model_validate({**values, "private": hide(json.dumps(texts))}) if texts else plan


def without_texts(plan: Plan) -> Plan:
    """To compare it with a plan whose texts cannot be read."""
    return veiled(plan, lambda _: [])


def unveiled(plan: Plan, read: Read) -> Plan:
    """As its author wrote it, if its texts can be read and fit. They can change nothing that was public."""
    if plan.private is None or (text := read(plan.private)) is None:
        return plan
    values = plan.model_dump(exclude={"private"})
    with suppress(ValueError, TypeError, RecursionError):
        for place, value in zip(_places(values), json.loads(text), strict=True):
            place.table[place.key] = value
        return Plan.model_validate(values)
    return plan


def stand_ins(plan: Plan) -> list[str]:
    """The keys that hold a stand-in, where a run needs the text itself."""
    places = _places(plan.model_dump(), _SHAPE_A_RUN)
    return list(dict.fromkeys(each.path for each in places if each.table[each.key] == each.stand_in))


def numbered_tags(tags: Sequence[Sequence[str]]) -> tuple[list[list[str]], str]:
    """Each question's tags by number, and the JSON of their names."""
    names = list(dict.fromkeys(tag for some in tags for tag in some))
    numbers = _numbers(names)
    return [[numbers[tag] for tag in some] for some in tags], json.dumps(names)


def with_named_tags(data: DataRecorded, read: Read) -> DataRecorded:
    """Unchanged unless the names can be read, and there is one for each number."""
    if data.tag_names is None or (text := read(data.tag_names)) is None:
        return data
    with suppress(ValueError, KeyError):
        names = {number: name for name, number in _numbers(_TAGS.validate_json(text)).items()}
        tags = [[names[tag] for tag in some] for some in data.tags]
        return data.model_copy(update={"tags": tags, "tag_names": None})
    return data


def _numbers(names: Sequence[str]) -> dict[str, str]:
    return {name: f"tag {number}" for number, name in enumerate(names, 1)}


def _places(values: dict[str, Any], paths: Sequence[str] = (*_SHAPE_A_RUN, *_OTHERS)) -> Iterator[_Place]:
    """Those that hold something. Their order is part of the format."""
    for path in paths:
        *parents, key = path.split(".")
        tables = [values]
        for parent in parents:
            found = [table[parent] for table in tables if table.get(parent)]
            tables = [table for each in found for table in (each if isinstance(each, list) else [each])]
        yield from (_Place(path, table, key) for table in tables if table.get(key))
