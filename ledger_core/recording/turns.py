"""Whose turn each call belongs to."""

import hmac
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from ledger_core.errors import Paused
from ledger_core.recording.journal import Call, Intent
from ledger_core.recording.pausing import Pause
from ledger_core.recording.run_journal import RunJournal
from ledger_core.schema import events as e
from ledger_core.wire.base import Format

CURRENT: ContextVar["Turn | None"] = ContextVar("turn", default=None)
_WHOSE_CALL = (
    "a call could have been any open question's (ask for run.base_url() inside the agent, "
    "and start an agent's own threads with contextvars.copy_context().run)"
)


class Turn:
    """One arm at one question, or loading; or the judge at one answer."""

    def __init__(
        self, turns: "Turns", arm: str, question: int | None, sample: int, purpose: e.Purpose
    ) -> None:
        self.turns, self.journal = turns, turns.journal
        self.arm, self.question, self.sample, self.purpose = arm, question, sample, purpose
        self.is_open = True
        self.went_round = False
        """Whether it opened a connection that the recorder did not."""
        self.paused_by: Paused | None = None
        """Set once a pause has cut it short. Whatever the agent then says is no answer."""
        self.endings = ExitStack()
        self._deadline = time.monotonic() + float(self.journal.plan.run.timeout)
        self._waits, self._waiting_since, self._timing = 0, 0.0, threading.Lock()

    @property
    def is_out_of_time(self) -> bool:
        with self._timing:
            is_late = not self._waits and time.monotonic() > self._deadline
        return is_late or bool(self.paused_by) or self.journal.is_over

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Its time stands still while any of its requests sits out an outage."""
        with self._timing:
            self._waiting_since = self._waiting_since if self._waits else time.monotonic()
            self._waits += 1
        try:
            yield
        finally:
            with self._timing:
                self._waits -= 1
                self._deadline += 0 if self._waits else time.monotonic() - self._waiting_since

    @property
    def is_sending_by_hand(self) -> bool:
        """An agent that journals a call itself also makes its connection."""
        calls, task = list(self.journal.open_calls.values()), (self.arm, self.question, self.sample)
        return any(call.intent.wire is None and call.intent.task == task for call in calls)

    def call(self, request: Mapping[str, Any], text: str, model: object, wire: Format | None = None) -> Call:
        salt = request.get("cache_salt")
        intent = Intent(
            self.arm,
            self.question,
            self.sample,
            self.purpose,
            0,
            salt if isinstance(salt, str) else None,
            model if isinstance(model, str) else None,
            wire,
        )
        with self.noting_a_pause():
            return self.journal.start(intent, text)

    @contextmanager
    def noting_a_pause(self) -> Iterator[None]:
        if self.paused_by:
            raise self.paused_by
        try:
            yield
        except Paused as pause:
            self.paused_by = pause
            raise


class Turns:
    def __init__(self, journal: RunJournal, secret: bytes) -> None:
        """The salts follow from `secret`."""
        self.journal, self._secret = journal, secret
        self.open: set[Turn] = set()
        self.model_addresses: set[tuple[str, int]] = set()

    def salt(self, arm: str, slot: int = 0) -> str:
        if any(each.name == arm and each.cache == "nothing" for each in self.journal.plan.arms):
            return secrets.token_hex(16)
        return hmac.digest(self._secret, f"{arm} {slot}".encode(), "sha256").hex()[:32]

    def begin(self, arm: str, question: int | None, sample: int = 1, *, is_judging: bool = False) -> Turn:
        turn = Turn(
            self, arm, question, sample, "judge" if is_judging else "question" if question else "load"
        )
        with self.journal.lock:
            if not is_judging and (arm, question, sample) not in self.journal.open_tasks:
                self.journal.begin(arm, question, sample)
            self.open.add(turn)
        return turn

    def end(self, turn: Turn) -> None:
        try:
            turn.endings.close()  # Reads to their end the streams that the agent left open.
        finally:
            with self.journal.lock:
                turn.is_open = False
                self.open.remove(turn)
                if turn.question is None or turn.paused_by:
                    self.journal.open_tasks.discard((turn.arm, turn.question, turn.sample))
                if turn.went_round:
                    self.journal.append(e.TrafficNoticed(arm=turn.arm, question=turn.question))

    def current(self) -> Turn:
        """It may be another run's: a client made for a rehearsal may go on to serve the run."""
        turn, candidates = CURRENT.get(), list(self.open)
        if turn and turn.is_open:
            return turn
        # A thread that the agent started has no context, but with one turn there is no doubt.
        if turn is None and len(candidates) == 1:
            return candidates[0]
        if turn is None and candidates:
            # A mistake in set-up, and the request has not left. It is one of theirs, so none may answer.
            pause = self.journal.want_pause(Pause(_WHOSE_CALL))
            for candidate in candidates:
                candidate.paused_by = pause
            raise pause
        self.journal.stop(
            "a call was made outside run.answer and run.loading, so no arm could be charged "
            "(an agent's own threads need contextvars.copy_context().run)"
        )


@contextmanager
def inside(turn: Turn) -> Iterator[Turn]:
    token = CURRENT.set(turn)
    try:
        yield turn
    finally:
        CURRENT.reset(token)
