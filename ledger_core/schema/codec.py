"""From a recorded event of any version to today's shape, which is all that the layers above see."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from ledger_core.chain.event import Event
from ledger_core.errors import NeedsNewerRelease, Refused
from ledger_core.schema import events as e
from ledger_core.schema import upcasts
from ledger_core.schema.mistakes import mistakes
from ledger_core.schema.v1 import events as v1

TYPES: dict[str, tuple[type[e.EventData], Callable[[Any], e.EventData] | None]] = {
    "experiment.preregistered/1": (v1.Preregistered, upcasts.preregistered),
    "experiment.preregistered/2": (e.Preregistered, None),
    "experiment.amended/1": (v1.Amended, upcasts.amended),
    "experiment.amended/2": (e.Amended, None),
    "experiment.annotated/1": (e.NoteAdded, None),
    "experiment.withdrawn/1": (e.Withdrawn, None),
    "experiment.frozen/1": (v1.Frozen, upcasts.frozen),
    "experiment.frozen/2": (e.Frozen, None),
    "experiment.analysed/1": (v1.Analysed, upcasts.analysed),
    "experiment.analysed/2": (e.Analysed, None),
    "experiment.audited/1": (e.Audited, None),
    "experiment.replayed/2": (e.Replayed, None),
    "text.recorded/1": (e.TextRecorded, None),
    "text.disclosed/1": (e.TextDisclosed, None),
    "data.recorded/1": (v1.DataRecorded, upcasts.data_recorded),
    "data.recorded/2": (e.DataRecorded, None),
    "request.queued/1": (e.Queued, None),
    "request.claimed/1": (e.Claimed, None),
    "request.released/1": (e.Released, None),
    "preflight.recorded/1": (e.PreflightRecorded, None),
    "freeze.timestamped/1": (e.Timestamped, None),
    "rehearsal.started/1": (v1.RehearsalStarted, upcasts.rehearsal_started),
    "rehearsal.started/2": (e.RehearsalStarted, None),
    "rehearsal.ended/1": (e.RehearsalEnded, None),
    "run.started/1": (v1.RunStarted, upcasts.run_started),
    "run.started/2": (e.RunStarted, None),
    "run.paused/2": (e.RunPaused, None),
    "run.resumed/2": (e.RunResumed, None),
    "run.ended/1": (e.RunEnded, None),
    "counters.read/1": (e.CountersRead, None),
    "call.started/1": (v1.CallStarted, upcasts.call_started),
    "call.started/2": (e.CallStarted, None),
    "call.finished/1": (v1.CallFinished, upcasts.call_finished),
    "call.finished/2": (e.CallFinished, None),
    "call.failed/1": (e.CallFailed, None),
    "traffic.noticed/2": (e.TrafficNoticed, None),
    "answer.judged/2": (e.AnswerJudged, None),
    "answer.recorded/1": (v1.AnswerRecorded, upcasts.answer_recorded),
    "answer.recorded/2": (e.AnswerRecorded, None),
}
"""Each type that may be signed: its model, and its upcast if that is not today's."""


def model_for(event_type: str) -> type[e.EventData]:
    if event_type not in TYPES:
        raise NeedsNewerRelease(f"the event type {event_type!r} needs a newer release of science-engine")
    return TYPES[event_type][0]


def parse(event: Event) -> e.EventData:
    data: e.EventData | None = event.parsed
    if data is None:
        recorded, upcast = _validated(event), TYPES[event.type][1]
        data = event.parsed = upcast(recorded) if upcast else recorded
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
