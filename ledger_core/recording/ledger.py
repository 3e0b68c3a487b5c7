"""A ledger that is open for writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ledger_core.chain.event import Role
from ledger_core.chain.folder import named
from ledger_core.chain.texts import PrivateText
from ledger_core.designs import require_allowed
from ledger_core.errors import BadInput, Refused
from ledger_core.recording import links, starting
from ledger_core.recording.answers import OwnGrader
from ledger_core.recording.attempts import Past, number_of_the_attempt
from ledger_core.recording.config import RunConfig
from ledger_core.recording.data import record_data
from ledger_core.recording.experiment import Experiment
from ledger_core.recording.fitness import require_tags, require_usable
from ledger_core.recording.liveness import Liveness, require_not_run
from ledger_core.recording.log import Log
from ledger_core.recording.monitor import Monitor
from ledger_core.recording.neighbours import Sight, ledgers_in
from ledger_core.recording.own_ledger import open_writer, own_ledger
from ledger_core.recording.plans import PlanSource, folder_of, questions_of, read_plan
from ledger_core.recording.run import Run
from ledger_core.recording.series_runs import idle_for, runs_of
from ledger_core.recording.trial import trial
from ledger_core.rules.data import Dataset, DataSource, as_dataset
from ledger_core.rules.progress import ExperimentState
from ledger_core.rules.series import is_run_name
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan


class Ledger:
    """A ledger, open for writing: the signed log that holds your experiments. Use it in a `with` block.

    Args:
        folder: Where it is. By default `SCIENCE_ENGINE_LEDGER`, or else your own ledger under `events`.
        create: Whether to make the ledger and its keys if there is none.
        headline: For a new ledger, the title of its page.

    Example:
        from ledger_core import Ledger

        with Ledger() as ledger:
            for experiment in ledger.experiments():
                print(experiment.name, experiment.stage)
    """

    def __init__(
        self, folder: Path | str | None = None, *, create: bool = True, headline: str | None = None
    ) -> None:
        self._writer = open_writer(Path(folder or own_ledger()), create=create, headline=headline)

    @property
    def folder(self) -> Path:
        """The ledger's folder. It follows a project that is moved while the ledger is open."""
        return self._writer.folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the ledger, as the end of its `with` block does."""
        self._writer.close()

    def require_writable(self, role: Role = "writer") -> None:
        """Raises `Refused` if the ledger is sealed, or this machine holds no current key in this role."""
        self._writer.signer(role)

    def preregister(self, plan: PlanSource, data: DataSource | None = None) -> Experiment:
        """Records a plan before any result is known, and returns its experiment.

        Args:
            plan: The path of a TOML file, a mapping of the same shape, or a `Plan`.
            data: The questions. By default those in the plan's `questions_file`. `freeze` takes them too.

        Raises:
            BadInput: The plan or a question is wrong. The message names the place.
            Refused: The name is taken, or the rule was eased after these questions were seen.
        """
        folder, plan = folder_of(plan), links.with_hashes(Sight.of(self._writer), self._to_record(plan))
        data = questions_of(plan, folder or Path()) if data is None else data
        log = Log(self._writer, plan.name)
        require_not_run(log)
        dataset = None if data is None else as_dataset(data)
        if dataset is not None:
            require_usable(plan, dataset)
            require_tags(plan, dataset)
            sight = Sight.of(self._writer)
            links.require_named(sight, plan, dataset, folder or Path())
            Past(sight, plan, dataset).require_no_looser()
        Liveness(log).close_if_dead()
        hidden: list[PrivateText] = []
        log.append(e.Preregistered(plan=log.to_sign(plan, hidden)), hidden)
        experiment = Experiment(log)
        if folder:
            experiment.folder = folder
        if dataset is not None:
            record_data(log, dataset, public=plan.publish_texts)
        return experiment

    def experiment(self, name: str) -> Experiment:
        """The experiment of this name. Raises `BadInput` if the ledger has none."""
        if name not in self._states():
            raise BadInput(f"{self.folder} has no experiment {name}")
        return Experiment(Log(self._writer, name))

    def experiments(self) -> list[Experiment]:
        """Every experiment on the ledger."""
        return [Experiment(Log(self._writer, name)) for name in self._states()]

    def queue(self) -> list[Experiment]:
        """The requests that wait for a worker, oldest first."""
        waiting = sorted(
            (state.queued_seq, name) for name, state in self._states().items() if state.is_waiting
        )
        return [self.experiment(name) for _, name in waiting]

    def twins(self, plan: PlanSource, data: DataSource) -> list[str]:
        """The earlier experiments with the same arms and data. The plan must list one in `repeats`."""
        folder = folder_of(plan) or Path()
        return links.twins(Sight.of(self._writer), self._to_record(plan), as_dataset(data), folder)

    def attempt(self, plan: PlanSource, data: DataSource) -> int:
        """Which attempt at its claim this plan would be, from 1. Each later one needs stronger evidence.

        Raises:
            Refused: Its rule was eased after the questions were seen.
        """
        return number_of_the_attempt(Sight.of(self._writer), self._to_record(plan), as_dataset(data))

    def with_those_that_bear_on(self, name: str) -> list[Path]:
        """Its folder, then each beside it that a reader needs to count this experiment's attempts."""
        own, series = named(self.folder), self.experiment(name).plan.series
        idle = idle_for(name, runs_of(series, own.parent, self._writer.locator.keys)) if series else set()
        return [own, *(each for each in ledgers_in(own.parent) if not (each in idle or each.samefile(own)))]

    def recover(self) -> list[str]:
        """Pauses or closes what dead processes left open, and returns those experiments' names."""
        recovered = []
        for name, state in self._states().items():
            is_claimed = state.claimed_by is not None and state.stage not in ("audited", "withdrawn")
            if not (state.stage == "running" or state.rehearsing or is_claimed):
                continue
            log, was = Log(self._writer, name), (state.stage, state.rehearsing, state.claimed_by)
            experiment = Experiment(log)
            with Liveness(log).attempt() as gained:
                if gained and experiment.stage in ("ended", "analysed") and self._writer.holds("auditor"):
                    experiment.conclude()
                elif gained and experiment.stage == "ended":
                    experiment.analyse()
                now = log.progress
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
        judge_server: str | None = None,
        allow_commands: bool = False,
    ) -> Iterator[Run]:
        """Tries a plan on other questions, to debug it and learn its costs. The ledger counts rehearsals.

        It gives a `Run`, and no label. The keyword arguments are those of `Experiment.run`.

        Example:
            from ledger_core import Ledger
            from openai import OpenAI

            from agents import agents_for

            spare = [("What is 3 + 4?", "7"), ("What is 5 + 6?", "11")]
            with Ledger() as ledger, ledger.rehearse("plan.toml", spare) as run:
                run.compare(agents_for(OpenAI(http_client=run.client())))
                for arm in run.totals():
                    print(arm.name, arm.correct, arm.tokens)
        """
        given = RunConfig(server, grader=grader, judge_server=judge_server).updated(folder=folder_of(plan))
        plan = read_plan(plan).model_copy(update={"series": None})  # It is no run of a series.
        dataset, config = _ready_to_try(plan, data, given, allow_commands)
        with starting.rehearsal(Log(self._writer, plan.name), plan, dataset, config) as (run, _):
            yield run

    def trial(
        self,
        plan: PlanSource,
        data: DataSource,
        *,
        server: Monitor | str | None = None,
        judge_server: str | None = None,
        allow_commands: bool = False,
    ) -> Plan:
        """Asks each prompt or command arm one question that is not in `data`, to test the set-up.

        It returns the plan with what it found out about the server: preregister that one.
        The keyword arguments are those of `Experiment.run`. Raises `Refused` if an arm fails.
        """
        given = RunConfig(server, judge_server=judge_server).updated(folder=folder_of(plan))
        dataset, config = _ready_to_try(plan := self._to_record(plan), data, given, allow_commands)
        require_tags(plan, dataset)
        return trial(Log(self._writer, plan.name), plan, dataset, config)

    def _to_record(self, source: PlanSource) -> Plan:
        """A series' plan takes the name of the ledger that was made for its run, and goes in no other."""
        if (plan := read_plan(source)).series is None:
            return plan
        if not is_run_name(self.folder.name, plan.series):
            raise Refused(
                f"{plan.series} is a series, so each of its runs gets a ledger of its own, and none goes in "
                f"{self.folder}. Use `science-engine run PLAN`, or `science-engine freeze PLAN`"
            )
        return plan.model_copy(update={"name": self.folder.name})

    def _states(self) -> dict[str, ExperimentState]:
        return dict(self._writer.state().experiments)


def _ready_to_try(
    plan: Plan, data: DataSource, given: RunConfig, allow_commands: bool
) -> tuple[Dataset, RunConfig]:
    dataset = as_dataset(data)
    require_allowed(plan, allow_commands)
    require_usable(plan, dataset)
    return dataset, given.connected(plan)
