"""One experiment on a ledger, and the steps that it can take."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ledger_core.errors import BadInput, LedgerError, Refused
from ledger_core.experiment.analysis import Analysis
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.fields import Private
from ledger_core.experiment.models.findings import Findings
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.parsing import parse
from ledger_core.experiment.progress import Stage
from ledger_core.recording import disclosure, freezing
from ledger_core.recording.apparatus import Apparatus, CodePaths, OwnGrader
from ledger_core.recording.data import Dataset, DataSource, as_dataset
from ledger_core.recording.links import require_named, with_hashes
from ledger_core.recording.liveness import Liveness
from ledger_core.recording.log import Log
from ledger_core.recording.monitor import Monitor
from ledger_core.recording.plans import PlanSource, read_plan
from ledger_core.recording.preflight import Preflight
from ledger_core.recording.recorded_data import data_identity, read_data, record_data, require_gradable
from ledger_core.recording.run import Run
from ledger_core.recording.verdict import Verdict, audit_apart


class Experiment:
    """Get one from a Ledger. A step out of order raises Refused."""

    def __init__(self, log: Log) -> None:
        self.name = log.name
        self._log, self._liveness, self._apparatus = log, Liveness(log), Apparatus()

    @property
    def stage(self) -> Stage:
        return self._log.progress.stage

    @property
    def plan(self) -> Plan:
        return self._log.plan

    @property
    def hash(self) -> str | None:
        """What a plan cites to repeat or extend this one."""
        return self._log.progress.hash

    @property
    def data(self) -> Dataset | None:
        seq = self._log.progress.data_seq
        return None if seq is None else read_data(self._log, self._log.read(seq, e.DataRecorded))

    def matches(self, plan: PlanSource) -> bool:
        return with_hashes(self._log.writer, read_plan(plan)).model_dump() == self.plan.model_dump()

    def amend(self, plan: PlanSource, reason: str) -> None:
        amended = with_hashes(self._log.writer, read_plan(plan))
        if self.stage == "preregistered" and self.matches(amended):
            raise Refused(f"{self.name}: the plan has not changed")
        self._log.append(e.Amended(plan=amended, reason=_stated(reason, "reason")))

    def annotate(self, note: str) -> None:
        self._log.append(e.NoteAdded(note=_stated(note, "note")))

    def withdraw(self, reason: str) -> None:
        self._liveness.close_if_dead()
        self._log.append(e.Withdrawn(reason=_stated(reason, "reason")))

    def record_data(self, data: DataSource) -> None:
        """Does nothing if these very questions and files are the recorded ones."""
        dataset, plan, seq = as_dataset(data), self.plan, self._log.progress.data_seq
        if seq is not None:
            recorded = self._log.read(seq, e.DataRecorded)
            is_public = not isinstance(recorded.questions[0].text[0], Private)
            if is_public == plan.publish_texts and read_data(self._log, recorded) == dataset:
                return
        if self._log.progress.freeze_seq is not None:
            raise Refused(f"{self.name} was frozen with other data")
        require_gradable(plan, dataset)
        require_named(self._log.writer, plan, dataset)
        record_data(self._log, dataset, public=plan.publish_texts)

    def enqueue(self) -> None:
        self._log.append(e.Queued())

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """True if this worker has the request. It returns to the queue if no run starts in the block."""
        with self._liveness.claim() as claimed:
            yield claimed

    @contextmanager
    def preflight(self) -> Iterator[Preflight]:
        """A LedgerError raised inside is recorded as the failure, and bars the freeze and the run."""
        self._require_not_run()
        with self._liveness.alone(), Preflight(self._log, self.plan)._recorded() as preflight:
            yield preflight

    def freeze(
        self,
        data: DataSource | None = None,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        """Fixes plan, data, model, server and code. `code` defaults to the running script."""
        self._require_not_run()
        apparatus = self._equip(server, code, grader)
        self._liveness.close_if_dead()
        # Data recorded earlier is recorded anew if an amendment has changed whether it is public.
        if (data := self.data if data is None else data) is not None:
            self.record_data(data)
        freezing.freeze(self._log, apparatus, notes)

    def check_identity(
        self,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
    ) -> None:
        """Raises Refused, naming what is no longer as it was frozen."""
        log, apparatus = self._log, self._equip(server, code, grader)
        frozen = log.read(log.progress.freeze_seq, e.Frozen)
        of_data = data_identity(log, log.read(frozen.data, e.DataRecorded))
        freezing.require_unchanged(log, frozen, apparatus.identity(self.plan) + of_data)

    @contextmanager
    def run(
        self,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
    ) -> Iterator[Run]:
        """The one run. Arguments default to those that this object's `freeze` was given."""
        log = self._log
        self._require_not_run()
        if self.stage != "frozen":
            raise Refused(f"{self.name} is {self.stage}: only a frozen experiment can run")
        apparatus = self._equip(server, code, grader)
        with self._liveness.alone():
            plan, frozen = self.plan, log.read(log.progress.freeze_seq, e.Frozen)
            recorded = log.read(frozen.data, e.DataRecorded)
            data, of_data = read_data(log, recorded), data_identity(log, recorded)
            identity = apparatus.identity(plan) + of_data
            freezing.require_unchanged(log, frozen, identity)
            if apparatus.monitor and plan.server.counters_bind:
                apparatus.monitor.counters()  # Unreadable counters are a refusal now, and a fault later.
            freezing.timestamp(log)
            run = Run(log, plan, data, apparatus)
            log.append(e.RunStarted(identity=identity))
            with run._recorded(lambda: apparatus.identity(plan) + of_data):
                with suppress(LedgerError):  # It is now the run's fault, and the first call raises it.
                    run.read_counters()
                yield run

    def analyse(self) -> Findings:
        """Applies the rule. A run whose process has died is closed first."""
        self._liveness.close_if_dead()
        state = self._log.progress
        if state.stage != "ended":
            raise Refused(f"{self.name} is {state.stage}: a run is analysed once, after it has ended")
        frozen = self._log.read(state.freeze_seq, e.Frozen)
        analysis, preflighted = None, False
        for event in self._log.events():
            if event.type == e.RunStarted.TYPE:
                analysis = Analysis(self.plan, state.questions, frozen.identity, preflighted=preflighted)
            elif event.type == e.PreflightRecorded.TYPE:
                preflighted = event.data["failure"] is None
            if analysis is not None:
                analysis.add(event.seq, parse(event))
        assert analysis is not None
        findings = analysis.findings()
        self._log.append(e.Analysed(findings=findings))
        return findings

    def audit(self) -> Verdict:
        """Has the audit sign its receipt, in a process of its own."""
        self._log.writer.publish()
        return audit_apart(self._log.writer.folder, self.name, sign=True)

    def conclude(self) -> Verdict:
        """Whatever is left after the run: the analysis, then the audit."""
        if self.stage not in ("analysed", "audited"):
            self.analyse()
        if self.stage == "audited":
            return audit_apart(self._log.writer.folder, self.name, sign=False)
        return self.audit()

    def disclose(self) -> int:
        """Publishes the private texts, for good. Returns how many."""
        return disclosure.disclose(self._log)

    def _equip(
        self, server: Monitor | str | None, code: CodePaths | None, grader: OwnGrader | None
    ) -> Apparatus:
        self._apparatus = self._apparatus.updated(server, code, grader).connected(self.plan)
        return self._apparatus

    def _require_not_run(self) -> None:
        if self._log.progress.has_had_its_run:
            self._liveness.close_if_dead()
            raise already_run(self._log)


def already_run(log: Log) -> Refused:
    return Refused(
        f"{log.name} has had its one run, and is {log.progress.stage}. To try again, make a linked repeat: "
        f"python -m runner repeat {log.writer.folder.name}/{log.name}"
    )


def _stated(text: str, what: str) -> str:
    if not text.strip():
        raise BadInput(f"the {what} must not be empty")
    return text
