"""Where a call or an answer may stand. Each rule gives its objection, or None."""

from collections.abc import Callable
from typing import Any

from ledger_core.experiment.models import events as e
from ledger_core.experiment.progress import Progress


def _at_start(call: e.CallStarted, state: Progress) -> str | None:
    purpose, arm, question = call.purpose, call.arm, call.question
    if purpose == "preflight":
        if state.stage == "running" or arm is not None or question is not None:
            return "a preflight call comes before the run, and has no arm or question"
        return None
    if (purpose == "load") != (question is None):
        return "a load call has no question, and every other call of an arm has one"
    return _outside_the_plan(arm, question, state)


def _at_end(end: e.CallFinished | e.CallFailed, state: Progress) -> str | None:
    return None if end.call in state.open_calls else f"no call is open at seq {end.call}"


def _at_answer(answer: e.AnswerRecorded, state: Progress) -> str | None:
    return _outside_the_plan(answer.arm, answer.question, state)


def _outside_the_plan(arm: str | None, question: int | None, state: Progress) -> str | None:
    if state.rehearsing:
        arms, questions = state.rehearsal_arms, state.rehearsal_questions
    elif state.stage == "running":
        arms, questions = state.arms, state.questions
    else:
        return "an arm's calls and answers belong in a run or a rehearsal"
    if arm not in arms:
        return f"no arm is named {arm} (the arms are {', '.join(arms)})"
    if question is not None and question > questions:
        return f"there is no question {question}, only {questions}"
    return None


JOURNAL_RULES: dict[str, Callable[[Any, Progress], str | None]] = {
    e.CallStarted.TYPE: _at_start,
    e.CallFinished.TYPE: _at_end,
    e.CallFailed.TYPE: _at_end,
    e.AnswerRecorded.TYPE: _at_answer,
}
