"""Holds the server's counters to the journal's sums."""

from collections import Counter

from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.base import Watch
from ledger_core.schema import events as e

_FIGURES = ("prompt_tokens", "cached_tokens", "completion_tokens", "requests")


class Miscounted(Watch):
    def prepare(self) -> None:
        self.binds = self.run.frozen is not None and self.run.plan.server.counters_bind
        self.confirmed = self.unconfirmed = 0
        """Finished calls that a reading bore out, and those that a restart or a pause put out of reach."""
        self.has_a_gap = self.is_contradicted = False
        """Whether two readings failed to add up: across a restart or a pause, and with no such excuse."""
        self.last_reading: e.Counters | None = None
        self._journalled: Counter[str] = Counter()
        self._allowance: Counter[str] = Counter()
        self._unread: int | None = None
        self._may_have_restarted = self._was_paused = False

    @property
    def has_unread_calls(self) -> bool:
        return self._unread is not None

    def trails(self, reading: e.Counters) -> bool:
        """Whether the server may not have counted its latest replies yet."""
        before = self.last_reading
        if before is None or self._was_paused or reading.process_start != before.process_start:
            return False
        return min(self._excess(before, reading).values()) < 0

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if not self._awaits_a_reading(call):
            return
        for figure in _FIGURES[:3]:
            self._journalled[figure] += getattr(call, figure)
        self._journalled["calls"] += 1
        # vLLM counts each of several choices as a request, with a prompt of its own.
        self._journalled["requests"] += call.sequences
        if again := call.prompt_tokens * (call.sequences - 1):
            self._allowance.update(prompt_tokens=again, cached_tokens=again)
        if data.cached_tokens is None and self._may_leave_reuse_unreported():
            self._allowance["cached_tokens"] += call.prompt_tokens

    def call_failed(self, call: ChargedCall, data: e.CallFailed) -> None:
        if data.outcome == "lost" or data.status is None:
            self._server_was_unreachable()
        if data.outcome == "lost":
            self._allow_for_lost(call)

    def paused(self) -> None:
        for seq in self.run.open_calls:
            self._allow_for_lost(self.run.call(seq))

    def resumed(self, data: e.RunResumed) -> None:
        self._was_paused = True

    def counters_read(self, seq: int, data: e.CountersRead) -> None:
        if not self.binds:
            return
        before, now = self.last_reading, data.counters
        if before is not None:
            has_restarted = before.process_start != now.process_start or now.requests < before.requests
            excess = self._excess(before, now)
            adds_up = not has_restarted and all(0 <= excess[each] <= self._allowance[each] for each in excess)
            self.confirmed += self._journalled["calls"] * adds_up
            self.unconfirmed += self._journalled["calls"] * (not adds_up)
            if self._was_paused or (has_restarted and self._may_have_restarted):
                self.has_a_gap |= not adds_up
            else:
                self.is_contradicted |= not adds_up
                self._settle(seq, before, data)
        self.last_reading, self._unread = now, None
        self._journalled.clear()
        self._may_have_restarted = self._was_paused = False

    def ended(self, data: e.RunEnded) -> None:
        if self._unread is not None and not self.run.is_paused:
            self.found(
                "no last reading", group="unread", is_a_sequel=data.fault is not None, seq=self._unread
            )

    def _server_was_unreachable(self) -> None:
        self._may_have_restarted = True

    def _may_leave_reuse_unreported(self) -> bool:
        return not self.run.plan.server.cache_report

    def _most_lost(self) -> tuple[int, int]:
        """Prompt and completion tokens. Its question is filled against the claim, whatever it cost."""
        return e.MOST_TOKENS_IN_A_CALL, e.MOST_TOKENS_IN_A_CALL

    def _allow_for_lost(self, call: ChargedCall) -> None:
        if self._awaits_a_reading(call):
            prompt, completion = self._most_lost()
            self._allowance.update(
                prompt_tokens=prompt, cached_tokens=prompt, completion_tokens=completion, requests=1
            )

    def _awaits_a_reading(self, call: ChargedCall) -> bool:
        """Notes that the next reading must show this call, if it went to the server that is read."""
        if not self.binds or (call.purpose == "judge" and self.run.plan.judge_wire):
            return False
        if self.last_reading is None:
            self.found("no first reading", group="unread", seq=call.seq)
            return False
        self._unread = call.seq
        return True

    def _excess(self, before: e.Counters, now: e.Counters) -> dict[str, int]:
        return {
            each: getattr(now, each) - getattr(before, each) - self._journalled[each] for each in _FIGURES
        }

    def _settle(self, seq: int, before: e.Counters, data: e.CountersRead) -> None:
        if is_restarted := before.process_start != data.counters.process_start:
            self.found("restart", seq=seq, after=data.arm)
        if before.preemptions != data.counters.preemptions:
            self.found("preemption", is_a_sequel=is_restarted, seq=seq, after=data.arm)
        wrong: dict[str, tuple[int, int]] = {}
        for figure, more in self._excess(before, data.counters).items():
            if 0 <= more <= self._allowance[figure]:
                self._allowance[figure] -= more
            else:
                wrong[figure] = (self._journalled[figure] + more, self._journalled[figure])
        for figure in wrong:
            self.found(
                "miscount", is_a_sequel=is_restarted, seq=seq, after=data.arm, figure=figure, wrong=wrong
            )
