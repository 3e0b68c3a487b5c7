"""What every kind of plan needs on its way to the freeze."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, Question
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.terminal import say
from runner.servers.base import Server
from runner.servers.group import VllmGroup
from runner.servers.opening import open_group, open_server

T = TypeVar("T")
Reached = Server | VllmGroup | str | None
"""A server that can be watched; or a provider's address; or None, for the one that its SDK would use."""


@dataclass(frozen=True)
class Setting:
    """What the command line says of where and how to run. None of it is part of the plan."""

    urls: Sequence[str] = ()
    attestations: Sequence[Path] = ()
    judge_url: str | None = None
    allow_commands: bool = False
    budget: float | None = None
    questions: Sequence[Question] = ()
    """The plan's, if they have been read already. An Inspect task may take minutes to load."""

    @property
    def url(self) -> str | None:
        return _only(self.urls, "--server")

    @property
    def attestation(self) -> Path | None:
        return _only(self.attestations, "--attestation")

    @contextmanager
    def server(self, ledger: Ledger, plan: Plan) -> Iterator[Reached]:
        if plan.server.kind == "other":
            if self.attestation:
                raise BadInput('--attestation describes a vLLM, and the plan says server.kind = "other"')
            yield self.url
            return
        ledger.require_writable()  # before a model loads, which can take minutes
        judges = [plan.judge_model] if plan.judge_model and not (plan.judge_wire or self.judge_url) else []
        models = list(dict.fromkeys([*plan.models, *judges]))
        if plan.server.kind == "vllm" and len(models) > 1 and not plan.is_one_stream:
            with open_group(plan, models, self.urls, self.attestations) as group:
                yield group
            return
        say(f"{'Connecting to' if self.url else 'Loading'} {plan.model.name} ({plan.server.kind}).")
        with open_server(plan, self.url, self.attestation) as server:
            yield server


def _only(given: Sequence[T], option: str) -> T | None:
    if len(given) > 1:
        raise BadInput(f"give {option} once: only a plan that compares models on vLLM takes one for each")
    return given[0] if given else None


def ledger_with(name: str) -> Ledger:
    """The user's own if the experiment is there, and else whichever under `events` has it."""
    with suppress(BadInput), ExitStack() as unless_found:
        ledger = unless_found.enter_context(Ledger(create=False))
        ledger.experiment(name)
        unless_found.pop_all()
        return ledger
    ledgers = LedgerSet(only=name).refresh()
    return Ledger(ledgers.folder_of(ledgers.find(name, to_change=True)), create=False)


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
