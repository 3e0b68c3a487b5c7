"""Turns recorded data into its model, and pydantic's complaints into plain sentences."""

import re
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ledger_core.chain.event import Event
from ledger_core.errors import NeedsNewerRelease, Refused
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.events import EVENT_TYPES, EventData

_HOLD_A_RULE = {model.TYPE for model in (e.Preregistered, e.Amended, e.RehearsalStarted, e.Analysed)}
_EXPECTED = {
    "int_type": "a whole number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list",
    "model_type": "a table",
}


def model_for(event_type: str) -> type[EventData]:
    if event_type not in EVENT_TYPES:
        raise NeedsNewerRelease(f"the event type {event_type!r} needs a newer release of science-engine")
    return EVENT_TYPES[event_type]


def parse(event: Event) -> EventData:
    data: EventData | None = event.parsed
    if data is None:
        data = event.parsed = _validated(event)
    return data


def _validated(event: Event) -> EventData:
    model = model_for(event.type)
    try:
        data = model.model_validate(event.data)
    except ValidationError as error:
        for mistake in error.errors():
            named = mistake["input"]
            if mistake["type"] == "literal_error" and re.fullmatch(r"[\w-]+/\d+", str(named)):
                raise NeedsNewerRelease(
                    f"the method {named!r} needs a newer release of science-engine"
                ) from None
        raise Refused(f"{event.type} is malformed: {'; '.join(mistakes(model, error)[:3])}") from None
    # A plan's file may use shorthand and defaults. An event may not, or they would be part of the format.
    if event.type in _HOLD_A_RULE and data.model_dump() != event.data:
        raise Refused(f"{event.type} is malformed: a key is left out, or a value is not in its full form")
    return data


def mistakes(model: type[BaseModel], error: ValidationError) -> list[str]:
    """Each names its key. Unknown keys come first: a misspelling also leaves a key missing."""
    found = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
    return [f"{_place(mistake['loc'])}{_complaint(model, mistake)}" for mistake in found]


def _place(location: tuple[int | str, ...]) -> str:
    path = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location)
    return f"{path.removeprefix('.')}: " if path else ""


def _complaint(model: type[BaseModel], mistake: ErrorDetails) -> str:
    kind = mistake["type"]
    if kind == "extra_forbidden":
        known = _keys_at(model, mistake["loc"][:-1])
        near = get_close_matches(str(mistake["loc"][-1]), known, n=1)
        return f"unknown key; did you mean {near[0]}?" if near else f"unknown key (known: {', '.join(known)})"
    if kind == "missing":
        return "is required"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}"
    return mistake["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for step in location:
        if step in model.model_fields:
            model = next(iter(_models_in(model.model_fields[str(step)].annotation)), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
