"""Commands on a preregistration: write one, check it, record it, amend it."""

from pathlib import Path
from typing import Annotated

import typer

from ledger_core import BadInput, Ledger, Refused, questions_of, read_plan
from ledger_core.inputs.eval_logs import read_eval_log
from ledger_core.reading.rehearsals import latest_rehearsal
from ledger_core.reading.so_far import own_rehearsal
from ledger_core.recording.fitness import require_tags, require_usable
from ledger_core.rules.data import Dataset, clusters_of
from ledger_core.rules.logged import Logged
from ledger_core.terminal import say
from ledger_core.wording.outlook import Outlook
from runner import bill, drive, refusals
from runner.cli.options import AllowCommands, LedgerFolder, PlanFile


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
    file: PlanFile,
    questions: Annotated[
        int | None,
        typer.Option(min=1, max=40_000, help="How many there will be, in place of the plan's number."),
    ] = None,
    difference: Annotated[
        float | None, typer.Option(help="The lead in mean score that you expect: 0.05 is 5 points.")
    ] = None,
    ledger: Annotated[
        Path | None,
        typer.Option(
            help="Read earlier attempts and rehearsals here. Default: as for run.", metavar="FOLDER"
        ),
    ] = None,
    log: Annotated[
        list[Path] | None,
        typer.Option(
            help="Take the spread from this log of Inspect's. Give each arm's.", metavar="EVAL_FILE"
        ),
    ] = None,
    allow_commands: AllowCommands = False,
) -> None:
    """Show a plan's rule in plain words, its calls and likely bill, and its power. Writes nothing."""
    if difference is not None and not -1 <= difference <= 1:
        raise BadInput("--difference must be between -1 and 1 (write 5 points as 0.05)")
    plan, folder, clusters = read_plan(file), file.resolve().parent, []
    if asked := questions_of(plan, folder, allow_commands=allow_commands) or []:
        require_usable(plan, data := Dataset(asked))
        require_tags(plan, data)
        questions, clusters = questions or len(asked), clusters_of(asked)
    elif sized := plan.corpus or (plan.data if plan.data and not plan.data.questions_file else None):
        questions = questions or sized.questions
    # Logs that were asked for come before a rehearsal that was not.
    rehearsal = latest_rehearsal(plan, ledger) if ledger else None if log else own_rehearsal(plan)
    logs = Logged(plan, [read_eval_log(each, plan) for each in log]) if log else None
    questions = questions or (logs.questions if logs else None)
    tags = [question.tags for question in asked]
    attempt = refusals.attempt(None if plan.series else ledger, plan, data, file) if asked else 1
    say(*Outlook(plan, questions, clusters, difference, rehearsal, attempt, tags, logs).lines())
    if asked and questions:
        say("", bill.calls(plan, questions), bill.likely_bill(plan, asked, folder, questions, rehearsal))
    if plan.inspect_task and not asked:
        say(
            "",
            "The task was not loaded, since that runs its code. To read its samples, give --allow-commands.",
        )
    if ledger and not rehearsal:
        say("", f"Warning: {ledger} has no rehearsal in which these arms all answered two questions or more.")
    drive.require_a_grader(plan)


def preregister(file: PlanFile, ledger: LedgerFolder = None) -> None:
    """Record a plan. Freezing and running it can wait."""
    if (plan := read_plan(file)).series:
        raise Refused(f"{plan.name} is a series. To record its next run now: science-engine freeze {file}")
    with Ledger(ledger) as opened:
        experiment = opened.preregister(file)
        say(f"Preregistered {opened.folder.resolve().name}/{plan.name} as {experiment.hash}.")
        say(f"Commit and push {opened.folder}, so that others can see that the plan came first.")


def amend(
    file: PlanFile,
    reason: Annotated[str, typer.Option(help="Why the plan changes.")],
    ledger: LedgerFolder = None,
) -> None:
    """Replace a plan that is not yet frozen. Every earlier version stays on the ledger."""
    if (plan := read_plan(file)).series:
        raise Refused(f"{plan.name} is a series, which is never amended: each change gets a run of its own")
    with Ledger(ledger, create=False) as opened:
        opened.experiment(plan.name).amend(plan, reason)
        say(f"Amended {opened.folder.resolve().name}/{plan.name}.")
