"""Takes a plan of specialists and generalists through whichever steps are left."""

from dataclasses import dataclass
from pathlib import Path

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, Refused
from ledger_core.terminal import say
from runner import refusals, steps
from runner.arms import run_arms
from runner.dry_run import Needs, dry_run
from runner.plan_data import PlanData
from runner.preflight import preflight
from runner.servers.base import Server
from runner.steps import Setting


@dataclass(frozen=True)
class SpecialistsPlan:
    ledger: Ledger
    plan: Plan
    file: Path
    setting: Setting

    def freeze(self) -> None:
        source = self._checked_data()
        with self.setting.server(self.ledger, self.plan) as server:
            self._frozen(source, server)

    def run(self) -> None:
        source = self._checked_data()
        with self.setting.server(self.ledger, self.plan) as server:
            self._frozen(source, server).run(self.setting)

    def rehearse(self, questions: Path | None) -> None:
        if questions:
            raise BadInput("--questions: the specialists' rehearsal draws its own, so leave it out")
        source = self._data()
        with self.setting.server(self.ledger, self.plan) as server:
            data = source.for_rehearsal(server.count_tokens)
            for note in dry_run(self.plan, data, server).notes:
                say(f"Note: {note}")
            with (
                self.ledger.rehearse(self.plan, data, server=server) as rehearsal,
                steps.totals_shown(rehearsal),
            ):
                run_arms(rehearsal, data, server)
        if rehearsal.fault:
            raise Refused(f"the rehearsal broke: {rehearsal.fault}")

    def _data(self) -> PlanData:
        experiment = steps.registered(self.ledger, self.plan)
        recorded = refusals.data_at_hand(experiment) if experiment and self.plan.data else None
        return PlanData(self.plan, self.file.parent, recorded.seed if recorded else None)

    def _checked_data(self) -> PlanData:
        source = self._data()
        for line in source.read:
            say(line)
        if source.ready is not None:
            refusals.require_fit_data(self.ledger, self.plan, source.ready)
        return source

    def _frozen(self, source: PlanData, server: Server) -> "Prepared":
        data = source.for_run(server.count_tokens)
        # Before the preregistration, so that a plan that cannot run needs no amendment.
        needs = dry_run(self.plan, data, server)
        refusals.require_fit_data(self.ledger, self.plan, data)
        prepared = Prepared(steps.preregistered(self.ledger, self.plan, data), data, server, needs)
        if prepared.experiment.stage == "preregistered":
            prepared.freeze()
        return prepared


@dataclass(frozen=True)
class Prepared:
    """An experiment with its data, on a server that they fit."""

    experiment: Experiment
    data: Dataset
    server: Server
    needs: Needs

    def freeze(self) -> None:
        notes = [*self.needs.notes, *self._preflight()]
        for note in notes:
            say(f"Note: {note}")
        self.experiment.freeze(self.data, server=self.server, notes=notes)
        say(f"Frozen: {self.experiment.name}.")

    def run(self, setting: Setting) -> None:
        if self.experiment.stage != "paused":
            self.experiment.check_identity(server=self.server)
            self._preflight()
        steps.sit(self.experiment, self.server, setting, lambda run: run_arms(run, self.data, self.server))

    def _preflight(self) -> list[str]:
        return preflight(
            self.experiment,
            self.server,
            longest_prompt_tokens=self.needs.longest_prompt,
            held_tokens=self.needs.held_tokens,
            contract_tokens=self.needs.contract_tokens,
        )


def resume(ledger: Ledger, experiment: Experiment, setting: Setting) -> None:
    data = experiment.data
    assert data is not None  # It was frozen.
    with setting.server(ledger, experiment.plan) as server:
        steps.sit(experiment, server, setting, lambda run: run_arms(run, data, server))
