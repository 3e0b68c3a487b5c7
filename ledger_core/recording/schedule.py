"""The order in which questions are put, and how many are open at once."""

import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from fractions import Fraction

from ledger_core.errors import BadInput
from ledger_core.recording.run_journal import RunJournal
from ledger_core.terminal import progress_bar, say

Task = tuple[str, int, int]
_SECONDS_BETWEEN_DRAINS = 300
_SECONDS_BETWEEN_LINES = 30


def interleaved(arms: list[str], questions: int, samples: int) -> Iterator[Task]:
    """Question by question, so that an outage falls on all arms alike. They take turns to go first."""
    for turn in range(questions * samples):
        question, sample = divmod(turn, samples)
        first = turn % len(arms)
        yield from ((arm, question + 1, sample + 1) for arm in (*arms[first:], *arms[:first]))


class Schedule:
    """Thread-safe."""

    def __init__(self, journal: RunJournal, tasks: Iterable[Task], concurrency: int) -> None:
        if concurrency < 1:
            raise BadInput(f"at least 1 question must be open at a time, not {concurrency}")
        self._journal, self._waiting, self._concurrency = journal, deque(tasks), concurrency
        self._open: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._due, self._done, self._began = len(self._waiting), 0, time.monotonic()
        self._show: Callable[[str], object] = self._say_now_and_then
        self._said_at = self._began

    def take(self) -> Task | None:
        """Waits until the next may begin. None once none is left, or the run is to stop."""
        journal = self._journal
        with self._changed:
            while self._waiting and not (self._error or journal.pause or journal.fault or journal.is_over):
                arm = self._waiting[0][0]
                with journal.lock:  # Or a reply between the look and the leap could pause the run early.
                    if not self._open.total() or self._has_room(arm):
                        try:
                            journal.begin(*self._waiting[0])
                        except BaseException as error:  # Ctrl-C may have come this very moment.
                            self._error = error
                            break
                        self._open[arm] += 1
                        return self._waiting.popleft()
                self._changed.wait(0.5)
        return None

    @contextmanager
    def doing(self, task: Task) -> Iterator[None]:
        """Keeps the first error for `shown`, so that the other open questions can end."""
        try:
            yield
        except BaseException as error:
            self._error = self._error or error
            self._journal.open_tasks.discard(task)
        finally:
            with self._changed:
                self._open[task[0]] -= 1
                self._done += 1
                self._changed.notify_all()
                self._show(self._status())

    @contextmanager
    def shown(self) -> Iterator[None]:
        """With progress on standard error. Afterwards raises whatever stopped the work."""
        with ExitStack() as stack:
            if sys.stderr.isatty():
                bar = stack.enter_context(progress_bar())
                line = bar.add_task(self._status(), total=self._due)
                self._show = lambda status: bar.update(line, completed=self._done, description=status)
            yield
        self._journal.raise_if_broken()
        if self._journal.pause and self._journal.pause.is_interrupt:
            raise KeyboardInterrupt
        if self._error:
            raise self._error
        self._journal.raise_if_pausing()
        self._journal.read_counters(if_at_hand=True)

    def _has_room(self, arm: str) -> bool:
        journal, opened = self._journal, self._open.total()
        is_in_set_up = arm not in journal.set_up.settled
        # Until each arm has answered, a budget cannot tell what a question costs.
        if journal.budget.limit is not None and (
            is_in_set_up or not journal.budget.allows(questions=opened + 1)
        ):
            return False
        # The counters can be read only while no call is open, and what a crash leaves unread is unconfirmed.
        if (
            journal.plan.server.counters_bind
            and not journal.is_rehearsal
            and time.monotonic() - journal.read_at > _SECONDS_BETWEEN_DRAINS
        ):
            return False
        return opened < self._concurrency and not (
            is_in_set_up and self._open[arm] >= journal.set_up.room(arm)
        )

    def _status(self) -> str:
        spent = self._journal.budget.spent
        amount = (
            f"{float(Fraction(spent)):,.4f} spent"
            if self._journal.measure == "price"
            else f"{spent:,} tokens"
        )
        rest = (
            (time.monotonic() - self._began) / self._done * (self._due - self._done) if self._done else None
        )
        left = "" if rest is None else f", {timedelta(seconds=round(rest))} left"
        return f"{self._done:,} of {self._due:,} answers, {amount}{left}"

    def _say_now_and_then(self, status: str) -> None:
        if time.monotonic() - self._said_at > _SECONDS_BETWEEN_LINES:
            self._said_at = time.monotonic()
            say(status, error=True)
