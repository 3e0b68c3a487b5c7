"""Rows, the files that they make, and questions drawn from them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ledger_core import DataFile, Question
from runner.specialists.draws import Draws


class Row(NamedTuple):
    name: str
    value: str


def content_of(rows: Sequence[Row]) -> str:
    return "\n".join(f"{name}, {value}" for name, value in rows)


def data_file(name: str, rows: Sequence[Row]) -> DataFile:
    return DataFile(name=name, content=content_of(rows), rows=len(rows))


def asking_for(names: Sequence[str]) -> str:
    quoted = " and ".join(f'"{name}"' for name in names)
    return f"What is the value of {quoted}?" if len(names) == 1 else f"What are the values of {quoted}?"


def draw_questions(
    files: Sequence[Sequence[Row]], count: int, two_file_share: str, seed: int
) -> list[Question]:
    """Every file is as likely as any other, whatever its size. The share is exact, rounded half up."""
    draws = Draws(seed, "questions")
    two_file = int(Fraction(two_file_share) * count + Fraction(1, 2)) if len(files) > 1 else 0
    decks = [draws.dealt(rows) for rows in files]
    questions = []
    for needs_two in draws.shuffled(number < two_file for number in range(count)):
        positions = [draws.below(len(files))]
        if needs_two:
            positions.append((positions[0] + 1 + draws.below(len(files) - 1)) % len(files))
        names, values = zip(*(next(decks[position]) for position in positions), strict=True)
        questions.append(Question(asking_for(names), "\n".join(values), tuple(positions)))
    return questions
