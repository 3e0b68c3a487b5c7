"""`repeat`, and plans that cite the experiment that they repeat."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from ledger_core import (
    Dataset,
    Ledger,
    Plan,
    PublishedExperiment,
    Refused,
    designs,
    plan_toml,
    read_experiment,
    read_plan,
)
from ledger_core.schema.privacy import PRIVATE
from ledger_core.terminal import say
from runner.data_files import write_data
from runner.specialists.preparation import is_of_specialists

_LONGEST_STEM = 50


def repeat(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="LEDGER/EXPERIMENT", help="LEDGER is a name under PATH, or a ledger's folder."
        ),
    ],
    path: Annotated[
        Path | None, typer.Argument(help="A ledger's folder, or a folder of ledgers.", show_default="events")
    ] = None,
    into: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the plan.")] = Path(),
) -> None:
    """Write an editable plan that repeats an experiment from anyone's ledger. That ledger is only read."""
    ledger, _, name = experiment.rpartition("/")
    if path is None and (Path(ledger) / "checkpoint").is_file():
        experiment, path = name, Path(ledger)
    original = read_experiment(experiment, path or "events", private=True)
    plan_file = _write_repeat(original, into)
    say(f"Wrote {plan_file}, which cites {original.ledger}/{original.name} by its hash.")
    if original.plan.private:
        say(f"The original keeps some of its plan private, so write your own text wherever {PRIVATE} stands.")
    if _has_its_own_data(original) and original.data is None:
        say("The original's data is private or unrecorded, so put your own in place of YOUR-FILES.")
    for arm in (each for each in original.plan.arms if each.system_file):
        if arm.name not in original.system_files:
            say(f"No request that can be read shows {arm.name}'s system_file, so supply that file yourself.")
    for whose in designs.commands_of(original.plan):
        say(f"A ledger holds no code, so put the files that {whose} runs beside the plan.")
    if not any(design.is_in_a_program for design in designs.of(original.plan).values()):
        say(f"Edit it if you wish, then: science-engine run {plan_file}")
    else:
        say("Its arms are its author's own agents: run it from a program, with the library.")


def citing_twins(ledger: Ledger, plan: Plan, data: Dataset) -> Plan:
    """Names the latest experiment with the same arms and data, if there is one."""
    twins = ledger.twins(plan, data)
    return read_plan({**plan.model_dump(), "repeats": twins[-1]}) if twins else plan


def _has_its_own_data(original: PublishedExperiment) -> bool:
    """In files that its plan names. An Inspect task brings its dataset with it."""
    return original.plan.data is not None and not original.plan.inspect_task


def _write_repeat(original: PublishedExperiment, folder: Path) -> Path:
    """Writes the plan, and beside it the original's own files if they can be read. Overwrites nothing."""
    if original.hash is None:
        raise Refused(f"{original.name} was only rehearsed, so there is no preregistration to repeat")
    stem = f"{original.name[:_LONGEST_STEM]}-repeat"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(n for n in names if not ((folder / f"{n}.toml").exists() or (folder / f"{n}-data").exists()))
    values: dict[str, Any] = {
        **original.plan.model_dump(exclude={"private", "series"}),
        "name": name,
        "report_by": None,
        "repeats": {"experiment": original.name, "ledger": original.ledger, "hash": original.hash},
    }
    values["faults"].pop("worst_case", None)  # This and the next were keys of earlier versions.
    for check in values["rule"]["quality"]:
        check.pop("method", None)
    folder.mkdir(parents=True, exist_ok=True)
    data_folder = folder / f"{name}-data"
    if original.system_files or (_has_its_own_data(original) and original.data):
        data_folder.mkdir(mode=0o777 if original.plan.publish_texts else 0o700)
        if not original.plan.publish_texts:
            (data_folder / ".gitignore").write_text("*\n")
    for number, arm in enumerate(values["arms"], 1):
        if arm["name"] in original.system_files:
            arm |= {"system_file": f"{data_folder.name}/system-{number}.txt", "git_ref": None}
            (folder / arm["system_file"]).write_bytes(original.system_files[arm["name"]].encode())
    if _has_its_own_data(original):
        has_files = is_of_specialists(original.plan)
        values["data"] |= {"columns": {}, "files" if has_files else "questions_file": "YOUR-FILES"}
        if original.data is not None:
            values["data"] |= write_data(original.data, data_folder)
    plan, plan_file = Plan.model_validate(values), folder / f"{name}.toml"
    heading = "# A repeat. Change what you like, such as the model or the server, but keep [[repeats]].\n"
    plan_file.write_text(heading + plan_toml(plan, with_list_prices=False), encoding="utf-8")
    return plan_file
