"""Has the plan's judge score an answer."""

from ledger_core.designs.base import CallError
from ledger_core.recording.context import RunContext, chat
from ledger_core.recording.policy import pause_for
from ledger_core.recording.session import Session
from ledger_core.recording.setbacks import Setback
from ledger_core.recording.turn import Turn
from ledger_core.rules.costs import Cell
from ledger_core.rules.data import Question
from ledger_core.rules.graders import judge
from ledger_core.rules.params import params_of_judge
from ledger_core.schema import plan
from ledger_core.wire.base import Reply
from ledger_core.wire.turns import Asked

_SHOWN = 200


class Judge:
    def __init__(self, settings: plan.Judge, session: Session, context: RunContext) -> None:
        self._settings, self._session, self._context = settings, session, context
        self._params = params_of_judge(session.plan)
        self._put_off: dict[Cell, tuple[Question, str, Setback, str]] = {}
        """Each answer that it turned away for what may be an outage, and why."""

    def score(self, cell: Cell, question: Question, answer: str) -> None:
        """Asks once. A verdict that cannot be read is recorded as none, and filled against the claim."""
        plan, turn = self._session.plan, Turn(self._session, cell, "judge")
        try:
            verdict = self._ask(turn, *judge.prompt(self._settings, question, answer))
        except CallError as error:
            return self._turned_away(turn, question, answer, error)
        is_cut = verdict.is_cut or (verdict.hindrance is not None and plan.grader != "judge/1")
        score = judge.score_in(plan.grader, self._settings, verdict.text, is_cut=is_cut)
        problem = (
            "its verdict was cut off or blocked. Raise max_tokens in [judge] params"
            if is_cut
            else f'its verdict does not end with "Score: N", on the plan\'s scale: {verdict.text[-_SHOWN:]!r}'
        )
        self._session.record_verdict(turn, score, problem)

    def settle(self) -> None:
        """Once the arms are done: asks again where an outage has passed, and records the rest as unscored."""
        while self._put_off and not self._session.is_stopping:
            cell, (question, answer, setback, problem) = self._put_off.popitem()
            if setback.deserves_another_try:
                self.score(cell, question, answer)
            elif not self._session.pauses_at_the_end(setback):
                self._session.record_verdict(Turn(self._session, cell, "judge"), None, problem)

    def _turned_away(self, turn: Turn, question: Question, answer: str, error: CallError) -> None:
        session, call = self._session, turn.last_failure
        if turn.paused_by:
            raise turn.paused_by
        problem, setback = f"{error.cause}. {call.words if call else ''}".strip(), session.spoilt(turn)
        if call and setback and error.needs_the_author and not setback.has_paused:
            raise session.want_pause(pause_for(call, error.cause))
        if setback:
            self._put_off[turn.cell] = (question, answer, setback, problem)
        else:
            session.record_verdict(turn, None, problem)

    def _ask(self, turn: Turn, system: str, user: Asked) -> Reply:
        params, *others = self._params
        try:
            return chat(turn, self._context.judges_endpoint, self._settings.model, system, user, params)
        except CallError as error:
            if not (others and error.was_turned_away and "temperature" in str(error).lower()):
                raise
        self._params = others  # Some reasoning models take no temperature.
        return self._ask(turn, system, user)
