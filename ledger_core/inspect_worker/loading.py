"""Loads the task once for each arm, as `inspect eval` would for each model."""

import random
import re
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from inspect_ai import Task, list_tasks
from inspect_ai.model import GenerateConfig, Model, get_model

from ledger_core.errors import BadInput
from ledger_core.inspect_worker import fence, internals
from ledger_core.inspect_worker.messages import ArmOrder, CheckoutsCopy, Loaded, Orders, TaskOutline
from ledger_core.inspect_worker.samples import (
    Samples,
    described,
    digest_of,
    metadata_keys,
    samples_of,
    targets_of,
    text_of,
)

_GRADER = "grader"
_SEED = random.Random.seed


@dataclass(frozen=True)
class LoadedArm:
    name: str
    task: Task
    model: Model
    samples: Samples


def load(orders: Orders) -> tuple[list[LoadedArm], Loaded]:
    """Raises BadInput. A file that the copy lacks is the cause of whatever else goes wrong."""
    fence.put_up(orders.originals)
    sys.path.append(str(Path.cwd()))  # Or a package that is installed from here would be the original.
    try:
        return _load(orders)
    finally:
        if fence.lacking:
            raise BadInput(fence.lacking[0])


def _load(orders: Orders) -> tuple[list[LoadedArm], Loaded]:
    with _in_the_checkout(orders.checkout) if orders.checkout else nullcontext():
        top = Path.cwd()
        arms = [_loaded(orders, arm) for arm in orders.arms]
        first = arms[0]
        for arm in arms[1:]:
            _require_the_same_questions(first, arm)
        loaded = Loaded(
            outline=_outline(first),
            samples=[] if orders.logs else [*described(first.samples, orders.metadata)],
            digests={name: [digest_of(arm.samples[name], top) for arm in arms] for name in first.samples},
        )
    if orders.checkout:
        arms = [_of_the_commit(orders, arm, ours) for arm, ours in zip(orders.arms, arms, strict=True)]
    return arms, loaded


def scorers_of(task: Task) -> list[str]:
    """As a sample's scores name them."""
    names: list[str] = []
    for scorer in task.scorer or ():
        names.append(internals.unique_scorer_name(scorer, names))
    return names


def _loaded(orders: Orders, arm: ArmOrder) -> LoadedArm:
    model, task = _task(orders, orders.task, arm)
    source = task if orders.questions == orders.task else _task(orders, orders.questions, arm)[1]
    return LoadedArm(arm.name, task, model, samples_of(source))


def _task(orders: Orders, named: str, arm: ArmOrder) -> tuple[Model, Task]:
    for key in sorted(arm.params.keys() - GenerateConfig.model_fields.keys()):
        raise BadInput(
            f"{arm.name}'s params hold {key}, which Inspect's GenerateConfig lacks. "
            "A provider's own parameter goes inside extra_body"
        )
    config, model = GenerateConfig(**arm.params), get_model(arm.model, memoize=False)
    # A solver or scorer may ask for its model as it is made.
    internals.init_active_model(model, config)
    internals.init_model_roles({_GRADER: get_model(orders.grader)} if orders.grader else {})
    task = _the_one_in(named, arm)
    if named == orders.task:
        # Inspect drops an argument that the task does not take, with only a warning.
        for key in sorted(arm.task_args.keys() - internals.resolve_task_args(task)):
            raise BadInput(f"it takes no argument {key}, which is in the task_args of {arm.name}")
    task.config = task.config.merge(config)
    if task.model:  # The arm's takes its place, and its settings.
        model.config = task.model.config
    roles = task.model_roles or {}
    # The task's own may carry settings.
    if orders.grader and not str(roles.get(_GRADER)).endswith(f"/{orders.grader.rpartition('/')[2]}"):
        task.model_roles = {**roles, _GRADER: get_model(orders.grader)}
    return model, task


