"""Says which calls are sent again, sits an outage out for as long as the plan allows, and then pauses."""

import random
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

from ledger_core.designs.base import Outage
from ledger_core.errors import Refused
from ledger_core.recording.journal import Call
from ledger_core.recording.policy import NEEDS_THE_AUTHOR, Pause, pause_for
from ledger_core.recording.turn import Turn

T = TypeVar("T")
_LONGEST_DELAY = 30
_LEAST_BACK_OFF = 0.025
_SECONDS_BEFORE_A_WARNING = 4
_RETRIES_AFTER_A_FAILURE, FIRST_DELAY = 3, 0.5
"""Each attempt that fails outright is charged, so they are few and far apart."""


class _Hiccup(Outage):
    """It gets a few tries, and not the plan's whole wait."""


def through_outages(
    turn: Turn, attempt: Callable[[], T], is_cancelled: Callable[[], bool] = lambda: False
) -> T:
    """Not by `tenacity`, whose cycle of references would keep each call's texts in memory after its end."""
    waits = _Waits(turn, is_cancelled)
    while True:
        try:
            return attempt()
        except Outage as outage:
            seconds = waits.seconds_after(outage)
        waits.sleep(seconds)


def retry_or_pause(turn: Turn, call: Call, request: bytes) -> None:
    """For a call that has ended. Raises Outage if it is to be sent again, and kept from the agent."""
    session, error, failure = turn.session, call.error, call.failure
    if not (error and failure and (setback := session.setback_of(call))):
        return  # It was answered, or is lost.
    if error.is_busy:
        raise Outage(call.words, failure, error.retry_after)
    tried = turn.retries[hash(request)]
    turn.retries[hash(request)] += 1
    # A pause would cost an answer that is under way, and to give the agent the error most likely would.
    is_under_way = session.is_under_way(turn)
    may_pass = setback.first.outcome == "failed" if error.should_retry is None else error.should_retry
    may_be_an_outage = (may_pass or error.may_be_the_account) and not setback.is_own
    is_worth_the_wait = is_under_way and (error.needs_the_author or may_be_an_outage)
    if error.needs_the_author and not is_under_way:
        cause = f"{NEEDS_THE_AUTHOR[error.status]} (HTTP {error.status})"
        session.want_pause(pause_for(call, cause, turn.arm), turn)
        return
    is_due = is_worth_the_wait or (may_pass and tried < _RETRIES_AFTER_A_FAILURE)
    # Well inside the plan's wait, or a question that always fails would pause the run again and again.
    if is_due and (delay := min(_delay(tried), session.patience / 10)):
        raise (Outage if is_worth_the_wait else _Hiccup)(call.words, failure, max(delay, error.retry_after))


def _delay(tried: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(tried, 20), _LONGEST_DELAY)


class _Waits:
    """One request's. Its patience runs from its first failure."""

    def __init__(self, turn: Turn, is_cancelled: Callable[[], bool]) -> None:
        self._turn, self._is_cancelled = turn, is_cancelled
        self._began, self._cause, self._words = 0.0, "", ""
        self._most_back_off = _LEAST_BACK_OFF

    def seconds_after(self, outage: Outage) -> float:
        now, session = time.monotonic(), self._turn.session
        self._began, self._cause, self._words = self._began or now, outage.cause, str(outage)
        waited = now - self._began
        if (left := session.patience - waited) <= 0 or outage.retry_after > left:
            self._give_up(f"{outage.cause}, for longer than the {session.patience:g} s that it may wait")
        self._most_back_off = min(2 * self._most_back_off, _LONGEST_DELAY)
        seconds = min(left, max(outage.retry_after, random.uniform(_LEAST_BACK_OFF, self._most_back_off)))
        if waited < _SECONDS_BEFORE_A_WARNING <= waited + seconds and not isinstance(outage, _Hiccup):
            why = ", to save the answers under way" if session.is_under_way(self._turn) else ""
            warning = f"Waiting for up to {left:.0f} s{why}, since {outage.cause}. {outage}"
            session.warn_once((outage.cause, now // 60), warning)
        return seconds

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        with self._turn.waiting():
            while (rest := until - time.monotonic()) > 0:
                if self._turn.session.cuts_short(self._turn) or self._is_unwanted():
                    self._give_up(self._cause)
                time.sleep(min(rest, 0.1))

    def _is_unwanted(self) -> bool:
        return self._is_cancelled() or not self._turn.is_open

    def _give_up(self, cause: str) -> NoReturn:
        if self._is_unwanted():
            raise Refused("nobody waits for this call any more") from None
        raise self._turn.session.want_pause(Pause(cause, detail=self._words), self._turn) from None
