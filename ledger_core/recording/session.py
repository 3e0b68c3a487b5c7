"""A run from its start or resumption until it ends or pauses: the sole owner of its state and its lock.

Every turn, call and answer passes through here. The fold says what has happened, the policy says when to
pause, and the journal writes.
"""

import hmac
import logging
import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from typing import NoReturn

from ledger_core.errors import BadInput, LedgerError, Paused, Refused, RunBroken
from ledger_core.recording import policy
from ledger_core.recording.answers import Graded, as_an_error
from ledger_core.recording.budget import Budget
from ledger_core.recording.held import Held, HeldAnswers
from ledger_core.recording.interrupts import gentle_interrupts
from ledger_core.recording.journal import Call, Intent, Journal, Result, require_open
from ledger_core.recording.log import Log
from ledger_core.recording.monitor import Monitor
from ledger_core.recording.policy import Pause, SetUp, pause_for, public_cause
from ledger_core.recording.readings import Readings
from ledger_core.recording.room import Room
from ledger_core.recording.setbacks import ALIKE_IN_A_ROW, Setback, Setbacks
from ledger_core.recording.traffic import Watch
from ledger_core.recording.turn import CURRENT, Turn
from ledger_core.rules.costs import Cell, ChargedCall
from ledger_core.rules.question import Question
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.findings import ArmTotals
from ledger_core.wording.faults import to_author

Identify = Callable[[], list[e.IdentityItem]]
_WHOSE_CALL = Pause(
    "a call could have been any open question's (ask for run.base_url() inside the agent, "
    "and start an agent's own threads with contextvars.copy_context().run)"
)
_log = logging.getLogger(__name__)


