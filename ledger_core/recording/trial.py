"""Asks each arm one question that is not in the data, so that a mistake shows before the freeze."""

from ledger_core.errors import BadInput, Refused
from ledger_core.recording.config import RunConfig
from ledger_core.recording.log import Log
from ledger_core.recording.session import Session
from ledger_core.recording.starting import rehearsal
from ledger_core.rules.data import Dataset, Question, plain
from ledger_core.schema.plan import Plan

_PATIENCE_S = 10


def trial(log: Log, plan: Plan, real: Dataset, config: RunConfig) -> None:
    """Raises Refused with what went wrong."""
    question, config = _question(plan, real), config.with_code(plan, lambda: [real.questions])
    with rehearsal(log, plan.model_copy(update={"samples": 1}), Dataset([question]), config) as (
        run,
        session,
    ):
        session.patience = min(session.patience, _PATIENCE_S)
        run.compare(threads=1)
    problems = _problems(session)
    if not problems:
        config.identifier(plan)()  # Refuses a file that is to be frozen, and that the trial itself wrote to.
    if problems or run.fault:
        hint = f'Its question was "{question.text}"; [run] trial sets another. Nothing is spent.'
        raise Refused("\n".join(["The trial call failed.", *(problems or [str(run.fault)]), hint]))


def _question(plan: Plan, real: Dataset) -> Question:
    taken = {plain(question.text) for question in real.questions}
    if not plan.run.trial:
        sums = (Question(f"What is {n} + {n}?", str(2 * n)) for n in range(1717, 1718 + len(taken)))
        return next(each for each in sums if plain(each.text) not in taken)
    if plain(plan.run.trial) in taken:
        raise BadInput("run.trial: must be a question that is not in the data")
    return Question(plan.run.trial, "0")


def _problems(session: Session) -> list[str]:
    if session.first_failures:
        return [f"{whose}: {failure}" for whose, failure in session.first_failures.items()]
    if session.pause:
        return [f"{session.pause.cause}. {session.pause.detail}"]
    return [
        f"{arm.name} made no call through the recorder. Its program must take its server from "
        "the provider's base URL variable"
        for arm in session.totals()
        if arm.questions and not arm.calls
    ]
