"""Holds the recorded counts and grades to the raw texts, wherever those can be read."""

from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import Call
from ledger_core.audit.freeze import Freeze
from ledger_core.audit.grading import regrade
from ledger_core.audit.texts import Texts
from ledger_core.audit.wire import Counts, Reply, json_object, prompt_text
from ledger_core.chain.texts import sha256_hex
from ledger_core.experiment.models.events import (
    AnswerRecorded,
    CallFailed,
    CallFinished,
    CallStarted,
    RecordedQuestion,
)
from ledger_core.experiment.models.fields import Private, Text


class _LastCall(NamedTuple):
    seq: int
    quotes_question: bool | None
    """None if the texts are out of reach."""
    unquoted: list[int]
    """The question's further files that no call for it has quoted, or may have."""
    content: str | None = None


class Evidence:
    def __init__(self, freeze: Freeze, texts: Texts, disagreements: Complaints) -> None:
        self._plan, self._data = freeze.plan, freeze.data
        self._texts, self._disagreements = texts, disagreements
        self._file = lru_cache(maxsize=64)(lambda position: texts.read(self._data.files[position].content))
        self._last: dict[tuple[str, int | None], _LastCall] = {}
        self._loading: dict[int, list[int]] = {}
        self._unloaded = {
            arm.name: set(range(len(self._data.files)))
            for arm in self._plan.arms
            if arm.kind == "specialists" and arm.cache != "nothing"
        }
        self._unread_loads: Counter[str] = Counter()
        self._calls_made: Counter[str] = Counter()
        self._if_sound = Complaints()
        self.tally: Counter[str] = Counter()
        """How many of each thing were, or could not be, checked."""
        for file in self._data.files:
            self._admit(file.name + file.content, freeze.frozen.data)
        for question in self._data.questions:
            self._admit(question.text + question.expected, freeze.frozen.data)

    def call_started(self, seq: int, call: Call, data: CallStarted) -> None:
        raw = self._read(data.request, seq)
        request = None if raw is None else json_object(raw)
        self.tally["requests private" if raw is None else "requests read"] += 1
        if raw is not None:
            self._check_request(seq, data, request or {})
        if not self._plan.uses_runner:
            return
        self._calls_made[call.arm] += 1
        prompt = None if raw is None else prompt_text(request or {})
        if call.question is not None:
            quotes = self._quotes_question(call.question, prompt)
            earlier = self._last.get((call.arm, call.question))
            wanted = earlier.unquoted if earlier else self._data.questions[call.question - 1].files[1:]
            unquoted = [
                file for file in wanted if prompt is not None and (self._file(file) or "") not in prompt
            ]
            self._last[call.arm, call.question] = _LastCall(seq, quotes, unquoted)
        elif call.arm in self._unloaded and prompt is not None:
            contents = {position: self._file(position) for position in self._unloaded[call.arm]}
            quoted = [position for position, text in contents.items() if text is not None and text in prompt]
            if quoted or None not in contents.values():
                self._loading[seq] = quoted

    def call_finished(self, seq: int, call: Call, data: CallFinished) -> tuple[Counts, list[int] | None]:
        """The counts to charge, and the prompt's token ids if the runner's reply can be read."""
        counts = Counts(data.prompt_tokens, data.cached_tokens, data.completion_tokens)
        raw = self._read(data.reply, seq)
        reply = None if raw is None else Reply(raw)
        stated = reply.counts() if reply and data.counted_by == "caller" else None
        if data.counted_by == "caller" and (stated is None or (stated.cached or 0) > stated.prompt):
            self.tally["counted by caller"] += 1
        elif reply is None:
            self.tally["replies private"] += 1
        else:
            self.tally["recounted"] += 1
            counts = self._recount(seq, reply, counts)
        if reply and data.counted_by == "reply" and reply.model() not in (None, data.model):
            self._disagreements.add(
                "reply model", f"The reply at event {seq} names another model than is recorded."
            )
        if not self._plan.uses_runner:
            return counts, None
        return counts, self._runner_reply(seq, call, data, reply, counts)

    def call_failed(self, seq: int, call: Call, data: CallFailed) -> None:
        raw = None if data.reply is None else self._read(data.reply, seq)
        usage = None if raw is None else Reply(raw).counts()
        self.tally["replies private"] += data.reply is not None and raw is None
        if data.outcome == "lost":
            if usage and (usage.prompt > call.prompt_tokens or usage.completion > call.completion_tokens):
                self._if_sound.add(
                    "lost", f"The call lost at event {seq} shows more usage than it is charged."
                )
            return
        self.tally["never sent" if data.status is None else "refusals"] += 1
        is_refusal = (
            data.reply is None if data.status is None else 400 <= data.status < 500 or data.status == 503
        )
        if usage or not is_refusal:
            problem = "its reply has usage" if usage else "its status is not a refusal's"
            self._disagreements.add(
                "refusal", f"The call at event {seq} is recorded as refused, but {problem}."
            )

    def grade(self, seq: int, data: AnswerRecorded) -> bool:
        answer = None if data.raised else self._read(data.answer, seq)
        if self._plan.uses_runner:
            self._check_origin(seq, data, answer)
        if data.raised:
            correct = False
        elif self._plan.grader == "own/1":
            return data.correct
        else:
            expected = self._texts.read(self._data.questions[data.question - 1].expected)
            if answer is None or expected is None:
                self.tally["answers private"] += 1
                return data.correct
            correct = regrade(self._plan.grader, answer, expected)
        self.tally["regraded"] += 1
        if correct != data.correct:
            grades = ("wrong", "right")
            self._disagreements.add(
                "grade",
                f"{data.arm}'s answer to question {data.question} (event {seq}) is recorded as "
                f"{grades[data.correct]}, and is {grades[correct]}.",
            )
        return correct

    def run_completed(self) -> None:
        """Raises what an honest run may show too, if it has a fault."""
        for sentence in self._if_sound.sentences():
            self._disagreements.add(sentence, sentence)
        for arm, made in self._calls_made.items():
            loads = len(self._data.files) if arm in self._unloaded else 0
            due = loads + sum(self._calls_needed(arm, question) for question in self._data.questions)
            if made > due:
                self._disagreements.add(
                    f"padded {arm}", f"{arm} was charged for {made:,} calls, and its design makes {due:,}."
                )
        for arm, unloaded in self._unloaded.items():
            if (missing := len(unloaded) - self._unread_loads[arm]) > 0:
                self._disagreements.add(
                    f"load {arm}",
                    f"{arm} was not charged for loading {missing} of the {len(self._data.files)} files.",
                )

    def _admit(self, text: Text, seq: int) -> None:
        if self._texts.dangles(text, seq):
            self._disagreements.add("citation", f"Event {seq} cites a text that no earlier event recorded.")
        if self._plan.publish_texts and any(type(part) is Private for part in text):
            self._disagreements.add("hidden", f"The plan publishes its texts, but event {seq} hides one.")

    def _read(self, text: Text, seq: int) -> str | None:
        if len(text) == 1 and isinstance(text[0], str):
            return text[0]
        self._admit(text, seq)
        return self._texts.read(text)

    def _check_request(self, seq: int, data: CallStarted, request: dict[str, Any]) -> None:
        # The user's own code may record a request in any form, and send model and salt by other means.
        strict = self._plan.uses_runner
        model, salt = request.get("model"), request.get("cache_salt")
        if (strict or isinstance(model, str)) and model != data.model:
            self._disagreements.add("model", f"The request at event {seq} does not name the recorded model.")
        if data.salt_sha256 is None:
            return
        if salt is None and not strict:
            self.tally["salts unseen"] += 1
        elif (
            not isinstance(salt, str)
            or sha256_hex(salt.encode(errors="replace").decode()) != data.salt_sha256
        ):
            self._disagreements.add("salt", f"The request at event {seq} does not carry the recorded salt.")

    def _recount(self, seq: int, reply: Reply, recorded: Counts) -> Counts:
        counts = reply.counts()
        if counts is None or (counts.cached or 0) > counts.prompt:
            self._disagreements.add(
                "usage", f"The reply at event {seq} has no usage to take its counts from."
            )
            return recorded
        for name, theirs, ours in zip(Counts._fields, recorded, counts, strict=True):
            if theirs != ours:
                self._disagreements.add(
                    f"{name} count",
                    f"Event {seq} records {theirs if theirs is not None else 'no'} {name} tokens, "
                    f"and its reply says {ours if ours is not None else 'nothing of them'}.",
                )
        return counts

    def _runner_reply(
        self, seq: int, call: Call, data: CallFinished, reply: Reply | None, counts: Counts
    ) -> list[int] | None:
        if data.counted_by == "caller":
            self._disagreements.add(
                "caller", f"The runner's counts at event {seq} were not taken from the reply."
            )
        if call.question is None and call.arm in self._unloaded:
            self._unread_loads[call.arm] += call.seq not in self._loading
            self._unloaded[call.arm].difference_update(self._loading.pop(call.seq, ()))
        if reply is None:
            return None
        last = self._last.get((call.arm, call.question))
        if last and last.seq == call.seq:
            self._last[call.arm, call.question] = last._replace(content=reply.content())
        ids = reply.token_ids()
        if ids is None or len(ids) != counts.prompt:
            self._if_sound.add("ids", f"The reply at event {seq} lacks its prompt's token ids.")
            return None
        return ids

    def _quotes_question(self, number: int, prompt: str | None) -> bool | None:
        question = self._data.questions[number - 1]
        quoted = [self._texts.read(question.text), *map(self._file, question.files[:1])]
        if prompt is None or None in quoted:
            return None
        return all(text in prompt for text in quoted if text)

    def _calls_needed(self, arm: str, question: RecordedQuestion) -> int:
        """A specialist reads one file, which shows even where the texts are private."""
        is_specialists = any(each.name == arm and each.kind == "specialists" for each in self._plan.arms)
        return len(question.files) if is_specialists else 1

    def _check_origin(self, seq: int, data: AnswerRecorded, answer: str | None) -> None:
        last = self._last.pop((data.arm, data.question), None)
        question, problem = self._data.questions[data.question - 1], None
        if data.raised:
            problem = "is recorded as an exception, which the runner's arms never give"
        elif last is None or last.seq not in data.calls:
            problem = "does not cite its own last call"
        elif last.quotes_question is False:
            problem = "comes from a call that does not quote the frozen question and its first file"
        elif last.unquoted or len(set(data.calls)) < self._calls_needed(data.arm, question):
            problem = "was not charged for reading each of the question's files"
        elif answer is None or last.content is None or last.quotes_question is None:
            return
        elif answer.strip() != last.content.strip():
            problem = "is not what its last call replied"
        self.tally["traced"] += 1
        if problem:
            self._disagreements.add(
                problem, f"{data.arm}'s answer to question {data.question} (event {seq}) {problem}."
            )
