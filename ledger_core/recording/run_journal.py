"""The journal of a run or rehearsal: its calls, answers and counters, and how each sitting ends."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import NoReturn, Protocol

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, LedgerError, Paused, Refused, RunBroken
from ledger_core.recording.journal import Intent, Journal, public_cause
from ledger_core.recording.log import Log
from ledger_core.recording.pausing import LOST_IN_A_ROW, Budget, Outage, Pause, SetUp, gentle_interrupts
from ledger_core.rules.costs import Cell
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.rule import Measure
from ledger_core.wording.faults import to_author

_COUNTER_POLLS_S = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)


class Monitor(Protocol):
    """One that also has an `endpoint` can serve prompt and command arms."""

    def identity(self) -> list[e.IdentityItem]:
        """The model's and the server's items."""

    def counters(self) -> e.Counters: ...


class RunJournal(Journal):
    def __init__(
        self, log: Log, fold: RunFold, monitor: Monitor | None, *, is_rehearsal: bool = False
    ) -> None:
        super().__init__(log, plan := fold.plan)
        self.fold, self.is_rehearsal = fold, is_rehearsal
        self.measure: Measure = "price" if plan.prices else "processed_tokens"
        self.budget = Budget(Fraction(plan.run.budget) if plan.run.budget else None)
        self.patience = float(plan.run.wait)
        self.set_up = SetUp([])
        self.pause: Pause | None = None
        """Set once the run is to pause, while the open questions finish."""
        self.open_tasks: set[Cell] = set()
        self.calls_for: dict[Cell, list[int]] = defaultdict(list)
        self.last_failure: dict[Cell, e.CallFailed] = {}
        self.read_at = time.monotonic()
        self.is_over = self.has_a_hole = False
        self._monitor = monitor if plan.server.counters_bind and not is_rehearsal else None
        self._stopped_by: str | None = None
        self._starts: dict[int, Cell] = {}
        self._arms_since_reading: set[str | None] = set()
        self._lost_in_a_row = 0

    @property
    def fault(self) -> str | None:
        """Why the run cannot carry its claim, as soon as that is certain."""
        faults = self.fold.faults
        return self._stopped_by or (to_author(faults)[0] if faults else None)

    def observe(self, seq: int, data: e.EventData) -> None:
        """Takes in an event of the run, new or from an earlier sitting."""
        self.fold.apply(seq, data)
        match data:
            case e.CallStarted():
                task = (str(data.arm), data.question, data.sample)
                self._starts[seq] = task
                self._arms_since_reading.add(data.arm)
                if data.purpose in ("question", "record"):
                    self.calls_for[task].append(seq)
            case e.CallFinished():
                cost = self.fold.call(data.call).spend(self.measure)
                self.budget.add(self._starts.pop(data.call), cost)
                self._lost_in_a_row = 0
            case e.CallFailed():
                task = self._starts.pop(data.call)
                self.last_failure[task] = data
                if data.outcome == "lost":
                    self.budget.add(task, self.budget.dearest_call)
                    self._lost_in_a_row += 1
            case e.RunPaused():
                self.set_up = SetUp([pause.arm for pause in self.fold.pauses])
                while self._starts:
                    self.budget.add(self._starts.popitem()[1], self.budget.dearest_call)
                self.calls_for.clear()
                self.last_failure.clear()
                self._lost_in_a_row = 0

    def append(self, data: e.EventData, hidden: list[PrivateText] | None = None) -> int:
        if self.is_over:
            raise Refused(f"this sitting of {self.log.name} is over")
        try:
            seq = super().append(data, hidden)
        except LedgerError as error:
            # An agent may swallow the exception, and what it then answers must not count.
            self.has_a_hole = True
            self.want_pause(Pause(public_cause(error), detail=str(error)))
            raise
        self.observe(seq, data)
        if (
            self._lost_in_a_row >= LOST_IN_A_ROW
            and isinstance(data, e.CallFailed)
            and self.plan.faults.timeouts is None
        ):
            self.want_pause(Pause(f"{LOST_IN_A_ROW} calls in a row were lost: {data.cause}"))
        return seq

    def begin(self, arm: str, question: int | None, sample: int) -> None:
        """Raises unless the arm may begin this question now. The caller holds the lock."""
        self.require_left(arm, question, sample)
        if not self.budget.allows(questions=1 + len(self.open_tasks)):
            self.want_pause(Pause("its budget would have been passed"))
        self.raise_if_pausing()
        self.open_tasks.add((arm, question, sample))

    def require_left(self, arm: str, question: int | None, sample: int) -> None:
        self.raise_if_broken()
        names, count = [each.name for each in self.plan.arms], self.fold.questions
        if arm not in names:
            raise BadInput(f"no arm is named {arm} (the arms are {', '.join(names)})")
        if question is not None and question not in range(1, count + 1):
            raise BadInput(f"questions are numbered from 1 to {count}; got {question!r}")
        if sample > self.plan.samples or not self.fold.task(arm, question, sample).is_left:
            raise Refused(f"{arm} has already answered question {question}, or was asked it before a pause")

    def admit(self, intent: Intent) -> None:
        arm = str(intent.arm)
        if intent.purpose == "judge":
            self.raise_if_broken()
        elif intent.task in self.open_tasks:
            self.require_left(arm, intent.question, intent.sample)
        else:
            self.begin(arm, intent.question, intent.sample)
            if intent.question is None:
                self.open_tasks.remove(intent.task)
        if intent.purpose != "judge" and intent.model not in (None, *self.plan.models):
            mistake = f"{arm} asked for the model {intent.model}, which the plan does not name"
            if arm in self.set_up.settled:
                self.stop(mistake)
            raise self.want_pause(Pause(mistake, arm))
        if not self.budget.allows(calls=1 + len(self.open_calls)):
            raise self.want_pause(Pause("its budget would have been passed"))

    def outage(self, is_called_off: Callable[[], bool] = lambda: False) -> Outage:
        def give_up(cause: str) -> Exception:
            return (
                Refused("nobody waits for this call any more")
                if is_called_off()
                else self.want_pause(Pause(cause))
            )

        return Outage(
            self.patience, give_up, lambda: bool(self.pause or self.fault or self.is_over or is_called_off())
        )

    def read_counters(self, *, if_at_hand: bool = False) -> None:
        """Holds the calls since the last reading to the server's counters. No call may be open."""
        if self._monitor is None:
            return
        with self.lock:
            if if_at_hand and (self.open_calls or not self.fold.counters.has_unread_calls):
                return
            self.read_at = time.monotonic()
            try:
                reading = self._settled_counters(self._monitor)
            except LedgerError as error:
                if if_at_hand:
                    return
                raise self.want_pause(Pause(f"the counters could not be read: {error}")) from None
            arms, self._arms_since_reading = self._arms_since_reading, set()
            self.append(e.CountersRead(arm=arms.pop() if len(arms) == 1 else None, counters=reading))
            self.raise_if_broken()

    def want_pause(self, pause: Pause) -> Paused:
        """The first cause stands. Returns the error that tells the author of it."""
        self.pause = pause = self.pause or pause
        detail = f"\n{pause.detail}" if pause.detail else ""
        if self.is_rehearsal:
            return Paused(f"{pause.cause}{detail}")
        more = " --budget AMOUNT" if "budget" in pause.cause else ""
        return Paused(
            f"{self.log.name} is paused: {pause.cause}.{detail}\nEvery answer so far stands. To go on: "
            f"experiment.resume(), or science-engine resume {self.log.name} --ledger "
            f"{self.log.writer.folder}{more}"
        )

    def raise_if_pausing(self) -> None:
        if self.pause:
            raise KeyboardInterrupt if self.pause.is_interrupt else self.want_pause(self.pause)

    def stop(self, fault: str) -> NoReturn:
        self._stopped_by = self.fault or fault
        raise RunBroken(self._stopped_by)

    def raise_if_broken(self) -> None:
        if self.fault:
            raise RunBroken(self.fault)

    @contextmanager
    def sitting(self, identify: Callable[[], list[e.IdentityItem]] | None) -> Iterator[None]:
        """However the block ends, the run is then ended or paused on the ledger. RunBroken stops here."""
        identity, interrupt = None, Pause(public_cause(KeyboardInterrupt()), is_interrupt=True)
        try:
            with gentle_interrupts(lambda: bool(self.open_tasks), lambda: self.want_pause(interrupt)):
                yield
            self.raise_if_broken()
            self.raise_if_pausing()
            self.abandon_open_calls("its reply was never read to the end")
            if self.fold.counters.has_unread_calls:
                self.read_counters()
            identity = self._identity_at_end(identify)
        except RunBroken as error:
            self._stopped_by = self.fault or str(error)
        except BaseException as error:
            self.want_pause(Pause(public_cause(error)))
            with suppress(LedgerError):  # The first failure is the one to report.
                self._close(None)
            if self.is_rehearsal and isinstance(error, Paused):
                return
            raise
        self._close(identity)

    def _settled_counters(self, monitor: Monitor) -> e.Counters:
        reading = monitor.counters()
        for pause in _COUNTER_POLLS_S:
            if not self.fold.counters.trails(reading):
                break
            time.sleep(pause)
            reading = monitor.counters()
        return reading

    def _identity_at_end(
        self, identify: Callable[[], list[e.IdentityItem]] | None
    ) -> list[e.IdentityItem] | None:
        try:
            return identify() if identify else None
        except LedgerError as error:
            raise self.want_pause(
                Pause("its identity could not be confirmed at the end", detail=str(error))
            ) from None

    def _close(self, identity: list[e.IdentityItem] | None) -> None:
        with self.lock:
            try:
                if self.pause and not self.fault and not self.is_rehearsal:
                    with suppress(RunBroken):
                        self.read_counters(if_at_hand=True)
                if self.pause and not self.fault and not self.is_rehearsal:
                    self.append(e.RunPaused(cause=self.pause.cause, arm=self.pause.arm))
                    return
                self.abandon_open_calls("the run ended before its reply came")
                fault = self._stopped_by = self.fault or (self.pause.cause if self.pause else None)
                self.log.append(
                    e.RehearsalEnded(fault=fault)
                    if self.is_rehearsal
                    else e.RunEnded(fault=fault, identity=identity)
                )
            finally:
                self.is_over = True
                self.open_calls.clear()