class Session:
    """Thread-safe."""

    def __init__(
        self,
        log: Log,
        fold: RunFold,
        monitor: Monitor | None,
        questions: Sequence[Question],
        *,
        past: Iterable[tuple[int, e.EventData]] = (),
        trials: Iterable[list[ChargedCall]] = (),
        budget: Fraction | None = None,
        is_rehearsal: bool = False,
    ) -> None:
        """`past` is the run's events so far, which `fold` has yet to see. `budget` replaces the plan's."""
        self.plan, self.log, self.is_rehearsal = fold.plan, log, is_rehearsal
        self.patience = float(self.plan.run.wait)
        self.requires_token_limits = False
        self.pause: Pause | None = None
        """Set once the run is to pause, while the open questions finish."""
        self.is_over = False
        self.traffic = Watch(self.plan.tool_hosts)
        self._lock, self._fold = threading.RLock(), fold
        self._journal, self._setbacks = Journal(log, self.plan, self._observe, questions), Setbacks()
        self._budget = Budget(self.plan, budget, trials, questions)
        for seq, data in past:
            self._observe(seq, data)
        self._set_up = SetUp(fold)
        self._turns: set[Turn] = set()
        self._room = Room(self._budget, self._lock, self._turns, self.is_under_way)
        self._held = HeldAnswers(fold, self._set_up)
        self._readings = Readings(monitor if self.plan.server.counters_bind and not is_rehearsal else None)
        self._stopped_by: str | None = None
        self._has_a_hole, self._lost_in_a_row = False, 0
        self._warned_of: set[Hashable] = set()
        self._salt_secret = os.urandom(32)

    @contextmanager
    def opened(self, opening: e.EventData | None, identify: Identify | None) -> Iterator[None]:
        """However the block ends, the run is then ended or paused on the ledger. RunBroken stops here."""
        if opening:
            self._journal.write(opening)
            # New for each run, or a warm server would flatter it; and the same in each of its sessions.
            start = self.log.writer.event(self.log.progress.run_seq or 0).hash
            self._salt_secret = self.log.secret(f"salts/{start}") or self._salt_secret
        identity = None
        try:
            with (
                gentle_interrupts(
                    lambda: bool(self._turns), lambda by: self.want_pause(policy.interrupted(by))
                ),
                self.traffic,
            ):
                with suppress(LedgerError):  # The first question raises it again.
                    self._read_counters()
                yield
                if not (self.pause or any(map(self.pauses_at_the_end, self._held.setbacks.values()))):
                    self._release_held()
            self.raise_if_broken()
            self.raise_if_pausing()
            self._abandon_calls("its reply was never read to the end")
            if self._fold.counters.has_unread_calls:
                self._read_counters()
            identity = self._identity_at_end(identify) if identify else None
        except RunBroken as error:
            self._stopped_by = self.fault or str(error)
        except BaseException as error:
            self.want_pause(Pause(public_cause(error)))
            with suppress(LedgerError):  # The first failure is the one to report.
                self._close(None)
            if self.is_rehearsal and isinstance(error, Paused):
                return
            self._tell_what_next(error)
            raise
        self._close(identity)

    # How it stands

    @property
    def fault(self) -> str | None:
        """Why the run cannot carry its claim, as soon as that is certain."""
        return self._stopped_by or (to_author(self._fold.faults)[0] if self._fold.faults else None)

    @property
    def is_stopping(self) -> bool:
        return bool(self.pause or self.is_over or self.fault)

    @property
    def spent(self) -> str:
        return str(self._budget)

    @property
    def first_failures(self) -> dict[str, str]:
        return self._set_up.first_failures

    def totals(self) -> list[ArmTotals]:
        with self._lock:
            return self._fold.totals()

    @property
    def fold(self) -> RunFold:
        """To read, while no question is open."""
        return self._fold

    def is_under_way(self, turn: Turn) -> bool:
        """Whether a pause would cost its answer."""
        # Unlike the plan's own judge, Inspect's scorers cannot be asked again on resuming.
        is_of_the_answer = turn.purpose == "question" or (turn.purpose == "judge" and not self.plan.judge)
        with self._lock:
            return is_of_the_answer and (
                self._fold.task(*turn.cell).has_reached_the_model
                or any(call.intent.cell == turn.cell for call in self._journal.open_calls.values())
            )

    def cuts_short(self, turn: Turn) -> bool:
        """Whether it should stop waiting for its server."""
        return bool(
            self.is_over or self.fault or turn.paused_by or (self.pause and not self.is_under_way(turn))
        )

    def warn_once(self, kind: Hashable, warning: str) -> None:
        with self._lock:
            if kind not in self._warned_of:
                self._warned_of.add(kind)
                _log.warning("%s", warning)

    def note_a_connection(self, turn: Turn, address: str) -> None:
        """One that went round the recorder. The ledger takes no address, so it is said here."""
        turn.went_round = True
        self.warn_once(
            (turn.arm, address),
            f"{turn.arm} connected to {address}, round the recorder. If that is a tool, list it in "
            "tool_hosts.",
        )

    def is_right(self, cell: Cell) -> bool:
        return self._fold.task(*cell).score == 1

    def left(self, cells: Iterable[Cell]) -> list[Cell]:
        """Those of them that have yet to be asked."""
        with self._lock:
            return [cell for cell in cells if self._is_left(cell)]

    def salt(self, arm: str, slot: int = 0) -> str:
        if any(each.name == arm and each.cache == "nothing" for each in self.plan.arms):
            return secrets.token_hex(16)
        return hmac.digest(self._salt_secret, f"{arm} {slot}".encode(), "sha256").hex()[:32]

    # Turns

    def begin(self, cell: Cell) -> Turn:
        """Raises unless the arm may begin this question, or its loading, now. `leave` must follow."""
        with self._lock:
            self._require_left(cell)
            if pause := self._room.lacking_for(cell):
                self.want_pause(pause)
            self.raise_if_pausing()
            self._turns.add(turn := Turn(self, cell, "question" if cell[1] else "load"))
            self.traffic.add(turn)
            return turn

    def begin_next(self, arm: str, question: int) -> Turn:
        """At the question's next sample."""
        with self._lock:
            self._room.wait_for((arm, question, 0))
            taken = {turn.cell for turn in self._turns}
            cells = [(arm, question, sample) for sample in range(1, self.plan.samples + 2)]
            # The last is one too many, and is refused with its reason.
            return self.begin(next((cell for cell in self.left(cells) if cell not in taken), cells[-1]))

    def begin_if_room(self, cell: Cell, open_by_arm: Counter[str]) -> Turn | None:
        """None if it must wait for some of the questions that are open."""
        arm, opened = cell[0], open_by_arm.total()
        with self._lock:  # Or a reply between the look and the leap could pause the run early.
            is_in_set_up = arm not in self._set_up.settled
            must_wait = (
                (is_in_set_up and open_by_arm[arm] >= self._set_up.room(arm))
                # Until each arm has answered, a budget cannot tell what a question costs.
                or (is_in_set_up and self._budget.limit is not None)
                or self._room.must_wait(cell)
                or self._readings.needs_a_drain
            )
            return None if opened and must_wait else self.begin(cell)

    def current_turn(self) -> Turn:
        """It may be another run's: a client made for a rehearsal may go on to serve the run."""
        if (turn := CURRENT.get()) and turn.is_open:
            return turn
        with self._lock:
            candidates = [] if turn else [each for each in self._turns if each.is_open]
        if not candidates:
            self.stop(
                "a call was made outside run.answer and run.loading, so no arm could be charged "
                "(an agent's own threads need contextvars.copy_context().run)"
            )
        # A thread that the agent started has no context, but with one turn there is no doubt.
        if len(candidates) == 1:
            return candidates[0]
        # A mistake in set-up, and the request has not left. It is one of theirs, so none may answer.
        raise self.want_pause(_WHOSE_CALL, *candidates)

    @property
    def has_an_open_turn(self) -> bool:
        with self._lock:
            return any(turn.is_open for turn in self._turns)

    def end(self, turn: Turn) -> None:
        """Its agent has returned, and may make no more calls."""
        try:
            turn.endings.close()  # Reads to their end the streams that the agent left open.
        finally:
            with self._lock:
                turn.is_open = False
                self._room.may_have_grown()
                self.traffic.remove(turn)
                if turn.went_round:
                    self._write(e.TrafficNoticed(arm=turn.arm, question=turn.question))

    def leave(self, turn: Turn) -> None:
        """Its answer is recorded and judged, or never will be."""
        try:
            if turn.is_open:
                self.end(turn)
        finally:
            turn.after_grading.close()
            with self._lock:
                self._turns.discard(turn)
                self._room.may_have_grown()
                self._journal.forget(turn.cell)

    # Calls

    def start_call(self, turn: Turn, intent: Intent) -> Call:
        with self._lock:
            self._admit(turn, intent)
            worst_case = 0 if self._budget.limit is None else self._room_for(turn, intent)
            with self._writing():
                call = self._journal.start(intent, partial(self._end_call, turn))
            self._budget.reserve(self._fold.call(call.seq), worst_case)
            self._readings.note_call(turn.arm)
            turn.calls += [call.seq] if intent.question else []
            turn.calls_by_hand += intent.wire is None
            return call

    def _admit(self, turn: Turn, intent: Intent) -> None:
        if turn.paused_by:
            raise turn.paused_by
        self.raise_if_broken()
        if intent.purpose != "judge":
            self._require_left(turn.cell)
            if self.pause and intent.cell != turn.cell:  # Its question has not begun, and need not finish.
                raise self.want_pause(self.pause, turn)
            if intent.wire is None and self._fold.retries_are_spent(turn.cell):
                raise Refused(f"the plan allows {self.plan.faults.retries} retries, and they are spent")
            if intent.model not in (None, *self.plan.models_for_arms):
                mistake = f"{turn.arm} asked for the model {intent.model}, which the plan does not name"
                if turn.arm in self._set_up.settled:
                    self.stop(mistake)
                raise self.want_pause(Pause(mistake, turn.arm, "List it in model.others."), turn)

    def _room_for(self, turn: Turn, intent: Intent) -> int:
        if intent.token_limit is None:
            whose = "the judge" if intent.purpose == "judge" else turn.arm
            flaw = f"a call of {whose} has no token limit, so the budget cannot hold it"
            if self.requires_token_limits:
                raise self.want_pause(Pause(flaw, detail="Set max_tokens under [run], or in the call."), turn)
            if self._budget.had_a_trial and all(each.cause != flaw for each in self._fold.pauses):
                raise self.want_pause(Pause(flaw, detail=policy.UNLIMITED_FROM_NOW), turn)
            self.warn_once("no limit", f"Asking one question at a time, since {flaw}.")
        if isinstance(worst_case := self._room.for_call(turn, intent), Pause):
            raise self.want_pause(worst_case, turn)
        self._admit(turn, intent)  # Much may have happened during a wait.
        return worst_case

    def _end_call(self, turn: Turn, call: Call, result: Result, reply: str | None) -> None:
        with self._lock:
            require_open(call)
            with self._writing():
                self._journal.end(call, result, reply)
            turn.calls_by_hand -= call.intent.wire is None
            self._room.may_have_grown()
            if call.failure and call.intent.cell == turn.cell:
                turn.last_failure = call
            if not call.failure:
                self._lost_in_a_row = 0
            elif self._fold.call(call.seq).outcome == "lost":
                self._lost_in_a_row += 1
                if self._lost_in_a_row >= policy.LOST_IN_A_ROW and self.plan.faults.timeouts is None:
                    cause = f"{policy.LOST_IN_A_ROW} calls in a row were lost: {call.failure.cause}"
                    self.want_pause(Pause(cause, detail=call.words))
            elif setback := self.setback_of(call):
                setback.last = call
            self.raise_if_broken()

    def _abandon_calls(self, cause: str) -> None:
        with self._lock:
            for call in list(self._journal.open_calls.values()):
                with suppress(RunBroken):
                    call.fail(cause)

    # Refusals

    def setback_of(self, call: Call) -> Setback | None:
        """None unless the server turned it away, and no later call has made that good."""
        with self._lock:
            charged = self._fold.call(call.seq)
            return self._setbacks.of(charged) if call.error and charged.outcome != "lost" else None

    def spoilt(self, turn: Turn) -> Setback | None:
        """What spoilt a turn that is done, if that may be an outage. Three alike in a row pause the run."""
        with self._lock:
            call = turn.last_failure
            if not (call and call.failure and (setback := self.setback_of(call))) or setback.is_own:
                return None
            is_in_set_up = turn.purpose != "judge" and turn.arm not in self._set_up.settled
            open_calls = [self._fold.call(seq) for seq in self._fold.open_calls]
            if not is_in_set_up and self._setbacks.completes_a_row(setback, open_calls):
                cause = f"{ALIKE_IN_A_ROW} requests in a row were turned away: {call.failure.cause}"
                self.want_pause(pause_for(call, cause))
            return setback

    def to_ask_again(self, arms: Collection[str]) -> list[Cell]:
        with self._lock:
            return self._held.take_to_ask_again(arms)

    def pauses_at_the_end(self, setback: Setback) -> bool:
        if setback.deserves_a_pause and (call := setback.last) and call.failure:
            self.want_pause(pause_for(call, call.failure.cause))
        return setback.deserves_a_pause

    # Answers

    def record_answer(self, turn: Turn, answer: Graded) -> bool:
        """True if it ran whole, so that a judge may score it."""
        arm, cell = turn.arm, turn.cell
        with self._lock:
            self._require_left(cell)
            if self._has_a_hole:
                self.raise_if_pausing()
            if not (answer.raised or turn.calls or arm in self._set_up.settled) and (
                mistake := policy.pause_for_no_call(
                    arm, answer, went_round=turn.went_round, is_rehearsal=self.is_rehearsal
                )
            ):
                raise self.want_pause(mistake)
            self._watch_set_up(turn, answer)
            error = turn.last_failure.error if turn.last_failure else None
            kept = as_an_error(answer, error) if self._fold.task(*cell).met_an_outage else answer
            self._held.by_cell[cell] = Held(kept, turn.calls, self.spoilt(turn), turn.last_failure)
            self._release_held(self._held.is_final)
            if self._readings.is_due:
                self.read_counters_if_idle()
            return self._fold.task(*cell).ran_whole

    def _watch_set_up(self, turn: Turn, answer: Graded) -> None:
        last, had_a_reply = turn.last_failure, self._fold.task(*turn.cell).finished
        if last and (setback := self.setback_of(last)) and setback.has_paused:
            return  # It has had its pause, and the questions after it will show whose fault it is.
        if pause := self._set_up.note(turn.arm, answer, last, had_a_reply=had_a_reply):
            self.want_pause(pause)

    def record_verdict(self, turn: Turn, score: str | None, problem: str) -> None:
        """`problem` is why there is no score, for the author's eyes alone."""
        with self._lock:
            self._write(
                e.AnswerJudged(arm=turn.arm, question=turn.question or 0, sample=turn.sample, score=score)
            )
            if score is None:
                self.first_failures.setdefault(f"the judge, on {turn.arm}'s answer", problem)

    def _release_held(self, is_due: Callable[[Cell], bool] = lambda _: True) -> None:
        with self._lock:
            for cell in list(filter(is_due, self._held.by_cell)):
                with self._writing():
                    answer, calls, _, failure = self._held.by_cell.pop(cell)
                    self._journal.answer(cell, answer, calls)
                if answer.raised:  # So that a broken agent is seen.
                    self.warn_once(*policy.warning_for(cell, answer.raised, failure))
                self.raise_if_broken()

    def _is_left(self, cell: Cell) -> bool:
        return self._fold.task(*cell).is_left and cell not in self._held.by_cell

    def _require_left(self, cell: Cell) -> None:
        arm, question, sample = cell
        self.require_arm(arm)
        if question is not None and question not in range(1, self._fold.questions + 1):
            raise BadInput(f"questions are numbered from 1 to {self._fold.questions}; got {question!r}")
        if sample > self.plan.samples or not self._fold.task(*cell).is_left:
            raise Refused(f"{arm} has already answered question {question}, or was asked it before a pause")

    def require_arm(self, arm: str) -> None:
        self.raise_if_broken()
        if arm not in (names := [each.name for each in self.plan.arms]):
            raise BadInput(f"no arm is named {arm} (the arms are {', '.join(names)})")

    # The server's counters

    def read_counters_if_idle(self) -> None:
        with self._lock:
            if not self._journal.open_calls and self._fold.counters.has_unread_calls:
                self._read_counters(may_fail=True)

    def _read_counters(self, *, may_fail: bool = False) -> None:
        """Holds the calls since the last reading to the counters. No call may be open."""
        with self._lock:
            try:
                reading = self._readings.take(self._fold.counters.trails)
            except LedgerError as error:
                if may_fail:
                    return
                raise self.want_pause(Pause("the counters could not be read", detail=str(error))) from None
            if reading:
                self._write(reading)
                self.raise_if_broken()

    # Pausing and ending

    def want_pause(self, pause: Pause, *cut_short: Turn) -> Paused:
        """The first cause stands. Returns the error that tells the author of it.

        It takes no lock, since a signal's handler calls it.
        """
        self.pause = pause = self.pause or pause
        error = Paused(pause.told(None if self.is_rehearsal else self.log.name))
        for turn in cut_short:
            turn.paused_by = error
        return error

    def _tell_what_next(self, error: BaseException) -> None:
        """Only now that the open questions are done is it known what the pause has cost."""
        if self.pause and not (self.fault or self.is_rehearsal):
            with self._lock:
                what_next = policy.what_next(self.log, self._fold, self.pause)
            told = f"{self.pause.told(self.log.name)}\n{what_next}"
            if isinstance(error, Paused):
                error.args = (told,)
            else:
                error.add_note(told)

    def raise_if_pausing(self) -> None:
        if self.pause:
            raise KeyboardInterrupt if self.pause.is_interrupt else self.want_pause(self.pause)

    def stop(self, fault: str) -> NoReturn:
        self._stopped_by = self.fault or fault
        raise RunBroken(self._stopped_by)

    def raise_if_broken(self) -> None:
        if fault := self.fault:
            raise RunBroken(fault)

    def _identity_at_end(self, identify: Identify) -> list[e.IdentityItem]:
        try:
            return identify()
        except LedgerError as error:
            pause = Pause("its identity could not be confirmed at the end", detail=str(error))
            raise self.want_pause(pause) from None

    def _close(self, identity: list[e.IdentityItem] | None) -> None:
        with self._lock:
            try:
                if self.pause and not self.fault:
                    with suppress(RunBroken):
                        self.read_counters_if_idle()
                if self.pause and not self.fault and not self.is_rehearsal:
                    self._write(e.RunPaused(cause=self.pause.cause, arm=self.pause.arm))
                    return
                self._abandon_calls("the run ended before its reply came")
                fault = self._stopped_by = self.fault or (self.pause.cause if self.pause else None)
                self.log.append(
                    e.RehearsalEnded(fault=fault)
                    if self.is_rehearsal
                    else e.RunEnded(fault=fault, identity=identity)
                )
            finally:
                self.is_over = True
                for call in self._journal.open_calls.values():
                    call.is_open = False

    # Writing

    def _write(self, data: e.EventData) -> None:
        with self._writing():
            self._journal.write(data)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self.is_over:
            raise Refused(f"this session of {self.log.name} is over")
        try:
            yield
        except LedgerError as error:
            # An agent may swallow the exception, and what it then answers must not count.
            self._has_a_hole = True
            self.want_pause(Pause(public_cause(error), detail=str(error)))
            raise

    def _observe(self, seq: int, data: e.EventData) -> None:
        """Takes in an event of the run, new or from an earlier session."""
        if isinstance(data, e.CallFinished | e.CallFailed):
            ended = [data.call]
        else:
            ended = list(self._fold.open_calls) if isinstance(data, e.RunPaused) else []
        self._fold.apply(seq, data)
        for call in map(self._fold.call, ended):
            self._budget.settle(call)
            if call.outcome == "finished":
                self._setbacks.answered(call)
            elif call.outcome != "lost" and isinstance(data, e.CallFailed) and data.status:
                self._setbacks.turned_away(call, data.status)
        if isinstance(data, e.RunPaused):
            self._setbacks.paused()
