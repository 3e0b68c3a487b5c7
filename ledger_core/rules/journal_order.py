"""Where a call or an answer may stand."""

from ledger_core.rules.progress import ExperimentState
from ledger_core.schema import events as e

_CALLS = (e.CallStarted.TYPE, e.CallFinished.TYPE, e.CallFailed.TYPE)
JOURNAL = (*_CALLS, e.AnswerRecorded.TYPE, e.AnswerJudged.TYPE, e.TrafficNoticed.TYPE)


def objection_to(data: e.EventData, state: ExperimentState) -> str | None:
    match data:
        case e.CallStarted(purpose="preflight"):
            if state.stage == "running" or data.arm is not None or data.question is not None:
                return "a preflight call comes before the run, and has no arm or question"
        case e.CallStarted() if (data.purpose in ("load", "warm")) != (data.question is None):
            return "a load or warm call has no question, and every other call of an arm has one"
        case e.CallStarted() | e.AnswerRecorded() | e.AnswerJudged():
            return _outside_the_plan(data.arm, data.question, data.sample, state)
        case e.TrafficNoticed():
            return _outside_the_plan(data.arm, data.question, 1, state)
        case e.CallFinished() | e.CallFailed() if data.call not in state.open_calls:
            return f"no call is open at seq {data.call}"
    return None


def _outside_the_plan(
    arm: str | None, question: int | None, sample: int, state: ExperimentState
) -> str | None:
    if state.rehearsing:
        arms, questions, samples = state.rehearsal_arms, state.rehearsal_questions, state.rehearsal_samples
    elif state.stage == "running":
        arms, questions, samples = state.arms, state.questions, state.samples
    else:
        return "an arm's calls and answers belong in a run or a rehearsal"
    if arm not in arms:
        return f"no arm is named {arm} (the arms are {', '.join(arms)})"
    if question is not None and question > questions:
        return f"there is no question {question}, only {questions}"
    return f"there is no sample {sample}, only {samples}" if sample > samples else None
