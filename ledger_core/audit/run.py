"""The fold over one run's journal: totals and faults, at any moment."""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import Account, Answer, Cell, ChargedCall, Rates, with_losses_charged
from ledger_core.audit.counters import CounterCheck
from ledger_core.audit.evidence import Evidence
from ledger_core.audit.freeze import (
    Freeze,
    check_contents,
    check_design,
    check_identity,
    clusters_of,
    differing,
)
from ledger_core.audit.judging import Judging
from ledger_core.audit.reuse import ReuseCheck
from ledger_core.audit.scoring import Scoring
from ledger_core.audit.texts import Texts
from ledger_core.schema import events
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import Findings, RuleVersion
from ledger_core.schema.terms import authors_items


class RunAudit:
    def __init__(
        self, freeze: Freeze, texts: Texts, start: events.RunStarted, *, preflight_passed: bool
    ) -> None:
        self.plan = plan = freeze.plan
        self.freeze, self.rule_version, self.releases = freeze, start.rule_version, [start.release]
        self.questions = len(freeze.data.questions)
        self.pauses: list[events.RunPaused] = []
        self.resumptions = 0
        self.mended: list[str | None] = []
        """The arms after whose failed set-up the code was changed; None where nothing had been asked yet."""
        self.unrecorded: Counter[str] = Counter()
        self.is_abandoned = False
        self.findings: Findings | None = None
        """Once the run has ended."""
        self.label_today: Label | None = None
        """By today's rule, for a run that was frozen or made under an earlier one."""
        self.disagreements, self._faults = Complaints(), Complaints()
        self.evidence = Evidence(freeze, texts, self.disagreements, self.rule_version)
        self.judging = Judging(freeze, texts, self._faults, self.disagreements)
        self.reuse = ReuseCheck(freeze, self._faults, self.disagreements)
        self.counters = (
            CounterCheck(self._faults, plan.faults.worst_case, self.rule_version)
            if plan.server.counters_bind
            else None
        )
        self._cache_is_reported = (
            preflight_passed or plan.server.counters_bind or not plan.server.cache_report
        )
        self._calls: list[ChargedCall] = []
        self._answers: dict[Cell, Answer] = {}
        self._open: dict[int, int] = {}
        self._repeats: dict[int, ChargedCall] = {}
        self._reached: set[Cell] = set()
        self._closed: set[Cell] = set()
        self._refusing: dict[Cell, set[str]] = {}
        self._refusals: dict[Cell, int] = {}
        self._tried_until: dict[Cell, int] = {}
        self._served_by: dict[str, str] = {}
        self._pause_seqs: list[int] = []
        self._lost, self._rates = 0, Rates(plan)
        is_upgraded = start.release != freeze.frozen.release
        self._identity = (
            authors_items(freeze.frozen.identity, freeze.terms) if is_upgraded else freeze.frozen.identity
        )
        check_identity(freeze, self._faults)
        check_contents(freeze, texts, self.disagreements)
        check_design(freeze, texts, self.disagreements)
        self._true_clusters = clusters_of(freeze, texts, self.disagreements)
        self._hold_identity("at the start of the run", start.identity)

    def apply(self, seq: int, data: events.EventData) -> None:
        match data:
            case events.CallStarted():
                self._call_started(seq, data)
            case events.CallFinished():
                self._call_finished(seq, data)
            case events.AnswerRecorded():
                self._answer(seq, data)
            case events.CallFailed():
                self._call_failed(seq, data)
            case events.AnswerJudged():
                score = self.judging.score(seq, data)
                if answer := self._answers.get(cell := (data.arm, data.question, data.sample)):
                    self._answers[cell] = answer if score is None else answer._replace(score=score)
            case events.TrafficNoticed():
                self.unrecorded[data.arm] += 1
            case events.CountersRead() if self.counters:
                self.counters.read(seq, data.counters)
            case events.RunPaused():
                self._pause(seq, data)
            case events.RunResumed():
                self._resume(data)
            case events.RunEnded():
                self._end(data)

    def books(self, rule_version: RuleVersion | None = None) -> tuple[list[ChargedCall], dict[str, Account]]:
        """Every call so far, and each arm's account."""
        version, answers = rule_version or self.rule_version, list(self._answers.values())
        calls = with_losses_charged(self._calls, self.plan, version)
        refusing = {cell for cell, models in self._refusing.items() if models}
        names = (arm.name for arm in self.plan.arms)
        return calls, {
            name: Account(
                name, self.plan, self.questions, version, calls, answers, refusing, self._pause_seqs
            )
            for name in names
        }

    def _call_at(self, seq: int | None) -> ChargedCall | None:
        position = bisect_left(self._calls, seq or 0, key=lambda call: call.seq)
        return next((call for call in self._calls[position : position + 1] if call.seq == seq), None)

    def _call_started(self, seq: int, data: events.CallStarted) -> None:
        # Interned, since a long run holds each of these many thousand times.
        arm, model, wire, salt = (
            sys.intern(each or "") for each in (data.arm, data.model, data.wire, data.salt_sha256)
        )
        call = ChargedCall(
            seq, arm, data.slot, data.question, data.sample, data.purpose, model, salt or None, wire
        )
        self._open[seq] = len(self._calls)
        self._calls.append(call)
        self.evidence.call_started(call, data)
        if call.purpose == "judge":
            self.judging.call_started(call, data)
            return
        if call.purpose == "warm":
            earlier = self._call_at(data.repeats)
            if (
                self.freeze.is_fixed
                and earlier
                and earlier.arm == arm
                and earlier.is_the_arms
                and earlier.outcome != "refused"
            ):
                self._repeats[seq] = earlier
            else:
                self._faults.add(
                    "warm", f"The call at event {seq} is charged to nobody, but repeats no earlier one."
                )
        if call.cell in self._closed:
            self._faults.add("again", f"The call at event {seq} asks a question again after a pause.")
        if model not in self.plan.models:
            self._faults.add(
                "model", f"The call at event {seq} requested a model that the plan does not name."
            )
        if self.rule_version == 1 and self._refusals.get(call.cell, 0) > self.plan.faults.retries:
            self._faults.add("retries", f"The call at event {seq} is a retry past the plan's cap.")
        self.reuse.call_started(call)

    def _close(self, call: ChargedCall) -> None:
        self._calls[self._open.pop(call.seq)] = call
        is_elsewhere = call.purpose == "judge" and self.plan.judge and self.plan.judge.wire
        if self.counters and not is_elsewhere:
            self.counters.call_closed(call)
        if call.purpose == "judge":
            self.judging.call_closed(call)
        if not call.is_the_arms:
            return
        cell, streak = call.cell, self._refusals.pop(call.cell, 0)
        if call.outcome == "refused":
            self._refusing.setdefault(cell, set()).add(call.model)
            is_new_try = call.seq > self._tried_until.get(cell, 0)
            self._refusals[cell] = streak + is_new_try
            if is_new_try:
                self._tried_until[cell] = call.end_seq or 0
        elif call.question:
            self._reached.add(cell)
        if call.outcome == "finished" and cell in self._refusing:
            self._refusing[cell].discard(call.model)

    def _call_finished(self, seq: int, data: events.CallFinished) -> None:
        call = self._calls[self._open[data.call]]
        counts, reply = self.evidence.call_finished(seq, call, data)
        call = call._replace(
            outcome="finished",
            end_seq=seq,
            prompt_tokens=counts.prompt_tokens,
            cached_tokens=counts.cached_tokens or 0,
            cache_write_tokens=counts.cache_write_tokens,
            completion_tokens=counts.completion_tokens,
            microseconds=data.microseconds,
            is_cut=data.is_cut,
            sequences=data.sequences,
        )
        self._close(self._rates.priced(call, counts.cache_write_1h_tokens))
        if data.model is not None and self._served_by.setdefault(call.model, data.model) != data.model:
            self._faults.add(
                "swap", f"The reply at event {seq} names another model than earlier replies did."
            )
        if call.purpose == "judge":
            self.judging.replied(call, reply)
            return
        if earlier := self._repeats.pop(call.seq, None):
            is_longer = earlier.outcome == "finished" and earlier.prompt_tokens != call.prompt_tokens
            if is_longer or call.completion_tokens > 1:
                self._faults.add("warm", f"The call at event {call.seq} did more than warm the cache.")
        self._cache_is_reported |= call.is_the_arms and counts.cached_tokens is not None
        ids = reply.prompt_ids if reply and len(reply.prompt_ids or ()) == call.prompt_tokens else None
        self.reuse.call_finished(call, data.expected_cached_tokens, ids)

    def _call_failed(self, seq: int, data: events.CallFailed) -> None:
        call = self._calls[self._open[data.call]]
        call = call._replace(outcome=data.outcome, end_seq=seq, microseconds=data.microseconds)
        self._lost += data.outcome == "lost"
        if (
            data.outcome == "lost"
            and self.plan.faults.timeouts is not None
            and self._lost > self.plan.faults.timeouts
        ):
            self._faults.add("lost", f"The call lost at event {seq} is more than the plan allows.")
        if data.outcome == "refused" and self.freeze.is_fixed and self.rule_version == 1:
            self._faults.add("refused", f"A call was refused at event {seq}, and the runner never retries.")
        if self.counters and (data.outcome == "lost" or data.status is None):
            self.counters.server_was_unreachable()
        self._close(call)
        self.evidence.call_failed(seq, call, data)

    def _answer(self, seq: int, data: events.AnswerRecorded) -> None:
        cell, subject = (
            (data.arm, data.question, data.sample),
            f"{data.arm}'s answer to question {data.question} (event {seq})",
        )
        if cell in self._answers or cell in self._closed:
            self._faults.add(
                "twice",
                f"{data.arm} answered question {data.question} more than once, or after a pause had "
                "closed it.",
            )
        if not data.calls and not data.raised:
            self._faults.add("uncited", f"{subject} cites no call.")
        if any(call is None or call.cell != cell for call in map(self._call_at, data.calls)):
            self._faults.add("foreign", f"{subject} cites a call that is not its own.")
        if data.score not in (None, "0", "1") and "tango/1" in (
            check.method for check in self.plan.rule.quality
        ):
            self._faults.add("method", f"{subject} is neither right nor wrong, as the plan's method needs.")
        score = self.evidence.grade(seq, data)
        self.judging.answered(seq, data)
        self._answers[cell] = Answer(
            seq, sys.intern(data.arm), data.question, data.sample, score, data.raised
        )

    def _pause(self, seq: int, data: events.RunPaused) -> None:
        self._pause_seqs.append(seq)
        self.pauses.append(data)
        self.judging.run_paused()
        for position in list(self._open.values()):
            self._close(self._calls[position]._replace(outcome="lost", end_seq=seq))
        self._closed = set(self._reached)
        asked = self._closed | self._answers.keys()
        self._refusing = {
            cell: models for cell, models in self._refusing.items() if cell in asked or not cell[1]
        }

    def _resume(self, data: events.RunResumed) -> None:
        self.resumptions += 1
        self.releases.append(data.release)
        changed = {item.subject for item in set(self._identity) ^ set(data.identity)}
        if changed == {"code"} and self._may_be_mended(broken := self.pauses[-1].arm):
            self.mended.append(broken)
        else:
            self._hold_identity("on resuming", data.identity)
        self._identity = data.identity
        self.reuse.run_resumed()
        if self.counters:
            self.counters.run_resumed()

    def _may_be_mended(self, broken: str | None) -> bool:
        if broken is None:
            return not self._answers and all(call.outcome == "refused" for call in self._calls)
        accounts, due = self.books()[1], self.questions * self.plan.samples
        given = (len(account.answers) for name, account in accounts.items() if name != broken)
        return not accounts[broken].standing and all(
            n <= events.ANSWERS_BEFORE_A_MEND or n == due for n in given
        )

    def _hold_identity(self, when: str, now: Sequence[events.IdentityItem] | None) -> None:
        if changes := "none was recorded" if now is None else differing(self._identity, now):
            self._faults.add(when, f"The identity {when} is not the frozen one: {changes}.")

    def _end(self, data: events.RunEnded) -> None:
        ending, is_paused = Complaints(), len(self.pauses) > self.resumptions
        if data.fault is not None:
            ending.add("fault", data.fault)
        if self._open:
            ending.add("open", f"The call at event {min(self._open)} was still open when the run ended.")
        if data.identity is not None or (data.fault is None and not is_paused):
            self._hold_identity("at the end of the run", data.identity)
        if not is_paused:
            if not self._cache_is_reported:
                self._faults.add(
                    "report", "The plan expects a cache report, and nothing shows that the server gives one."
                )
            if self.counters:
                self.counters.run_ended()
        self.reuse.run_ended()
        due, unfinished = self.questions * self.plan.samples, []
        asked = Counter(
            arm for arm, _, _ in self._answers.keys() | (self._reached if self.rule_version > 1 else ())
        )
        if is_paused:
            unfinished.append(f"It was abandoned after a pause: {self.pauses[-1].cause}.")
        for arm in self.plan.arms:
            if missing := due - asked[arm.name]:
                unfinished.append(f"{arm.name} left {missing:,} of {due:,} questions unanswered.")
        faults = ending.sentences() + self._faults.sentences() + unfinished * (self.rule_version == 1)
        self.is_abandoned = bool(unfinished) and not faults
        if not faults and not unfinished:
            self.evidence.run_completed()
            self.judging.run_completed(self._calls)
        recorded = self.freeze.data.clusters or range(1, self.questions + 1)
        self.findings = self._conclude(self.rule_version, recorded, faults, unfinished * self.is_abandoned)
        if not faults and (self.rule_version == 1 or self.freeze.data.clusters is None):
            self.label_today = self._conclude(2, self._true_clusters, [], unfinished).label

    def _conclude(
        self, rule_version: RuleVersion, clusters: Sequence[int], faults: list[str], unfinished: list[str]
    ) -> Findings:
        plan, accounts = self.plan, self.books(rule_version)[1]
        scoring = Scoring(plan, accounts, clusters, rule_version)
        checks = [] if faults else [scoring.check(check) for check in plan.rule.checks]
        label: Label = "NOT EVALUABLE" if faults else scoring.label(checks)
        if unfinished and label != "NOT SUPPORTED":
            faults, checks, label = unfinished, [], "NOT EVALUABLE"
        return Findings(
            rule=plan.rule,
            rule_version=rule_version,
            arms=[account.totals(has_ended=True) for account in accounts.values()],
            faults=faults,
            checks=checks,
            predictions=[] if faults else [scoring.prediction(each, label) for each in plan.predictions],
            label=label,
        )