def _the_one_in(named: str, arm: ArmOrder) -> Task:
    file, _, name = named.partition("@")
    known = [each.name for each in list_tasks(file, root_dir=Path.cwd())] if Path(file).is_file() else []
    if known and (name not in known if name else len(known) > 1):
        raise BadInput(f"name one of its tasks: {', '.join(f'{file}@{each}' for each in known)}")
    try:
        with _seeded():
            tasks = internals.load_tasks([named], arm.task_args)
    except TypeError as error:
        if not re.match(rf"({'|'.join(known)})\(\) missing \d+ required", str(error)):
            raise
        raise BadInput(
            f"{error}. Give it in each arm's task_args; or, for `init`, give it a default"
        ) from None
    if len(tasks) != 1:
        raise BadInput(f"it gives {len(tasks)} tasks, and a plan takes one")
    return tasks[0]


@contextmanager
def _seeded() -> Iterator[None]:
    """A dataset that shuffles its samples or their choices must come out the same at every load."""

    def seed(generator: random.Random, value: Any = None, *more: Any) -> None:
        _SEED(generator, 0 if value is None else value, *more)

    random.seed(0)
    with patch.object(random.Random, "seed", seed):
        yield
    random.seed()


def _keys(arm: LoadedArm) -> dict[str, list[str]]:
    return {name: targets_of(sample) for name, sample in arm.samples.items()}


def _require_the_same_questions(first: LoadedArm, arm: LoadedArm) -> None:
    ours, theirs = _keys(arm), _keys(first)
    for name in (*ours, *theirs):
        if ours.get(name) != theirs.get(name):
            raise BadInput(
                f"its sample {name} is missing or has another target for {arm.name} than for {first.name}. "
                "Arms are compared question by question, so task_args may change how one is put, and no more"
            )


@contextmanager
def _in_the_checkout(checkout: CheckoutsCopy) -> Iterator[None]:
    """Afterwards the commit's modules can be imported under the same names."""
    paths = [each.replace(checkout.commits_top, checkout.top) for each in sys.path]
    with chdir(checkout.start), patch.object(sys, "path", paths):
        yield
    for name, module in list(sys.modules.items()):
        places = (vars(module).get("__file__"), *vars(module).get("__path__", ())) if module else ()
        if any(str(place).startswith(checkout.top) for place in places):
            del sys.modules[name]


def _of_the_commit(orders: Orders, arm: ArmOrder, checkouts: LoadedArm) -> LoadedArm:
    """The questions and the scorers are the checkout's, so that a branch cannot pass by easing them."""
    model, task = _task(orders, orders.task, arm)
    task.scorer, task.metrics = checkouts.task.scorer, checkouts.task.metrics
    task.headline_metric, task.model_roles = checkouts.task.headline_metric, _roles(task, checkouts.task)
    committed = replace(checkouts, task=task, model=model)
    if orders.questions != orders.task:
        return committed
    with_its_own = replace(committed, samples=samples_of(task))
    if _keys(with_its_own) == _keys(checkouts):  # A dataset may hold part of the prompt.
        return with_its_own
    then, now = ({*map(text_of, each.samples.values())} for each in (with_its_own, checkouts))
    if 2 * len(then & now) < min(len(then), len(now)):
        raise BadInput(
            f"{arm.name}'s commit has other samples than the checkout, and words most of them otherwise, so "
            "its way of asking cannot be tried on the new ones. Change the samples and their wording apart"
        )
    return committed


def _roles(committed: Task, checkouts: Task) -> dict[str, Any]:
    others = {role: model for role, model in (committed.model_roles or {}).items() if role != _GRADER}
    return others | {role: model for role, model in (checkouts.model_roles or {}).items() if role == _GRADER}


def _outline(arm: LoadedArm) -> TaskOutline:
    task, roles = arm.task, arm.task.model_roles or {}
    named = [
        internals.registry_params(scorer).get("model") or roles.get(_GRADER)
        for scorer in task.scorer or ()
        if internals.registry_unqualified_name(scorer).startswith("model_graded")
    ]
    return TaskOutline(
        name=task.name.rpartition("/")[2],
        samples=len(arm.samples),
        model=str(task.model) if task.model else None,
        epochs=task.epochs or 1,
        reducer=internals.registry_unqualified_name(task.epochs_reducer[0]) if task.epochs_reducer else None,
        seconds=task.time_limit,
        scorers=scorers_of(task),
        grader=next((str(each) for each in named if isinstance(each, str | Model)), None),
        grades_itself=None in named,
        other_models=[
            str(each) for role, each in roles.items() if role != _GRADER and isinstance(each, Model)
        ],
        metadata=metadata_keys(arm.samples),
    )
