"""Holds an arm to the calls that its design plans, and each answer to the last one's reply."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ledger_core.audit.inquiry import Inquiry
from ledger_core.rules.costs import Cell, ChargedCall
from ledger_core.schema.contract import PlannedCall, code_items
from ledger_core.schema.events import AnswerRecorded
from ledger_core.wire.base import Format, Reply


class _LastCall(NamedTuple):
    seq: int
    is_as_planned: bool | None
    """None if the texts are out of reach."""
    unquoted: list[int]
    """The question's further files that no call for it has quoted, or may have."""
    has_its_rows: bool | None
    content: str | None = None


class Script:
    def __init__(self, inquiry: Inquiry) -> None:
        freeze, texts = inquiry.freeze, inquiry.texts
        self._inquiry, self._freeze, self._texts = inquiry, freeze, texts
        self._planned: dict[tuple[str, int | None], list[PlannedCall]] = defaultdict(list)
        stream = [question.files for question in freeze.data.questions]
        for arm in freeze.plan.arms:
            for call in freeze.contracts[arm.name].calls(arm, len(freeze.data.files), stream) or ():
                self._planned[arm.name, call.question].append(call)
        self.arms = {arm.name: arm for arm in freeze.plan.arms if (arm.name, 1) in self._planned}
        self.unloaded = {
            arm: {file for call in calls for file in call.files}
            for (arm, question), calls in self._planned.items()
            if question is None
        }
        self._code = code_items(freeze.frozen.identity)
        self._last: dict[Cell, _LastCall] = {}
        self._loading: dict[int, list[int]] = {}
        self._unread_loads: Counter[str] = Counter()
        self._finished: Counter[str] = Counter()

    def call_started(self, call: ChargedCall, request: dict[str, Any] | None, wire: Format) -> None:
        if call.arm not in self.arms:
            return
        turns = None if request is None else [turn["content"] for turn in wire.messages(request)]
        prompt = None if turns is None else "\n".join(turns)
        if call.question is not None:
            *before, last = self._planned[call.arm, call.question]
            further = [*last.files[1:], *(file for each in before for file in each.files)]
            wanted = self._last[call.cell].unquoted if call.cell in self._last else further
            unquoted = [
                file for file in wanted if prompt is not None and (self._file(file) or "") not in prompt
            ]
            self._last[call.cell] = _LastCall(
                call.seq,
                self._is_as_planned(call.arm, last, request, prompt),
                unquoted,
                self._has_its_rows(call.arm, last, turns[-1]) if turns else None,
            )
        elif call.arm in self.unloaded and prompt is not None:
            contents = {position: self._file(position) for position in self.unloaded[call.arm]}
            quoted = [position for position, text in contents.items() if text is not None and text in prompt]
            if quoted or None not in contents.values():
                self._loading[call.seq] = quoted

    def call_finished(self, call: ChargedCall, reply: Reply | None) -> None:
        self._finished[call.arm] += 1
        if call.question is None and call.arm in self.unloaded:
            self._unread_loads[call.arm] += call.seq not in self._loading
            self.unloaded[call.arm].difference_update(self._loading.pop(call.seq, ()))
        if reply and (last := self._last.get(call.cell)) and last.seq == call.seq:
            self._last[call.cell] = last._replace(content=reply.text)

    def answered(self, seq: int, data: AnswerRecorded, answer: str | None) -> None:
        last, problem = self._last.pop((data.arm, data.question, data.sample), None), None
        if data.arm not in self.arms or (data.raised and self._inquiry.rule.planned_arms_may_raise):
            return
        if data.raised:
            problem = "is recorded as an exception, which the runner's arms never give"
        elif last is None or last.seq not in data.calls:
            problem = "does not cite its own last call"
        elif last.is_as_planned is False:
            problem = "comes from a call that does not quote the frozen question as its design does"
        elif last.unquoted or len(set(data.calls)) < len(self._planned[data.arm, data.question]):
            problem = "was not charged for reading each of the question's files"
        elif last.has_its_rows is False:
            problem = "comes from a call that was not given just the rows that its question names"
        elif answer is None or None in (last.is_as_planned, last.has_its_rows) or last.content is None:
            return
        elif answer.strip() != last.content.encode(errors="backslashreplace").decode().strip():
            problem = "is not what its last call replied"
        self._inquiry.tally["traced"] += 1
        if problem:
            self._inquiry.disagree(
                problem, f"{data.arm}'s answer to question {data.question} (event {seq}) {problem}."
            )

    def run_completed(self) -> None:
        due: Counter[str] = Counter()
        for (arm, question), calls in self._planned.items():
            due[arm] += len(calls) * (self._freeze.plan.samples if question else 1)
        for arm in self.arms:
            if (made := self._finished[arm]) > due[arm]:
                self._inquiry.disagree(
                    f"padded {arm}",
                    f"{arm} was charged for {made:,} calls, and its design makes {due[arm]:,}.",
                )
        for arm, unloaded in self.unloaded.items():
            if (missing := len(unloaded) - self._unread_loads[arm]) > 0:
                files = len(self._freeze.data.files)
                self._inquiry.disagree(
                    f"load {arm}", f"{arm} was not charged for loading {missing} of the {files} files."
                )

    def _file(self, position: int) -> str | None:
        return self._texts.read(self._freeze.data.files[position].content)

    def _has_its_rows(self, arm: str, call: PlannedCall, message: str) -> bool | None:
        """For a call that quotes no file whole, though its question needs some."""
        freeze = self._freeze
        asked = freeze.question(call.question)
        if call.files or not asked.files:
            return True
        question, contents = self._texts.read(asked.text), [self._file(file) for file in asked.files]
        known = [content for content in contents if content is not None]
        if question is None or len(known) < len(contents):
            return None
        return freeze.contracts[arm].was_given_its_rows(self.arms[arm], message, question, known)

    def _is_as_planned(
        self, arm: str, call: PlannedCall, request: dict[str, Any] | None, prompt: str | None
    ) -> bool | None:
        freeze = self._freeze
        question = self._inquiry.question(call.question)
        files = [self._file(position) for position in call.files[:1]]
        if request is None or prompt is None or question is None or None in files:
            return None
        as_it_stands = [] if self.arms[arm].template else [question.text]
        is_quoted = all(text in prompt for text in (*as_it_stands, *files) if text)
        return is_quoted and freeze.contracts[arm].is_as_planned(
            freeze.plan, self.arms[arm], request, question, self._code
        )
