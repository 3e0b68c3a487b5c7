"""Answers and scores that cannot count."""

from ledger_core.rules.faults.base import Watch
from ledger_core.schema import events as e


class SecondAnswer(Watch):
    def answered(self, seq: int, data: e.AnswerRecorded) -> None:
        if not (task := self.run.task(data.arm, data.question, data.sample)).is_left:
            kind = "answered twice" if task.answer else "answered when closed"
            self.found(kind, group="second answer", answer=data)


class MiscitedAnswer(Watch):
    def answered(self, seq: int, data: e.AnswerRecorded) -> None:
        if not data.calls and not data.raised:
            self.found("no call cited", seq=seq, answer=data)
        cell = (data.arm, data.question, data.sample)
        if any(call is None or call.cell != cell for call in map(self.run.find_call, data.calls)):
            self.found("foreign call cited", seq=seq, answer=data)


class ScoreWithoutVerdict(Watch):
    def judged(self, seq: int, data: e.AnswerJudged) -> None:
        if data.score is not None and not self.run.task(data.arm, data.question, data.sample).has_a_verdict:
            self.found("no verdict", seq=seq, answer=data)
