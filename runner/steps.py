"""The steps that every kind of plan takes, whether `run`, `resume`, `demo` or `work` drives it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ledger_core import Dataset, Experiment, Ledger, Plan, Run
from ledger_core.terminal import say, table
from runner.servers import open_server
from runner.servers.base import Server


@dataclass(frozen=True)
class Setting:
    """What the command line says of where and how to run. None of it is part of the plan."""

    url: str | None = None
    attestation: Path | None = None
    judge_url: str | None = None
    allow_commands: bool = False
    budget: float | None = None

    @contextmanager
    def server(self, ledger: Ledger, plan: Plan) -> Iterator[Server]:
        ledger.require_writable()  # before a model loads, which can take minutes
        say(f"{'Connecting to' if self.url else 'Loading'} {plan.model.name} ({plan.server.kind}).")
        with open_server(plan, self.url, self.attestation) as server:
            yield server


def recover(ledger: Ledger) -> None:
    for name in ledger.recover():
        say(f"Closed what a dead process left open: {name} is now {ledger.experiment(name).stage}.")


def registered(ledger: Ledger, plan: Plan) -> Experiment | None:
    named = (experiment for experiment in ledger.experiments() if experiment.name == plan.name)
    return next((experiment for experiment in named if experiment.stage != "rehearsed"), None)


def preregistered(ledger: Ledger, plan: Plan, data: Dataset) -> Experiment:
    if experiment := registered(ledger, plan):
        return experiment
    experiment = ledger.preregister(plan, data)
    repeats = "".join(f" It repeats {citation.experiment}." for citation in plan.repeats)
    say(f"Preregistered: {plan.name}, in {ledger.folder}.{repeats}")
    return experiment


def sit(
    experiment: Experiment, server: Server | str | None, setting: Setting, drive: Callable[[Run], None]
) -> None:
    """The run, or the rest of a paused one; then its analysis and its audit."""
    judge, commands = setting.judge_url, setting.allow_commands
    if experiment.stage == "paused":
        opening = f"Resuming {experiment.name}. No question is asked twice."
        sitting = experiment.resume(
            server=server, judge_server=judge, allow_commands=commands, budget=setting.budget
        )
    else:
        opening = f"Running {experiment.name}. This is its one run."
        sitting = experiment.run(server=server, judge_server=judge, allow_commands=commands)
    try:
        with sitting as run:
            say(opening)
            with totals_shown(run):
                drive(run)
    except KeyboardInterrupt:
        if experiment.stage == "paused":
            command = f"science-engine resume {experiment.name}"
            say(f"It is paused, and every answer stands. To go on, with the same options: {command}")
        raise
    conclude(experiment)


@contextmanager
def totals_shown(run: Run) -> Iterator[None]:
    """At the end, however it comes."""
    try:
        yield
    finally:
        rows = [
            ["Arm", "Processed tokens", "Loading", "Generated", "Score", *["Price"] * bool(run.plan.prices)]
        ]
        for each in run.totals():
            counts = (f"{n:,}" for n in (each.processed_tokens, each.loading_tokens, each.completion_tokens))
            rows.append(
                [each.name, *counts, f"{each.score} of {each.questions:,}", *filter(None, [each.price])]
            )
        say("\n".join(["", *table(rows, str.rjust), ""]))


def conclude(experiment: Experiment) -> None:
    verdict = experiment.conclude()
    say("\n".join([f"{experiment.name}: {verdict.label}. {verdict.reason}", *verdict.caveats]))
    for caution in verdict.cautions:
        say(f"Caution ({caution['kind']}): {caution['text']}")
    if verdict.evidence:
        say(
            "\n".join(
                ["", *table([(line["question"], line["answer"]) for line in verdict.evidence], str.ljust), ""]
            )
        )
