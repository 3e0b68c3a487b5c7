"""Prepares a plan of specialists and generalists: its data, a dry run, and a preflight of the server."""

from collections.abc import Callable
from pathlib import Path

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, designs
from ledger_core.designs.specialists import Specialists
from ledger_core.terminal import say
from runner import refusals, steps
from runner.servers.base import Server
from runner.servers.group import VllmGroup
from runner.specialists.dry_run import Needs, dry_run
from runner.specialists.plan_data import PlanData
from runner.specialists.preflight import preflight
from runner.steps import Reached


def is_of_specialists(plan: Plan) -> bool:
    return all(isinstance(design, Specialists) for design in designs.of(plan).values())


class SpecialistsPlan:
    def __init__(self, ledger: Ledger, plan: Plan, file: Path) -> None:
        self._ledger, self._plan = ledger, plan
        experiment = steps.registered(ledger, plan)
        recorded = refusals.data_at_hand(experiment) if experiment and plan.data else None
        self._source = PlanData(plan, file.parent, recorded.seed if recorded else None)

    def check(self) -> None:
        for line in self._source.read:
            say(line)
        if self._source.ready is not None:
            refusals.require_fit_data(self._ledger, self._plan, self._source.ready)

    def frozen(self, server: Reached, *, to_run: bool) -> Experiment:
        assert server and not isinstance(server, str | VllmGroup)  # Its plan can name no provider.
        data = self._source.for_run(server.count_tokens)
        # Before the preregistration, so that a plan that cannot run needs no amendment.
        needs = dry_run(self._plan, data, server)
        refusals.require_fit_data(self._ledger, self._plan, data)
        experiment = steps.preregistered(self._ledger, self._plan, data)
        prove_and_freeze(experiment, data, server, needs, to_run=to_run)
        return experiment

    def for_rehearsal(self, questions: Path | None) -> Callable[[Reached], Dataset]:
        if questions:
            raise BadInput("--questions: the specialists' rehearsal draws its own, so leave it out")
        return self._other_data

    def _other_data(self, server: Reached) -> Dataset:
        assert server and not isinstance(server, str | VllmGroup)
        data = self._source.for_rehearsal(server.count_tokens)
        for note in dry_run(self._plan, data, server).notes:
            say(f"Note: {note}")
        return data


def prove_and_freeze(
    experiment: Experiment, data: Dataset, server: Server, needs: Needs, *, to_run: bool
) -> None:
    """The server is proved before the freeze, and again before the run."""
    if experiment.stage == "preregistered":
        notes = [*needs.notes, *preflight(experiment, server, needs)]
        for note in notes:
            say(f"Note: {note}")
        experiment.freeze(data, server=server, notes=notes)
        say(f"Frozen: {experiment.name}.")
    if to_run and experiment.stage != "paused":
        preflight(experiment, server, needs)
