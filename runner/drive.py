"""Takes any plan through whichever steps are left, for `run`, `resume`, `freeze`, `demo` and `work`."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Protocol

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, Refused, Run, designs, read_plan
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.decision import decision
from ledger_core.render.screen import screen
from ledger_core.terminal import say, table
from ledger_core.wording import uncounted_calls
from ledger_core.wording.figures import MEASURES, priced_in, three_figures
from runner import refusals, steps
from runner.prompts import PromptsPlan
from runner.specialists.preparation import SpecialistsPlan, is_of_specialists
from runner.steps import Reached, Setting

USUAL_CONCURRENCY = 4
_TO_CONCLUDE = ("ended", "analysed")


class Preparation(Protocol):
    """All that differs between kinds of plan. It comes before the run."""

    def check(self) -> None:
        """Refuses what it can before a model loads, which can take minutes."""

    def frozen(self, server: Reached, *, to_run: bool) -> Experiment: ...

    def for_rehearsal(self, questions: Path | None) -> Callable[[Reached], Dataset]: ...


def require_drivable(plan: Plan, setting: Setting) -> None:
    if own := [name for name, design in designs.of(plan).items() if design.is_in_a_program]:
        raise BadInput(
            f"{plan.name} compares your own agents ({', '.join(own)}), which your program drives through the "
            'library. This command drives arms with kind = "prompt" or "command", and the specialists.'
        )
    require_a_grader(plan)
    designs.require_allowed(plan, setting.allow_commands)


def require_a_grader(plan: Plan) -> None:
    if plan.grader == "own/1" and not any(design.is_in_a_program for design in designs.of(plan).values()):
        raise BadInput(
            f'{plan.name}: grader = "own" is a Python function, which only the library can be given. '
            'To grade with a script, write grader = { command = ["sh", "check.sh"] }'
        )


def freeze(ledger: Ledger, plan: Plan, file: Path, setting: Setting) -> None:
    if experiment := _unrun(ledger, plan):
        refusals.require_same_plan(ledger, experiment, plan, file)
        if experiment.stage != "preregistered":
            raise Refused(f"{plan.name} is already frozen. Next: science-engine run {file}")
    (preparation := _preparation(ledger, plan, file, setting)).check()
    with setting.server(ledger, plan) as server:
        preparation.frozen(server, to_run=False)


def run(ledger: Ledger, plan: Plan, file: Path, setting: Setting) -> None:
    experiment = steps.registered(ledger, plan)
    if experiment and experiment.stage in _TO_CONCLUDE:
        refusals.require_same_plan(ledger, experiment, plan, file)
        return conclude(ledger, experiment)
    if experiment := _unrun(ledger, plan):
        refusals.require_same_plan(ledger, experiment, plan, file)
    (preparation := _preparation(ledger, plan, file, setting)).check()
    with setting.server(ledger, plan) as server:
        run_frozen(ledger, preparation.frozen(server, to_run=True), server, setting)


def resume(ledger: Ledger, experiment: Experiment, setting: Setting) -> None:
    if experiment.stage not in _TO_CONCLUDE:
        steps.recover(ledger)
    if experiment.stage in _TO_CONCLUDE:
        return conclude(ledger, experiment)
    if experiment.stage != "paused":
        raise Refused(f"{experiment.name} is {experiment.stage}: only a paused run can be resumed")
    ledger.require_writable()
    if file := _plan_file_for_a_clone(experiment):
        return run(ledger, read_plan(file).model_copy(update={"name": experiment.name}), file, setting)
    require_drivable(experiment.plan, setting)
    with setting.server(ledger, experiment.plan) as server:
        run_frozen(ledger, experiment, server, setting)


def rehearse(ledger: Ledger, plan: Plan, file: Path, setting: Setting, questions: Path | None) -> None:
    _unrun(ledger, plan)
    data_for = _preparation(ledger, plan, file, setting).for_rehearsal(questions)
    judge, commands = setting.judge_url, setting.allow_commands
    with (
        setting.server(ledger, plan) as server,
        ledger.rehearse(
            file, data_for(server), server=server, judge_server=judge, allow_commands=commands
        ) as run,
    ):
        _compare(run)
        _say_the_totals(run)
    if run.fault:
        raise Refused(f"the rehearsal broke: {run.fault}")


def run_frozen(ledger: Ledger, experiment: Experiment, server: Reached, setting: Setting) -> None:
    """The run, or the rest of a paused one; then its analysis and its audit."""
    judge, commands = setting.judge_url, setting.allow_commands
    if experiment.stage == "paused":
        opening = f"Resuming {experiment.name}. No question is asked twice."
        session = experiment.resume(
            server=server, judge_server=judge, allow_commands=commands, budget=setting.budget
        )
    else:
        opening = f"Running {experiment.name}. This is its one run."
        session = experiment.run(server=server, judge_server=judge, allow_commands=commands)
    with session as run:
        say(opening)
        _compare(run)
    conclude(ledger, experiment)


def conclude(ledger: Ledger, experiment: Experiment) -> None:
    experiment.conclude()
    show(ledger, experiment.name)


def show(ledger: Ledger, name: str) -> None:
    """The screen that `show` gives."""
    with LedgerSet(ledger.folder, only=name, private=True) as ledgers:
        say("", *screen(decision(ledgers.refresh().find(name))), "")


def _plan_file_for_a_clone(experiment: Experiment) -> Path | None:
    """Another machine lacks its private texts, and any note of where its plan is."""
    lacks_texts = experiment.plan.private or refusals.data_at_hand(experiment) is None
    if not lacks_texts and experiment.folder != Path.cwd():
        return None
    for file in chain.from_iterable(map(Path().glob, ("*.toml", "*/*.toml", "*/*/*.toml"))):
        with suppress(BadInput):
            if read_plan(file).name == (experiment.plan.series or experiment.name):
                return file if lacks_texts or file.parent != Path() else None
    return None


def _preparation(ledger: Ledger, plan: Plan, file: Path, setting: Setting) -> Preparation:
    if is_of_specialists(plan):
        return SpecialistsPlan(ledger, plan, file)
    return PromptsPlan(ledger, plan, file, setting)


def _unrun(ledger: Ledger, plan: Plan) -> Experiment | None:
    steps.recover(ledger)
    if experiment := steps.registered(ledger, plan):
        refusals.require_unrun(ledger, experiment)
    return experiment


def _compare(run: Run) -> None:
    # The embedded model answers one call at a time, and a wait for it would count as the arm's time.
    threads = 1 if run.plan.server.kind == "embedded" else run.plan.run.concurrency or USUAL_CONCURRENCY
    try:
        run.compare(threads=threads)
    except BaseException:
        _say_the_totals(run)
        raise


def _say_the_totals(run: Run) -> None:
    """For a rehearsal, or a run that stopped: neither ends in a decision."""
    plan, totals = run.plan, run.totals()
    counted = "processed_tokens" if plan.is_one_stream or plan.rule.measures("processed_tokens") else "tokens"
    heading = ["Arm", MEASURES[counted].capitalize(), "Loading", "Generated", "Score"]
    rows = [[*heading, priced_in(plan.currency)] if plan.prices else heading]
    for each in totals:
        counts = (f"{n:,}" for n in (getattr(each, counted), each.loading_tokens, each.completion_tokens))
        price = [three_figures(Fraction(each.price))] if each.price else []
        rows.append([each.name, *counts, f"{each.score} of {each.questions:,}", *price])
    say("", *table(rows, str.rjust), *uncounted_calls(totals), "")
