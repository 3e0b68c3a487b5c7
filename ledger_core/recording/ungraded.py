"""Tells of answers to which the author's grader gave no grade, and pauses the run if it keeps failing."""

import threading

from ledger_core.designs import THE_GRADER
from ledger_core.recording.policy import Pause
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn

_QUESTIONS_IN_A_ROW = 10


class Ungraded:
    """Thread-safe."""

    def __init__(self, session: Session) -> None:
        self._session, self._counting = session, threading.Lock()
        self._questions: set[int | None] = set()
        """Those on which it has failed since it last gave a grade."""

    def clear(self) -> None:
        with self._counting:
            self._questions.clear()

    def note(self, turn: Turn, why: str) -> None:
        session = self._session
        session.first_failures.setdefault(THE_GRADER, why)
        if not session.is_rehearsal or session.fold.questions > 1:  # A trial tells of it itself.
            session.warn_once(
                THE_GRADER,
                f"The grader gave no grade to {turn.arm} at question {turn.question}: {why}\n"
                "Each such answer is missing, and counts against the claim.",
            )
        with self._counting:
            self._questions.add(turn.question)
            if len(self._questions) >= _QUESTIONS_IN_A_ROW:
                cause = f"the grader failed on {_QUESTIONS_IN_A_ROW} questions in a row"
                session.want_pause(Pause(cause, detail=why))
