"""One question of an experiment, down to its calls, for `templates/questions.html`."""

from typing import NamedTuple

from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import facts
from ledger_core.rules.costs import ChargedCall
from ledger_core.wire.documents import json_object
from ledger_core.wire.registry import FORMATS

MOST_CALLS = 30


class Exchange(NamedTuple):
    """A call with its texts, each None if it is private."""

    call: ChargedCall
    messages: list[tuple[str, str]]
    content: str
    request: str | None
    reply: str | None


class Opened(NamedTuple):
    question: facts.Facts | None
    exchanges: list[Exchange]
    calls: int
    """How many it has, shown or not."""


def opened(view: ExperimentView, number: int | None) -> Opened:
    """With no number, the loading."""
    calls = view.calls_by_question.get(number, [])
    exchanges = [_exchange(view, call) for call in calls[:MOST_CALLS]]
    return Opened(facts.question(view, number) if number else None, exchanges, len(calls))


def tags_of(view: ExperimentView) -> list[str]:
    return sorted({tag for its_tags in (view.data.tags if view.data else []) for tag in its_tags})


def _exchange(view: ExperimentView, call: ChargedCall) -> Exchange:
    request, reply = view.text(call.seq, "request"), view.text(call.end_seq, "reply")
    if (wire := FORMATS.get(call.wire)) is None:
        return Exchange(call, [], "", request, reply)
    turns = [(turn["role"], turn["content"]) for turn in wire.messages(json_object(request or "") or {})]
    return Exchange(call, turns, wire.reply(reply or "").text, request, reply)
