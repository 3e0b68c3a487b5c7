"""The fold from one run's events to its findings. It reads counts and grades, never texts."""

from collections.abc import Iterable, Sequence

from ledger_core.experiment.call_checks import CallChecks
from ledger_core.experiment.decision import label_of, score_check, score_prediction
from ledger_core.experiment.identity import changes, departures_from_plan
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.findings import ArmTotals, Findings
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.reconciliation import Reconciliation
from ledger_core.experiment.tally import Tally

_MOST_FAULTS = 20


class Analysis:
    """Takes the events from `run.started` to `run.ended`. `faults` grows as soon as one is certain."""

    def __init__(
        self, plan: Plan, questions: int, frozen: Sequence[e.IdentityItem] = (), *, preflighted: bool = False
    ) -> None:
        self.faults: list[str] = []
        self.call_checks = CallChecks(plan)
        self.counters = Reconciliation(plan.faults.worst_case)
        self.arms = {arm.name: Tally(arm.name, plan, questions) for arm in plan.arms}
        self._plan, self._questions, self._frozen, self._preflighted = plan, questions, frozen, preflighted
        self._open: dict[int, e.CallStarted] = {}
        self._made_for: dict[int, tuple[str | None, int | None]] = {}

    def add(self, seq: int, data: e.EventData) -> None:
        if type(data) is e.CallStarted:  # Not `match`, which is slow for events as frequent as these.
            self._open[seq], self._made_for[seq] = data, (data.arm, data.question)
            for fault in self.call_checks.faults_at_start(data):
                self._blame(data, fault)
        elif type(data) is e.CallFinished or type(data) is e.CallFailed:
            self._end_call(seq, self._open.pop(data.call), data)
        elif type(data) is e.AnswerRecorded:
            self._add_answer(data)
        else:
            self._add_step(data)

    def _add_step(self, data: e.EventData) -> None:
        match data:
            case e.CountersRead() if self._plan.server.counters_bind:
                after = f"after {data.arm}, " if data.arm else ""
                self._note(after + mismatch for mismatch in self.counters.add_reading(data.counters))
            case e.RunStarted():
                self._note(departures_from_plan(self._plan, self._frozen))
                self._note(f"at the start, {change}" for change in changes(self._frozen, data.identity))
            case e.RunEnded(fault=str(fault)):
                # What stopped the run comes before the calls that it left unfinished.
                self.faults = [fault, *(other for other in self.faults if other != fault)]
            case e.RunEnded():
                self._note(f"at the end, {change}" for change in changes(self._frozen, data.identity or ()))
                self._note(self._left_undone())

    def totals(self) -> list[ArmTotals]:
        return [tally.totals() for tally in self.arms.values()]

    def findings(self) -> Findings:
        plan = self._plan
        checks = [] if self.faults else [score_check(check, self.arms) for check in plan.rule.checks]
        label = "NOT EVALUABLE" if self.faults else label_of(checks)
        scored = [] if self.faults else [score_prediction(p, self.arms, label) for p in plan.predictions]
        return Findings(
            rule=plan.rule,
            arms=self.totals(),
            faults=self.faults,
            checks=checks,
            predictions=scored,
            label=label,
        )

    def _end_call(self, seq: int, start: e.CallStarted, end: e.CallFinished | e.CallFailed) -> None:
        self.arms[str(start.arm)].add_call(start, end)
        if isinstance(end, e.CallFinished):
            self.counters.add_finished(end)
            faults = self.call_checks.faults_at_finish(start, end)
        else:
            if end.outcome == "lost":
                self.counters.add_lost()
            faults = self.call_checks.faults_at_failure(seq, start, end)
        for fault in faults:
            self._blame(start, fault)

    def _add_answer(self, answer: e.AnswerRecorded) -> None:
        arm, question, tally = answer.arm, answer.question, self.arms[answer.arm]
        faults = []
        if question in tally.grades:
            faults.append("was given twice")
        if not answer.calls and not answer.raised:
            faults.append("came from no journalled call")
        if not {(arm, question)}.issuperset(map(self._made_for.get, answer.calls)):
            faults.append("cites a call that is not its own")
        for fault in faults:
            self._note([f"{arm}'s answer to question {question} {fault}"])
        tally.add_answer(question, answer.correct and not answer.raised)

    def _left_undone(self) -> Iterable[str]:
        server = self._plan.server
        for tally in self.arms.values():
            if len(tally.grades) < self._questions:
                yield f"{tally.name} answered {len(tally.grades):,} of the {self._questions:,} questions"
        if server.counters_bind and self.counters.has_unread_calls:
            yield "the server's counters were not read after the last call"
        if server.cache_report and not (
            self.call_checks.saw_cache_report or self._preflighted or server.counters_bind
        ):
            yield "the server never reported cached tokens, and the plan does not say cache_report = false"

    def _blame(self, call: e.CallStarted, fault: str) -> None:
        which = f"call for question {call.question}" if call.question else f"load of slot {call.slot}"
        self._note([f"{call.arm}'s {which}: {fault}"])

    def _note(self, faults: Iterable[str]) -> None:
        for fault in faults:
            if len(self.faults) < _MOST_FAULTS and fault not in self.faults:
                self.faults.append(fault)
