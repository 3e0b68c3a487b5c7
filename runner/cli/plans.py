"""Commands on a preregistration: write one, check it, record it, amend it."""

from pathlib import Path
from typing import Annotated

import typer

from ledger_core.errors import BadInput, Refused
from ledger_core.terminal import say
from runner.cli.common import LedgerOption

PlanArgument = Annotated[Path, typer.Argument(help="The preregistration, a TOML file.", metavar="PLAN")]


def template(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("plan.toml"),
) -> None:
    """Write a commented preregistration for your own agents."""
    try:
        with file.open("xb") as out:
            out.write(Path(__file__).with_name("template.toml").read_bytes())
    except FileExistsError:
        raise Refused(f"{file} exists; name another file") from None
    say(f"Wrote {file}. Edit it, then: science-engine check {file}")


def check(
    file: PlanArgument,
    questions: Annotated[
        int | None,
        typer.Option(min=1, max=40_000, help="How many there will be, in place of the plan's number."),
    ] = None,
    difference: Annotated[
        float | None, typer.Option(help="The lead in mean score that you expect: 0.05 is 5 points.")
    ] = None,
    ledger: Annotated[
        Path | None,
        typer.Option(help="Take the spread from the plan's latest rehearsal here.", metavar="FOLDER"),
    ] = None,
) -> None:
    """Show a plan's rule in plain words, its power, and how many questions it needs. Writes nothing."""
    from ledger_core.experiment.data import Dataset, clusters_of
    from ledger_core.experiment.dry_check import Outlook
    from ledger_core.reading.rehearsals import latest_rehearsal
    from ledger_core.recording.data import require_usable
    from ledger_core.recording.plans import questions_of, read_plan

    if difference is not None and not -1 <= difference <= 1:
        raise BadInput("--difference must be between -1 and 1 (write 5 points as 0.05)")
    plan, clusters = read_plan(file), []
    if asked := questions_of(plan, file.resolve().parent):
        require_usable(plan, Dataset(asked))
        questions, clusters = questions or len(asked), clusters_of(asked)
    elif sized := plan.corpus or (plan.data if plan.data and not plan.data.questions_file else None):
        questions = questions or sized.questions
    rehearsal = latest_rehearsal(plan, ledger) if ledger else None
    say("\n".join(Outlook(plan, questions, clusters, difference, rehearsal).lines()))
    if ledger and not rehearsal:
        say(f"\nWarning: {ledger} has no rehearsal in which these arms all answered two questions or more.")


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
