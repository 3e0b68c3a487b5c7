"""`run`, `freeze` and `demo`: one plan, taken through whichever steps are left."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import Experiment, Ledger, Plan, Refused, read_plan
from ledger_core.terminal import say
from runner import refusals
from runner.arms import run_arms
from runner.cli.options import AttestationFile, LedgerFolder, PlanFile, ServerUrl
from runner.plan_data import PlanData
from runner.repeats import citing_twins
from runner.servers import open_server
from runner.servers.base import Server
from runner.specialists.dry_run import dry_run
from runner.specialists.prompts import agents_of
from runner.steps import Steps, conclude, recover

DEMO_PLAN = Path(__file__).parent.parent / "demo.toml"

Opening = AbstractContextManager[Server]


def register(app: typer.Typer) -> None:
    for command in (demo, run, freeze):
        app.command()(command)


def demo(folder: LedgerFolder = None) -> None:
    """Run a small experiment on the embedded model: a few minutes on two cores."""
    plan = read_plan(DEMO_PLAN)
    source = PlanData(plan, DEMO_PLAN.parent)
    with Ledger(folder) as ledger:
        recover(ledger)
        taken = {experiment.name for experiment in ledger.experiments()}
        names = (plan.name if number == 1 else f"{plan.name}-{number}" for number in count(1))
        plan = plan.model_copy(update={"name": next(name for name in names if name not in taken)})
        plan = citing_twins(ledger, plan, source.for_run(len))
        _run(ledger, plan, source, _opening(ledger, plan, None, None))


def run(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Try it on other questions, for no label.")
    ] = False,
) -> None:
    """Preregister, freeze, run, analyse and audit a plan: whichever of those are left."""
    plan = _runner_plan(plan_file)
    with Ledger(folder) as ledger:
        opening = _opening(ledger, plan, server, attestation)
        experiment = _registered(ledger, plan)
        if experiment and experiment.stage in ("ended", "analysed") and not rehearse:
            refusals.require_same_plan(ledger, experiment, plan, plan_file)
            conclude(experiment)
        elif rehearse:
            _rehearse(ledger, plan, _unrun_data(ledger, plan, plan_file), opening)
        else:
            _run(ledger, plan, _checked_data(ledger, plan, plan_file), opening)


def freeze(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
) -> None:
    """Preregister a plan if need be, and freeze it. `run` does the rest, on any later day."""
    plan = _runner_plan(plan_file)
    with Ledger(folder) as ledger:
        source = _checked_data(ledger, plan, plan_file)
        if (experiment := _registered(ledger, plan)) and experiment.stage == "frozen":
            raise Refused(f"{plan.name} is already frozen. Next: python -m runner run {plan_file}")
        with _opening(ledger, plan, server, attestation) as opened:
            _frozen(ledger, plan, source, opened)
        say(f"Commit and push {ledger.folder}, so that others can see that the freeze came before the run.")


def _runner_plan(plan_file: Path) -> Plan:
    plan = read_plan(plan_file)
    agents_of(plan)
    return plan


def _registered(ledger: Ledger, plan: Plan) -> Experiment | None:
    named = (experiment for experiment in ledger.experiments() if experiment.name == plan.name)
    return next((experiment for experiment in named if experiment.stage != "rehearsed"), None)


def _unrun_data(ledger: Ledger, plan: Plan, plan_file: Path) -> PlanData:
    recover(ledger)
    if experiment := _registered(ledger, plan):
        refusals.require_unrun(ledger, experiment)
    recorded = experiment.data if experiment and plan.data else None
    return PlanData(plan, plan_file.parent, recorded.seed if recorded else None)


def _checked_data(ledger: Ledger, plan: Plan, plan_file: Path) -> PlanData:
    source = _unrun_data(ledger, plan, plan_file)
    if experiment := _registered(ledger, plan):
        refusals.require_same_plan(ledger, experiment, plan, plan_file)
        if source.ready is not None:
            refusals.require_same_data(experiment, source.ready)
    elif source.ready is not None:
        refusals.require_twin_named(ledger, plan, source.ready)
    return source


@contextmanager
def _opening(ledger: Ledger, plan: Plan, url: str | None, attestation: Path | None) -> Iterator[Server]:
    ledger.require_writable()  # before a model loads, which can take minutes
    say(f"{'Connecting to' if url else 'Loading'} {plan.model.name} ({plan.server.kind}).")
    with open_server(plan, url, attestation) as server:
        yield server


def _frozen(ledger: Ledger, plan: Plan, source: PlanData, server: Server) -> Steps:
    data = source.for_run(server.count_tokens)
    # Before the preregistration, so that a plan that cannot run needs no amendment.
    needs = dry_run(plan, data, server)
    if experiment := _registered(ledger, plan):
        refusals.require_same_data(experiment, data)
    else:
        experiment = ledger.preregister(plan, data)
        repeats = "".join(f" It repeats {citation.experiment}." for citation in plan.repeats)
        say(f"Preregistered: {plan.name}, in {ledger.folder}.{repeats}")
    steps = Steps(experiment, data, server, needs)
    if experiment.stage != "frozen":
        steps.freeze()
    return steps


def _run(ledger: Ledger, plan: Plan, source: PlanData, opening: Opening) -> None:
    with opening as server:
        _frozen(ledger, plan, source, server).run()
    say(f"Its receipts: python -m ledger_core show {plan.name} {ledger.folder}")


def _rehearse(ledger: Ledger, plan: Plan, source: PlanData, opening: Opening) -> None:
    with opening as server:
        data = source.for_rehearsal(server.count_tokens)
        for note in dry_run(plan, data, server).notes:
            say(f"Note: {note}")
        with ledger.rehearse(plan, data, server=server) as rehearsal:
            run_arms(rehearsal, data, server)
    if rehearsal.fault:
        raise Refused(f"the rehearsal broke: {rehearsal.fault}")
    say("That was a rehearsal, on other questions. It has no label, and the ledger counts it.")
