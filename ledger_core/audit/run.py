"""The fold over one run's journal: totals and faults, at any moment."""

import sys
from bisect import bisect_left
from collections import Counter

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import Account, Answer, Call
from ledger_core.audit.counters import CounterCheck
from ledger_core.audit.evidence import Evidence
from ledger_core.audit.freeze import Freeze, check_contents, check_design, check_identity
from ledger_core.audit.reuse import ReuseCheck
from ledger_core.audit.scoring import conclude
from ledger_core.audit.texts import Texts
from ledger_core.experiment.models import events
from ledger_core.experiment.models.findings import Findings


class RunAudit:
    def __init__(self, freeze: Freeze, texts: Texts, *, preflight_passed: bool) -> None:
        self.plan = plan = freeze.plan
        self.freeze = freeze
        self.questions = len(freeze.data.questions)
        self.accounts = {arm.name: Account(arm.name, plan, self.questions) for arm in plan.arms}
        self.calls: list[Call] = []
        self.findings: Findings | None = None
        """Once the run has ended."""
        self.disagreements = Complaints()
        self._faults = Complaints()
        self.evidence = Evidence(freeze, texts, self.disagreements)
        self.reuse = ReuseCheck(
            plan, freeze.block_size, freeze.keeps_only_previous, self._faults, self.disagreements
        )
        self._counters = CounterCheck(self._faults) if plan.server.counters_bind else None
        self._cache_is_reported = (
            preflight_passed or plan.server.counters_bind or not plan.server.cache_report
        )
        self._open: dict[int, int] = {}
        self._refusals: dict[tuple[str, int | None], int] = {}
        self._tried_until: dict[tuple[str, int | None], int] = {}
        self._served_by: dict[str, str] = {}
        self._lost = 0
        check_identity(freeze, self._faults)
        check_contents(freeze, texts, self.disagreements)
        check_design(freeze, texts, self.disagreements)

    def apply(self, seq: int, data: events.EventData) -> None:
        # A failing isinstance on a pydantic model runs Python code, and this runs for every event.
        if type(data) is events.CallStarted:
            self._call_started(seq, data)
        elif type(data) is events.CallFinished:
            self._call_finished(seq, data)
        elif type(data) is events.AnswerRecorded:
            self._answer(seq, data)
        elif type(data) is events.CallFailed:
            self._call_failed(seq, data)
        elif type(data) is events.CountersRead and self._counters:
            self._counters.read(seq, data.counters)
        elif type(data) is events.RunStarted and (changes := self.freeze.changes(data.identity)):
            self._faults.add(
                "start", f"The identity at the start of the run is not the frozen one: {changes}."
            )
        elif type(data) is events.RunEnded:
            self._end(data)

    def _call_started(self, seq: int, data: events.CallStarted) -> None:
        arm, model = sys.intern(data.arm or ""), sys.intern(data.model)
        salt = data.salt_sha256 and sys.intern(data.salt_sha256)
        call = Call(seq, arm, data.slot, data.question, data.purpose, model, salt)
        self._open[seq] = len(self.calls)
        self.calls.append(call)
        if model not in self.plan.models:
            self._faults.add(
                "model", f"The call at event {seq} requested a model that the plan does not name."
            )
        if self._refusals.get((arm, call.question), 0) > self.plan.faults.retries:
            self._faults.add("retries", f"The call at event {seq} is a retry past the plan's cap.")
        self.reuse.call_started(call)
        self.evidence.call_started(seq, call, data)

    def _close(self, call: Call) -> None:
        self.calls[self._open.pop(call.seq)] = call
        self.accounts[call.arm].charge(call)
        streak = self._refusals.pop((call.arm, call.question), 0)
        if call.outcome == "refused":
            is_new_try = call.seq > self._tried_until.get((call.arm, call.question), 0)
            self._refusals[call.arm, call.question] = streak + is_new_try
            if is_new_try:
                self._tried_until[call.arm, call.question] = call.end_seq or 0
        if self._counters:
            self._counters.call_closed(call)

    def _call_finished(self, seq: int, data: events.CallFinished) -> None:
        call = self.calls[self._open[data.call]]
        counts, ids = self.evidence.call_finished(seq, call, data)
        call = call._replace(
            outcome="finished",
            end_seq=seq,
            prompt_tokens=counts.prompt,
            cached_tokens=counts.cached or 0,
            completion_tokens=counts.completion,
            microseconds=data.microseconds,
        )
        self._close(call)
        self._cache_is_reported = self._cache_is_reported or counts.cached is not None
        if data.model is not None and self._served_by.setdefault(call.model, data.model) != data.model:
            self._faults.add(
                "swap", f"The reply at event {seq} names another model than earlier replies did."
            )
        self.reuse.call_finished(call, data.expected_cached_tokens, ids)

    def _call_failed(self, seq: int, data: events.CallFailed) -> None:
        call = self.calls[self._open[data.call]]
        call = call._replace(outcome=data.outcome, end_seq=seq, microseconds=data.microseconds)
        if data.outcome == "lost":
            self._lost += 1
            if worst := self.plan.faults.worst_case:
                call = call._replace(
                    prompt_tokens=worst.prompt_tokens, completion_tokens=worst.completion_tokens
                )
            if self._lost > self.plan.faults.timeouts:
                self._faults.add("lost", f"The call lost at event {seq} is more than the plan allows.")
        elif self.plan.uses_runner:
            self._faults.add("refused", f"A call was refused at event {seq}, and the runner never retries.")
        self._close(call)
        self.evidence.call_failed(seq, call, data)

    def _answer(self, seq: int, data: events.AnswerRecorded) -> None:
        subject = f"{data.arm}'s answer to question {data.question} (event {seq})"
        if not data.calls and not data.raised:
            self._faults.add("uncited", f"{subject} cites no call.")
        for cited in data.calls:
            position = bisect_left(self.calls, cited, key=lambda call: call.seq)
            found = [(call.seq, call.arm, call.question) for call in self.calls[position : position + 1]]
            if found != [(cited, data.arm, data.question)]:
                self._faults.add("foreign", f"{subject} cites a call that is not its own.")
        correct = self.evidence.grade(seq, data)
        account = self.accounts[data.arm]
        account.answers.append(
            Answer(seq, account.name, data.question, correct, data.raised, tuple(data.calls))
        )

    def _end(self, data: events.RunEnded) -> None:
        ending = Complaints()
        if data.fault is not None:
            ending.add("fault", data.fault)
        if self._open:
            ending.add("open", f"The call at event {min(self._open)} was still open when the run ended.")
        changes = self.freeze.changes(data.identity)
        if changes and (data.identity is not None or data.fault is None):
            self._faults.add("end", f"The identity at the end of the run is not the frozen one: {changes}.")
        for name, account in self.accounts.items():
            times = Counter(answer.question for answer in account.answers)
            if missing := self.questions - len(times):
                self._faults.add(
                    f"missing {name}", f"{name} left {missing:,} of {self.questions:,} questions unanswered."
                )
            if len(times) < len(account.answers):
                self._faults.add(
                    f"twice {name}", f"{name} answered question {times.most_common(1)[0][0]} more than once."
                )
        if not self._cache_is_reported:
            self._faults.add(
                "report", "The plan expects a cache report, and nothing shows that the server gives one."
            )
        if self._counters:
            self._counters.run_ended()
        self.reuse.run_ended()
        faults = ending.sentences() + self._faults.sentences()
        if not faults:
            self.evidence.run_completed()
        self.findings = conclude(self.plan, self.accounts, faults)
