"""The plan that `init --inspect` writes for a task, with all filled in that the task itself tells."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ledger_core import BadInput
from ledger_core.inspect_worker.messages import TaskOutline
from ledger_core.recording.inspecting.questions import outline_of_a_task

YOUR_MODEL, ANOTHER_MODEL = "YOUR-MODEL", "ANOTHER-MODEL"
_WIRES = {"anthropic": "anthropic", "google": "gemini", "ollama": "ollama"}
_USUAL_TIMEOUT = 600
_MOST_KEYS = 12


def plan_for(task: str, folder: Path, *, is_a_gate: bool) -> str:
    """`task` is as `inspect eval` takes it. It is loaded, so its code runs."""
    file, at, name = task.partition("@")
    if Path(file).is_file():
        task = f"{Path(os.path.relpath(file, folder)).as_posix()}{at}{name}"
    elif Path(file).suffix == ".py" or "/" not in file:
        raise BadInput(f"{file}: no such file. Name a task's file, or an installed task as package/name")
    outline = outline_of_a_task(task, folder)
    return "\n".join(_lines(task, outline, is_a_gate)) + "\n"


def _lines(task: str, outline: TaskOutline, is_a_gate: bool) -> Iterator[str]:
    named = filter(None, (outline.model, *os.environ.get("INSPECT_EVAL_MODEL", "").split(",")))
    known = [*dict.fromkeys(map(_wire_and_name, named))]
    wire = known[0][0] if known else "openai"
    baseline, other, *_ = [*([name for each, name in known if each == wire] or [YOUR_MODEL]), ANOTHER_MODEL]
    question = (
        "Does this change keep the score?" if is_a_gate else "Is the candidate as good as the baseline?"
    )
    yield f"# An experiment on an Inspect task of {outline.samples:,} samples, written down before it runs."
    yield f"name = {_quoted(re.sub(r'[^A-Za-z0-9]+', '-', outline.name).strip('-')[:40] or 'task')}"
    yield f"question = {_quoted(question)}"
    yield f'server = {{ kind = "other", wire = "{wire}" }}    # openai, anthropic, gemini or ollama'
    if others := [_quoted(_wire_and_name(each)[1]) for each in outline.other_models]:
        yield f"model = {{ others = [{', '.join(dict.fromkeys(others))}] }}    # those of the task's roles"
    yield from _grader(outline, wire, baseline)
    yield f"samples = {outline.epochs}    # the task's epochs"
    # Inspect gives the scorers half as long again, and a sandbox must start.
    timeout = f", timeout = {_USUAL_TIMEOUT + 2 * outline.seconds}" if outline.seconds else ""
    yield f"run = {{ concurrency = 10{timeout} }}"
    yield from ("", "[data]", f"inspect_task = {_quoted(task)}")
    if outline.metadata:
        keys = ", ".join(map(_quoted, outline.metadata[:_MOST_KEYS]))
        yield f"# The samples' metadata has {keys}. To use it, write:"
        yield '# columns = { tags = "KEY", cluster = "KEY" }'
    yield from ("", "# A model is named as its server knows it, without Inspect's provider in front.")
    yield "# An arm may also have params = { temperature = 0 } and task_args = { NAME = VALUE }."
    yield from _arm("baseline", baseline)
    yield from ['git_ref = "origin/main"    # the task as it is there'] * is_a_gate
    yield from ("", *_arm("candidate", baseline if is_a_gate else other))
    yield from ("", "# SUPPORTED only if every check passes.", "[rule]", 'baseline = "baseline"')
    yield "quality = { margin = 0.05 }    # at most 5 points worse"
    yield "floor = { at_least = 0.1 }     # or a task that both arms fail would pass"
    yield "# cost = { pass_at_most = 0.8, fail_above = 1 }"


def _grader(outline: TaskOutline, wire: str, baseline: str) -> Iterator[str]:
    keys, notes = {}, []
    if len(outline.scorers) > 1:
        keys["scorer"] = outline.scorers[0]
        notes.append(f"the scorer may also be {' or '.join(map(_quoted, outline.scorers[1:]))}")
    if outline.grader:
        judges_wire, keys["model"] = _wire_and_name(outline.grader)
        keys |= {} if judges_wire == wire else {"wire": judges_wire}
    elif outline.grades_itself:
        keys["model"] = baseline
        notes.append("one model grades every arm")
    if keys:
        table = ", ".join(f"{key} = {_quoted(value)}" for key, value in keys.items())
        yield f"grader = {{ {table} }}" + f"    # {'; '.join(notes)}" * bool(notes)


def _arm(name: str, model: str) -> tuple[str, ...]:
    return "[[arms]]", f'name = "{name}"', 'kind = "inspect"', f"model = {_quoted(model)}"


def _wire_and_name(model: str) -> tuple[str, str]:
    """Inspect writes provider/NAME, or openai-api/service/NAME."""
    provider, _, name = model.strip().partition("/")
    return _WIRES.get(provider, "openai"), name.partition("/")[2] if provider == "openai-api" else name


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
