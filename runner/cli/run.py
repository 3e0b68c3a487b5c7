"""`run`, `resume`, `freeze` and `demo`: one plan, taken through whichever steps are left."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import BadInput, Experiment, Ledger, Plan, Refused, designs, read_plan
from ledger_core.terminal import say
from runner import prompts, refusals, specialists, steps
from runner.cli.options import AllowCommands, AttestationFile, JudgeUrl, LedgerFolder, PlanFile, ServerUrl
from runner.cli.repeat import citing_twins
from runner.plan_data import PlanData
from runner.steps import Setting

DEMO_PLAN = Path(__file__).parent.parent / "demo.toml"
_TO_CONCLUDE = ("ended", "analysed")


def demo(folder: LedgerFolder = None) -> None:
    """Run a small experiment on the embedded model: a few minutes on two cores."""
    plan = read_plan(DEMO_PLAN)
    with Ledger(folder) as ledger:
        steps.recover(ledger)
        taken = {experiment.name for experiment in ledger.experiments()}
        names = (plan.name if number == 1 else f"{plan.name}-{number}" for number in count(1))
        plan = plan.model_copy(update={"name": next(name for name in names if name not in taken)})
        plan = citing_twins(ledger, plan, PlanData(plan, DEMO_PLAN.parent).for_run(len))
        specialists.SpecialistsPlan(ledger, plan, DEMO_PLAN, Setting()).run()
        _say_how_to_share(ledger, plan)


def run(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Try it on other questions, for no label.")
    ] = False,
    questions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What to ask in a rehearsal of prompt or command arms."),
    ] = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
) -> None:
    """Preregister, freeze, run, analyse and audit a plan: whichever of those are left."""
    if questions and not rehearse:
        raise BadInput("--questions is for --rehearse: a run asks the plan's own")
    plan, setting = read_plan(plan_file), Setting(server, attestation, judge_server, allow_commands)
    _require_drivable(plan, setting)
    with Ledger(folder) as ledger:
        experiment = steps.registered(ledger, plan)
        if experiment and experiment.stage in _TO_CONCLUDE and not rehearse:
            refusals.require_same_plan(ledger, experiment, plan, plan_file)
            steps.conclude(experiment)
        elif rehearse:
            _unrun(ledger, plan)
            _steps_of(ledger, plan, plan_file, setting).rehearse(questions)
            say("That was a rehearsal, on other questions. It has no label, and the ledger counts it.")
            return
        else:
            if experiment := _unrun(ledger, plan):
                refusals.require_same_plan(ledger, experiment, plan, plan_file)
            _steps_of(ledger, plan, plan_file, setting).run()
        _say_how_to_share(ledger, plan)


def resume(
    name: Annotated[str, typer.Argument(metavar="EXPERIMENT", help="Its name, or LEDGER/EXPERIMENT.")],
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="AMOUNT", help="For the whole run, in place of the plan's.")
    ] = None,
) -> None:
    """Go on with a run after a pause or a crash. No question is asked twice."""
    in_ledger, _, name = name.rpartition("/")
    setting = Setting(server, attestation, judge_server, allow_commands, budget)
    with Ledger(folder or (Path("events", in_ledger) if in_ledger else None), create=False) as ledger:
        experiment = ledger.experiment(name)
        if experiment.stage not in _TO_CONCLUDE:
            steps.recover(ledger)
        if experiment.stage in _TO_CONCLUDE:
            steps.conclude(experiment)
        elif experiment.stage != "paused":
            raise Refused(f"{name} is {experiment.stage}: only a paused run can be resumed")
        else:
            _require_drivable(experiment.plan, setting)
            (specialists if designs.are_fixed(experiment.plan) else prompts).resume(
                ledger, experiment, setting
            )
        _say_how_to_share(ledger, experiment.plan)


def freeze(
    plan_file: PlanFile,
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
    allow_commands: AllowCommands = False,
    judge_server: JudgeUrl = None,
) -> None:
    """Preregister a plan if need be, and freeze it. `run` does the rest, on any later day."""
    plan, setting = read_plan(plan_file), Setting(server, attestation, judge_server, allow_commands)
    _require_drivable(plan, setting)
    with Ledger(folder) as ledger:
        if experiment := _unrun(ledger, plan):
            refusals.require_same_plan(ledger, experiment, plan, plan_file)
            if experiment.stage != "preregistered":
                raise Refused(f"{plan.name} is already frozen. Next: science-engine run {plan_file}")
        _steps_of(ledger, plan, plan_file, setting).freeze()
        say(f"Commit and push {ledger.folder}, so that others can see that the freeze came before the run.")


def _require_drivable(plan: Plan, setting: Setting) -> None:
    if own := [name for name, design in designs.of(plan).items() if design.is_in_a_program]:
        raise BadInput(
            f"{plan.name} compares your own agents ({', '.join(own)}), which your program drives through the "
            'library. This command drives arms with kind = "prompt" or "command", and the specialists.'
        )
    designs.require_allowed(plan, setting.allow_commands)


def _unrun(ledger: Ledger, plan: Plan) -> Experiment | None:
    steps.recover(ledger)
    if experiment := steps.registered(ledger, plan):
        refusals.require_unrun(ledger, experiment)
    return experiment


def _steps_of(
    ledger: Ledger, plan: Plan, file: Path, setting: Setting
) -> specialists.SpecialistsPlan | prompts.PromptsPlan:
    kind = specialists.SpecialistsPlan if designs.are_fixed(plan) else prompts.PromptsPlan
    return kind(ledger, plan, file, setting)


def _say_how_to_share(ledger: Ledger, plan: Plan) -> None:
    where = f"{plan.name} {shlex.quote(str(ledger.folder))}"
    say(f"Its receipts:      science-engine show {where}")
    say(f"One file to share: science-engine report {where} --html {plan.name}.html")
