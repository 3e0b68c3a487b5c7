"""Holds the server's counters to the journal's sums."""

from collections import Counter

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import ChargedCall
from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL, Counters
from ledger_core.schema.plan import WorstCase

_FIGURES = ("prompt_tokens", "cached_tokens", "completion_tokens", "requests")


class CounterCheck:
    def __init__(self, faults: Complaints, worst_case: WorstCase | None, rule_version: int) -> None:
        self.confirmed = self.unconfirmed = 0
        """Finished calls that a reading bore out, and those that a restart or a pause put out of reach."""
        self.has_a_gap = self.is_contradicted = False
        """Whether two readings failed to add up: across a restart or a pause, and with no such excuse."""
        self._faults, self._is_first_rule = faults, rule_version == 1
        planned = (worst_case.prompt_tokens, worst_case.completion_tokens) if worst_case else (0, 0)
        self._loss = planned if self._is_first_rule else (MOST_TOKENS_IN_A_CALL, MOST_TOKENS_IN_A_CALL)
        self._last: Counters | None = None
        self._journalled: Counter[str] = Counter()
        self._allowance: Counter[str] = Counter()
        self._unread: int | None = None
        self._was_unreachable = self._was_paused = False

    @property
    def has_unread_calls(self) -> bool:
        return self._unread is not None or self._last is None

    def call_closed(self, call: ChargedCall) -> None:
        if call.outcome == "refused":
            return
        if self._last is None:
            self._faults.add(
                "uncovered", f"No reading of the counters precedes the call at event {call.seq}."
            )
            return
        self._unread = call.seq
        if call.outcome == "lost":
            prompt, completion = self._loss
            self._allowance.update(
                prompt_tokens=prompt, cached_tokens=prompt, completion_tokens=completion, requests=1
            )
            return
        self._journalled.update(
            {figure: getattr(call, figure) for figure in _FIGURES[:3]}, requests=call.sequences, calls=1
        )
        if again := call.prompt_tokens * (call.sequences - 1):
            self._allowance.update(prompt_tokens=again, cached_tokens=again)

    def server_was_unreachable(self) -> None:
        self._was_unreachable = not self._is_first_rule

    def run_resumed(self) -> None:
        self._was_paused = True

    def read(self, seq: int, now: Counters) -> None:
        before, self._last, self._unread = self._last, now, None
        if before is not None:
            has_restarted = before.process_start != now.process_start or now.requests < before.requests
            excess = {
                each: getattr(now, each) - getattr(before, each) - self._journalled[each] for each in _FIGURES
            }
            adds_up = not has_restarted and all(
                0 <= excess[each] <= self._allowance[each] for each in _FIGURES
            )
            self.confirmed += self._journalled["calls"] * adds_up
            self.unconfirmed += self._journalled["calls"] * (not adds_up)
            if self._was_paused or (has_restarted and self._was_unreachable):
                self.has_a_gap |= not adds_up
            else:
                self.is_contradicted |= not adds_up
                self._settle(seq, before, now, excess)
        self._journalled.clear()
        self._was_unreachable = self._was_paused = False

    def run_ended(self) -> None:
        if self._unread is not None:
            self._faults.add(
                "uncovered", f"No reading of the counters follows the call at event {self._unread}."
            )

    def _settle(self, seq: int, before: Counters, now: Counters, excess: dict[str, int]) -> None:
        if before.process_start != now.process_start:
            self._faults.add("restart", f"The server restarted before the reading at event {seq}.")
        if before.preemptions != now.preemptions:
            self._faults.add(
                "preemption", f"The server's preemptions changed before the reading at event {seq}."
            )
        for figure, more in excess.items():
            if 0 <= more <= self._allowance[figure]:
                self._allowance[figure] -= more
            else:
                journalled = self._journalled[figure]
                self._faults.add(
                    "counters",
                    f"By the reading at event {seq} the server had counted {journalled + more:,} more "
                    f"{figure.replace('_', ' ')}, and the journal {journalled:,}.",
                )
