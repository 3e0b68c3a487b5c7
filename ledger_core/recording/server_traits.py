"""What the trial finds out about a vLLM, so that its plan need not say it."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ledger_core.errors import Refused
from ledger_core.recording.log import Log
from ledger_core.recording.monitor import Monitor, NoCounters
from ledger_core.rules.faults.identity import value_in
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan

_FIRST_TO_REPORT_A_MISS = (0, 24)
_log = logging.getLogger(__name__)


class _Lack(NamedTuple):
    key: str
    value: bool
    finding: str
    remedy: str

    @property
    def setting(self) -> str:
        return f"{self.key} = {str(self.value).lower()}"


_NO_COUNTERS = _Lack(
    "counters",
    False,
    "The server has no counters to confirm the record",
    "start it without --disable-log-stats",
)
_SHARED = _Lack(
    "shared",
    True,
    "Someone else called the server during the trial, so its counters cannot confirm the record",
    "keep it to yourself",
)
_NO_CACHE_REPORT = _Lack(
    "cache_report",
    False,
    "The server's replies do not count cached tokens",
    "start it with --enable-prompt-tokens-details",
)


class ServerTraits:
    """Made just before the trial's calls."""

    def __init__(self, log: Log, plan: Plan, monitor: Monitor | None) -> None:
        self._log, self._plan = log, plan
        self._monitor = monitor if plan.server.kind == "vllm" else None
        state = log.writer.state().experiments.get(log.name)
        self._is_recorded = state is not None and state.plan_seq is not None
        self._server = log.signed_plan.server if self._is_recorded else plan.server
        self._before = self._requests()

    def plan_after(self, trial: RunFold) -> Plan:
        """With what the server lacks written in. Raises Refused where the plan has said otherwise."""
        server = self._server
        for lack in self._lacks(trial):
            if lack is _NO_CACHE_REPORT and self._plan.rule.measures("processed_tokens"):
                raise Refused(f"{lack.finding}, and the rule leaves those out of a cost: {lack.remedy}.")
            if self._is_recorded or lack.key in self._plan.server.model_fields_set:
                raise Refused(
                    f"{lack.finding}, so the run would end NOT EVALUABLE: {lack.remedy}. Or, before the "
                    f"freeze, say {lack.setting} under [server]. No attempt is used up."
                )
            _log.warning(
                "%s. The plan is recorded with %s. To avoid that, %s.",
                lack.finding,
                lack.setting,
                lack.remedy,
            )
            server = server.model_copy(update={lack.key: lack.value})
        return self._plan.model_copy(update={"server": server})

    def _lacks(self, trial: RunFold) -> Iterator[_Lack]:
        if self._monitor is None:
            return
        after = self._requests()
        if self._before is None or after is None:
            yield from [_NO_COUNTERS] * self._server.counters_bind
        elif after - self._before > sum(call.sequences for call in trial.calls):
            yield _SHARED
        if self._server.cache_report and self._is_silent_on_the_cache(trial, self._monitor):
            yield _NO_CACHE_REPORT

    def _requests(self) -> int | None:
        if self._monitor and self._server.counters_bind:
            with suppress(NoCounters):
                return self._monitor.counters().requests
        return None

    def _is_silent_on_the_cache(self, trial: RunFold, monitor: Monitor) -> bool:
        ends = (call.end_seq for call in trial.calls if call.is_the_arms and call.outcome == "finished")
        if all(self._log.read(end, e.CallFinished).cached_tokens is not None for end in ends):
            return False
        # An older vLLM says nothing of a miss, whatever its flags, so it must not be refused for that.
        version = re.findall(r"\d+", value_in(monitor.identity(), "server", "version") or "")
        is_older = tuple(map(int, version[:2])) < _FIRST_TO_REPORT_A_MISS
        return not (is_older and self._plan.rule.measures("processed_tokens"))
