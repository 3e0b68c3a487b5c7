"""Calls that the plan does not allow."""

from collections import defaultdict

from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.base import Watch
from ledger_core.schema import events as e


class UnplannedModel(Watch):
    def prepare(self) -> None:
        self._models = set(self.run.plan.models_for_arms)

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.model not in self._models and call.purpose != "judge":
            self.found("unplanned model", call=call)


class AskedAgain(Watch):
    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if self.run.pauses and call.purpose != "judge" and self.run.task(*call.cell).is_closed:
            self.found("asked again", call=call)


class TooManyLost(Watch):
    def prepare(self) -> None:
        self._lost = 0

    def call_failed(self, call: ChargedCall, data: e.CallFailed) -> None:
        if call.outcome == "lost":
            self._lost += 1
            if (allowed := self.run.plan.faults.timeouts) is not None and self._lost > allowed:
                self.found("too many lost", call=call, cause=data.cause, allowed=allowed)


class FalseWarming(Watch):
    """A call that warms the cache is charged to nobody, so it must only send an earlier prompt again."""

    def prepare(self) -> None:
        self._originals: dict[int, ChargedCall] = {}

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.purpose != "warm":
            return
        earlier = (
            self.run.find_call(data.repeats) if self.run.contracts[call.arm].may_warm_the_cache else None
        )
        if earlier and earlier.arm == call.arm and earlier.is_the_arms and earlier.outcome != "refused":
            self._originals[call.seq] = earlier
        else:
            self.found("repeats nothing", group="warming", call=call)

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if earlier := self._originals.pop(call.seq, None):
            is_another = earlier.outcome == "finished" and earlier.prompt_tokens != call.prompt_tokens
            if is_another or call.completion_tokens > 1:
                self.found("more than warming", group="warming", call=call)


class UnplannedJudge(Watch):
    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.purpose == "judge":
            judge, task = self.run.plan.judge, self.run.task(*call.cell)
            if self.run.plan.scorer:  # Inspect scores a sample before it gives the answer.
                is_planned = bool(call.question) and task.is_left
            else:
                is_planned = bool(judge and call.model == judge.model and task.answer and not task.is_judged)
            if not is_planned:
                self.found("unplanned judge", call=call)


class GradedApart(Watch):
    """Inspect's scorers choose their own models, and by default each arm's own."""

    def prepare(self) -> None:
        self._judges: dict[tuple[int | None, int], dict[str, set[str]]] = defaultdict(dict)
        """For each question and sample, the models that each arm's scorers called."""

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.purpose == "judge" and self.run.plan.scorer:
            self._judges[call.question, call.sample].setdefault(call.arm, set()).add(call.model)

    def answered(self, seq: int, data: e.AnswerRecorded) -> None:
        by_arm = self._judges.get((data.question, data.sample), {})
        for arm, theirs in by_arm.items() if data.arm in by_arm else ():
            is_whole = self.run.task(arm, data.question, data.sample).answer is not None
            if is_whole and theirs.isdisjoint(ours := by_arm[data.arm]):
                self.found("graded apart", answer=data, ours=min(ours), arm=arm, theirs=min(theirs))
