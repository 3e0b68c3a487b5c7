"""Holds what is recorded of each call to its raw request and reply, wherever those can be read."""

from typing import Any, TypeVar

from ledger_core.audit.inquiry import Disagreements, Inquiry
from ledger_core.chain.texts import sha256_hex
from ledger_core.errors import NeedsNewerRelease
from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.versions import TODAY, VERSIONS
from ledger_core.schema.events import CallFailed, CallFinished, CallStarted
from ledger_core.schema.upcasts import FIRST_WIRE
from ledger_core.wire.base import Format, Reply, Usage, is_refusal
from ledger_core.wire.documents import json_object
from ledger_core.wire.errors import read_error
from ledger_core.wire.registry import FORMATS, format_of_reply, token_limit_in
from ledger_core.wire.surcharges import surcharges

D = TypeVar("D", CallStarted, CallFinished)

_COUNTS = tuple(
    f"{each}_tokens" for each in ("prompt", "cached", "completion", "cache_write", "cache_write_1h")
)


class CallAudit:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._disagree, self._tally = inquiry, inquiry.disagree, inquiry.tally
        self._plan, self._contracts = inquiry.freeze.plan, inquiry.freeze.contracts
        self._if_sound = Disagreements()
        """What an honest run may show too, if it has a fault."""
        self._asked_for: dict[int, dict[str, Any]] = {}
        """The requests of the open calls, by seq."""

    def started(self, seq: int, data: CallStarted) -> tuple[CallStarted, dict[str, Any] | None]:
        """The event as its request says that it should be, and the request if it can be read."""
        self._inquiry.admit(data.request, seq)
        raw = self._inquiry.texts.request(seq, data.request)
        self._tally["requests private" if raw is None else "requests read"] += 1
        if raw is None:
            if self._plan.publish_texts:
                self._disagree("request", f"The request at event {seq} cannot be put together.")
            return data, None
        request = self._asked_for[seq] = json_object(raw) or {}
        self._check_model_and_salt(seq, data, request)
        if data.purpose in ("judge", "warm") and data.repeats is not None and data.repeats < seq:
            earlier = self._inquiry.texts.request_at(data.repeats)
            messages = request.get("messages")
            if earlier is not None and (json_object(earlier) or {}).get("messages") != messages:
                self._disagree("warm", f"The call at event {seq} warms the cache with a new prompt.")
        limit = format_named(data.wire).token_limit(request)
        if limit != data.token_limit:  # A call that was journalled by hand has no known format.
            limit = token_limit_in(request)
        size = {"characters": len(raw), "token_limit": limit}
        data = self._held_to(size, data, f"The request at event {seq} has another size or token limit")
        return data, request

    def finished(self, seq: int, call: ChargedCall, data: CallFinished) -> tuple[CallFinished, Reply | None]:
        """The event with the counts that are to be charged, and the reply if it can be read."""
        raw = self._inquiry.read(data.reply, seq)
        wire, contract = format_named(data.wire), self._contracts[call.arm]
        request, reply = self._asked_for.pop(call.seq, None), None if raw is None else wire.reply(raw)
        if raw is not None and reply and not reply.usage and data.wire != FIRST_WIRE:
            wire = format_of_reply(raw)  # To name another format must not hide its counts.
            reply = wire.reply(raw)
        if data.counted_by == "caller" and not (reply and reply.usage):
            self._tally["counted by caller"] += 1
        elif reply is None:
            self._tally["replies private"] += 1
        else:
            self._tally["recounted"] += 1
            data = self._recounted(seq, data, reply)
            said: dict[str, Any] = {"hindrance": reply.hindrance, "uses": reply.uses}
            if request is not None:
                said["surcharges"] = surcharges(wire, request, reply)
            data = self._held_to(said, data, f"The reply at event {seq} has another hindrance or surcharge")
        if contract.is_journalled_verbatim and data.counted_by == "caller":
            self._disagree("caller", f"The runner's counts at event {seq} were not taken from the reply.")
        if contract.predicts_reuse and reply and len(reply.prompt_ids or ()) != data.prompt_tokens:
            self._if_sound.add("ids", f"The reply at event {seq} lacks its prompt's token ids.")
        return data, reply

    def failed(self, seq: int, call: ChargedCall, data: CallFailed) -> None:
        self._asked_for.pop(call.seq, None)
        if data.reply is not None and self._inquiry.texts.dangles(data.reply, seq):
            self._inquiry.admit(data.reply, seq)
        # It may always be private.
        raw = None if data.reply is None else self._inquiry.texts.read(data.reply)
        reply = None if raw is None else format_named(call.wire).reply(raw)
        if data.reply is not None and raw is None:
            is_never_shown = self._plan.publish_texts or self._inquiry.freeze.version >= 3
            self._tally["errors private" if is_never_shown else "replies private"] += 1
        if data.outcome == "refused":
            self._check_refusal(seq, data, reply)
        elif reply and reply.usage and not self._is_an_error(data, raw):
            self._check_counted_loss(seq, reply.usage)

    def run_completed(self) -> None:
        for sentence in self._if_sound.sentences():
            self._disagree(sentence, sentence)

    def _held_to(self, said: dict[str, Any], data: D, difference: str) -> D:
        """Earlier rules recorded none of these, so there they are only filled in."""
        if all(getattr(data, name) == value for name, value in said.items()):
            return data
        if self._inquiry.rule is VERSIONS[TODAY]:
            self._disagree(", ".join(said), f"{difference} than is recorded.")
        return data.model_copy(update=said)

    def _check_refusal(self, seq: int, data: CallFailed, reply: Reply | None) -> None:
        self._tally["never sent" if data.status is None else "refusals"] += 1
        shows_work = reply and (reply.usage if self._inquiry.rule.only_counts_show_work else reply.shows_work)
        if shows_work or not (data.reply is None if data.status is None else is_refusal(data.status)):
            problem = "its reply has usage" if shows_work else "its status is not a refusal's"
            self._disagree("refusal", f"The call at event {seq} is recorded as refused, but {problem}.")

    def _is_an_error(self, data: CallFailed, raw: str | None) -> bool:
        """Today's recorder takes no counts from one, since it cannot publish it."""
        return self._inquiry.rule is VERSIONS[TODAY] and bool(read_error(data.status or 0, raw or "", {}))

    def _check_counted_loss(self, seq: int, usage: Usage) -> None:
        worst = self._plan.faults.worst_case
        prompt, completion = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
        if not self._inquiry.rule.may_lose_a_counted_call:
            self._disagree(
                "lost", f"The call at event {seq} is recorded as lost, but its reply has its counts."
            )
        elif usage.prompt_tokens > prompt or usage.completion_tokens > completion:
            self._if_sound.add("lost", f"The call lost at event {seq} shows more usage than it is charged.")

    def _check_model_and_salt(self, seq: int, call: CallStarted, request: dict[str, Any]) -> None:
        model, salt = request.get("model"), request.get("cache_salt")
        is_verbatim = self._contracts[call.arm or ""].is_journalled_verbatim
        is_named = call.model in (model, str(model).removeprefix("models/"))
        if (is_verbatim or isinstance(model, str)) and not is_named:
            self._disagree("model", f"The request at event {seq} does not name the recorded model.")
        if call.salt_sha256 is None:
            return
        if salt is None and not is_verbatim:
            self._tally["salts unseen"] += 1
        elif (
            not isinstance(salt, str)
            or sha256_hex(salt.encode(errors="replace").decode()) != call.salt_sha256
        ):
            self._disagree("salt", f"The request at event {seq} does not carry the recorded salt.")

    def _recounted(self, seq: int, data: CallFinished, reply: Reply) -> CallFinished:
        if data.counted_by == "reply" and reply.model not in (None, data.model):
            self._disagree("reply model", f"The reply at event {seq} names another model than is recorded.")
        if (reply.is_cut, reply.sequences) != (data.is_cut, data.sequences):
            self._disagree("ending", f"The reply at event {seq} does not end as is recorded.")
        if reply.usage is None:
            self._disagree("usage", f"The reply at event {seq} has no usage to take its counts from.")
            return data
        for name in _COUNTS:
            if (theirs := getattr(data, name)) != (ours := getattr(reply.usage, name)):
                data = data.model_copy(update={name: ours})
                self._disagree(
                    name,
                    f"Event {seq} records {'no' if theirs is None else theirs} {name.replace('_', ' ')}, "
                    f"and its reply says {'nothing of them' if ours is None else ours}.",
                )
        return data


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise NeedsNewerRelease(f"the wire format {name!r} needs a newer release of science-engine")
    return FORMATS[name]
