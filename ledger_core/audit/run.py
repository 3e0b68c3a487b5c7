"""The audit of one run. Each event goes to the fold as the raw texts say that it should have been."""

from collections import Counter

from ledger_core.audit.answers import JudgeAudit, regraded
from ledger_core.audit.calls import CallAudit, format_named
from ledger_core.audit.freeze import Freeze, disagreements_in, true_clusters
from ledger_core.audit.inquiry import Inquiry
from ledger_core.audit.reuse import ReuseAudit
from ledger_core.audit.script import Script
from ledger_core.audit.texts import Texts
from ledger_core.rules.faults.ending import unfinished
from ledger_core.rules.run import RunFold
from ledger_core.rules.versions import TODAY, VERSIONS
from ledger_core.schema import events
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import Findings
from ledger_core.wording.faults import in_an_audit


class RunAudit:
    def __init__(
        self, freeze: Freeze, texts: Texts, start: events.RunStarted, *, preflight_passed: bool
    ) -> None:
        self.freeze, self.plan, self.questions = freeze, freeze.plan, len(freeze.data.questions)
        self.fold = RunFold(
            freeze.plan,
            freeze.contracts,
            self.questions,
            freeze.frozen,
            clusters=freeze.data.clusters or (),
            rule_version=start.rule_version,
            preflight_passed=preflight_passed,
        )
        self.releases = [start.release]
        self.unrecorded: Counter[str] = Counter()
        self.findings: Findings | None = None
        """Once the run has ended."""
        self.label_today: Label | None = None
        """By today's rule, for a run that was frozen or made under an earlier one."""
        self.inquiry = inquiry = Inquiry(freeze, texts, VERSIONS[start.rule_version])
        self.script, self._calls, self._reuse = Script(inquiry), CallAudit(inquiry), ReuseAudit(inquiry)
        self._judge = JudgeAudit(inquiry, freeze.plan.judge) if freeze.plan.judge else None
        for file in freeze.data.files:
            inquiry.admit(file.name + file.content, freeze.frozen.data)
        for question in freeze.data.questions:
            inquiry.admit(question.text + question.expected, freeze.frozen.data)
        self._true_clusters = true_clusters(freeze.data, texts)
        for kind, sentence in disagreements_in(freeze, texts, self._true_clusters):
            inquiry.disagree(kind, sentence)

    def apply(self, seq: int, data: events.EventData) -> None:
        match data:
            case events.CallStarted():
                return self._call_started(seq, data)
            case events.CallFinished():
                return self._call_finished(seq, data)
            case events.RunEnded():
                return self._end(seq, data)
            case events.AnswerRecorded():
                data = self._answered(seq, data)
            case events.CallFailed():
                self._calls.failed(seq, self.fold.call(data.call), data)
            case events.AnswerJudged() if self._judge:
                data = self._judge.rescored(seq, data)
            case events.TrafficNoticed():
                self.unrecorded[data.arm] += 1
            case events.RunPaused() if self._judge:
                self._judge.run_paused()
            case events.RunResumed():
                self.releases.append(data.release)
        self.fold.apply(seq, data)

    def _call_started(self, seq: int, data: events.CallStarted) -> None:
        self.fold.apply(seq, data)
        call = self.fold.call(seq)
        request = self._calls.started(call, data)
        if call.is_the_arms:
            self.script.call_started(call, request, format_named(data.wire))
        if call.purpose != "judge":
            self.inquiry.tally["salted" if call.salt_sha256 else "unsalted"] += 1
        elif self._judge:
            self._judge.asked(call, request)

    def _call_finished(self, seq: int, data: events.CallFinished) -> None:
        call = self.fold.call(data.call)
        data, reply = self._calls.finished(seq, call, data)
        self.fold.apply(seq, data)
        if call.is_the_arms:
            self.script.call_finished(call, reply)
        if call.purpose != "judge":
            self._reuse.call_finished(call, data, reply)
        elif self._judge:
            self._judge.replied(call, reply)

    def _answered(self, seq: int, data: events.AnswerRecorded) -> events.AnswerRecorded:
        answer = None if data.raised else self.inquiry.read(data.answer, seq)
        self.script.answered(seq, data, answer)
        if self._judge:
            self._judge.answered(seq, data)
            return data
        return regraded(self.inquiry, seq, data, answer)

    def _end(self, seq: int, data: events.RunEnded) -> None:
        fold = self.fold
        fold.apply(seq, data)
        self._reuse.run_ended()
        if not fold.faults and not unfinished(fold):
            self._calls.run_completed()
            self.script.run_completed()
            if self._judge:
                self._judge.run_completed(fold.calls)
        self.findings = fold.findings(in_an_audit)
        if not fold.faults and (fold.rule_version != TODAY or self.freeze.data.clusters is None):
            self.label_today = fold.findings(in_an_audit, TODAY, self._true_clusters).label
