"""Commands on a preregistration: write one, check it, record it, amend it."""

from pathlib import Path
from typing import Annotated

import typer

from ledger_core.cli.common import LedgerOption
from ledger_core.errors import Refused
from ledger_core.terminal import say

PlanArgument = Annotated[Path, typer.Argument(help="The preregistration, a TOML file.", metavar="PLAN")]


def register(app: typer.Typer) -> None:
    for command in (template, check, preregister, amend):
        app.command()(command)


def template(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("plan.toml"),
) -> None:
    """Write a commented preregistration for your own agents."""
    try:
        with file.open("xb") as out:
            out.write(Path(__file__).with_name("template.toml").read_bytes())
    except FileExistsError:
        raise Refused(f"{file} exists; name another file") from None
    say(f"Wrote {file}. Edit it, then: python -m ledger_core check {file}")


def check(
    file: PlanArgument,
    questions: Annotated[
        int | None, typer.Option(min=1, max=40_000, help="How many there will be, if the plan does not say.")
    ] = None,
) -> None:
    """Show a plan's rule in plain words, and its statistical power. Writes nothing."""
    from ledger_core.experiment.dry_check import dry_check
    from ledger_core.recording.plans import read_plan

    say("\n".join(dry_check(read_plan(file), questions)))


def preregister(file: PlanArgument, ledger: LedgerOption = None) -> None:
    """Record a plan. Freezing and running it can wait."""
    from ledger_core import Ledger, read_plan

    plan = read_plan(file)
    with Ledger(ledger) as opened:
        experiment = opened.preregister(plan)
        say(f"Preregistered {opened.folder.resolve().name}/{plan.name} as {experiment.hash}.")
        say(f"Commit and push {opened.folder}, so that others can see that the plan came first.")


def amend(
    file: PlanArgument,
    reason: Annotated[str, typer.Option(help="Why the plan changes.")],
    ledger: LedgerOption = None,
) -> None:
    """Replace a plan that is not yet frozen. Every earlier version stays on the ledger."""
    from ledger_core import Ledger, read_plan

    plan = read_plan(file)
    with Ledger(ledger, create=False) as opened:
        opened.experiment(plan.name).amend(plan, reason)
        say(f"Amended {opened.folder.resolve().name}/{plan.name}.")
