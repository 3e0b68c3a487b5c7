"""One experiment on a ledger, and the steps that it can take."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from ledger_core import designs
from ledger_core.chain.texts import PrivateText
from ledger_core.designs import require_allowed
from ledger_core.errors import BadInput, Refused
from ledger_core.inputs.credentials import require_no_credential
from ledger_core.inputs.prices import with_recorded_prices
from ledger_core.recording import starting
from ledger_core.recording.agents.places import PlanFolder
from ledger_core.recording.answers import OwnGrader
from ledger_core.recording.checkout import Checkout
from ledger_core.recording.config import CodePaths, RunConfig
from ledger_core.recording.data import (
    disclose,
    note_restored,
    read_data,
    record_data,
    restore_data,
    texts_of_the_plan,
)
from ledger_core.recording.fitness import require_tags, require_usable
from ledger_core.recording.freezing import freeze
from ledger_core.recording.links import require_named, with_hashes
from ledger_core.recording.liveness import Liveness, require_not_run
from ledger_core.recording.log import Log, TextsLost
from ledger_core.recording.monitor import Monitor
from ledger_core.recording.neighbours import Sight
from ledger_core.recording.plans import PlanSource, read_plan, readings_of
from ledger_core.recording.preflight import Preflight, preflight
from ledger_core.recording.run import Run
from ledger_core.recording.verdict import Verdict, audit_in_a_subprocess, sign_audit
from ledger_core.rules.data import Dataset, DataSource, as_dataset
from ledger_core.rules.progress import Stage
from ledger_core.schema import events as e
from ledger_core.schema.fields import Private
from ledger_core.schema.findings import Findings
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import stand_ins, without_texts
from ledger_core.subprocess import KEY_VARIABLE
from ledger_core.wording.faults import to_author

_PRIVATE_TEXTS = "its private texts, such as a prompt, params or a command"


class Experiment:
    """One experiment on a ledger. Get it from `Ledger.preregister` or `Ledger.experiment`.

    Its steps are `freeze`, `run` and `conclude`. A step out of order raises `Refused`.

    Attributes:
        name: The name in its plan.
    """

    def __init__(self, log: Log) -> None:
        self.name = log.name
        self._log, self._liveness, self._config = log, Liveness(log), RunConfig()

    @property
    def stage(self) -> Stage:
        """How far it has come."""
        return self._log.progress.stage

    @property
    def plan(self) -> Plan:
        """Its recorded plan, with any amendment."""
        return self._log.plan

    @property
    def hash(self) -> str | None:
        """What another plan cites in `repeats` or `extends`."""
        return self._log.progress.hash

    @property
    def data(self) -> Dataset | None:
        """Its questions and files, or None if none are recorded yet."""
        seq = self._log.progress.data_seq
        return None if seq is None else read_data(self._log, seq)

    @property
    def folder(self) -> Path:
        """Where the plan's paths start. You may set it. It is noted on this machine, and in no event."""
        return self._plan_folder.find().folder

    @folder.setter
    def folder(self, folder: Path) -> None:
        self._plan_folder.note(folder)

    @property
    def is_a_request(self) -> bool:
        """Whether it came through the queue."""
        return self._log.progress.queued_seq is not None

    def matches(self, plan: PlanSource) -> bool:
        """Whether `plan` is the one that was recorded."""
        return self._as_recorded(plan) is not None

    def differences(self, plan: PlanSource) -> str:
        """Names the keys in which `plan` differs, for a plan that does not match."""
        now, recorded = self._as_its_own(plan), self.plan
        now = with_recorded_prices(without_texts(now) if recorded.private else now, recorded)
        written, then = (
            each.model_dump(exclude={"private", "repeats", "extends"}) for each in (now, recorded)
        )
        keys = [key for key in written | then if written.get(key) != then.get(key)]
        return ", ".join(keys) or (_PRIVATE_TEXTS if recorded.private else "what it cites")

    def changes_in(self, checkout: Checkout) -> list[str]:
        """What in the checkout is not as this experiment had it, a sentence for each. It writes nothing.

        Raises:
            Refused: This machine's keys did not sign the experiment. Anyone can make a ledger.
        """
        writer = self._log.writer
        held = writer.locator.keys.find
        if not (held(writer.opener()) or all(held(each.signer) for each in self._log.events())):
            raise Refused(
                f"{self.name}, in {writer.folder}, was signed by keys that this machine does not hold, so it "
                f"cannot speak for the checkout. Set {KEY_VARIABLE} to the line that "
                "`science-engine key export` prints where they are"
            )
        if not self.matches(checkout.plan):
            return [f"{checkout.file} has changed in {self.differences(checkout.plan)}"]
        return [*checkout.changes_in_the_data(self._log), *checkout.changes_in_the_code(self._log)]

    def amend(self, plan: PlanSource, reason: str) -> None:
        """Replaces the plan, before the freeze. The ledger keeps both plans, and shows the reason."""
        amended = with_hashes(Sight.of(self._log.writer), read_plan(plan))
        if series := amended.series or self.plan.series:
            raise Refused(f"{series} is a series, which is never amended: each change gets a run of its own")
        if self.stage == "preregistered" and self.matches(amended):
            raise Refused(f"{self.name}: the plan has not changed")
        hidden: list[PrivateText] = []
        signed = self._log.to_sign(amended, hidden)
        self._log.append(e.Amended(plan=signed, reason=_stated(reason, "reason")), hidden)

    def restore(self, plan: PlanSource) -> None:
        """Puts a private plan's texts back into a store that lost them. Another plan raises `Refused`."""
        if self.plan.private:
            if (written := self._as_recorded(plan)) is None:
                raise Refused(f"{self.name} was preregistered with another plan")
            note_restored(self._log, "plan", texts_of_the_plan(self._log, written) or [])

    def annotate(self, note: str) -> None:
        """Adds a public note, at any stage."""
        self._log.append(e.NoteAdded(note=_stated(note, "note")))

    def withdraw(self, reason: str) -> None:
        """Gives the experiment up before its run. It stays on the ledger, with the public reason."""
        self._liveness.close_if_dead()
        self._log.append(e.Withdrawn(reason=_stated(reason, "reason")))

    def record_data(self, data: DataSource) -> None:
        """Records the questions with no freeze, or puts them back into a store that lost them.

        It does nothing if they are recorded and stored. After the freeze, other questions raise `Refused`.
        """
        dataset, plan, state = as_dataset(data), self.plan, self._log.progress
        is_settled = state.freeze_seq is not None or state.claimed_by is not None
        if state.data_seq is not None:
            recorded = self._log.read(state.data_seq, e.DataRecorded)
            is_public = not isinstance(recorded.questions[0].text[0], Private)
            is_current = is_settled or recorded.clusters is not None
            try:
                if (
                    is_public == plan.publish_texts
                    and is_current
                    and read_data(self._log, state.data_seq) == dataset
                ):
                    return None
            except TextsLost:
                if is_settled:
                    return restore_data(self._log, dataset)
        if state.freeze_seq is not None:
            raise Refused(f"{self.name} was frozen with other data")
        require_usable(plan, dataset)
        require_tags(plan, dataset)
        require_named(Sight.of(self._log.writer), plan, dataset, self.folder)
        record_data(self._log, dataset, public=plan.publish_texts)

    def enqueue(self) -> None:
        """Makes it a request that waits for a worker. Raises `Refused` if the plan runs commands."""
        if designs.commands_of(self.plan):
            raise Refused(
                f"{self.name} has a command arm or grader, and the queue's workers never run commands"
            )
        self._log.append(e.Queued())

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """Takes a request for this worker, and gives False if it cannot be had.

        The request returns to the queue if no run starts in the block.
        """
        with self._liveness.claim() as claimed:
            yield claimed

    @contextmanager
    def preflight(self, *, server: Monitor | str | None = None) -> Iterator[Preflight]:
        """Opens a `Preflight`, in which to test the server before the run.

        A `LedgerError` raised in the block is recorded as the failure, and bars the freeze and the run.
        After the freeze, a `server` that is given must be the frozen one.
        """
        require_not_run(self._log)
        if server and self.stage == "frozen":
            config = starting.with_frozen_code(self._log, self._equip(server=server))
            identify = starting.identifier(self._log, config)
            starting.require_as_frozen(self._log, identify())
        with self._liveness.alone(), preflight(self._log, self.plan) as probes:
            yield probes

    def freeze(
        self,
        data: DataSource | None = None,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        """Fixes the plan, questions, model, server and code. The run is refused if any then differs.

        Args:
            data: `Question`s, or pairs of text and expected answer. By default those already recorded.
            server: The server's URL, or a `Monitor`. A plan on vLLM needs it.
            code: The files or folders of your agents. By default the running script. Your own modules
                that they import are frozen too.
            grader: For a plan with `grader = "own"`: a function of the answer and the expected answer.
                It returns True, False, or a score from 0 to 1.
            notes: Public sentences to record with the freeze.

        Example:
            from ledger_core import Ledger, read_questions

            with Ledger() as ledger:
                experiment = ledger.preregister("plan.toml")
                experiment.freeze(read_questions("questions.csv"), code=["agents.py"])
        """
        require_not_run(self._log)
        config = self._equip(server=server, code=code, grader=grader)
        self._liveness.close_if_dead()
        was_lost = self.stage == "frozen" and not self._has_its_data()
        # Data recorded earlier is recorded anew if an amendment has changed whether it is public.
        if (data := self.data if data is None else data) is not None:
            self.record_data(data)
        if not was_lost:
            freeze(self._log, config, notes)

    @contextmanager
    def run(
        self,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
        judge_server: str | None = None,
        allow_commands: bool = False,
    ) -> Iterator[Run]:
        """Starts the experiment's one run, and gives its `Run`. The run ends with the `with` block.

        An exception in the block, Ctrl-C included, pauses the run and is raised again.

        Args:
            server: As for `freeze`.
            code: As for `freeze`.
            grader: As for `freeze`. These three default to what this object's `freeze` was given, so
                only a later process must give them again.
            judge_server: The judge's URL, if it is not on the arms' server.
            allow_commands: Lets the plan run its commands, grading script or Inspect task.

        Raises:
            Refused: It is not frozen, has had its run, or is not as it was frozen.
            Paused: The run stopped for now, as on an outage or at its budget. `resume` goes on.
        """
        require_not_run(self._log)
        if self.stage != "frozen":
            raise Refused(f"{self.name} is {self.stage}: only a frozen experiment can run")
        require_allowed(self.plan, allow_commands)
        with starting.first_session(
            self._log, self._equip(server=server, code=code, grader=grader, judge_server=judge_server)
        ) as run:
            yield run

    @contextmanager
    def resume(
        self,
        *,
        server: Monitor | str | None = None,
        code: CodePaths | None = None,
        grader: OwnGrader | None = None,
        judge_server: str | None = None,
        allow_commands: bool = False,
        budget: float | None = None,
    ) -> Iterator[Run]:
        """Goes on with a run that was paused or crashed. Its `Run` asks only what is left.

        It takes the arguments of `run`. `budget` replaces the plan's, and covers the whole run.

        Example:
            from ledger_core import Ledger, Paused, read_questions
            from openai import OpenAI

            from agents import agents_for

            with Ledger() as ledger:
                experiment = ledger.preregister("plan.toml")
                experiment.freeze(read_questions("questions.csv"))
                try:
                    with experiment.run() as run:
                        run.pause("the GPU is needed elsewhere")
                except Paused as pause:
                    print(pause)
                with experiment.resume() as run:
                    run.compare(agents_for(OpenAI(http_client=run.client())))
                print(experiment.conclude())
        """
        require_allowed(self.plan, allow_commands)
        if budget is not None and not 0 <= budget < 10**18:
            raise BadInput("the budget must be a number such as 25: not negative, at most 18 digits")
        config = self._equip(server=server, code=code, grader=grader, judge_server=judge_server)
        with starting.later_session(
            self._log, config, None if budget is None else Fraction(str(budget))
        ) as run:
            yield run

    def abandon(self) -> Findings:
        """Ends for good a run that is paused, or whose process died, and applies the rule to what it has."""
        with self._liveness.alone():
            if self.stage == "paused":
                self._log.append(e.RunEnded(fault=None, identity=None))
            elif self.stage != "ended":
                raise Refused(f"{self.name} is {self.stage}: only a paused run can be abandoned")
        return self.analyse()

    def analyse(self) -> Findings:
        """Applies the rule to a run that has ended, and records the findings. `conclude` calls it.

        Raises `Refused` for a paused run: `resume` it, or `abandon` it.
        """
        self._liveness.close_if_dead()
        if self.stage == "paused":
            folder = shlex.quote(str(self._log.writer.folder))
            raise Refused(
                f"{self.name} is paused, so it cannot be analysed yet.\n"
                f"To go on: experiment.resume(), or science-engine resume {self.name} --ledger {folder}\n"
                f"To end it for good: experiment.abandon(), or science-engine abandon {self.name} {folder}"
            )
        if self.stage != "ended":
            raise Refused(f"{self.name} is {self.stage}: a run is analysed once, after it has ended")
        fold = starting.new_fold(self._log)
        for seq, data in starting.run_so_far(self._log):
            fold.apply(seq, data)
        findings = fold.findings(to_author)
        self._log.append(e.Analysed(findings=findings))
        return findings

    def audit(self) -> Verdict:
        """Has a separate process audit the published events, and signs its receipt. `conclude` calls it."""
        self._log.writer.publish()
        verdict, last_read = audit_in_a_subprocess(self._log.writer.folder, self.name)
        sign_audit(self._log, vars(verdict), last_read)
        return verdict

    def conclude(self) -> Verdict:
        """Does whatever is left after the run, the analysis and then the audit, and returns the result.

        It may be called again. Raises `Refused` for a paused run: `resume` it, or `abandon` it.
        """
        if self.stage == "audited":
            return audit_in_a_subprocess(self._log.writer.folder, self.name)[0]
        if self.stage != "analysed":
            self.analyse()
        return self.audit()

    def record_replay(self, receipt: e.Replayed) -> int:
        """Signs a replay's receipt with an auditor's key. Returns its event's number on the ledger."""
        return self._log.append(receipt).seq

    def disclose(self) -> int:
        """Publishes the private texts, which cannot be undone. Returns how many."""
        return disclose(self._log)

    @property
    def _plan_folder(self) -> PlanFolder:
        return PlanFolder(self.hash, self._log.writer.locator.mirror.path)

    def _as_its_own(self, plan: PlanSource) -> Plan:
        """A series' file has the series' name, and each run has another."""
        written = read_plan(plan)
        is_of_its_series = written.series and written.series == self.plan.series
        return written.model_copy(update={"name": self.name}) if is_of_its_series else written

    def _as_recorded(self, plan: PlanSource) -> Plan | None:
        """With its private texts. None if it is another plan."""
        written, recorded = with_hashes(Sight.of(self._log.writer), self._as_its_own(plan)), self.plan
        for each in readings_of(written, recorded, self._log.progress.plan_version):
            if recorded.private and texts_of_the_plan(self._log, each) is not None:
                return each
            if each.model_dump() == recorded.model_dump():
                return each
        return None

    def _has_its_data(self) -> bool:
        with suppress(TextsLost):
            return self.data is not None
        return False

    def _equip(self, **given: Any) -> RunConfig:
        if stand_ins(self.plan):
            raise self._log.texts_lost()
        found = self._plan_folder.find()
        given |= {"folder": found.folder, "former_folders": found.former}
        self._config = self._config.updated(**given).connected(self.plan)
        return self._config


def _stated(text: str, what: str) -> str:
    if not text.strip():
        raise BadInput(f"the {what} must not be empty")
    require_no_credential(text, f"the {what}")
    return text
