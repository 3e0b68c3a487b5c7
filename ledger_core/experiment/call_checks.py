"""What each call must satisfy for the run to count: its model, its reuse, its retries."""

from collections import Counter
from collections.abc import Iterator

from ledger_core.experiment.models.events import CallFailed, CallFinished, CallStarted
from ledger_core.experiment.models.plan import Plan


class CallChecks:
    def __init__(self, plan: Plan) -> None:
        self.saw_cache_report = False
        self._plan = plan
        self._models, self._uses_runner, self._retries = plan.models, plan.uses_runner, plan.faults.retries
        self._policies: dict[str | None, str] = {arm.name: arm.cache for arm in plan.arms}
        self._served: dict[str, str] = {}
        self._salt_owners: dict[str, str | None] = {}
        self._salt_uses: Counter[str] = Counter()
        self._one_slot_salts: dict[str | None, str] = {}
        self._refusals: Counter[tuple[str | None, int | None]] = Counter()
        self._last_counted: dict[tuple[str | None, int | None], int] = {}
        self._lost = 0

    def retries_are_spent(self, arm: str | None, question: int | None) -> bool:
        return self._refusals.get((arm, question), 0) > self._retries

    def faults_at_start(self, call: CallStarted) -> Iterator[str]:
        if call.model not in self._models:
            yield f"it asked for the model {call.model}, which the plan does not name"
        if self.retries_are_spent(call.arm, call.question):
            yield f"it was retried past the plan's cap of {self._retries}"
        salt = call.salt_sha256
        if salt is None:
            if self._uses_runner:
                yield "it had no cache salt"
            return
        self._salt_uses[salt] += 1
        if self._salt_owners.setdefault(salt, call.arm) != call.arm:
            yield f"it shared a cache with {self._salt_owners[salt]}"
        if self._policies[call.arm] == "previous" and self._one_slot_salts.setdefault(call.arm, salt) != salt:
            yield "it used a second slot"

    def faults_at_finish(self, start: CallStarted, end: CallFinished) -> Iterator[str]:
        self._refusals.pop((start.arm, start.question), None)
        self.saw_cache_report |= end.cached_tokens is not None
        if end.model is not None and self._served.setdefault(start.model, end.model) != end.model:
            yield f"the model was swapped: {end.model} answered, after {self._served[start.model]}"
        cached, allowed = end.cached_tokens or 0, end.expected_cached_tokens
        if self._uses_runner:
            if allowed is None:
                yield "its reuse could not be predicted, since the reply had no token ids"
            elif cached < allowed:
                yield f"it reused {cached:,} tokens, not {allowed:,}: the server evicted them, or restarted"
            elif cached > allowed:
                yield f"it reused {cached:,} tokens, and its cache policy allows {allowed:,}"
        elif cached and start.salt_sha256 is not None:
            is_first = self._salt_uses[start.salt_sha256] == 1
            if is_first or self._policies[start.arm] == "nothing":
                yield f"it reused {cached:,} tokens under a new salt, so the server ignores cache_salt"

    def faults_at_failure(self, seq: int, start: CallStarted, end: CallFailed) -> Iterator[str]:
        if end.outcome == "refused":
            # Calls that were in flight together are one try.
            if end.call > self._last_counted.get((start.arm, start.question), -1):
                self._refusals[start.arm, start.question] += 1
                self._last_counted[start.arm, start.question] = seq
            if self._uses_runner:
                yield end.cause
            return
        self._refusals.pop((start.arm, start.question), None)
        self._lost += 1
        if self._lost > self._plan.faults.timeouts:
            allowed = self._plan.faults.timeouts or "no"
            yield f"{end.cause}; its cost is unknown, and the plan allows {allowed} such calls"
