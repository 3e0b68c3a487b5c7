"""The steps that `run`, `demo` and `work` share."""

from dataclasses import dataclass
from pathlib import Path

from ledger_core import Dataset, Experiment, Ledger
from ledger_core.terminal import say
from runner.arms import run_arms
from runner.preflight import preflight
from runner.servers.base import Server
from runner.specialists.dry_run import Needs

CODE = [Path(__file__).parent / part for part in ("arms.py", "specialists", "servers")]
"""What decides the calls. The freeze holds its digest."""


def recover(ledger: Ledger) -> None:
    for name in ledger.recover():
        say(f"Closed what a dead process left open: {name} is now {ledger.experiment(name).stage}.")


def conclude(experiment: Experiment) -> None:
    say(f"{experiment.name}: {experiment.conclude()}")


@dataclass(frozen=True)
class Steps:
    experiment: Experiment
    data: Dataset
    server: Server
    needs: Needs

    def freeze(self) -> None:
        notes = [*self.needs.notes, *self._preflight()]
        for note in notes:
            say(f"Note: {note}")
        self.experiment.freeze(self.data, server=self.server, code=CODE, notes=notes)
        say(f"Frozen: {self.experiment.name}.")

    def run(self) -> None:
        """The run, its analysis and its audit."""
        self.experiment.check_identity(server=self.server, code=CODE)
        self._preflight()
        try:
            with self.experiment.run(server=self.server, code=CODE) as run:
                say(f"Running {self.experiment.name}. This is its one run.")
                run_arms(run, self.data, self.server)
        except KeyboardInterrupt:
            if self.experiment.stage == "ended":
                conclude(self.experiment)
            raise
        conclude(self.experiment)

    def _preflight(self) -> list[str]:
        return preflight(
            self.experiment,
            self.server,
            longest_prompt_tokens=self.needs.longest_prompt,
            held_tokens=self.needs.held_tokens,
            contract_tokens=self.needs.contract_tokens,
        )
