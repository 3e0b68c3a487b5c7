"""`init`: a plan to start from, and a GitHub workflow that gates pull requests on it."""

import os
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import BadInput, Plan, Refused, read_plan
from ledger_core.inputs.plans import read_toml
from ledger_core.terminal import say
from runner import drive
from runner.github.workflow import Workflow
from runner.steps import Setting

STARTER = Path(__file__).parent.parent / "starter"
PLAN = "plan.toml"
_AS_A_SERIES = "series = true           # each change gets a run of its own\n"
Files = Mapping[Path, str]


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them. With --ci, a plan will do.")] = Path(),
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
    """Write a plan and a question file that run as they are, or a plan for your Inspect task."""
    if ci and not inspect and (found := _plan_in(folder)):
        return _write_with_a_workflow({}, read_plan(found), found)
    plan_file = folder / PLAN
    if inspect:
        from runner.inspect_plan import plan_for  # Slow to import.

        _require_absent([plan_file])  # Before the task loads, which can take minutes.
        folder.mkdir(parents=True, exist_ok=True)
        files = {plan_file: plan_for(inspect, folder, is_a_gate=ci)}
    else:
        files = _starter(folder)
    if ci:
        files[plan_file] = _as_a_series(files[plan_file])
        plan = read_plan(tomllib.loads(files[plan_file], parse_float=Decimal))
        return _write_with_a_workflow(files, plan, plan_file)
    _write(files)
    if inspect:
        say(f"Wrote {plan_file}. Name your models and your margin in it, and then:")
        say(
            *(
                f"  science-engine {verb} {shlex.quote(str(plan_file))} --allow-commands"
                for verb in ("check", "run")
            )
        )
        return None
    say(f"Wrote {' and '.join(map(str, files))}. Edit them, or run them as they are:")
    say(f"  science-engine run {shlex.quote(str(plan_file))}")


def _starter(folder: Path) -> dict[Path, str]:
    return {folder / file.name: file.read_text(encoding="utf-8") for file in sorted(STARTER.iterdir())}


def _as_a_series(plan: str) -> str:
    """The line follows the plan's name, which comes before any table."""
    end = plan.index("\n", f"\n{plan}".index("\nname = ")) + 1
    return plan[:end] + _AS_A_SERIES + plan[end:]


def _plan_in(folder: Path) -> Path | None:
    for file in (folder, folder / PLAN):
        if file.is_file():
            return file
    plans = []
    for file in sorted(folder.glob("*.toml")):
        with suppress(BadInput):
            plans += [file] * ({"name", "question", "rule"} <= read_toml(file).keys())
    if len(plans) > 1:
        raise BadInput(f"{folder} has several plans. Name one, as in: science-engine init {plans[0]} --ci")
    return plans[0] if plans else None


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
