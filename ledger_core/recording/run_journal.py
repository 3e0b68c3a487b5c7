"""The journal of a run or rehearsal: calls, graded answers and the server's counters."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, LedgerError, Refused, RunBroken
from ledger_core.experiment.analysis import Analysis
from ledger_core.experiment.graders import grade
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.findings import ArmTotals
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.apparatus import Apparatus
from ledger_core.recording.data import Dataset
from ledger_core.recording.journal import Call, Journal, public_cause
from ledger_core.recording.log import Log, recordable

_COUNTER_POLLS_S = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)


class RunJournal(Journal):
    def __init__(
        self, log: Log, plan: Plan, data: Dataset, apparatus: Apparatus, *, rehearsal: bool = False
    ) -> None:
        super().__init__(log, plan)
        self.questions = data.questions
        self._apparatus, self._rehearsal = apparatus, rehearsal
        self._analysis = Analysis(plan, len(data.questions))
        self._models = plan.models
        self._stopped_by: str | None = None
        self._calls_for: dict[tuple[str, int | None], list[int]] = defaultdict(list)
        self._arms_since_reading: set[str] = set()

    @property
    def fault(self) -> str | None:
        """Why the run cannot carry its claim, as soon as that is certain."""
        faults = self._analysis.faults
        return self._stopped_by or (faults[0] if faults else None)

    def totals(self) -> list[ArmTotals]:
        with self._lock:
            return self._analysis.totals()

    def start_call(
        self,
        arm: str,
        request: str,
        *,
        question: int | None,
        purpose: e.Purpose = "question",
        slot: int = 0,
        salt: str | None = None,
        quotes: Sequence[str] = (),
        model: str | None = None,
    ) -> Call:
        """Durable on return. `quotes` are parts of the request to record once and cite."""
        with self._lock:
            self._require_unanswered(arm, question)
            if model is not None and model not in self._models:
                self._stop(f"{arm} asked for the model {model}, which the plan does not name")
            if self._analysis.call_checks.retries_are_spent(arm, question):
                raise Refused(f"the plan allows {self.plan.faults.retries} retries, and they are spent")
            call = self._start(arm, request, question, purpose, slot, salt, quotes, model)
            self._calls_for[arm, question].append(call.seq)
            self._arms_since_reading.add(arm)
            return call

    def record_answer(self, arm: str, question: int, answer: str | Exception) -> bool:
        """Grades and records the answer to a question, numbered from 1. An exception is a wrong answer."""
        self._require_unanswered(arm, question)
        raised = isinstance(answer, Exception)
        text = f"{type(answer).__name__}: {answer}" if raised else str(answer)
        text = recordable(text)
        correct = not raised and self._grade(text, self.questions[question - 1].expected)
        with self._lock:
            self._require_unanswered(arm, question)
            # An exception may quote a secret or an address, so it is private whatever the plan says.
            hidden = [] if raised else self._hiding_place()
            recorded = {
                "arm": arm,
                "question": question,
                "answer": self._log.parts(text, hidden),
                "raised": raised,
                "correct": correct,
                "calls": self._calls_for.pop((arm, question), []),
            }
            self._append(e.AnswerRecorded, recorded, hidden)
            self._raise_if_broken()
        return correct

    def read_counters(self) -> None:
        """Holds the calls since the last reading to the server's counters. No call may be open."""
        monitor = self._apparatus.monitor
        if self._rehearsal or monitor is None or not self.plan.server.counters_bind:
            return
        with self._lock:
            try:
                reading = monitor.counters()
                for pause in _COUNTER_POLLS_S:
                    if not self._analysis.counters.trails(reading):
                        break
                    time.sleep(pause)
                    reading = monitor.counters()
            except LedgerError as error:
                self._stop(f"the counters could not be read: {error}")
            arms, self._arms_since_reading = self._arms_since_reading, set()
            arm = arms.pop() if len(arms) == 1 else None
            self._append(e.CountersRead, e.CountersRead(arm=arm, counters=reading).model_dump())
            self._raise_if_broken()

    @contextmanager
    def _recorded(self, identify: Callable[[], list[e.IdentityItem]] | None) -> Iterator[None]:
        """Ends the run on the ledger however the block ends. Only RunBroken stops here."""
        identity = None
        try:
            yield
            self._abandon_open_calls("its reply was never read to the end")
            if self._analysis.counters.has_unread_calls:
                self.read_counters()
            identity = self._identity_at_end(identify)
        except RunBroken as error:
            self._stopped_by = self.fault or str(error)
        except BaseException as error:
            self._stopped_by = self.fault or public_cause(error)
            with suppress(LedgerError):  # The first failure is the one to report.
                self._close(None)
            raise
        self._close(identity)

    def _identity_at_end(
        self, identify: Callable[[], list[e.IdentityItem]] | None
    ) -> list[e.IdentityItem] | None:
        try:
            return identify() if identify else None
        except LedgerError as error:
            self._stop(f"the identity could not be confirmed at the end: {error}")

    def _close(self, identity: list[e.IdentityItem] | None) -> None:
        with self._lock:
            self._abandon_open_calls("the run ended before its reply came")
            fault = self.fault
            self._log.append(
                e.RehearsalEnded(fault=fault)
                if self._rehearsal
                else e.RunEnded(fault=fault, identity=identity)
            )

    def _grade(self, answer: str, expected: str) -> bool:
        if self._apparatus.grader is None:
            return grade(self.plan.grader, answer, expected)
        score = self._apparatus.grader(answer, expected)
        if score not in (True, False):
            self._stop(f"the grader returned a {type(score).__name__} that is neither True nor False")
        return bool(score)

    def _require_unanswered(self, arm: str, question: int | None) -> None:
        self._raise_if_broken()
        arms = self._analysis.arms
        if arm not in arms:
            raise BadInput(f"no arm is named {arm} (the arms are {', '.join(arms)})")
        if question is not None and question not in range(1, len(self.questions) + 1):
            raise BadInput(f"questions are numbered from 1 to {len(self.questions)}; got {question!r}")
        if question in arms[arm].grades:
            raise Refused(f"{arm} has already answered question {question}")

    def _append(
        self, model: type[e.EventData], fields: dict[str, Any], hidden: list[PrivateText] | None = None
    ) -> int:
        try:
            seq, data = self._log.journal(model, fields, hidden or ())
        except LedgerError as error:
            # An agent may swallow the exception; a run with a hole in its journal must still not count.
            self._stopped_by = self.fault or public_cause(error)
            raise
        self._analysis.add(seq, data)
        return seq

    def _stop(self, fault: str) -> NoReturn:
        self._stopped_by = self.fault or fault
        raise RunBroken(self._stopped_by)

    def _raise_if_broken(self) -> None:
        if self._stopped_by or self._analysis.faults:
            raise RunBroken(self.fault)
