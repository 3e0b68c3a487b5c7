"""Runs the plan's grading script on one answer."""

import json
import time

from ledger_core.designs.base import Launch
from ledger_core.designs.commands import CommandFailed, Ended, run_once
from ledger_core.recording.agents.endings import score_in
from ledger_core.recording.agents.launcher import Launcher
from ledger_core.recording.policy import Pause
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn
from ledger_core.recording.ungraded import Ungraded
from ledger_core.rules.question import Question


class ScriptGrader:
    """Thread-safe."""

    def __init__(self, command: list[str], session: Session, launcher: Launcher) -> None:
        self._command, self._session, self._launcher = command, session, launcher
        self._ungraded = Ungraded(session)

    def score(self, turn: Turn, question: Question, answer: str) -> str | None:
        """None if the script gave no grade. That answer is then missing, and not wrong."""
        expected = [*question.targets] if question.also_right else question.expected
        given = json.dumps({"question": question.for_an_agent(), "expected": expected, "answer": answer})
        try:
            launch, answers_files = self._launcher.for_the_grader(turn, self._command)
            ended = self._run(launch, given)
            if self._launcher.was_ended_with_the_run(ended.status):
                ended = self._run(launch, given)
            score = score_in(ended, answers_files)
        except (CommandFailed, OSError) as failure:
            self._ungraded.note(turn, str(failure))
            if isinstance(failure, OSError):
                self._session.want_pause(Pause("the system could not run the grader", detail=str(failure)))
            return None
        self._ungraded.clear()
        return score

    def _run(self, launch: Launch, given: str) -> Ended:
        deadline = time.monotonic() + float(self._session.plan.run.timeout)
        return run_once(launch, given, lambda: time.monotonic() > deadline or self._session.is_over)
