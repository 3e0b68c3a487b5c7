"""A ledger that is open for writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ledger_core.errors import BadInput
from ledger_core.experiment.lifecycle import Lifecycle
from ledger_core.experiment.models import events as e
from ledger_core.experiment.progress import Progress
from ledger_core.recording import links, rehearsals
from ledger_core.recording.apparatus import Apparatus, OwnGrader
from ledger_core.recording.data import DataSource, as_dataset
from ledger_core.recording.experiment import Experiment, already_run
from ledger_core.recording.liveness import Liveness
from ledger_core.recording.log import Log
from ledger_core.recording.monitor import Monitor
from ledger_core.recording.own_ledger import own_ledger
from ledger_core.recording.plans import PlanSource, read_plan
from ledger_core.recording.recorded_data import require_gradable
from ledger_core.recording.run import Run
from ledger_core.store.writer import Writer


class Ledger:
    """Opens the folder, making the ledger and its keys on first use. Use it in a `with` block."""

    def __init__(
        self, folder: Path | str | None = None, *, create: bool = True, headline: str | None = None
    ) -> None:
        self.folder = Path(folder or own_ledger())
        self._writer = Writer(self.folder, Lifecycle, create=create, headline=headline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._writer.close()

    def require_writable(self) -> None:
        """Raises Refused if the ledger is sealed, or if this machine holds no current writer key of it."""
        self._writer.signer("writer")

    def preregister(self, plan: PlanSource, data: DataSource | None = None) -> Experiment:
        """Records the plan, and the questions too if they are ready."""
        plan = links.with_hashes(self._writer, read_plan(plan))
        self._require_not_run(plan.name)
        dataset = None if data is None else as_dataset(data)
        if dataset is not None:
            require_gradable(plan, dataset)
            links.require_named(self._writer, plan, dataset)
        log = Log(self._writer, plan.name)
        Liveness(log).close_if_dead()
        log.append(e.Preregistered(plan=plan))
        experiment = Experiment(log)
        if dataset is not None:
            experiment.record_data(dataset)
        return experiment

    def experiment(self, name: str) -> Experiment:
        if name not in self._states():
            raise BadInput(f"{self.folder} has no experiment {name}")
        return Experiment(Log(self._writer, name))

    def experiments(self) -> list[Experiment]:
        return [Experiment(Log(self._writer, name)) for name in self._states()]

    def queue(self) -> list[Experiment]:
        """The requests that wait for a worker, oldest first."""
        waiting = sorted(
            (state.queued_seq, name) for name, state in self._states().items() if state.is_waiting
        )
        return [self.experiment(name) for _, name in waiting]

    def twins(self, plan: PlanSource, data: DataSource) -> list[str]:
        """Earlier experiments with the same arms and data. The plan must repeat one of them."""
        return links.twins(self._writer, read_plan(plan), as_dataset(data))

    def recover(self) -> list[str]:
        """Closes what dead processes left open, and returns those experiments' names."""
        recovered = []
        for name, state in self._states().items():
            is_claimed = state.claimed_by is not None and state.stage not in ("audited", "withdrawn")
            if not (state.stage == "running" or state.rehearsing or is_claimed):
                continue
            experiment, was = self.experiment(name), (state.stage, state.rehearsing, state.claimed_by)
            with experiment._liveness.attempt() as gained:
                if gained and experiment.stage in ("ended", "analysed") and self._writer.holds("auditor"):
                    experiment.conclude()
                elif gained and experiment.stage == "ended":
                    experiment.analyse()
                now = experiment._log.progress
                if gained and was != (now.stage, now.rehearsing, now.claimed_by):
                    recovered.append(name)
        return recovered

    @contextmanager
    def rehearse(
        self,
        plan: PlanSource,
        data: DataSource,
        *,
        server: Monitor | str | None = None,
        grader: OwnGrader | None = None,
    ) -> Iterator[Run]:
        """Tries a plan on other questions. It gives no label, and is counted on the ledger."""
        plan, dataset = read_plan(plan), as_dataset(data)
        self._require_not_run(plan.name)
        require_gradable(plan, dataset)
        apparatus = Apparatus(server, grader=grader).connected(plan)
        log = Log(self._writer, plan.name)
        with Liveness(log).alone():
            run = Run(log, plan, dataset, apparatus, rehearsal=True)
            rehearsals.start(log, plan, dataset)
            with run._recorded(None):
                yield run

    def _states(self) -> dict[str, Progress]:
        return dict(self._writer.state().experiments)

    def _require_not_run(self, name: str) -> None:
        state = self._states().get(name)
        if state is not None and state.has_had_its_run:
            raise already_run(Log(self._writer, name))
