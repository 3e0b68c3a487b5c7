"""Has the plan's judge score an answer."""

import json
from functools import cached_property

from ledger_core.designs.base import CallError
from ledger_core.recording.context import RunContext, chat
from ledger_core.recording.endpoint import Endpoint
from ledger_core.recording.policy import Pause
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn
from ledger_core.rules.costs import Cell
from ledger_core.rules.data import Question
from ledger_core.rules.graders import judge
from ledger_core.schema import plan


class Judge:
    def __init__(self, settings: plan.Judge, session: Session, context: RunContext, url: str | None) -> None:
        self._settings, self._session, self._context, self._url = settings, session, context, url

    @cached_property
    def _endpoint(self) -> Endpoint:
        if self._settings.wire or self._url:
            return Endpoint.of(self._settings.wire or self._session.plan.server.wire, self._url)
        return self._context.endpoint

    def score(self, cell: Cell, question: Question, answer: str) -> None:
        """Asks once. A verdict that cannot be read is recorded as none, and filled against the claim."""
        settings, turn, score = self._settings, Turn(self._session, cell, "judge"), None
        system, user = judge.prompt(settings, question.text, question.expected, answer)
        try:
            params = json.loads(settings.params or "{}")
            verdict = chat(turn, self._endpoint, settings.model, system, user, params)
            score = judge.score_in(self._session.plan.grader, settings, verdict.text, is_cut=verdict.is_cut)
        except CallError as error:
            if error.needs_the_author:
                pause = Pause(f"the judge's server answered HTTP {error.status}", detail=str(error))
                raise self._session.want_pause(pause) from None
        self._session.record_verdict(turn, score)

    def close(self) -> None:
        if "_endpoint" in vars(self):
            self._endpoint.transport.close()
