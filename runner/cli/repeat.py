"""`repeat`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger_core import designs, read_experiment
from ledger_core.terminal import say
from runner.repeats import write_repeat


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
    plan_file = write_repeat(original, into)
    say(f"Wrote {plan_file}, which cites {original.ledger}/{original.name} by its hash.")
    if original.plan.data is not None and original.data is None:
        say("The original's data is private or unrecorded, so put your own in place of YOUR-FILES.")
    if not any(design.is_in_a_program for design in designs.of(original.plan).values()):
        say(f"Edit it if you wish, then: science-engine run {plan_file}")
    else:
        say("Its arms are its author's own agents: run it from a program, with the library.")
