"""Grades and records answers, and keeps an arm's first failures from spending the run."""

import inspect
import logging
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real

from ledger_core.experiment.data import Question
from ledger_core.experiment.graders import grade
from ledger_core.recording.log import recordable
from ledger_core.recording.pausing import Pause
from ledger_core.recording.run_journal import RunJournal
from ledger_core.rules.costs import Cell
from ledger_core.schema import events as e
from ledger_core.schema.findings import amount

OwnGrader = Callable[[str, str], bool | float]
"""Takes the answer, then the expected answer. Gives right or wrong, or a score from 0 to 1."""
_SET_UP_STATUSES = (200, 401, 402, 403, 404)
"""A call that fails with 200 had no token counts."""
_SECONDS_BETWEEN_READINGS = 5
_log = logging.getLogger(__name__)


class Answers:
    def __init__(self, journal: RunJournal, questions: Sequence[Question], grader: OwnGrader | None) -> None:
        self._journal, self._questions, self._grader = journal, questions, grader
        self.held: dict[tuple[str, int, int], tuple[str, bool, str | None]] = {}
        """Failures in set-up that never reached the model. After a pause their questions are still left."""
        self.failures: dict[str, str] = {}
        """The first of each arm, for its author's eyes."""
        self._warned_of: set[tuple[str, str]] = set()

    def record(
        self, arm: str, question: int, sample: int, answer: str | Exception, *, went_round: bool = False
    ) -> str | None:
        """Returns the text to be judged, if the answer stands but for that."""
        journal, task, raised = self._journal, (arm, question, sample), isinstance(answer, Exception)
        journal.require_left(*task)
        text = recordable(f"{type(answer).__name__}: {answer}" if raised else str(answer))
        score = "0" if raised else self._score(text, self._questions[question - 1].expected)
        with journal.lock:
            journal.require_left(*task)
            journal.open_tasks.discard(task)
            journal.recent_requests.forget(task)
            if journal.has_a_hole:
                journal.raise_if_pausing()
            if failure := self._failure(task, answer):
                self.failures.setdefault(arm, f"{failure}. {text}" if raised else failure)
            if not (raised or journal.calls_for[task] or arm in journal.set_up.settled):
                self._pause_for_no_call(arm, answer, went_round=went_round)
            self.held[task] = (text, raised, score)
            self._watch_set_up(arm, failure)
            if arm in journal.set_up.settled:
                self.release(arm)
            elif journal.fold.task(*task).has_reached_the_model:
                self._append(task)
            state = journal.fold.task(*task)
            is_whole = state.finished and not (raised or state.met_an_outage)
        if raised:
            self._warn(arm, question, type(answer).__name__)
        # What a crash leaves unread is unconfirmed.
        if time.monotonic() - journal.read_at > _SECONDS_BETWEEN_READINGS:
            journal.read_counters(if_at_hand=True)
        return text if is_whole else None

    def release(self, arm: str | None = None) -> None:
        """Records the failures that were held back, which turned out to be results."""
        with self._journal.lock:
            for task in [task for task in self.held if arm in (None, task[0])]:
                self._append(task)

    def _append(self, task: tuple[str, int, int]) -> None:
        journal, (arm, question, sample), (text, raised, score) = self._journal, task, self.held.pop(task)
        # An exception may quote a secret or an address, so it is private whatever the plan says.
        hidden = [] if raised else journal.hiding_place()
        calls, answer = journal.calls_for.pop(task, []), journal.text(text, hidden)
        journal.append(
            e.AnswerRecorded(
                arm=arm,
                question=question,
                sample=sample,
                answer=answer,
                raised=raised,
                score=score,
                calls=calls,
            ),
            hidden,
        )
        journal.raise_if_broken()

    def _pause_for_no_call(self, arm: str, answer: object, *, went_round: bool) -> None:
        """To record an answer that came from no call would spend the run."""
        if went_round:
            cause = (
                "requests went round the recorder; give its client run.client() or run.transport(), "
                "and no proxy= of its own"
            )
        elif inspect.iscoroutine(answer):
            answer.close()
            cause = "agent is asynchronous; give it to compare_async"
        elif self._journal.is_rehearsal:
            return
        else:
            cause = "agent answered, but made no call through the recorder"
        raise self._journal.want_pause(Pause(f"{arm}'s {cause}", arm))

    def _failure(self, task: Cell, answer: str | Exception) -> str | None:
        """In words that can be public."""
        last = self._journal.last_failure.pop(task, None)
        if isinstance(answer, Exception):
            return f"it raised {type(answer).__name__}" + (f" after {last.cause}" if last else "")
        is_turned_away = (
            last and last.status in _SET_UP_STATUSES and not self._journal.fold.task(*task).finished
        )
        return last.cause if last and is_turned_away else None

    def _watch_set_up(self, arm: str, failure: str | None) -> None:
        set_up = self._journal.set_up
        if arm not in set_up.settled:
            set_up.note(arm, failure)
        if arm not in set_up.settled and set_up.room(arm) <= 0:
            cause = f"{arm}'s first questions all failed in the same way: {failure}"
            self._journal.want_pause(Pause(cause, arm, self.failures[arm]))

    def _warn(self, arm: str, question: int, kind: str) -> None:
        """Once for each kind, so that a broken agent is seen. The exception's text may hold a secret."""
        if (arm, kind) not in self._warned_of:
            self._warned_of.add((arm, kind))
            _log.warning(
                "%s raised %s at question %d; each such answer counts against the claim.", arm, kind, question
            )

    def _score(self, answer: str, expected: str) -> str | None:
        plan = self._journal.plan
        if self._grader is None:
            return None if plan.judge else str(int(grade(plan.grader, answer, expected)))
        score = self._grader(answer, expected)
        if score in (True, False):
            return str(int(score))
        if not isinstance(score, Real | Decimal) or not 0 <= float(score) <= 1:
            self._journal.stop(
                f"the grader returned a {type(score).__name__} that is neither True, False nor a "
                "score from 0 to 1"
            )
        return amount(round(Fraction(str(score)), 4))
