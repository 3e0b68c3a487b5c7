"""Asks each arm one question that is not in the data, so that a mistake shows before the freeze."""

from collections.abc import Iterator
from dataclasses import replace

from ledger_core.designs import THE_GRADER, commands_of
from ledger_core.errors import BadInput, Refused
from ledger_core.recording.config import RunConfig
from ledger_core.recording.freezing import served_in_the_trial
from ledger_core.recording.log import Log
from ledger_core.recording.policy import OVER_BUDGET
from ledger_core.recording.server_traits import ServerTraits
from ledger_core.recording.session import Session
from ledger_core.recording.starting import rehearsal, with_frozen_code
from ledger_core.rules import templates
from ledger_core.rules.data import Dataset, Question, plain
from ledger_core.rules.graders.reasoning import after_reasoning
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.wire.names import INSPECTS_PROVIDERS, same_model

_PATIENCE_S = 10
_HINDRANCES = {
    "cut": "was cut off at its token limit before it gave any answer. Raise max_tokens",
    "blocked": "was blocked by the server before it gave any answer",
    "refused": "was a refusal",
}


def trial(log: Log, plan: Plan, real: Dataset, config: RunConfig) -> Plan:
    """Returns the plan with what was found out about its server. Raises Refused with what went wrong."""
    state = log.writer.state().experiments.get(log.name)
    if state and state.stage == "frozen" and commands_of(plan):  # So that an edit is named, and never run.
        config = with_frozen_code(log, config)
    else:
        config = config.with_code(plan, lambda: [real.questions])
    for lender in _lenders(real):
        traits = ServerTraits(log, plan, config.monitor)
        session = _tried(log, plan, question := _like(lender, _question(plan, real), plan), config)
        if session.first_failures.keys() != {THE_GRADER}:  # That may have been one question's doing.
            break
    if session.pause and session.pause.cause == OVER_BUDGET:
        raise Refused(
            f"The budget has no room for the trial. {session.pause.detail}\n"
            "Raise [run] budget, or lower max_tokens: each call's worst case must fit."
        )
    problems = _failures(session) or [
        *_unsound(log, session.fold),
        *_unsound_scoring(session.fold),
        *_swaps(log, plan),
    ]
    if problems:
        hint = f'Its question was "{question.text}"; [run] trial sets another. No attempt is used up.'
        if THE_GRADER in session.first_failures and plan.script:
            problems.append("If the script needs work that the arm was not asked for, make the trial a task.")
        if plan.inspect_task and any(model.startswith(INSPECTS_PROVIDERS) for model in plan.models):
            problems.append("Name each model as its server knows it, without Inspect's provider in front.")
        raise Refused("\n".join(["The trial call failed.", *problems, hint]))
    config.identifier(plan)()  # Refuses a file that is to be frozen, and that the trial itself wrote to.
    return traits.plan_after(session.fold)


def _tried(log: Log, plan: Plan, question: Question, config: RunConfig) -> Session:
    once = plan.model_copy(update={"samples": 1})
    with rehearsal(log, once, Dataset([question]), config) as (run, session):
        session.patience = min(session.patience, _PATIENCE_S)
        # A plan that is frozen already can no longer be given one.
        session.requires_token_limits = plan.run.budget is not None and log.progress.freeze_seq is None
        run.compare(threads=1)
    return session


def _lenders(real: Dataset) -> list[Question]:
    """The first and the last, of those with images if any has one."""
    fitting = [each for each in real.questions if each.images] or real.questions
    return [fitting[0], fitting[-1]][: len(fitting)]


def _like(lender: Question, made_up: Question, plan: Plan) -> Question:
    """In the form of the real ones, and with the images, files and id without which a program might fail."""
    cells = {key: made_up.text for key, _ in lender.cells if key != templates.CHOICES}
    cells |= {templates.CHOICES: ""} if len(cells) < len(lender.cells) else {}
    key = lender.targets if plan.script else made_up.targets
    earlier = None if lender.earlier is None else ()
    return replace(
        lender,
        text=made_up.text,
        expected=key[0],
        also_right=key[1:],
        cells=tuple(cells.items()),
        earlier=earlier,
    )


