"""`run`, `resume`, `freeze` and `demo`: one plan, taken through whichever steps are left."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Annotated

import httpx
import typer

from ledger_core import BadInput, Checkout, Endpoint, Ledger, Paused, Plan, Refused, questions_of, read_plan
from ledger_core.terminal import complain, say
from runner import drive, gate, steps
from runner.cli.options import AllowCommands, AttestationFiles, JudgeUrl, LedgerFolder, PlanFile, ServerUrls
from runner.cli.reading import label_named, misses
from runner.cli.repeat import citing_twins
from runner.servers.opening import require_embedded_here
from runner.specialists.plan_data import PlanData
from runner.specialists.preparation import is_of_specialists
from runner.steps import Setting

DEMO_PLAN = Path(__file__).parent.parent / "demo.toml"


def demo(folder: LedgerFolder = None) -> None:
    """Run a small experiment on the embedded model: a few minutes on two cores."""
    plan = read_plan(DEMO_PLAN)
    with _completing_a_pause(Setting()), _opened(folder, plan, DEMO_PLAN, Setting()) as ledger:
        steps.recover(ledger)
        taken = {experiment.name for experiment in ledger.experiments()}
        names = (plan.name if number == 1 else f"{plan.name}-{number}" for number in count(1))
        plan = plan.model_copy(update={"name": next(name for name in names if name not in taken)})
        plan = citing_twins(ledger, plan, PlanData(plan, DEMO_PLAN.parent).for_run(len))
        drive.run(ledger, plan, DEMO_PLAN, Setting())
        _say_how_to_share(ledger, plan)


def run(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    servers: ServerUrls = None,
    attestations: AttestationFiles = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Try it on other questions, for no label.")
    ] = False,
    questions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A rehearsal's questions, or a task that has them."),
    ] = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
    require: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Exit 1 unless the checkout, as it stands, has this label."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Make a series' next run, though nothing has changed.")
    ] = False,
) -> None:
    """Preregister, freeze, run, analyse and audit a plan: whichever of those are left."""
    if questions and not rehearse:
        raise BadInput("--questions is for --rehearse: a run asks the plan's own")
    if rehearse and (again or require is not None):
        raise BadInput("a rehearsal has no label and is no run, so it takes neither --require nor --again")
    label = None if require is None else label_named(require)
    plan = read_plan(plan_file)
    setting = Setting(servers or (), attestations or (), judge_server, allow_commands)
    if again and not plan.series:
        raise Refused(f"--again: {plan.name} has one run, since {plan_file} does not say series = true")
    drive.require_drivable(plan, setting)
    with _completing_a_pause(setting):
        if rehearse:
            with _opened(folder, plan, plan_file, setting) as ledger:
                drive.rehearse(ledger, plan, plan_file, setting, questions)
            say("That was a rehearsal, on other questions. It has no label, and the ledger counts it.")
        elif label or plan.series:
            checkout = Checkout(plan_file, allow_commands=allow_commands)
            _run_the_checkout(checkout, folder, setting, label, again=again)
        else:
            with _opened(folder, plan, plan_file, setting) as ledger:
                drive.run(ledger, plan, plan_file, setting)
                _say_how_to_share(ledger, plan)


def _run_the_checkout(
    checkout: Checkout, folder: Path | None, setting: Setting, label: str | None, *, again: bool
) -> None:
    if not (folder or checkout.plan.series):
        gate.require_not_anothers(checkout.plan)
    with _ledger_for(checkout, folder, setting, again=again) as (ledger, plan):
        gate.run_unless_done(ledger, plan, checkout, setting)
        _say_how_to_share(ledger, plan)
        if label:
            view = gate.with_every_attempt(ledger, plan.name)
            if misses(label, [view]) or view.disagreements:
                raise typer.Exit(1)


def resume(
    name: Annotated[str, typer.Argument(metavar="EXPERIMENT", help="Its name, or LEDGER/EXPERIMENT.")],
    folder: LedgerFolder = None,
    servers: ServerUrls = None,
    attestations: AttestationFiles = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="AMOUNT", help="For the whole run, in place of the plan's.")
    ] = None,
) -> None:
    """Go on with a run after a pause or a crash. No question is asked twice."""
    in_ledger, _, name = name.rpartition("/")
    setting = Setting(servers or (), attestations or (), judge_server, allow_commands, budget)
    folder = folder or (Path("events", in_ledger) if in_ledger else None)
    with Ledger(folder, create=False) if folder else steps.ledger_with(name) as ledger:
        experiment = ledger.experiment(name)
        with _completing_a_pause(setting):
            drive.resume(ledger, experiment, setting)
        _say_how_to_share(ledger, experiment.plan)


def freeze(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    servers: ServerUrls = None,
    attestations: AttestationFiles = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
) -> None:
    """Preregister a plan if need be, and freeze it. `run` does the rest, on any later day."""
    plan = read_plan(plan_file)
    setting = Setting(servers or (), attestations or (), judge_server, allow_commands)
    drive.require_drivable(plan, setting)
    with ExitStack() as stack:
        if plan.series:
            checkout = Checkout(plan_file, allow_commands=allow_commands)
            ledger, plan = stack.enter_context(_ledger_for(checkout, folder, setting))
        else:
            ledger = stack.enter_context(_opened(folder, plan, plan_file, setting))
        drive.freeze(ledger, plan, plan_file, setting)
        say(f"Commit and push {ledger.folder}, so that others can see that the freeze came before the run.")


@contextmanager
def _ledger_for(
    checkout: Checkout, folder: Path | None, setting: Setting, *, again: bool = False
) -> Iterator[tuple[Ledger, Plan]]:
    """With the plan as that ledger names it."""
    if not (plan := checkout.plan).series:
        with _opened(folder, plan, checkout.file, setting) as ledger:
            yield ledger, plan
    elif folder or os.environ.get("SCIENCE_ENGINE_LEDGER"):
        raise BadInput(
            f"{plan.name} is a series, so each run gets a ledger of its own under events/: "
            "leave out --ledger and SCIENCE_ENGINE_LEDGER"
        )
    else:
        with gate.run_of(checkout, again=again) as found:
            yield found


def _opened(folder: Path | None, plan: Plan, file: Path, setting: Setting) -> Ledger:
    """It makes no ledger for a plan that cannot start."""
    with suppress(BadInput):
        return Ledger(folder, create=False)
    if is_of_specialists(plan):
        PlanData(plan, file.parent)
    else:
        questions_of(plan, file.parent)
    if plan.server.kind == "embedded":
        require_embedded_here(plan, setting.url, setting.attestation)
    elif plan.server.kind == "other":
        Endpoint.of(plan.server.wire, setting.url)
    return Ledger(folder)


@contextmanager
def _completing_a_pause(setting: Setting) -> Iterator[None]:
    """The library ends what it tells of a pause with the command that goes on, less this one's options."""
    try:
        yield
    except BaseException as error:
        notes = [note for note in getattr(error, "__notes__", ()) if "science-engine resume" in note]
        for told in [str(error)] if isinstance(error, Paused) else notes:
            told += "".join(f" {shlex.quote(word)}" for word in _options(setting, told))
            if isinstance(error, Paused):
                raise Paused(told) from None
            with suppress(OSError):  # The terminal may have closed.
                complain(told)
        raise


def _options(setting: Setting, told: str) -> Iterator[str]:
    for option, url in (*(("--server", url) for url in setting.urls), ("--judge-server", setting.judge_url)):
        if url:
            may_hold_a_key = httpx.URL(url).userinfo or httpx.URL(url).query
            yield from (option, "URL" if may_hold_a_key else url)
    for attestation in setting.attestations:
        yield from ("--attestation", str(attestation))
    if setting.allow_commands:
        yield "--allow-commands"
    if setting.budget is not None and not told.endswith("--budget AMOUNT"):
        yield from ("--budget", str(setting.budget))


def _say_how_to_share(ledger: Ledger, plan: Plan) -> None:
    where = f"{plan.name} {shlex.quote(str(ledger.folder))}"
    if plan.series:
        say(f"The series so far: science-engine show {plan.series}")
    say(f"Its receipts:      science-engine show {where} --details")
    say(f"One file to share: science-engine report {where} --html {plan.name}.html")
