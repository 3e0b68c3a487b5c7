"""Why a run stops for now, before it is spent: its budget, an outage, a mistake in set-up."""

import logging
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from fractions import Fraction

WAITED_OUT = (429, 503, 529)
NEEDS_THE_AUTHOR = {401: "the server refused the key", 402: "the server wants payment"}
FAILURES_IN_SET_UP = 3
LOST_IN_A_ROW = 10
_FIRST_BACK_OFF_S, _LONGEST_BACK_OFF_S = 0.05, 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pause:
    cause: str
    """Public."""
    arm: str | None = None
    detail: str = ""
    """For the author's eyes alone."""
    is_interrupt: bool = False


@dataclass
class Budget:
    """What was spent, and whether there is room for more, going by the dearest so far."""

    limit: Fraction | None
    spent: Fraction | int = 0
    dearest_call: Fraction | int = 0
    dearest_question: Fraction | int = 0
    _by_task: dict[object, Fraction | int] = field(default_factory=dict)

    def add(self, task: tuple[str | None, int | None, int], cost: Fraction | int) -> None:
        self.spent += cost
        self.dearest_call = max(self.dearest_call, cost)
        if self.limit is not None and task[1] is not None:
            self._by_task[task] = self._by_task.get(task, 0) + cost
            self.dearest_question = max(self.dearest_question, self._by_task[task])

    def allows(self, *, questions: int = 0, calls: int = 0) -> bool:
        more = questions * self.dearest_question + calls * self.dearest_call
        return self.limit is None or (self.spent < self.limit and self.spent + more <= self.limit)


class SetUp:
    """Watches each arm's first questions. Failures that are all alike are likely a mistake."""

    def __init__(self, earlier_pauses: list[str | None]) -> None:
        self.settled: set[str] = set()
        self._earlier, self._kinds, self._failures = Counter(earlier_pauses), dict[str, str](), Counter[str]()

    def room(self, arm: str) -> int:
        """How many more may fail. Each pause doubles it, so that an arm that really fails can go on."""
        return (FAILURES_IN_SET_UP << self._earlier[arm]) - self._failures[arm]

    def note(self, arm: str, failure: str | None) -> None:
        if failure is None or self._kinds.setdefault(arm, failure) != failure:
            self.settled.add(arm)
        self._failures[arm] += 1


class Outage:
    """One request's waits."""

    def __init__(
        self, patience: float, give_up: Callable[[str], Exception], is_called_off: Callable[[], bool]
    ) -> None:
        self._patience, self._give_up, self._is_called_off = patience, give_up, is_called_off
        self._back_off, self._began = _FIRST_BACK_OFF_S, 0.0

    def sit_out(self, cause: str, headers: Mapping[str, str] | None = None) -> None:
        """Returns when it is time to try again, or raises Paused."""
        now, asked = time.monotonic(), _retry_after(headers or {})
        self._began = self._began or now
        left = self._began + self._patience - now
        if left <= 0 or asked > left:
            raise self._give_up(f"{cause}, for longer than the {self._patience:g} s that it may wait")
        until = now + min(left, max(asked, self._back_off * random.uniform(0.5, 1)))
        if now - self._began < 3 <= until - self._began:
            _log.warning("Waiting for up to %.0f s, since %s.", left, cause)
        self._back_off = min(2 * self._back_off, _LONGEST_BACK_OFF_S)
        while (rest := until - time.monotonic()) > 0:
            if self._is_called_off():
                raise self._give_up(cause)
            time.sleep(min(rest, 0.1))


@contextmanager
def gentle_interrupts(is_busy: Callable[[], bool], on_first: Callable[[], object]) -> Iterator[None]:
    """The first Ctrl-C lets open questions finish. A second stops at once."""
    has_come = False

    def handle(*_: object) -> None:
        nonlocal has_come
        was_first, has_come = not has_come, True
        if not (was_first and is_busy()):
            raise KeyboardInterrupt
        on_first()
        with suppress(OSError):  # `print` is not safe in a handler.
            os.write(
                2,
                b"\nFinishing the open questions, then pausing. Ctrl-C again stops now, and loses them.\n",
            )

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        each for each in signal.Signals if is_main and signal.getsignal(each) is signal.default_int_handler
    ]
    for each in taken:
        signal.signal(each, handle)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.default_int_handler)


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) / unit)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
    return 0
