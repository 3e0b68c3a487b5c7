"""A plan's file with all that it names, as they now stand, and how they differ from an experiment's."""

import hashlib
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import orjson

from ledger_core import designs
from ledger_core.errors import BadInput
from ledger_core.recording.agents.code import Standing
from ledger_core.recording.agents.listings import noted, unsealed
from ledger_core.recording.config import RunConfig
from ledger_core.recording.data import is_recorded
from ledger_core.recording.log import Log
from ledger_core.recording.plans import questions_of, read_plan
from ledger_core.release import RELEASE
from ledger_core.rules.data import Dataset
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.contract import authors_items, code_items


class Checkout:
    """A plan's file with all that it names, as they now stand. It asks no server, and loads no model.

    An Inspect task needs `allow_commands`, since it must be run to learn its questions.

    Attributes:
        file: The plan's path.
        plan: Its `Plan`.
        questions: Its `Question`s.
    """

    def __init__(self, plan_file: Path | str, *, allow_commands: bool = False) -> None:
        self.file, self.plan = Path(plan_file), read_plan(plan_file)
        self._folder = self.file.resolve().parent
        self._code_by_release: dict[str, dict[str, str]] = {}
        if self.plan.inspect_task:
            designs.require_allowed(self.plan, allow_commands)
        asked = questions_of(self.plan, self._folder, allow_commands=allow_commands)
        if asked is None and self.plan.corpus is None:
            raise BadInput(
                f"{self.file}: data: a series and --require need questions that the plan alone settles: "
                'prompt or command arms with data = { questions_file = "questions.csv" }, or a [corpus]'
            )
        self.questions = asked or []

    def afresh(self) -> "Checkout":
        """The same checkout, read again. An Inspect task is not loaded again: an edit shows in its files."""
        if not self.plan.inspect_task:
            return Checkout(self.file)
        again = copy(self)
        again.plan, again._code_by_release = read_plan(self.file), {}  # noqa: SLF001
        return again

    @property
    def digest(self) -> bytes:
        """Of its contents. List prices are none of them."""
        own_prices = [price for price in self.plan.prices if not price.source]
        plan = self.plan.model_copy(update={"prices": own_prices}).model_dump(exclude_defaults=True)
        questions = [
            (each.recorded_text, each.targets, each.id, each.tags, each.cluster) for each in self.questions
        ]
        contents = [plan, questions, self._code(RELEASE)]
        return hashlib.sha256(orjson.dumps(contents, option=orjson.OPT_SORT_KEYS)).digest()

    def changes_in_the_data(self, log: Log) -> Iterator[str]:
        if self.questions and log.progress.data_seq and not is_recorded(log, Dataset(self.questions)):
            file = self.plan.inspect_task or (self.plan.data and self.plan.data.questions_file)
            yield f"the questions{f' in {file}' if file else ''} have changed"

    def changes_in_the_code(self, log: Log) -> Iterator[str]:
        """From what the run ended with, since a set-up that failed may have been mended."""
        state = log.progress
        if state.freeze_seq is None:
            return
        frozen = log.read(state.freeze_seq, e.Frozen)
        identity = frozen.identity
        for event in log.events(state.freeze_seq):
            if event.type == e.RunResumed.TYPE and isinstance(resumed := parse(event), e.RunResumed):
                identity = resumed.identity
        then, now = code_items(authors_items(identity, designs.of(self.plan))), self._code(frozen.release)
        listings = unsealed(
            frozen.listings, log.secret("listings", log.writer.event(state.freeze_seq).signer)
        )
        for item in (each for each in sorted(then | now) if then.get(each) != now.get(each)):
            was, listing = listings.get(then.get(item, "")) or noted(then.get(item)), noted(now.get(item))
            if was and listing and (changed := was.changes_in(listing.files)):
                yield from (f"{each}, in the {item}" for each in changed)
            else:
                yield f"{self._named(item)} {'has changed' if item in now else 'is gone'}"

    def _code(self, release: str) -> dict[str, str]:
        """As a freeze by this release would take it now, with any file that has appeared."""
        if release not in self._code_by_release:
            afresh = Standing(release, (), may_be_mended=True)
            config = RunConfig(folder=self._folder).with_code(self.plan, lambda: [self.questions], afresh)
            self._code_by_release[release] = code_items(config.identifier(self.plan)())
        return self._code_by_release[release]

    def _named(self, item: str) -> str:
        for arm in self.plan.arms:
            if arm.system_file and item in designs.of(self.plan)[arm.name].frozen_files(arm, self._folder):
                return f"{arm.system_file}{f' in {arm.git_ref}' if arm.git_ref else ''}, the {item},"
        return f"the {item}"
