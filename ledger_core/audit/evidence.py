"""Holds the recorded counts and grades to the raw texts, wherever those can be read."""

from collections import Counter
from fractions import Fraction
from typing import Any

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import ChargedCall
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.grading import regrade
from ledger_core.audit.script import Script
from ledger_core.audit.texts import Texts
from ledger_core.chain.texts import sha256_hex
from ledger_core.errors import NeedsNewerRelease
from ledger_core.schema.events import AnswerRecorded, CallFailed, CallFinished, CallStarted, RequestText
from ledger_core.schema.fields import Private, Text
from ledger_core.schema.lifts import FIRST_WIRE
from ledger_core.wire import FORMATS, format_of_reply
from ledger_core.wire.base import Format, Reply, Usage, is_refusal
from ledger_core.wire.documents import json_object

_COUNTS = ("prompt", "cached", "completion", "cache_write", "cache_write_1h")


class Evidence:
    def __init__(self, freeze: Freeze, texts: Texts, disagreements: Complaints, rule_version: int) -> None:
        self._plan, self._data, self._is_fixed = freeze.plan, freeze.data, freeze.is_fixed
        self._texts, self._disagreements, self._is_first_rule = texts, disagreements, rule_version == 1
        self._if_sound = Complaints()
        self.script = Script(freeze, texts, disagreements)
        self.tally: Counter[str] = Counter()
        """How many of each thing were, or could not be, checked."""
        for file in self._data.files:
            self._admit(file.name + file.content, freeze.frozen.data)
        for question in self._data.questions:
            self._admit(question.text + question.expected, freeze.frozen.data)

    def call_started(self, call: ChargedCall, data: CallStarted) -> None:
        self._admit(data.request, call.seq)
        raw = self._texts.request(call.seq, data.request)
        self.tally["requests private" if raw is None else "requests read"] += 1
        request = None if raw is None else json_object(raw) or {}
        if request is not None:
            self._check_request(call.seq, data, request)
        elif self._plan.publish_texts:
            self._disagreements.add("request", f"The request at event {call.seq} cannot be put together.")
        if call.is_the_arms:
            self.script.call_started(call, request, _format(data.wire))
        elif request is not None and data.repeats is not None and data.repeats < call.seq:
            earlier = self._texts.request_at(data.repeats)
            if earlier is not None and (json_object(earlier) or {}).get("messages") != request.get(
                "messages"
            ):
                self._disagreements.add(
                    "warm", f"The call at event {call.seq} warms the cache with a new prompt."
                )

    def call_finished(self, seq: int, call: ChargedCall, data: CallFinished) -> tuple[Usage, Reply | None]:
        """The counts to charge, and the reply if it can be read."""
        counts = Usage(*(getattr(data, f"{name}_tokens") for name in _COUNTS))
        raw, wire = self._read(data.reply, seq), _format(data.wire)
        reply = None if raw is None else wire.reply(raw)
        if raw is not None and reply and not reply.usage and data.wire != FIRST_WIRE:
            reply = format_of_reply(raw).reply(raw)  # To name another format must not hide its counts.
        if data.counted_by == "caller" and not (reply and reply.usage):
            self.tally["counted by caller"] += 1
        elif reply is None:
            self.tally["replies private"] += 1
        else:
            self.tally["recounted"] += 1
            counts = self._recount(seq, data, reply, counts)
        if self._is_fixed and data.counted_by == "caller":
            self._disagreements.add(
                "caller", f"The runner's counts at event {seq} were not taken from the reply."
            )
        if self._is_fixed and reply and len(reply.prompt_ids or ()) != counts.prompt_tokens:
            self._if_sound.add("ids", f"The reply at event {seq} lacks its prompt's token ids.")
        if call.is_the_arms:
            self.script.call_finished(call, reply)
        return counts, reply

    def call_failed(self, seq: int, call: ChargedCall, data: CallFailed) -> None:
        raw = None if data.reply is None else self._read(data.reply, seq)
        reply = None if raw is None else _format(call.wire).reply(raw)
        self.tally["replies private"] += data.reply is not None and raw is None
        if data.outcome == "lost":
            usage, worst = reply and reply.usage, self._plan.faults.worst_case
            prompt, completion = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
            if usage and not self._is_first_rule:
                self._disagreements.add(
                    "lost", f"The call at event {seq} is recorded as lost, but its reply has its counts."
                )
            elif usage and (usage.prompt_tokens > prompt or usage.completion_tokens > completion):
                self._if_sound.add(
                    "lost", f"The call lost at event {seq} shows more usage than it is charged."
                )
            return
        self.tally["never sent" if data.status is None else "refusals"] += 1
        shows_work = reply and (reply.usage if self._is_first_rule else reply.shows_work)
        if shows_work or not (data.reply is None if data.status is None else is_refusal(data.status)):
            problem = "its reply has usage" if shows_work else "its status is not a refusal's"
            self._disagreements.add(
                "refusal", f"The call at event {seq} is recorded as refused, but {problem}."
            )

    def grade(self, seq: int, data: AnswerRecorded) -> Fraction | None:
        answer = None if data.raised else self._read(data.answer, seq)
        self.script.answered(seq, data, answer, may_raise=not self._is_first_rule)
        recorded = None if data.score is None else Fraction(data.score)
        if self._plan.judge:
            return None
        if data.raised:
            score = Fraction(0)
        elif self._plan.grader == "own/1":
            return recorded
        else:
            expected = self._texts.read(self._data.questions[data.question - 1].expected)
            if answer is None or expected is None:
                self.tally["answers private"] += 1
                return recorded
            score = Fraction(regrade(self._plan.grader, answer, expected))
        self.tally["regraded"] += 1
        if score != recorded:
            was, now = (
                "wrong" if each == 0 else "right" if each == 1 else each for each in (recorded, score)
            )
            self._disagreements.add(
                "grade",
                f"{data.arm}'s answer to question {data.question} (event {seq}) is recorded as {was}, "
                f"and is {now}.",
            )
        return score

    def run_completed(self) -> None:
        """Raises what an honest run may show too, if it has a fault."""
        for sentence in self._if_sound.sentences():
            self._disagreements.add(sentence, sentence)
        self.script.run_completed()

    def _admit(self, text: Text | RequestText, seq: int) -> None:
        if self._texts.dangles(text, seq):
            self._disagreements.add("citation", f"Event {seq} cites a text that no earlier event recorded.")
        if self._plan.publish_texts and any(type(part) is Private for part in text):
            self._disagreements.add("hidden", f"The plan publishes its texts, but event {seq} hides one.")

    def _read(self, text: Text, seq: int) -> str | None:
        self._admit(text, seq)
        return self._texts.read(text)

    def _check_request(self, seq: int, data: CallStarted, request: dict[str, Any]) -> None:
        # The user's own code may record a request in any form, and send model and salt by other means.
        model, salt = request.get("model"), request.get("cache_salt")
        if (self._is_fixed or isinstance(model, str)) and data.model not in (
            model,
            str(model).removeprefix("models/"),
        ):
            self._disagreements.add("model", f"The request at event {seq} does not name the recorded model.")
        if data.salt_sha256 is None:
            return
        if salt is None and not self._is_fixed:
            self.tally["salts unseen"] += 1
        elif (
            not isinstance(salt, str)
            or sha256_hex(salt.encode(errors="replace").decode()) != data.salt_sha256
        ):
            self._disagreements.add("salt", f"The request at event {seq} does not carry the recorded salt.")

    def _recount(self, seq: int, data: CallFinished, reply: Reply, recorded: Usage) -> Usage:
        if data.counted_by == "reply" and reply.model not in (None, data.model):
            self._disagreements.add(
                "reply model", f"The reply at event {seq} names another model than is recorded."
            )
        if (reply.is_cut, reply.sequences) != (data.is_cut, data.sequences):
            self._disagreements.add("ending", f"The reply at event {seq} does not end as is recorded.")
        if reply.usage is None:
            self._disagreements.add(
                "usage", f"The reply at event {seq} has no usage to take its counts from."
            )
            return recorded
        for name in _COUNTS:
            theirs, ours = getattr(recorded, f"{name}_tokens"), getattr(reply.usage, f"{name}_tokens")
            if theirs != ours:
                self._disagreements.add(
                    f"{name} count",
                    f"Event {seq} records {theirs if theirs is not None else 'no'} "
                    f"{name.replace('_', ' ')} tokens, "
                    f"and its reply says {ours if ours is not None else 'nothing of them'}.",
                )
        return reply.usage


def _format(name: str) -> Format:
    if name not in FORMATS:
        raise NeedsNewerRelease(f"the wire format {name!r} needs a newer release of science-engine")
    return FORMATS[name]
