"""Holds the server's counters to the journal's sums."""

from collections import Counter

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import Call
from ledger_core.experiment.models.events import Counters

_FIGURES = ("prompt_tokens", "cached_tokens", "completion_tokens", "requests")


class CounterCheck:
    def __init__(self, faults: Complaints) -> None:
        self._faults = faults
        self._last: Counters | None = None
        self._journalled: Counter[str] = Counter()
        self._allowance: Counter[str] = Counter()
        self._unread: int | None = None

    def call_closed(self, call: Call) -> None:
        if call.outcome == "refused":
            return
        if self._last is None:
            self._faults.add(
                "uncovered", f"No reading of the counters precedes the call at event {call.seq}."
            )
            return
        lost = call.outcome == "lost"
        sums = self._allowance if lost else self._journalled
        sums["prompt_tokens"] += call.prompt_tokens
        sums["cached_tokens"] += call.prompt_tokens if lost else call.cached_tokens
        sums["completion_tokens"] += call.completion_tokens
        sums["requests"] += 1
        self._unread = call.seq

    def read(self, seq: int, now: Counters) -> None:
        before, self._last, self._unread = self._last, now, None
        if before is None:
            return
        if before.process_start != now.process_start:
            self._faults.add("restart", f"The server restarted before the reading at event {seq}.")
        if before.preemptions != now.preemptions:
            self._faults.add(
                "preemption", f"The server's preemptions changed before the reading at event {seq}."
            )
        for figure in _FIGURES:
            change, journalled = getattr(now, figure) - getattr(before, figure), self._journalled[figure]
            if 0 <= change - journalled <= self._allowance[figure]:
                self._allowance[figure] -= change - journalled
            else:
                self._faults.add(
                    "counters",
                    f"By the reading at event {seq} the server had counted {change:,} more "
                    f"{figure.replace('_', ' ')}, and the journal {journalled:,}.",
                )
        self._journalled.clear()

    def run_ended(self) -> None:
        if self._unread is not None:
            self._faults.add(
                "uncovered", f"No reading of the counters follows the call at event {self._unread}."
            )