def _question(plan: Plan, real: Dataset) -> Question:
    taken = {plain(question.text) for question in real.questions}
    if not plan.run.trial:
        sums = (Question(f"What is {n} + {n}?", str(2 * n)) for n in range(1717, 1718 + len(taken)))
        return next(each for each in sums if plain(each.text) not in taken)
    if plain(plan.run.trial) in taken:
        raise BadInput("run.trial: must be a question that is not in the data")
    return Question(plan.run.trial, "0")


def _failures(session: Session) -> list[str]:
    if session.first_failures:
        return [f"{whose}: {failure}" for whose, failure in session.first_failures.items()]
    if session.pause:
        return [f"{session.pause.cause}. {session.pause.detail}".strip()]
    silent = [
        f"{arm.name} made no call through the recorder. Its program must take its server from "
        "the provider's base URL variable"
        for arm in session.totals()
        if arm.questions and not arm.calls
    ]
    return silent or list(filter(None, [session.fault]))


def _unsound(log: Log, fold: RunFold) -> Iterator[str]:
    """What would keep the run from any sound label."""
    rule = fold.plan.rule
    for (arm, _, _), task in fold.tasks.items():
        if task.answer and task.hindrance:
            answer = log.resolve(log.read(task.answer.seq, e.AnswerRecorded).answer)
            if task.hindrance == "trimmed":
                yield f"{arm}'s prompt was shortened by the server. Give the model a longer context"
            elif not (after_reasoning(answer) or "").strip():
                yield f"{arm}'s reply {_HINDRANCES[task.hindrance]}"
    must_be_cheap = {each.baseline if each in rule.isolation else each.arm for each in rule.savings}
    must_be_cheap |= {each.arm for each in rule.limit}
    for arm in fold.went_round:
        if arm in must_be_cheap:
            yield (
                f"{arm} opened a connection that went round the recorder, so it cannot pass a check on "
                "cost. Send its model calls to the base URL that it is given, and list its tools' hosts in "
                "tool_hosts"
            )
    for arm, unpriced in fold.unpriced.items():
        compared = any(each.measure == "price" and arm in (each.arm, each.baseline) for each in rule.savings)
        if unpriced and (compared or any((each.measure, each.arm) == ("price", arm) for each in rule.limit)):
            yield (
                f"{arm}'s call is billed for what [[prices]] has no rate for "
                f"({', '.join(sorted(unpriced))}), so no check on price can pass. Give it among that model's "
                'cache rates, tiers or fees, or do without it, or say measure = "tokens"'
            )


def _unsound_scoring(fold: RunFold) -> Iterator[str]:
    """An Inspect task's scorers may name their own models."""
    plan, judges = fold.plan, sorted({call.model for call in fold.calls if call.purpose == "judge"})
    if judges and plan.judge_model not in (None, *judges):
        yield (
            f"The plan says that {plan.judge_model} grades, but the task's scorers name "
            f"{' and '.join(judges)} themselves. Say that in grader.model"
        )
    for model in judges if plan.run.budget and plan.prices else ():
        if not plan.price_of(model):
            yield (
                f"A scorer called {model}, which has no price, so the budget could not count its calls. "
                f'Write grader = {{ model = "{model}" }}, or list it in model.others'
            )


def _swaps(log: Log, plan: Plan) -> Iterator[str]:
    """If it is frozen already, the models must be those that answered then."""
    if log.progress.stage != "frozen":
        return
    frozen = {each.asked: each.served for each in log.read(log.progress.freeze_seq, e.Frozen).served}
    for each in served_in_the_trial(log, plan):
        if not same_model(then := frozen.get(each.asked, each.served), each.served):
            yield f"{each.asked} was frozen as served by {then}, and is now served by {each.served}"
