"""The data that a plan describes: for its run, or for a rehearsal."""

import secrets
from dataclasses import replace
from pathlib import Path

from ledger_core import BadInput, Dataset, Plan
from ledger_core.designs.specialists.generator import CountTokens, generate
from ledger_core.designs.specialists.pasted import what_was_read
from ledger_core.designs.specialists.questions import draw_questions
from runner.specialists.own_data import SEEDS, OwnFiles

LOWEST_REHEARSAL_SEED = 1_000_000
"""People choose small seeds, and a rehearsal must not preview a later experiment."""


class PlanData:
    """Reads the user's files at once, so that a mistake in them shows before any model loads."""

    def __init__(self, plan: Plan, plan_folder: Path, recorded_seed: int | None = None) -> None:
        self._plan = plan
        self._own: OwnFiles | None = None
        self.ready: Dataset | None = None
        """None if it cannot be made without the model's tokenizer."""
        self.read: list[str] = []
        """For the user to check."""
        if plan.data is not None:
            if plan.data.files is None:
                raise BadInput(f"{plan.name}: data.files: give the path of your files")
            self._own = OwnFiles(path := plan_folder / Path(plan.data.files).expanduser())
            self.read = what_was_read(path, self._own.files)
            if plan.data.questions_file is not None:
                self.ready = self._own.asked(
                    plan_folder / Path(plan.data.questions_file).expanduser(),
                    plan.data.columns.model_dump(exclude_none=True),
                    plan.data.ignore,
                )
            else:
                assert plan.data.questions and plan.data.two_file_share  # `files` brings their defaults.
                seed = recorded_seed if plan.data.seed is None else plan.data.seed
                self.ready = self._own.drawn(plan.data.questions, plan.data.two_file_share, seed)
        elif plan.corpus is not None and plan.corpus.rows:
            self.ready = generate(plan.corpus, len)

    def for_run(self, count_tokens: CountTokens) -> Dataset:
        if self.ready is not None:
            return self.ready
        assert self._plan.corpus is not None
        return generate(self._plan.corpus, count_tokens)

    def for_rehearsal(self, count_tokens: CountTokens) -> Dataset:
        corpus = self._plan.corpus
        if corpus is not None:
            return generate(corpus.model_copy(update={"seed": _seed_other_than(corpus.seed)}), count_tokens)
        assert self._own is not None and self.ready is not None
        return _other_questions(self._own, self.ready)


def _seed_other_than(taken: int | None) -> int:
    while (seed := LOWEST_REHEARSAL_SEED + secrets.randbelow(SEEDS - LOWEST_REHEARSAL_SEED)) == taken:
        continue
    return seed


def _other_questions(own: OwnFiles, real: Dataset) -> Dataset:
    """Drawn from the rows that no real question quotes."""
    asked = {entry.name for question in real.questions for entry in own.catalogue.quoted_in(question.text)}
    spare = {
        n: unasked for n, rows in enumerate(own.rows) if (unasked := [r for r in rows if r.name not in asked])
    }
    if not spare:
        raise BadInput("the plan's questions quote every row, which leaves none to rehearse on: ask fewer")
    count, seed, positions = len(real.questions), _seed_other_than(real.seed), list(spare)
    share = f"{sum(len(question.files) == 2 for question in real.questions)}/{count}"
    drawn = draw_questions(list(spare.values()), count, share, seed)
    questions = [replace(each, files=tuple(positions[n] for n in each.files)) for each in drawn]
    return Dataset(questions, real.files, seed)
