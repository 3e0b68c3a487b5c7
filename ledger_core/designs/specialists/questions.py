"""Rows, the files that they make, and questions drawn from them."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from ledger_core.designs.specialists.draws import Draws
from ledger_core.rules.data import DataFile, Question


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


Routing = Callable[[Draws, int, Sequence[bool]], Iterator[list[int]]]
"""From the count of files, and whether each question needs two of them, to each question's files."""


def by_chance(draws: Draws, files: int, needs_two: Sequence[bool]) -> Iterator[list[int]]:
    for two in needs_two:
        first = draws.below(files)
        yield [first, (first + 1 + draws.below(files - 1)) % files] if two else [first]


def in_turns(draws: Draws, files: int, needs_two: Sequence[bool]) -> Iterator[list[int]]:
    """No file again until every one has had its turn, so none runs out of rows before the others."""
    waiting: list[int] = []
    for two in needs_two:
        positions: list[int] = []
        while len(positions) < 1 + two:
            waiting = waiting or draws.shuffled(range(files))
            positions.append(next(file for file in waiting if file not in positions))
            waiting.remove(positions[-1])
        yield positions


def draw_questions(
    files: Sequence[Sequence[Row]], count: int, two_file_share: str, seed: int, routing: Routing = by_chance
) -> list[Question]:
    """Every file is as likely as any other, whatever its size. The share is exact, rounded half up."""
    draws = Draws(seed, "questions")
    two_file = int(Fraction(two_file_share) * count + Fraction(1, 2)) if len(files) > 1 else 0
    decks = [draws.dealt(rows) for rows in files]
    questions = []
    needs_two = draws.shuffled(number < two_file for number in range(count))
    for positions in routing(draws, len(files), needs_two):
        names, values = zip(*(next(decks[position]) for position in positions), strict=True)
        questions.append(Question(asking_for(names), "\n".join(values), tuple(positions)))
    return questions
