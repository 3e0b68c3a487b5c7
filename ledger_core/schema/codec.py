"""From a recorded event of any version to today's shape, which is all that the layers above see."""

import re

from pydantic import ValidationError

from ledger_core.chain.event import Event
from ledger_core.errors import NeedsNewerRelease, Refused
from ledger_core.schema import events as e
from ledger_core.schema.mistakes import mistakes
from ledger_core.schema.upcasts import UPCASTS

_CURRENT = [each for each in vars(e).values() if isinstance(each, type) and hasattr(each, "TYPE")]
TYPES: dict[str, type[e.EventData]] = {model.TYPE: model for model in (*UPCASTS, *_CURRENT)}
"""Each type that may be signed: the models that `events` names, and the old ones that have an upcast."""


def model_for(event_type: str) -> type[e.EventData]:
    if event_type not in TYPES:
        raise NeedsNewerRelease(f"the event type {event_type!r} needs a newer release of science-engine")
    return TYPES[event_type]


def version_of(event: Event) -> int:
    return int(event.type.rpartition("/")[2])


def parse(event: Event) -> e.EventData:
    data: e.EventData | None = event.parsed
    if data is None:
        data = _validated(event)
        while upcast := UPCASTS.get(type(data)):
            data = upcast(data)
        event.parsed = data
    return data


def _validated(event: Event) -> e.EventData:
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
    if ("plan" in event.data or "findings" in event.data) and data.model_dump() != event.data:
        raise Refused(f"{event.type} is malformed: a key is left out, or a value is not in its full form")
    return data
