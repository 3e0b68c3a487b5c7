"""Holds the journal's counts to the server's own counters."""

from collections.abc import Iterator

from ledger_core.experiment.models.events import CallFinished, Counters
from ledger_core.experiment.models.plan import WorstCase

_FIGURES = ("requests", "prompt_tokens", "cached_tokens", "completion_tokens")


class Reconciliation:
    def __init__(self, worst_case: WorstCase | None) -> None:
        self.has_unread_calls = False
        self._worst_case = worst_case
        self._last: Counters | None = None
        self._journalled = dict.fromkeys(_FIGURES, 0)
        self._allowance = dict.fromkeys(_FIGURES, 0)

    def add_finished(self, call: CallFinished) -> None:
        self.has_unread_calls = True
        self._journalled["requests"] += 1
        self._journalled["prompt_tokens"] += call.prompt_tokens
        self._journalled["cached_tokens"] += call.cached_tokens or 0
        self._journalled["completion_tokens"] += call.completion_tokens

    def add_lost(self) -> None:
        self.has_unread_calls = True
        self._allowance["requests"] += 1
        if self._worst_case is not None:
            self._allowance["prompt_tokens"] += self._worst_case.prompt_tokens
            self._allowance["cached_tokens"] += self._worst_case.prompt_tokens
            self._allowance["completion_tokens"] += self._worst_case.completion_tokens

    def trails(self, reading: Counters) -> bool:
        """Whether the server may not have counted its latest replies yet."""
        if self._last is None or reading.process_start != self._last.process_start:
            return False
        return any(counted < self._journalled[figure] for figure, counted in self._changes(reading))

    def add_reading(self, reading: Counters) -> list[str]:
        """Returns what does not add up since the last reading."""
        mismatches = list(self._settle(reading))
        self._last, self.has_unread_calls = reading, False
        self._journalled = dict.fromkeys(_FIGURES, 0)
        return mismatches

    def _changes(self, reading: Counters) -> list[tuple[str, int]]:
        return [(figure, getattr(reading, figure) - getattr(self._last, figure)) for figure in _FIGURES]

    def _settle(self, reading: Counters) -> Iterator[str]:
        if self._last is None:
            if self.has_unread_calls:
                yield "calls were made before the server's counters were first read"
            return
        if reading.process_start != self._last.process_start:
            yield "the server restarted during the run"
            return
        if reading.preemptions != self._last.preemptions:
            yield "the server preempted a request, and does not count what it then recomputes"
        for figure, counted in self._changes(reading):
            excess = counted - self._journalled[figure]
            if 0 <= excess <= self._allowance[figure]:
                self._allowance[figure] -= excess
                continue
            hint = ", so someone else used the server" if figure == "requests" and excess > 0 else ""
            yield (
                f"the server counted {counted:,} {figure.replace('_', ' ')} "
                f"and the journal {self._journalled[figure]:,}{hint}"
            )
