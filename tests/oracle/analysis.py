"""The fold from one run's events to its findings. It reads counts and grades, never texts."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from ledger_core.schema import events as e
from ledger_core.schema.contract import Contracts, authors_items
from ledger_core.schema.fields import Label
from ledger_core.schema.findings import ArmTotals, Findings, RuleVersion
from ledger_core.schema.plan import Plan
from tests.oracle.call_checks import CallChecks
from tests.oracle.calls import Call, Ending
from tests.oracle.checks import kind_of
from tests.oracle.decision import label_of, score_prediction
from tests.oracle.identity import changes, departures_from_plan
from tests.oracle.reconciliation import Reconciliation
from tests.oracle.tally import Tally

_MOST_FAULTS = 20
_OUTRIGHT_FAILURES = (408, 409, 500, 502)


class Analysis:
    """Takes the events from `run.started` to `run.ended`. `faults` grows as soon as one is certain."""

    def __init__(
        self,
        plan: Plan,
        terms: Contracts,
        questions: int,
        frozen: e.Frozen | None = None,
        *,
        clusters: Sequence[int] = (),
        seed: str = "",
        rule_version: RuleVersion = 3,
        preflighted: bool = False,
    ) -> None:
        self.faults: list[str] = []
        self.tally = Tally(plan, questions, rule_version, clusters, seed)
        self.call_checks = CallChecks(self.tally, frozen.served if frozen else ())
        self.counters = Reconciliation(plan.faults.worst_case, rule_version, plan.server.cache_report)
        self.pauses: list[e.RunPaused] = []
        self.identity: Sequence[e.IdentityItem] = frozen.identity if frozen else ()
        """What the run is held to: the freeze's, but for code that was mended after a failed set-up."""
        self._plan, self._terms, self._frozen, self._preflighted = plan, terms, frozen, preflighted
        self._open: dict[int, e.CallStarted] = {}
        self._made_for: dict[int, tuple[str | None, int | None, int]] = {}
        self._is_paused = False
        self._abandoned: list[str] = []

    def add(self, seq: int, data: e.EventData) -> None:
        match data:
            case e.CallStarted():
                # Without its text, which can be long.
                self._open[seq] = data.model_copy(update={"request": []})
                self._made_for[seq] = (data.arm, data.question, data.sample)
                self._blame(data, self.call_checks.faults_at_start(seq, data))
            case e.CallFinished() | e.CallFailed():
                self._end_call(seq, self._open.pop(data.call), data)
            case e.AnswerRecorded() | e.AnswerJudged():
                problems = (
                    self._add_answer(seq, data)
                    if isinstance(data, e.AnswerRecorded)
                    else self._add_verdict(data)
                )
                self._note(f"{data.arm}'s answer to question {data.question} {each}" for each in problems)
            case e.CountersRead() if self._plan.server.counters_bind:
                after = f"after {data.arm}, " if data.arm else ""
                self._note(after + mismatch for mismatch in self.counters.add_reading(data.counters))
            case e.TrafficNoticed():
                self.tally.went_round.add(data.arm)
            case e.RunStarted():
                if self.tally.rule_version >= 3:
                    self.tally.attempt = (
                        1 + len(self._frozen.earlier if self._frozen else ()) + len(data.since)
                    )
                self._note(departures_from_plan(self._plan, self.identity))
                if self._frozen and data.release != self._frozen.release:
                    self.identity = authors_items(self.identity, self._terms)
                self._note(f"at the start, {change}" for change in changes(self.identity, data.identity))
            case e.RunPaused():
                self._pause(data)
            case e.RunResumed():
                self._note(f"on resuming, {change}" for change in self.changes_on_resuming(data.identity))
                self.identity, self._is_paused = data.identity, False
                self.call_checks.resumed()
                self.counters.resumed()
            case e.RunEnded():
                self._end(data)

    def changes_on_resuming(self, now: Sequence[e.IdentityItem]) -> list[str]:
        if not self._may_mend_code():
            return list(changes(self.identity, now))
        return list(
            changes(*([item for item in items if item.subject != "code"] for items in (self.identity, now)))
        )

    def totals(self) -> list[ArmTotals]:
        return [self.tally.totals(arm.name) for arm in self._plan.arms]

    def findings(self) -> Findings:
        plan, faults = self._plan, self.faults
        checks = [] if faults else [kind_of(check).score(self.tally) for check in plan.rule.checks]
        label: Label = "NOT EVALUABLE" if faults else label_of(plan.rule, checks)
        if self._abandoned and label != "NOT SUPPORTED":  # What was seen can still refute the claim.
            faults, checks, label = [*faults, *self._abandoned], [], "NOT EVALUABLE"
        return Findings(
            rule=plan.rule,
            rule_version=self.tally.rule_version,
            attempt=self.tally.attempt,
            arms=self.totals(),
            faults=faults,
            checks=checks,
            predictions=[]
            if faults
            else [score_prediction(each, self.tally, label) for each in plan.predictions],
            label=label,
        )

    def _end_call(self, seq: int, start: e.CallStarted, end: e.CallFinished | e.CallFailed) -> None:
        if isinstance(end, e.CallFailed):
            has_failed = self.tally.rule_version >= 3 and end.status in _OUTRIGHT_FAILURES
            ending: Ending = "failed" if has_failed else end.outcome
            self._add_failure(Call(end.call, start, ending, end.microseconds))
            if ending == "failed" and end.status in (500, 502) and self._is_counted(start):
                self.counters.add_lost()
            if end.outcome == "lost" or end.status is None:
                self.counters.may_have_restarted = True
            self._blame(start, self.call_checks.faults_at_failure(seq, start, end, ending))
            return
        if start.purpose == "judge":
            self.tally.task(start.arm, start.question, start.sample).is_judged = True
        elif start.purpose != "warm":
            self.tally.add(Call(end.call, start, "finished", end.microseconds, end))
        if self._is_counted(start):
            self.counters.add_finished(end)
        self._blame(start, self.call_checks.faults_at_finish(start, end))

    def _add_failure(self, call: Call) -> None:
        start, is_lost = call.start, call.ending == "lost"
        if start.purpose == "judge":
            self.tally.task(start.arm, start.question, start.sample).is_judged |= is_lost
        elif start.purpose != "warm":
            self.tally.add(call)
        if is_lost and self._is_counted(start):
            self.counters.add_lost()

    def _is_counted(self, call: e.CallStarted) -> bool:
        """Whether it went to the server whose counters are read."""
        return not (call.purpose == "judge" and self._plan.judge and self._plan.judge.wire)

    def _add_answer(self, seq: int, answer: e.AnswerRecorded) -> list[str]:
        task, faults = self.tally.task(answer.arm, answer.question, answer.sample), []
        if not task.is_left:
            faults.append(
                "was given twice" if task.answer_seq is not None else "came after a pause had closed it"
            )
        if not answer.calls and not answer.raised:
            faults.append("came from no journalled call")
        if not {(answer.arm, answer.question, answer.sample)}.issuperset(
            map(self._made_for.get, answer.calls)
        ):
            faults.append("cites a call that is not its own")
        needs_tango = any(each.method == "tango/1" for each in self._plan.rule.quality)
        if self.tally.rule_version < 3 and needs_tango and answer.score not in (None, "0", "1"):
            faults.append("is neither right nor wrong, as the plan's method needs")
        task.answer_seq, task.raised = seq, answer.raised
        task.score = (
            None if answer.raised or answer.score is None or self._plan.judge else Fraction(answer.score)
        )
        return faults

    def _add_verdict(self, verdict: e.AnswerJudged) -> list[str]:
        task = self.tally.task(verdict.arm, verdict.question, verdict.sample)
        is_due = self.call_checks.takes_verdict(verdict)
        if is_due and verdict.score is not None:
            task.score = Fraction(verdict.score)
        task.is_judged = True
        return [] if is_due else ["has a score that no call of the judge gave"]

    def _pause(self, pause: e.RunPaused) -> None:
        self.pauses.append(pause)
        self._is_paused = True
        while self._open:
            self._add_failure(Call(*self._open.popitem(), "lost", 0))
        for (_, question, _), task in self.tally.tasks.items():
            task.is_closed = bool(question) and task.has_reached_the_model
            if task.is_left and question:
                task.refusing = frozenset()  # It starts afresh.
            elif not question and task.ended("finished"):
                task.calls_before_a_pause = task.calls_before_a_pause or len(task.calls)

    def _may_mend_code(self) -> bool:
        """Before anything is asked; or while the broken arm has no answer, and no other is half done."""
        if all(task.is_left and task.calls == task.ended("refused") for task in self.tally.tasks.values()):
            return True
        if (broken := self.pauses[-1].arm) is None:
            return False
        due = self.tally.questions * self._plan.samples
        return all(
            arm.questions == arm.unanswered
            if arm.name == broken
            else not e.ANSWERS_BEFORE_A_MEND < arm.questions < due
            for arm in self.totals()
        )

    def _end(self, end: e.RunEnded) -> None:
        self.tally.has_ended = True
        self.tally.give_up_on_failures()
        if end.fault is not None:
            # What stopped the run comes before the calls that it left unfinished.
            self.faults = [end.fault, *(other for other in self.faults if other != end.fault)]
        elif self._is_paused:
            if end.identity is not None:
                self._note(f"at the end, {change}" for change in changes(self.identity, end.identity))
            self._abandoned = [f"it was abandoned after a pause: {self.pauses[-1].cause}"]
        else:
            self._note(f"at the end, {change}" for change in changes(self.identity, end.identity or ()))
            if self.tally.rule_version == 1:
                self._note(self._unasked())
            else:
                self._abandoned = list(self._unasked())
            self._note(self._unconfirmed())

    def _unasked(self) -> Iterator[str]:
        due, is_first_rule = self.tally.questions * self._plan.samples, self.tally.rule_version == 1
        for arm in self._plan.arms:
            tasks = [
                task
                for (name, question, _), task in self.tally.tasks.items()
                if name == arm.name and question
            ]
            answered = sum(task.answer_seq is not None for task in tasks)
            asked = sum(task.answer_seq is not None or task.has_reached_the_model for task in tasks)
            if (answered if is_first_rule else asked) < due:
                yield f"{arm.name} answered {answered:,} of the {due:,} questions"

    def _unconfirmed(self) -> Iterator[str]:
        server = self._plan.server
        if server.counters_bind and self.counters.has_unread_calls:
            yield "the server's counters were not read after the last call"
        if server.cache_report and not (
            self.call_checks.saw_cache_report or self._preflighted or server.counters_bind
        ):
            yield "the server never reported cached tokens, and the plan does not say cache_report = false"

    def _blame(self, call: e.CallStarted, faults: Iterable[str]) -> None:
        which = f"call for question {call.question}" if call.question else f"load of slot {call.slot}"
        self._note(f"{call.arm}'s {which}: {fault}" for fault in faults)

    def _note(self, faults: Iterable[str]) -> None:
        for fault in faults:
            if len(self.faults) < _MOST_FAULTS and fault not in self.faults:
                self.faults.append(fault)
