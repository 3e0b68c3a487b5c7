"""What each call must satisfy for the run to count: its model, its reuse, its retries."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ledger_core.schema.events import AnswerJudged, CallFailed, CallFinished, CallStarted, ServedModel
from tests.oracle.calls import Ending
from tests.oracle.names import are_one_model
from tests.oracle.tally import Tally

TaskKey = tuple[str | None, int | None, int]
_SPECIALISTS_KINDS = ("generalist", "lookup", "specialists")


class CallChecks:
    def __init__(self, tally: Tally, at_the_trial: Sequence[ServedModel]) -> None:
        self.saw_cache_report = False
        self._tally, self._plan = tally, tally.plan
        self._is_fixed = all(arm.kind in _SPECIALISTS_KINDS for arm in tally.plan.arms)
        self._policies: dict[str | None, str] = {arm.name: arm.cache for arm in tally.plan.arms}
        self._served = [(each.asked, each.served) for each in at_the_trial]
        self._served_to_arms: list[tuple[str | None, str, str]] = []
        self._salt_owners: dict[str, str | None] = {}
        self._salt_uses: Counter[str] = Counter()
        self._one_slot_salts: dict[str | None, str] = {}
        self._refusals: Counter[TaskKey] = Counter()
        self._last_counted: dict[TaskKey, int] = {}
        self._may_be_warmed: dict[int | None, tuple[str | None, int | None]] = {}
        """The arm of each charged call that was not refused, and its prompt tokens once they are known."""
        self._verdicts: dict[TaskKey, bool] = {}
        """Whether the judge has finished a call for the answer, and its score is yet to be recorded."""
        self._lost = 0

    def retries_are_spent(self, task: TaskKey) -> bool:
        return self._refusals[task] > self._plan.faults.retries

    def resumed(self) -> None:
        self._refusals.clear()
        self._one_slot_salts.clear()

    def takes_verdict(self, verdict: AnswerJudged) -> bool:
        task = (verdict.arm, verdict.question, verdict.sample)
        is_given, self._verdicts[task] = self._verdicts.get(task, False), False
        return is_given or verdict.score is None

    def faults_at_start(self, seq: int, call: CallStarted) -> Iterator[str]:
        task, judge = self._tally.task(call.arm, call.question, call.sample), self._plan.judge
        if call.purpose == "judge":
            if (
                not judge
                or call.model != judge.model
                or task.answer_seq is None
                or _task_of(call) in self._verdicts
            ):
                yield "it is not the plan's judge, asked once about a recorded answer"
            self._verdicts[_task_of(call)] = False
            return
        if call.purpose == "warm":
            if not self._is_fixed or self._may_be_warmed.get(call.repeats, (None,))[0] != call.arm:
                yield "it is charged to nobody, but repeats no earlier call of the arm's design"
        elif self._is_fixed:
            self._may_be_warmed[seq] = (call.arm, None)
        if task.is_closed:
            yield "the question was asked again after a pause"
        if call.model not in self._plan.models:
            yield f"it asked for the model {call.model}, which the plan does not name"
        if self._tally.rule_version == 1 and self.retries_are_spent(_task_of(call)):
            yield f"it was retried past the plan's cap of {self._plan.faults.retries}"
        salt = call.salt_sha256
        if salt is None:
            if self._is_fixed:
                yield "it had no cache salt"
            return
        self._salt_uses[salt] += 1
        if self._salt_owners.setdefault(salt, call.arm) != call.arm:
            yield f"it shared a cache with {self._salt_owners[salt]}"
        if self._policies[call.arm] == "previous" and self._one_slot_salts.setdefault(call.arm, salt) != salt:
            yield "it used a second slot"

    def faults_at_finish(self, start: CallStarted, end: CallFinished) -> Iterator[str]:
        self._refusals.pop(_task_of(start), None)
        if end.model is not None:
            yield from self._faults_in_the_name(start, end.model)
        if start.purpose == "judge":
            self._verdicts[_task_of(start)] = True
            return
        if start.purpose == "warm":
            original = self._may_be_warmed.get(start.repeats, (None, None))[1]
            if end.completion_tokens > 1 or original not in (None, end.prompt_tokens):
                yield "it did more than send an earlier prompt again"
            return
        if self._is_fixed:
            self._may_be_warmed[end.call] = (start.arm, end.prompt_tokens)
        self.saw_cache_report |= end.cached_tokens is not None
        cached, allowed = end.cached_tokens or 0, end.expected_cached_tokens
        if self._is_fixed:
            if allowed is None:
                yield "its reuse could not be predicted, since the reply had no token ids"
            elif cached < allowed:
                yield f"it reused {cached:,} tokens, not {allowed:,}: the server evicted them, or restarted"
            elif cached > allowed:
                yield f"it reused {cached:,} tokens, and its cache policy allows {allowed:,}"
        elif cached and start.salt_sha256 is not None and end.sequences == 1:  # Choices share their prompt.
            is_first = self._salt_uses[start.salt_sha256] == 1
            if is_first or self._policies[start.arm] == "nothing":
                yield f"it reused {cached:,} tokens under a new salt, so the server ignores cache_salt"

    def _faults_in_the_name(self, call: CallStarted, served: str) -> Iterator[str]:
        is_one = are_one_model if self._tally.rule_version >= 3 else str.__eq__
        others = [name for asked, name in self._served if asked == call.model and not is_one(name, served)]
        if others:
            yield f"the model was swapped: {served} answered, after {others[0]}"
        else:
            self._served.append((call.model, served))
        if self._tally.rule_version < 3 or call.purpose in ("judge", "warm"):
            return
        named = [arm.model or self._plan.model.name for arm in self._plan.arms] + self._plan.model.others
        really = [
            asked for arm, asked, name in self._served_to_arms if arm != call.arm and is_one(name, served)
        ]
        really += [model for model in named if is_one(model, served) and not is_one(call.model, served)]
        if others := [model for model in really if not is_one(model, call.model)]:
            yield (
                f"it asked for {call.model}, and was answered by {served}, which is the plan's {others[0]}. "
                "Serve each model under its own name"
            )
        self._served_to_arms.append((call.arm, call.model, served))

    def faults_at_failure(
        self, seq: int, start: CallStarted, end: CallFailed, ending: Ending
    ) -> Iterator[str]:
        task, allowed = _task_of(start), self._plan.faults.timeouts
        if ending != "lost":
            self._may_be_warmed.pop(end.call, None)
            if start.purpose == "judge":
                self._verdicts.pop(task, None)
            # Calls that were in flight together are one try.
            elif end.call > self._last_counted.get(task, -1):
                self._refusals[task] += 1
                self._last_counted[task] = seq
            if self._is_fixed and self._tally.rule_version == 1:
                yield end.cause
            return
        self._refusals.pop(task, None)
        self._lost += 1
        if allowed is not None and self._lost > allowed:
            yield f"{end.cause}; its cost is unknown, and the plan allows {allowed or 'no'} such calls"


def _task_of(call: CallStarted) -> TaskKey:
    return call.arm, call.question, call.sample
