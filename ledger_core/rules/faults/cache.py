"""Holds each call's salt and cached tokens to its arm's cache policy."""

from collections import Counter

from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.faults.base import Watch
from ledger_core.schema import events as e


class MisusedSalt(Watch):
    def prepare(self) -> None:
        self._owners: dict[str, str] = {}
        self._held_to_one = {arm.name for arm in self.run.plan.arms if arm.cache == "previous"}
        self._salted_arms: set[str] = set()

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.purpose == "judge":
            return
        if (salt := call.salt_sha256) is None:
            if self.run.contracts[call.arm].predicts_reuse:
                self.found("no salt", call=call)
            return
        if salt not in self._owners and call.arm in self._held_to_one and call.arm in self._salted_arms:
            self.found("second salt", call=call)
        if (owner := self._owners.setdefault(salt, call.arm)) != call.arm:
            self.found("shared salt", call=call, owner=owner)
        self._salted_arms.add(call.arm)

    def resumed(self, data: e.RunResumed) -> None:
        self._salted_arms.clear()  # Another machine may go on with salts of its own.


class UnexpectedReuse(Watch):
    def prepare(self) -> None:
        self._uncached_arms = {arm.name for arm in self.run.plan.arms if arm.cache == "nothing"}
        self._uses: Counter[str] = Counter()

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None:
        if call.salt_sha256 and call.purpose != "judge":
            self._uses[call.salt_sha256] += 1

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if call.salt_sha256 is None or not call.is_the_arms:
            return
        if not self.run.contracts[call.arm].predicts_reuse:
            may_reuse = call.arm not in self._uncached_arms and self._uses[call.salt_sha256] > 1
            if call.cached_tokens and not may_reuse and call.sequences == 1:  # Choices share their prompt.
                self.found("ignored salt", group="too much reuse", call=call, expected=0)
        elif (expected := data.expected_cached_tokens) is None:
            self.found("no expectation", call=call)
        elif call.cached_tokens < expected:
            self.found("eviction", call=call, expected=expected)
        elif call.cached_tokens > expected:
            self.found("too much reuse", call=call, expected=expected)


class NoCacheReport(Watch):
    def prepare(self) -> None:
        server = self.run.plan.server
        self._is_missing = server.cache_report and not (self.run.preflight_passed or server.counters_bind)

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None:
        if self._is_missing and call.is_the_arms and data.cached_tokens is not None:
            self._is_missing = False

    def ended(self, data: e.RunEnded) -> None:
        if self._is_missing and not self.run.is_paused:
            self.found("no cache report", is_a_sequel=data.fault is not None)
