"""Prepares a plan of prompt, command or Inspect arms: its questions, and a trial before the freeze."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ledger_core import BadInput, Dataset, Experiment, Ledger, Plan, Refused, questions_of
from ledger_core.inputs.project import is_hidden
from ledger_core.inputs.system_file import system_path
from ledger_core.reading.so_far import own_rehearsal
from ledger_core.rules.data import clusters_of, plain
from ledger_core.terminal import say
from ledger_core.wording.outlook import Outlook
from runner import bill, refusals, steps
from runner.steps import Reached, Setting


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
            path = system_path(arm, folder)
            if not path.is_relative_to(folder) or is_hidden(str(path.relative_to(folder))):
                raise Refused(
                    f"{arm.name} would send {path} to the server, and that is hidden or outside the plan's "
                    "folder. Move it there, or give --allow-commands if you trust the plan"
                )

    def check(self) -> None:
        questions = self._real.questions
        if experiment := steps.registered(self.ledger, self.plan):
            refusals.require_same_data(experiment, self._real)
        rehearsal = own_rehearsal(self.plan, self.ledger.folder)
        outlook = Outlook(
            self.plan,
            len(questions),
            clusters_of(questions),
            rehearsal=rehearsal,
            attempt=refusals.attempt(self.ledger.folder, self.plan, self._real, self.file),
            tags=[question.tags for question in questions],
        )
        say(bill.calls(self.plan, len(questions)))
        say(bill.likely_bill(self.plan, questions, self.file.parent, len(questions), rehearsal))
        say(*outlook.power_lines(), *outlook.warnings())

    def frozen(self, server: Reached, *, to_run: bool) -> Experiment:
        experiment, data = steps.registered(self.ledger, self.plan), self._real
        plan = self.plan
        if experiment is None or experiment.stage != "paused":
            judge, commands = self.setting.judge_url, self.setting.allow_commands
            tried = self.ledger.trial(
                self.file, data, server=server, judge_server=judge, allow_commands=commands
            )
            plan = plan.model_copy(update={"server": tried.server})
            say("Each arm answered a trial question.")
        experiment = steps.preregistered(self.ledger, plan, data)
        experiment.folder = self.file.parent
        if experiment.stage == "preregistered":
            experiment.freeze(data, server=server)
            say(f"Frozen: {experiment.name}.")
        return experiment

    def for_rehearsal(self, questions: Path | None) -> Callable[[Reached], Dataset]:
        if questions is None:
            raise BadInput("a rehearsal needs other questions than the plan's own: give --questions FILE")
        data, real = self._data(questions.resolve()), {plain(each.identity) for each in self._real.questions}
        if shared := sum(plain(each.identity) in real for each in data.questions):
            raise Refused(
                f"{questions}: {shared:,} of these questions are the plan's own: rehearse on others"
            )
        return lambda _: data

    @cached_property
    def _real(self) -> Dataset:
        return Dataset(self.setting.questions) if self.setting.questions else self._data()

    def _data(self, instead: Path | None = None) -> Dataset:
        allowed = self.setting.allow_commands
        questions = questions_of(self.plan, self.file.parent, allow_commands=allowed, instead=instead)
        if questions is None:
            raise BadInput(
                f'{self.file}: data: name the questions, as data = {{ questions_file = "questions.csv" }}'
            )
        return Dataset(questions)
