"""Holds the journal's counts to the server's own counters."""

from collections.abc import Iterator

from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL, CallFinished, Counters
from ledger_core.schema.v2.plan import WorstCase

_FIGURES = ("requests", "prompt_tokens", "cached_tokens", "completion_tokens")


class Reconciliation:
    def __init__(self, worst_case: WorstCase | None, rule_version: int, cache_report: bool) -> None:
        self._reuse_may_be_unreported = rule_version == 3 and not cache_report
        self.may_have_restarted = self._follows_a_pause = False
        self._is_first_rule = rule_version == 1
        self.has_unread_calls = False
        self._worst_case = worst_case
        self._last: Counters | None = None
        self._journalled = dict.fromkeys(_FIGURES, 0)
        self._allowance = dict.fromkeys(_FIGURES, 0)

    def add_finished(self, call: CallFinished) -> None:
        self.has_unread_calls = True
        # vLLM counts each of several choices as a request, with a prompt of its own.
        self._journalled["requests"] += call.sequences
        if call.sequences > 1:
            self._allowance["prompt_tokens"] += call.prompt_tokens * (call.sequences - 1)
            self._allowance["cached_tokens"] += call.prompt_tokens * (call.sequences - 1)
        if call.cached_tokens is None and self._reuse_may_be_unreported:
            self._allowance["cached_tokens"] += call.prompt_tokens
        self._journalled["prompt_tokens"] += call.prompt_tokens
        self._journalled["cached_tokens"] += call.cached_tokens or 0
        self._journalled["completion_tokens"] += call.completion_tokens

    def add_lost(self) -> None:
        self.has_unread_calls = True
        self._allowance["requests"] += 1
        if not self._is_first_rule:  # Its question is filled against the claim, whatever it cost.
            for figure in _FIGURES[1:]:
                self._allowance[figure] += MOST_TOKENS_IN_A_CALL
        elif self._worst_case is not None:
            self._allowance["prompt_tokens"] += self._worst_case.prompt_tokens
            self._allowance["cached_tokens"] += self._worst_case.prompt_tokens
            self._allowance["completion_tokens"] += self._worst_case.completion_tokens

    def resumed(self) -> None:
        """The server may have restarted or served others meanwhile, so the next reading is a new start."""
        self._follows_a_pause = True

    def add_reading(self, reading: Counters) -> list[str]:
        """Returns what does not add up since the last reading."""
        mismatches = [] if self._is_a_new_start(reading) else list(self._settle(reading))
        self._last, self.has_unread_calls = reading, False
        self.may_have_restarted = self._follows_a_pause = False
        self._journalled = dict.fromkeys(_FIGURES, 0)
        return mismatches

    def _is_a_new_start(self, reading: Counters) -> bool:
        if self._follows_a_pause or self._is_first_rule or self._last is None:
            return self._follows_a_pause
        has_restarted = (
            reading.process_start != self._last.process_start or reading.requests < self._last.requests
        )
        return has_restarted and self.may_have_restarted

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
