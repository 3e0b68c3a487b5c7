"""Takes a plan of prompt and command arms through whichever steps are left."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, Refused, Run, questions_of
from ledger_core.experiment.data import clusters_of, plain
from ledger_core.experiment.dry_check import Outlook
from ledger_core.experiment.figures import counted
from ledger_core.terminal import say
from runner import refusals, steps
from runner.servers.base import Server
from runner.steps import Setting

USUAL_CONCURRENCY = 4


@dataclass(frozen=True)
class PromptsPlan:
    ledger: Ledger
    plan: Plan
    file: Path
    setting: Setting

    def __post_init__(self) -> None:
        """A plan is data that strangers pass around, and a system prompt is sent out and may be published."""
        folder = self.file.resolve().parent
        for arm in () if self.setting.allow_commands else self.plan.arms:
            path = (folder / (arm.system_file or "")).resolve()
            if not path.is_relative_to(folder) or any(
                part[0] == "." for part in path.relative_to(folder).parts
            ):
                raise Refused(
                    f"{arm.name} would send {path} to the server, and that is hidden or outside the plan's "
                    "folder. Move it there, or give --allow-commands if you trust the plan"
                )

    def freeze(self) -> None:
        data = self._checked_data()
        with _server(self.ledger, self.plan, self.setting) as server:
            self._frozen(data, server)

    def run(self) -> None:
        data = self._checked_data()
        with _server(self.ledger, self.plan, self.setting) as server:
            steps.sit(self._frozen(data, server), server, self.setting, _compare)

    def rehearse(self, questions: Path | None) -> None:
        if questions is None:
            raise BadInput("a rehearsal needs other questions than the plan's own: give --questions FILE")
        data, real = self._data(questions.resolve()), {plain(each.text) for each in self._data().questions}
        if shared := sum(plain(each.text) in real for each in data.questions):
            raise Refused(
                f"{questions}: {shared:,} of these questions are the plan's own: rehearse on others"
            )
        judge, commands = self.setting.judge_url, self.setting.allow_commands
        with (
            _server(self.ledger, self.plan, self.setting) as server,
            self.ledger.rehearse(
                self.file, data, server=server, judge_server=judge, allow_commands=commands
            ) as run,
            steps.totals_shown(run),
        ):
            _compare(run)
        if run.fault:
            raise Refused(f"the rehearsal broke: {run.fault}")

    def _data(self, instead: Path | None = None) -> Dataset:
        plan = self.plan
        if instead and plan.data:
            plan = plan.model_copy(
                update={"data": plan.data.model_copy(update={"questions_file": str(instead)})}
            )
        if (questions := questions_of(plan, self.file.parent)) is None:
            raise BadInput(
                f'{self.file}: data: name the questions, as data = {{ questions_file = "questions.csv" }}'
            )
        return Dataset(questions)

    def _checked_data(self) -> Dataset:
        data = self._data()
        refusals.require_fit_data(self.ledger, self.plan, data)
        outlook = Outlook(self.plan, len(data.questions), clusters_of(data.questions))
        say("\n".join([_calls(self.plan, len(data.questions)), *outlook.power_lines(), *outlook.warnings()]))
        return data

    def _frozen(self, data: Dataset, server: Server | str | None) -> Experiment:
        experiment = steps.registered(self.ledger, self.plan)
        if experiment is None or experiment.stage != "paused":
            judge, commands = self.setting.judge_url, self.setting.allow_commands
            self.ledger.trial(self.file, data, server=server, judge_server=judge, allow_commands=commands)
            say("Each arm answered a trial question.")
        experiment = steps.preregistered(self.ledger, self.plan, data)
        experiment.folder = self.file.parent
        if experiment.stage == "preregistered":
            experiment.freeze(data, server=server)
            say(f"Frozen: {experiment.name}.")
        return experiment


def resume(ledger: Ledger, experiment: Experiment, setting: Setting) -> None:
    with _server(ledger, experiment.plan, setting) as server:
        steps.sit(experiment, server, setting, _compare)


@contextmanager
def _server(ledger: Ledger, plan: Plan, setting: Setting) -> Iterator[Server | str | None]:
    """For a provider, only its address; or None, for the one that its SDK would use."""
    if plan.server.kind != "other":
        with setting.server(ledger, plan) as server:
            yield server
    elif setting.attestation:
        raise BadInput('--attestation describes a vLLM, and the plan says server.kind = "other"')
    else:
        yield setting.url


def _compare(run: Run) -> None:
    # The embedded model answers one call at a time, and a wait for it would count as the arm's time.
    run.compare(
        threads=1 if run.plan.server.kind == "embedded" else run.plan.run.concurrency or USUAL_CONCURRENCY
    )


def _calls(plan: Plan, questions: int) -> str:
    answers = questions * plan.samples * len(plan.arms)
    samples = f" × {plan.samples} samples" if plan.samples > 1 else ""
    at_least = "" if all(arm.kind == "prompt" for arm in plan.arms) else "at least "
    judged = f", and {answers:,} more to the judge" if plan.judge else ""
    shape = f"{counted(questions, 'question')}{samples} × {len(plan.arms)} arms"
    return f"{plan.name}: {shape} make {at_least}{counted(answers, 'call')}{judged}."
