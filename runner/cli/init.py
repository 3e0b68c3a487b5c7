"""`init`: a plan to start from, and a GitHub workflow that gates pull requests on it."""

import os
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import BadInput, Plan, Refused, questions_of, read_plan
from ledger_core.extras import INSTALL_THE_MODEL, lacks_for_the_embedded_model
from ledger_core.inputs.plans import read_toml
from ledger_core.terminal import say
from ledger_core.wording.figures import counted
from runner import drive
from runner.github.workflow import Workflow
from runner.starter import plans
from runner.starter.models import ANOTHER_MODEL, YOUR_MODEL, Models
from runner.steps import Setting

PLAN = "plan.toml"
_AS_A_SERIES = "series = true           # each change gets a run of its own\n"
Files = Mapping[Path, str]


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them. With --ci, a plan will do.")] = Path(),
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A provider's model, in place of the embedded one. Give it again to compare models: "
            "the first is the one that you use now.",
        ),
    ] = None,
    inspect: Annotated[
        str | None,
        typer.Option(
            metavar="TASK", help="Write a plan for this Inspect task. It is loaded, so its code runs."
        ),
    ] = None,
    ci: Annotated[
        bool, typer.Option("--ci", help="Also write a GitHub workflow that gates pull requests on the plan.")
    ] = False,
) -> None:
    """Write a plan that runs as it is: on starter questions, on your questions.csv, or on an Inspect task."""
    if ci and not (inspect or model) and (found := _plan_in(folder)):
        return _write_with_a_workflow({}, read_plan(found), found)
    models = Models.of(model, for_inspect=bool(inspect)) if model else None
    plan_file = folder / PLAN
    _require_absent([plan_file])  # Before a task loads, which can take minutes.
    text = _for_a_task(inspect, folder, models, ci) if inspect else plans.plan_for(models)
    files = {plan_file: _as_a_series(text) if ci else text}
    plan = read_plan(tomllib.loads(files[plan_file], parse_float=Decimal))
    has_own_questions = not inspect and os.path.lexists(folder / plans.QUESTIONS.name)
    if not (inspect or has_own_questions):
        files[folder / plans.QUESTIONS.name] = plans.QUESTIONS.read_text(encoding="utf-8")
    if ci:
        _write_with_a_workflow(files, plan, plan_file)
    else:
        _write(files)
        say(f"Wrote {' and '.join(map(str, files))}.")
    if has_own_questions:
        say(_of_own_questions(plan, plan_file))
    if not ci:
        say(*(models.lacks() if models else ()), *_next_steps(plan, plan_file))


def _for_a_task(task: str, folder: Path, models: Models | None, is_a_gate: bool) -> str:
    from runner.starter.inspect_plan import plan_for  # Slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    return plan_for(task, folder, models, is_a_gate=is_a_gate)


def _of_own_questions(plan: Plan, plan_file: Path) -> str:
    """The plan is written first, since what mends a question file is often a line under its [data]."""
    try:
        questions = questions_of(plan, plan_file.parent) or []
    except BadInput as error:
        raise BadInput(f"{plan_file} cannot use your {plans.QUESTIONS.name} yet.\n{error}") from None
    return f"It asks the {counted(len(questions), 'question')} in your {plans.QUESTIONS.name}."


def _next_steps(plan: Plan, plan_file: Path) -> Iterator[str]:
    file, folder = shlex.quote(str(plan_file)), plan_file.parent
    if plan.server.kind == "embedded" and (lacking := lacks_for_the_embedded_model()):
        there = f" {shlex.quote(str(folder))}" * (folder != Path())
        yield f"Its model runs in this process, and needs {' and '.join(lacking)}. There are two ways on:"
        yield "  With a provider's key, install nothing, and write a plan for its model:"
        yield f"    rm {file} && science-engine init{there} --model NAME"
        yield f"  With no key, install the model's packages: {INSTALL_THE_MODEL}"
        yield "After either:"
    elif {YOUR_MODEL, ANOTHER_MODEL} & {*plan.models}:
        yield "Name your models in it, and then:"
    else:
        yield "Next:"
    allowed = " --allow-commands" * bool(plan.inspect_task)
    yield from (f"  science-engine {verb} {file}{allowed}" for verb in ("check", "run"))


def _as_a_series(plan: str) -> str:
    """The line follows the plan's name, which comes before any table."""
    end = plan.index("\n", f"\n{plan}".index("\nname = ")) + 1
    return plan[:end] + _AS_A_SERIES + plan[end:]


def _plan_in(folder: Path) -> Path | None:
    for file in (folder, folder / PLAN):
        if file.is_file():
            return file
    found = []
    for file in sorted(folder.glob("*.toml")):
        with suppress(BadInput):
            found += [file] * ({"name", "question", "rule"} <= read_toml(file).keys())
    if len(found) > 1:
        raise BadInput(f"{folder} has several plans. Name one, as in: science-engine init {found[0]} --ci")
    return found[0] if found else None


def _write_with_a_workflow(files: Files, plan: Plan, plan_file: Path) -> None:
    drive.require_drivable(plan, Setting(allow_commands=True))
    workflow = Workflow.of(plan, plan_file)
    _write(files := {**files, Path(os.path.relpath(workflow.file)): workflow.text()})
    say(f"Wrote {', '.join(map(str, files))}.")
    if lacks := [*workflow.lacks_of_the_plan()]:
        say("", f"{plan_file} lacks:", *(f"  {each}" for each in lacks))
    say("", "Then, on GitHub:", *(f"  {n}. {each}" for n, each in enumerate(workflow.left_to_do(), 1)))


def _require_absent(files: Iterable[Path]) -> None:
    for file in files:
        if os.path.lexists(file):
            raise Refused(f"{file} exists, so nothing was written: move it, or name another folder")


def _write(files: Files) -> None:
    _require_absent(files)
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", newline="\n")
