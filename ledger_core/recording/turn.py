"""One arm at one question, or loading; or the judge at one answer."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ledger_core.designs.base import USUAL, CallDetails
from ledger_core.errors import Paused
from ledger_core.recording.journal import Call, Intent
from ledger_core.rules.costs import Cell
from ledger_core.schema.events import Purpose
from ledger_core.wire.base import Format

if TYPE_CHECKING:
    from ledger_core.recording.session import Session

CURRENT: ContextVar["Turn | None"] = ContextVar("turn", default=None)


class Turn:
    def __init__(self, session: "Session", cell: Cell, purpose: Purpose) -> None:
        self.session, self.cell, self.purpose = session, cell, purpose
        self.arm, self.question, self.sample = cell
        self.calls: list[int] = []
        """The seqs of those that its answer will cite."""
        self.last_failure: Call | None = None
        self.retries: Counter[int] = Counter()
        """After errors, by the hash of the request."""
        self.calls_by_hand = 0
        """How many are open. An agent that journals a call itself also makes its connection."""
        self.is_open = True
        """Until its agent returns."""
        self.went_round = False
        """Whether it opened a connection that the recorder did not."""
        self.paused_by: Paused | None = None
        """Set once a pause has cut it short. Whatever the agent then says is no answer."""
        self.endings = ExitStack()
        self.after_grading = ExitStack()
        self._deadline, self._waited = time.monotonic() + float(session.plan.run.timeout), 0.0
        self._waits, self._waiting_since, self._timing = 0, 0.0, threading.Lock()

    @property
    def is_out_of_time(self) -> bool:
        is_late = time.monotonic() - self.waited > self._deadline
        return is_late or bool(self.paused_by) or self.session.is_over

    @property
    def waited(self) -> float:
        """The seconds for which its time has stood still."""
        with self._timing:
            return self._waited + (time.monotonic() - self._waiting_since if self._waits else 0)

    def intent(
        self,
        body: Mapping[str, Any],
        request: str,
        model: object,
        wire: Format | None = None,
        details: CallDetails = USUAL,
    ) -> Intent:
        salt, purpose = body.get("cache_salt"), details.purpose or self.purpose
        return Intent(
            self.arm,
            None if purpose in ("load", "warm") else self.question,
            self.sample,
            purpose,
            request,
            dict(body),
            salt if isinstance(salt, str) else None,
            model if isinstance(model, str) else None,
            wire,
            details,
        )

    def close(self) -> None:
        """For the scorers' turn, which goes beside an answer's own."""
        try:
            self.endings.close()
        finally:
            self.is_open = False

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)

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
                self._waited += 0 if self._waits else time.monotonic() - self._waiting_since
