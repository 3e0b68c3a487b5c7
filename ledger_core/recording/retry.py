"""Sits an outage out, for as long as the plan allows, and then pauses the run."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NoReturn, TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from ledger_core.designs.base import Outage
from ledger_core.errors import Refused
from ledger_core.recording.policy import Pause
from ledger_core.recording.turn import Turn
from ledger_core.rules.costs import FAILED_OUTRIGHT

T = TypeVar("T")
_BACK_OFF = wait_random_exponential(multiplier=0.05, min=0.025, max=30)
_IS_AN_OUTAGE = retry_if_exception_type(Outage)
_SECONDS_BEFORE_A_WARNING = 3
DELAYS_AFTER_A_FAILURE = (0.5, 1.0, 2.0)
"""Each attempt that fails outright is charged, so they are few and far apart."""
_log = logging.getLogger(__name__)


def through_outages(
    turn: Turn, attempt: Callable[[], T], is_cancelled: Callable[[], bool] = lambda: False
) -> T:
    waits = _Waits(turn, is_cancelled)
    return Retrying(retry=_IS_AN_OUTAGE, wait=waits.seconds, sleep=waits.sleep)(attempt)


def next_delay(turn: Turn, request: bytes) -> float:
    """Before a request that failed outright is sent again. It is 0 once the retries are spent."""
    tried = turn.retries[hash(request)]
    turn.retries[hash(request)] += 1
    if tried >= len(DELAYS_AFTER_A_FAILURE):
        return 0
    # Well inside the plan's wait, or a question that always fails would pause the run again and again.
    return min(DELAYS_AFTER_A_FAILURE[tried], turn.session.patience / 10)


def retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) / unit)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
    return 0


class _Waits:
    """One request's. Its patience runs from its first failure."""

    def __init__(self, turn: Turn, is_cancelled: Callable[[], bool]) -> None:
        self._turn, self._is_cancelled = turn, is_cancelled
        self._began, self._cause = 0.0, ""

    def seconds(self, state: RetryCallState) -> float:
        outage = cast(Outage, state.outcome and state.outcome.exception())
        now, patience = time.monotonic(), self._turn.session.patience
        self._began, self._cause = self._began or now, outage.cause
        waited = now - self._began
        if (left := patience - waited) <= 0 or outage.retry_after > left:
            self._give_up(f"{outage.cause}, for longer than the {patience:g} s that it may wait")
        seconds = min(left, max(outage.retry_after, _BACK_OFF(state)))
        if outage.status not in FAILED_OUTRIGHT and waited < _SECONDS_BEFORE_A_WARNING <= waited + seconds:
            _log.warning("Waiting for up to %.0f s, since %s.", left, outage.cause)
        return seconds

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        with self._turn.waiting():
            while (rest := until - time.monotonic()) > 0:
                if self._turn.session.is_stopping or self._is_unwanted():
                    self._give_up(self._cause)
                time.sleep(min(rest, 0.1))

    def _is_unwanted(self) -> bool:
        return self._is_cancelled() or not self._turn.is_open

    def _give_up(self, cause: str) -> NoReturn:
        if self._is_unwanted():
            raise Refused("nobody waits for this call any more")
        raise self._turn.session.want_pause(Pause(cause), self._turn)
