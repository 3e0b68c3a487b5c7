"""What a replay needs of an experiment, and what each of its calls claims."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ledger_core import BadInput, IdentityItem
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import Carried, LedgerSet
from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.identity import identity_of
from ledger_core.schema.codec import parse
from ledger_core.schema.events import CallFinished, EventData
from ledger_core.wire.base import Message, Reply
from ledger_core.wire.documents import is_count, json_object
from ledger_core.wire.first import FORMAT as FIRST
from ledger_core.wire.openai import Chat

_UNDERSTOOD = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "stop", "chat_template_kwargs"),
    *("temperature", "top_k", "top_p", "min_p", "seed", "logprobs", "top_logprobs", "return_token_ids"),
    *("stream", "stream_options", "cache_salt", "user", "metadata", "store"),
}
"""Any other setting may bend the model's choice or its prompt, unless it is empty or neutral."""
_NEUTRAL = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1}
_CHAT = Chat()
_ANOTHER_MODEL = "the call went to another model than the frozen one"


class CannotReplay(BadInput):
    """Says nothing for the record, or against it."""


@dataclass(frozen=True)
class RecordedCall:
    """It claims that the model, always taking its likeliest token, gave this reply to these messages."""

    messages: list[Message]
    template_settings: dict[str, Any]
    limit: int | None
    stops: list[str]
    reply: Reply
    counts: tuple[int, int]
    """The prompt and completion tokens that were charged."""


@dataclass(frozen=True)
class RecordedModel:
    name: str
    revision: str | None
    """The plan's."""
    identity: list[IdentityItem]


@dataclass(frozen=True)
class RecordedRun:
    view: ExperimentView
    folder: Path
    models: dict[str, RecordedModel]
    """Those that the freeze describes."""
    calls: list[ChargedCall]
    """Those that the arms' answers may rest on."""

    def read(self, call: ChargedCall) -> RecordedCall:
        if call.outcome != "finished" or call.end_seq is None:
            raise CannotReplay("no whole reply was recorded")
        if call.model not in self.models:
            raise CannotReplay(_ANOTHER_MODEL)
        request, reply = self.view.text(call.seq, "request"), self.view.text(call.end_seq, "reply")
        if request is None or reply is None:
            raise CannotReplay("the texts are private")
        if not _is_read_as_a_chat(parse(self.view.fetch(call.end_seq)), reply):
            raise CannotReplay("the call is not in OpenAI's chat format, the only one that replay reads")
        body = json_object(request) or {}
        if body.get("model", call.model) != call.model:
            raise CannotReplay(_ANOTHER_MODEL)
        return recorded_call(body, reply, (call.prompt_tokens, call.completion_tokens))


@contextmanager
def open_record(name: str, path: Path, carried: Carried | None = None) -> Iterator[RecordedRun]:
    with LedgerSet(path, only=name, private=True, carried=carried) as library:
        view = library.refresh().find(name)
        if not (view.freeze and view.start) or view.stage not in ("ended", "analysed", "audited"):
            raise CannotReplay(f"it is {view.stage}, and a replay needs a run that has ended")
        # From version 2 of the rule, no answer counts if one of its calls was lost.
        unused = ("refused", "lost") if view.start.data.rule_version > 1 else ("refused",)
        calls = [call for call in view.calls if call.is_the_arms and call.outcome not in unused]
        first, identity = view.plan.model, view.freeze.frozen.identity
        models = {first.name: RecordedModel(first.name, first.revision, identity)}
        for other in view.plan.models[1:]:
            if its_own := identity_of(other, identity):
                models[other] = RecordedModel(other, None, its_own)
        yield RecordedRun(view, library.folder_of(view), models, calls)


def _is_read_as_a_chat(ending: EventData, raw_reply: str) -> bool:
    """The audit reads a reply in the format that its event names, and replay must score that same text."""
    wire = ending.wire if isinstance(ending, CallFinished) else None
    if wire == FIRST.name:
        return FIRST.reply(raw_reply).text in ("", _CHAT.reply(raw_reply).text)
    return wire == _CHAT.name


def recorded_call(request: dict[str, Any], raw_reply: str, counts: tuple[int, int]) -> RecordedCall:
    given, reply = _stated(request), _CHAT.reply(raw_reply)
    turns = given.get("messages")
    if not isinstance(turns, list) or not all(map(_is_plain, turns)):
        raise CannotReplay("the request is not a chat of plain text in OpenAI's format")
    if given.get("temperature") != 0 and given.get("top_k") != 1:
        raise CannotReplay("the reply was sampled: the request says neither temperature 0 nor top_k 1")
    bending = [key for key in given if key not in _UNDERSTOOD and given[key] != _NEUTRAL.get(key)]
    settings, stop = given.get("chat_template_kwargs", {}), given.get("stop", [])
    if settings not in ({}, {"enable_thinking": True}, {"enable_thinking": False}):
        bending.append("chat_template_kwargs")
    stops = stop if isinstance(stop, list) else [stop]
    if not all(isinstance(each, str) and each for each in stops):
        bending.append("stop")
    if bending:
        raise CannotReplay(f"the request sets {', '.join(sorted(bending)):.200}, which replay cannot follow")
    if reply.usage is None:
        raise CannotReplay("the reply is not a whole chat completion")
    if stops and reply.reply_ids is None:
        raise CannotReplay("the request has a stop string, and no token ids show whether it ended the reply")
    stated = given.get("max_completion_tokens", given.get("max_tokens"))
    limit = stated if is_count(stated) and stated else None
    if reply.is_cut and limit is None:
        raise CannotReplay("the reply was cut at a limit that the request does not state")
    messages = [Message(role=turn["role"], content=turn["content"]) for turn in turns]
    return RecordedCall(messages, settings, limit, stops, reply, counts)


def _stated(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if value not in (None, [], {})}


def _is_plain(turn: object) -> bool:
    return (
        isinstance(turn, dict)
        and _stated(turn).keys() == {"role", "content"}
        and turn["role"] in ("system", "user", "assistant")
        and isinstance(turn["content"], str)
    )
