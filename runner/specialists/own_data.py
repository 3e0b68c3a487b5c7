"""The user's own files, with their own questions or drawn ones."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ledger_core import BadInput, Dataset, Question, read_files
from ledger_core.designs.specialists.catalogue import Catalogue, Entry
from ledger_core.designs.specialists.pasted import require_distinct_names
from ledger_core.designs.specialists.questions import Row, data_file, draw_questions
from ledger_core.inputs.questions import placed_questions

SEEDS = 2**53
"""A private seed must be too many to try."""


class OwnFiles:
    def __init__(self, path: Path) -> None:
        self.files = read_files(path)
        require_distinct_names(self.files)
        self.rows = [[Row(row.name, row.value) for row in file.rows] for file in self.files]
        self._data_files = [
            data_file(file.name, rows) for file, rows in zip(self.files, self.rows, strict=True)
        ]

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(Entry(row.name, position) for position, rows in enumerate(self.rows) for row in rows)

    def asked(
        self,
        questions_file: Path,
        columns: Mapping[str, str | int] | None = None,
        ignore: Sequence[str | int] = (),
    ) -> Dataset:
        questions = placed_questions(questions_file, columns, ignore=ignore)
        return self.with_questions([self._routed(question, place) for place, question in questions])

    def drawn(self, count: int, two_file_share: str, seed: int | None) -> Dataset:
        seed = secrets.randbelow(SEEDS) if seed is None else seed
        return self.with_questions(draw_questions(self.rows, count, two_file_share, seed), seed)

    def with_questions(self, questions: Sequence[Question], seed: int | None = None) -> Dataset:
        return Dataset(questions, self._data_files, seed)

    def place_of(self, position: int) -> str:
        file = self.files[position]
        return f'the file "{file.name}" ({file.source}, from line {file.rows[0].line})'

    def _routed(self, question: Question, place: str) -> Question:
        positions = tuple(dict.fromkeys(entry.file for entry in self.catalogue.quoted_in(question.text)))
        if not positions:
            raise BadInput(
                f"{place}: this question quotes no name that the files hold, so no agent could be "
                "given a file for it. Spell a name as its row does."
            )
        if len(positions) > 2:
            names = ", ".join(f'"{self.files[position].name}"' for position in positions)
            raise BadInput(
                f"{place}: this question quotes names from {len(positions)} files ({names}), and a "
                "question may need two at most. If some are only ordinary words, "
                "put the real names in double quotes."
            )
        return replace(question, files=positions)
