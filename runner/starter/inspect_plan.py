"""The plan that `init --inspect` writes for a task, with all filled in that the task itself tells."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ledger_core import BadInput
from ledger_core.inspect_worker.messages import TaskOutline
from ledger_core.recording.inspecting.questions import outline_of_a_task
from runner.starter import parts
from runner.starter.models import ANOTHER_MODEL, USUAL_WIRE, YOUR_MODEL, Models, in_inspect
from runner.starter.parts import quoted

_USUAL_TIMEOUT = 600
_MOST_KEYS = 12


def plan_for(task: str, folder: Path, models: Models | None, *, is_a_gate: bool) -> str:
    """`task` is as `inspect eval` takes it. It is loaded, so its code runs."""
    file, at, name = task.partition("@")
    if Path(file).is_file():
        task = f"{Path(os.path.relpath(file, folder)).as_posix()}{at}{name}"
    elif Path(file).suffix == ".py" or "/" not in file:
        raise BadInput(f"{file}: no such file. Name a task's file, or an installed task as package/name")
    outline = outline_of_a_task(task, folder)
    return "\n".join(_lines(task, outline, models, is_a_gate)) + "\n"


def _of_the_task(outline: TaskOutline) -> Models:
    """Those that `inspect eval` would use, as far as they share a server."""
    named = filter(None, (outline.model, *os.environ.get("INSPECT_EVAL_MODEL", "").split(",")))
    known = [*dict.fromkeys(map(in_inspect, named))]
    wire = known[0][0] if known else USUAL_WIRE
    return Models([name for each, name in known if each == wire] or [YOUR_MODEL], wire)


def _lines(task: str, outline: TaskOutline, given: Models | None, is_a_gate: bool) -> Iterator[str]:
    models = given or _of_the_task(outline)
    wire, (baseline, other, *_) = models.wire, [*models.names, ANOTHER_MODEL]
    compares_models = given is not None and len(given.names) > 1
    if compares_models:
        arms, question = models.arms, f"Can we leave {baseline} for {' or '.join(models.names[1:])}?"
    elif is_a_gate:
        arms, question = {"baseline": baseline, "candidate": baseline}, "Does this change keep the score?"
    else:
        arms, question = (
            {"baseline": baseline, "candidate": other},
            "Is the candidate as good as the baseline?",
        )
    of_roles = [*dict.fromkeys(in_inspect(each)[1] for each in outline.other_models)]
    yield f"# An experiment on an Inspect task of {outline.samples:,} samples, written down before it runs."
    yield f"name = {quoted(re.sub(r'[^A-Za-z0-9]+', '-', outline.name).strip('-')[:40] or 'task')}"
    yield f"question = {quoted(question)}"
    yield from parts.server(wire)
    if of_roles:
        yield f"model = {{ others = [{', '.join(map(quoted, of_roles))}] }}    # those of the task's roles"
    yield from _grader(outline, wire, baseline)
    yield f"samples = {outline.epochs}    # the task's epochs"
    # Inspect gives the scorers half as long again, and a sandbox must start.
    timeout = f", timeout = {_USUAL_TIMEOUT + 2 * outline.seconds}" if outline.seconds else ""
    yield f"run = {{ concurrency = 10{timeout} }}"
    yield from ("", "[data]", f"inspect_task = {quoted(task)}")
    if outline.metadata:
        keys = ", ".join(map(quoted, outline.metadata[:_MOST_KEYS]))
        yield f"# The samples' metadata has {keys}. To use it, write:"
        yield '# columns = { tags = "KEY", cluster = "KEY" }'
    yield from ("", "# A model is named as its server knows it, without Inspect's provider in front.")
    yield "# An arm may also have params = { temperature = 0 } and task_args = { NAME = VALUE }."
    first, *candidates = arms
    yield from _arm(first, baseline)
    yield from ['git_ref = "origin/main"    # the task as it is there'] * is_a_gate
    for name in candidates:
        yield from ("", *_arm(name, arms[name]))
    yield from ("", "# An arm must pass every check.", "[rule]", f'baseline = "{first}"')
    yield "quality = { margin = 0.05 }    # at most 5 points worse"
    yield "floor = { at_least = 0.1 }     # or a task that both arms fail would pass"
    if compares_models:
        yield from parts.cost_check(Models([*dict.fromkeys([*models.names, *of_roles])], wire).unpriced)
    else:
        yield "# cost = { pass_at_most = 0.8, fail_above = 1 }"


def _grader(outline: TaskOutline, wire: str, baseline: str) -> Iterator[str]:
    keys, notes = {}, []
    if len(outline.scorers) > 1:
        keys["scorer"] = outline.scorers[0]
        notes.append(f"the scorer may also be {' or '.join(map(quoted, outline.scorers[1:]))}")
    if outline.grader:
        judges_wire, keys["model"] = in_inspect(outline.grader)
        keys |= {} if judges_wire == wire else {"wire": judges_wire}
    elif outline.grades_itself:
        keys["model"] = baseline
        notes.append("one model grades every arm")
    if keys:
        table = ", ".join(f"{key} = {quoted(value)}" for key, value in keys.items())
        yield f"grader = {{ {table} }}" + f"    # {'; '.join(notes)}" * bool(notes)


def _arm(name: str, model: str) -> tuple[str, ...]:
    return "[[arms]]", f'name = "{name}"', 'kind = "inspect"', f"model = {quoted(model)}"
