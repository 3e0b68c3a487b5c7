"""A plan's `[grid]`, written out as arms."""

import math
import re
from collections import Counter
from itertools import product
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.schema.plan import MOST_ARMS

_AXES = ("model", "system", "system_file", "template", "params", "task_args")
"""In the order in which they name an arm."""
_PARAMS_THAT_ARE_TABLES = {
    *("response_format", "reasoning", "thinking", "text", "tool_choice", "logit_bias", "metadata"),
    *("output_config", "extra_body", "options", "format", "structured_outputs", "chat_template_kwargs"),
    *("generation_config", "generationConfig", "thinking_config", "thinkingConfig"),
    *("provider", "web_search_options"),
}
_PARAMS_THAT_ARE_LISTS = {"stop", "stop_sequences", "stopSequences", "tools", "betas", "safety_settings"}
_NAMED_SETS = (
    "Give each arm's as a named set: params = { cold = { temperature = 0 }, warm = { temperature = 1 } }"
)
Axis = dict[str, Any]
"""Each value by its part of an arm's name. One that every arm shares has the name ""."""


def arms_of(grid: object, is_inspects: bool) -> list[dict[str, Any]]:
    if not isinstance(grid, dict) or not grid:
        raise BadInput('grid: must be a table, such as { model = ["big", "small"] }')
    for key in grid.keys() - _AXES:
        raise BadInput(f"grid.{key}: unknown key (known: {', '.join(_AXES)})")
    axes = {key: _axis(key, grid[key]) for key in _AXES if key in grid}
    if (count := math.prod(map(len, axes.values()))) > MOST_ARMS:
        raise BadInput(f"grid: makes {count:,} arms, and the limit is {MOST_ARMS}")
    if not any(name for axis in axes.values() for name in axis):
        raise BadInput("grid: varies nothing. Give a list of models, or a table of named prompts or params")
    return [
        {
            "name": "-".join(name for name, _ in chosen if name),
            "kind": "inspect" if is_inspects else "prompt",
            **{key: value for key, (_, value) in zip(axes, chosen, strict=True)},
        }
        for chosen in product(*(axis.items() for axis in axes.values()))
    ]


def _axis(key: str, given: Any) -> Axis:
    if given in ([], {}):
        raise BadInput(f"grid.{key}: is empty")
    if key == "model" and isinstance(given, list):
        return _models(given)
    if isinstance(given, list):
        raise BadInput(f"grid.{key}: name each, since they name the arms: {key} = {{ a = ..., b = ... }}")
    if not isinstance(given, dict) or (key == "params" and _are_params(given)):
        return {"": given}
    return _task_args(given) if key == "task_args" else given


def _task_args(given: dict[str, Any]) -> Axis:
    """Named sets, if each value is a table. A lone table, or a list, could be an argument's own value."""
    tables = [name for name, value in given.items() if isinstance(value, dict)]
    if len(tables) == len(given) > 1:
        return given
    for name in (name for name, value in given.items() if isinstance(value, dict | list)):
        raise BadInput(
            f"grid.task_args: {name} could be one argument's value, or several arms'. Give each arm's as a "
            "named set: task_args = { plain = { cot = false }, steps = { cot = true } }"
        )
    return {"": given}


def _models(models: list[Any]) -> Axis:
    if not all(isinstance(model, str) for model in models):
        raise BadInput("grid.model: each must be text in quotes")
    names = [re.sub(r"[^\w.+-]+", "-", model.rpartition("/")[2]).strip("-") for model in models]
    for name, count in Counter(names).items():
        if count > 1:
            raise BadInput(
                f"grid.model: {count} models would be named {name}. "
                'Name them yourself: model = { a = "...", b = "..." }'
            )
    return dict(zip(names, models, strict=True))


def _are_params(given: dict[str, Any]) -> bool:
    """And not named sets of them."""
    for name, value in given.items():
        if isinstance(value, list) and name not in _PARAMS_THAT_ARE_LISTS:
            raise BadInput(f"grid.params: {name} would be sent as that very list. {_NAMED_SETS}")
    tables = {name for name, value in given.items() if isinstance(value, dict)}
    if tables <= _PARAMS_THAT_ARE_TABLES:
        if len(tables) == len(given) > 1:
            raise BadInput(
                f"grid.params: {' and '.join(given)} could be parameters, or sets of them. {_NAMED_SETS}"
            )
        return True
    if len(tables) < len(given):
        raise BadInput(
            f"grid.params: {min(tables - _PARAMS_THAT_ARE_TABLES)} could be a parameter, or a set of them. "
            + _NAMED_SETS
        )
    return False
