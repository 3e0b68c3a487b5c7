"""Has a worker load an Inspect task, to learn its questions. That runs the author's code."""

from contextlib import ExitStack, closing
from pathlib import Path

from ledger_core.errors import BadInput
from ledger_core.inspect_worker.messages import Loaded, TaskOutline
from ledger_core.recording.agents.copies import Copy
from ledger_core.recording.config import RunConfig
from ledger_core.recording.inspecting.orders import orders_for, prepare_for_inspect, source_of
from ledger_core.recording.inspecting.worker import Worker
from ledger_core.rules.question import Question
from ledger_core.schema.plan import Plan
from ledger_core.terminal import say


def questions_in_the_task(plan: Plan, folder: Path, task: str) -> list[Question]:
    """`task` is the plan's, or another whose dataset is to be rehearsed on."""
    loaded = _loaded(plan, folder, task)
    _require_one_scorer(plan, loaded.outline)
    if plan.samples > 1 and loaded.outline.reducer not in (None, "mean", "mean_score"):
        say(
            f"The task reduces its epochs by {loaded.outline.reducer}, and its logs will too. "
            "The rule takes each question's mean.",
            error=True,
        )
    return [
        Question(
            each.text,
            each.targets[0],
            id=each.id,
            tags=tuple(each.tags),
            cluster=each.cluster,
            also_right=tuple(each.targets[1:]),
            source=source_of(task, loaded.digests[each.id]),
        )
        for each in loaded.samples
    ]


def outline_of_a_task(task: str, folder: Path) -> TaskOutline:
    """What a plan in this folder should say of it."""
    values = {
        "name": "task",
        "question": "What does it hold?",
        "model": {"name": "any"},
        "server": {"kind": "other"},
        "grader": "inspect/1",
        "scorer": {},
        "data": {"inspect_task": task},
        "arms": [{"name": name, "kind": "inspect"} for name in ("a", "b")],
        "rule": {"quality": {"arm": "a", "baseline": "b", "margin": 0}, "floor": {"arm": "b", "at_least": 0}},
    }
    return _loaded(Plan.model_validate(values), folder, task).outline


def _loaded(plan: Plan, folder: Path, questions: str) -> Loaded:
    prepare_for_inspect()
    in_the_checkout = plan.model_copy(
        update={"arms": [arm.model_copy(update={"git_ref": None}) for arm in plan.arms]}
    )
    code = RunConfig(folder=folder.resolve()).with_code(in_the_checkout, tuple).taken
    assert code is not None
    with ExitStack() as stack:
        stack.callback((copy := Copy(code.folder_of(plan.arms[0].name).project)).remove)
        copy.restore()
        orders = orders_for(plan, plan.arms, questions)
        return stack.enter_context(closing(Worker(orders, copy, folder.resolve()))).loaded()


def _require_one_scorer(plan: Plan, outline: TaskOutline) -> None:
    named, known = plan.scorer and plan.scorer.name, outline.scorers
    choices = " or ".join(f'"{name}"' for name in known)
    if named is None and len(known) > 1:
        raise BadInput(
            f"grader: {plan.inspect_task} has {len(known)} scorers. "
            f"Name the one that decides, as grader = {{ scorer = {choices} }}"
        )
