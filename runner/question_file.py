"""A table of the user's own questions and answers, as a spreadsheet saves it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ledger_core import BadInput

MOST_BYTES = 20_000_000
_QUESTION = re.compile(r"questions?", re.IGNORECASE)
_ANSWER = re.compile(r"(answers?|expected|expected[ _]answers?)[ _]?[0-9]*", re.IGNORECASE)


class WrittenQuestion(NamedTuple):
    text: str
    answer: str
    """A line for each part."""
    place: str


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]

    def columns(self, title: re.Pattern[str]) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if title.fullmatch(cell)]


def read_questions(path: Path) -> list[WrittenQuestion]:
    lines = io.StringIO(_text_of(path), newline=None).readlines()
    header = _header(lines, path)
    question, answers = header.columns(_QUESTION)[0], header.columns(_ANSWER)
    questions = []
    for number, cells in _rows(lines, header, path):
        place = f"{path}, line {number}"
        if any(cells[len(header.cells) :]):
            raise BadInput(
                f"{place}: more cells than the header has. Put quotes round a text that holds a separator."
            )
        cells += [""] * len(header.cells)
        answer = "\n".join(cells[column] for column in answers if cells[column])
        if not (cells[question] and answer):
            raise BadInput(f"{place}: this row has no {'answer' if cells[question] else 'question'}")
        questions.append(WrittenQuestion(cells[question], answer, place))
    if not questions:
        raise BadInput(f"{path}, line {header.line}: there is no question under the header")
    return questions


def _header(lines: list[str], path: Path) -> _Header:
    for number, line in enumerate(lines[:20], 1):
        for separator in ",;\t":
            header = _Header(
                number, separator, [cell.strip().strip('"').strip() for cell in line.split(separator)]
            )
            while header.cells and not header.cells[-1]:
                header.cells.pop()
            if len(header.columns(_QUESTION)) == 1 and header.columns(_ANSWER):
                return header
    raise BadInput(f"{path}, line 1: start the table with the header `question,answer`")


def _rows(lines: list[str], header: _Header, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[header.line :], delimiter=header.separator, skipinitialspace=True, strict=True)
    number = header.line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells[: len(header.cells)] != header.cells:
                yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{path}, line {number}: {error}. "
            'A cell that starts with " must end with one, and write "" for each inside.'
        ) from None


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise BadInput(f"{path}: is over the limit of {MOST_BYTES // 1_000_000} MB")
        return raw.decode(
            "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: is not UTF-8. Save the file as UTF-8 CSV.") from None
