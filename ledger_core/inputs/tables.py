"""A table as people save it, in any format: its header, and the filled rows under that."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.inputs import formats
from ledger_core.inputs.formats import MOST_CELLS, MOST_CHARACTERS_IN_A_CELL, NotText, Row, listed
from ledger_core.inputs.stray_quotes import ditto_line, joined_row
from ledger_core.inputs.text import read_text, require_size

DELIMITED = (".csv", ".tsv")
_JSON = (".json", ".jsonl", ".ndjson")
_EXCEL = (".xlsx", ".xlsm")
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".feather", ".arrow")
SUFFIXES = (*DELIMITED, *_JSON, *_EXCEL, ".parquet", ".gz", *_UNREADABLE)
QUOTED_CELL = re.compile(r'(^|[\t;,]) *+"(?:[^"]++|"")*+"', re.MULTILINE)
TOTALS = ("total", "totals", "grand total")

_MOST_TITLES = 20
_SEPARATORS = "\t;,|"
_WRAPPING = re.compile(r"sep=.?|```\w*")

Recogniser = Callable[[Sequence[str]], int]
"""How many of the columns that a reader wants these cells name."""


@dataclass(frozen=True)
class Table:
    source: str
    unit: str
    """What rows are counted in: line, row or item."""
    rows: Sequence[Row]
    header: Row | None = None
    titles: Sequence[Row] = ()
    """What stands above the header."""

    @property
    def is_typed(self) -> bool:
        """JSON and Parquet name their columns, and tell a list from a text that looks like one."""
        return self.header is not None and self.header.number == 0

    def place(self, row: Row) -> str:
        return f"{self.source}, {self.unit} {row.number}" if row.number else self.source

    def text(self, row: Row, column: int) -> str:
        if isinstance(cell := cell_at(row, column), NotText):
            name = listed([cell_at(self.header, column)]) if self.header else column + 1
            raise self.mistake(row, f"column {name} holds {cell}.")
        return cell

    def value(self, row: Row, column: int) -> Any:
        """Its text, or the list, object or bytes that it holds."""
        cell = cell_at(row, column)
        return cell.value if isinstance(cell, NotText) and cell.value is not None else self.text(row, column)

    @contextmanager
    def at(self, row: Row) -> Iterator[None]:
        """Gives its place to a refusal that has none."""
        try:
            yield
        except BadInput as error:
            raise BadInput(f"{self.place(row)}: {error}") from None
        except UnicodeEncodeError:
            raise BadInput(f"{self.place(row)}: a text or a file's name is not valid Unicode") from None

    def mistake(self, row: Row, what: str) -> BadInput:
        columns = f" The columns are {listed(filled(self.header))}." if self.header else ""
        return BadInput(f"{self.place(row)}: {what}{columns}")

    def headed(self, position: int) -> "Table":
        """With that row as its header. Files that were joined repeat it."""
        header = self.rows[position]
        names = filled(header)
        rows = [row for row in self.rows[position + 1 :] if filled(row) != names]
        table = Table(self.source, self.unit, rows, header, self.rows[:position])
        width, last = len(header.cells), len(names) - 1
        # Where the last column may be empty, a stray separator can push a cell into it, and no further.
        can_hide = self.unit == "line" and any(len(r.cells) == width and not r.cells[last] for r in rows)
        for row in rows:
            if any(row.cells[last + 1 :]) or (can_hide and len(row.cells) > width and row.cells[last]):
                advice = " Put quotes round a text that holds a separator." * (self.unit == "line")
                raise table.mistake(row, f"more cells than the header has.{advice}")
        return table


def cell_at(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def filled(row: Row) -> list[str]:
    """Its cells, up to the last that holds anything."""
    end = len(row.cells)
    while end and not row.cells[end - 1]:
        end -= 1
    return row.cells[:end]


def read_table(path: Path, most_bytes: int, recognise: Recogniser, *, by_number: bool = False) -> Table:
    """A suffix that names no other format means delimited text. Read `by_number`, it needs no header."""
    suffix = _format_of(path)
    if suffix in _UNREADABLE:
        raise BadInput(f"{path}: a {suffix} file cannot be read. Save it as .xlsx or .csv.")
    if _is_gzipped(path) and suffix in (*_EXCEL, ".parquet"):
        raise BadInput(f"{path}: only CSV, TSV, JSON and JSON Lines are read from .gz. Unpack it.")
    if suffix in _EXCEL:
        unit, rows = "row", formats.excel_rows(path, most_bytes)
    elif suffix == ".parquet":
        unit, rows = "row", formats.parquet_rows(path, most_bytes)
    elif suffix in _JSON:
        unit, rows = formats.json_rows(plain_text(path, most_bytes), path, suffix)
    else:
        return _delimited_table(path, most_bytes, recognise, by_number)
    return table_of(str(path), unit, rows, most_bytes, recognise)


def is_json(path: Path) -> bool:
    return _format_of(path) in _JSON


def has_pasted_pictures(path: Path) -> bool:
    return _format_of(path) in _EXCEL and formats.holds_pictures(path)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _format_of(path: Path) -> str:
    return (Path(path.stem) if _is_gzipped(path) else path).suffix.lower()


def _delimited_table(path: Path, most_bytes: int, recognise: Recogniser, by_number: bool) -> Table:
    text, source = plain_text(path, most_bytes), str(path)
    separator = _separator(text, _format_of(path), recognise)
    table = table_of(source, "line", formats.delimited_rows(text, separator, source), most_bytes, recognise)
    if line := ditto_line(text, separator):
        raise BadInput(
            f"{source}, line {line}: a cell holds only a quote, which joins the lines up to the next. "
            "If it is a ditto mark, write the text out. Otherwise save the table as .xlsx or JSON Lines."
        )
    bare = re.sub(r'"[^"]*+"', "_", text[:100_000])
    is_spaced = 2 * bare.count(f"{separator} ") >= bare.count(separator)
    if by_number and not table.header and separator == ";" and all(map(_fits_commas_too, table.rows)):
        raise BadInput(f'{source}: its cells could be separated by ";" or by ",". Add a header, or use tabs.')
    first = table.header or (table.rows[0] if by_number else None)
    if first and (row := joined_row(first, table.rows, separator, is_spaced=is_spaced)):
        last = row.number + "".join(row.cells).count("\n")
        raise BadInput(
            f"{table.place(row)}: a pair of quotes joins lines {row.number} to {last} into one row, and each "
            "looks like a row of its own. Remove the quotes. If they are meant, save the table as .xlsx or "
            "JSON Lines."
        )
    return table


def _fits_commas_too(row: Row) -> bool:
    return "".join(row.cells).count(",") == len(row.cells) - 1


def table_of(source: str, unit: str, rows: Iterable[Row], most_bytes: int, recognise: Recogniser) -> Table:
    """Its header is the one that its format keeps, or else the early row that is recognised best, if any."""
    table = Table(source, unit, list(_tidied(rows, source, unit, most_bytes)))
    if not table.rows:
        raise BadInput(f"{source}: is empty")
    if table.rows[0].number == 0:
        return table.headed(0)
    likeness = [_likeness(row.cells, recognise) for row in table.rows[:_MOST_TITLES]]
    return table.headed(likeness.index(max(likeness))) if max(likeness)[0] else table


def plain_text(path: Path, most_bytes: int) -> str:
    text = read_text(path, most_bytes, is_gzipped=_is_gzipped(path))
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise BadInput(f"{path}, line {line}: is not plain text. Save it as UTF-8 text or CSV.")
    # Files that were joined each bring their byte order mark.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def _tidied(rows: Iterable[Row], source: str, unit: str, most_bytes: int) -> Iterator[Row]:
    kept = cells = characters = 0
    for number, written in rows:
        formats.require_within(cells := cells + (len(written) or 1), MOST_CELLS, "cells", source)
        formats.require_within(len(written), formats.MOST_COLUMNS, "columns", source)
        if max(map(len, written), default=0) > MOST_CHARACTERS_IN_A_CELL:
            raise formats.too_long(f"{source}, {unit} {number}")
        characters += sum(map(_length, written))
        require_size(most_bytes, characters, source, is_unpacked=True)
        row = Row(number, [cell if isinstance(cell, NotText) else cell.strip() for cell in written])
        if any(row.cells[1:]) or (any(row.cells) and not _WRAPPING.fullmatch(row.cells[0])):
            formats.require_within(kept := kept + 1, formats.MOST_ROWS, "rows", source)
            yield row


def _length(cell: str) -> int:
    """What is not text was counted as it was read."""
    return 0 if isinstance(cell, NotText) else len(cell)


def _likeness(cells: Sequence[str], recognise: Recogniser) -> tuple[int, int]:
    """A title such as "Questions" names a column too, but the header under it is wider."""
    named = recognise(cells)
    return named, len(cells) if named else 0


def _separator(text: str, suffix: str, recognise: Recogniser) -> str:
    """The one that shows a header, or else the one that most lines hold outside quotes."""
    top = text[:100_000]
    bare = [line.strip() for line in QUOTED_CELL.sub(r"\1", top).split("\n")]

    def evidence(separator: str) -> tuple[tuple[int, int], int]:
        best = (0, 0)
        for line in islice(filter(str.strip, top.split("\n")), 2 * _MOST_TITLES):
            with suppress(csv.Error):
                (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
                best = max(best, _likeness(cells, recognise))
        usual = separator == ("," if suffix == ".csv" else "\t")
        return best, usual if best[0] else sum(separator in line for line in bare)

    return max(_SEPARATORS, key=evidence)
