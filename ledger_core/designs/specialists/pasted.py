"""Files of `name, value` rows: tables, or the pasted format.

That is blocks parted by a blank line, each a file's name and then its rows. page/paste.js reads the same
format in the browser. Both must pass tests/estimator/pasted_cases.json.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from ledger_core.designs.specialists.catalogue import plain
from ledger_core.designs.specialists.columns import columns_of, is_header, recognise, with_its_header
from ledger_core.errors import BadInput
from ledger_core.inputs import formats, tables
from ledger_core.inputs.formats import (
    MOST_CELLS,
    MOST_CHARACTERS_IN_A_CELL,
    MOST_ROWS,
    listed,
    require_within,
)
from ledger_core.inputs.tables import Table
from ledger_core.inputs.text import require_size
from ledger_core.wording.figures import counted

MOST_BYTES = 20_000_000
MOST_FILES = 1000
PASTED = "the pasted text"

# Spelt out, because Python and JavaScript disagree about what white space is.
_SPACE = " \t\v\f\u00a0\u2007\u200b\u202f\u3000\ufeff"
_BLANK = re.compile(f'[{_SPACE},;"]*')
_SEPARATORS = "\t;,"
_CELL = {
    separator: re.compile(f'( *+)"((?:[^"]++|"")*+)" *+(?={separator}|$)|[^{separator}]*')
    for separator in _SEPARATORS
}
# One comma parts the name from the value. Any other groups a number's digits, as in `rent, 1,200`.
_TYPED_ROW = re.compile(r"[^,;\t]++,(?: (?:[^,;\t]++|; |(?<=\d),(?=\d{3}(?!\d)))++|[^,;\t]++)")


class Row(NamedTuple):
    name: str
    value: str
    line: int


@dataclass(frozen=True)
class FileSize:
    """How large one file is, for `estimate`."""

    rows: int
    bytes: int
    tokens: int | None = None
    """The content's length by the calibration's tokenizer, if known. Otherwise it is estimated."""


@dataclass(frozen=True)
class PastedFile:
    """A file of names and values, from `read_files` or `read_pasted`."""

    name: str
    rows: tuple[Row, ...]
    source: str
    """Where it was read from, for messages: the rows' line numbers count from its top."""
    headings: tuple[str, str] | None = None
    """Of the names and of the values, if it had a header."""

    @property
    def content(self) -> str:
        """The file as an agent reads it."""
        return "\n".join(f"{row.name}, {row.value}" for row in self.rows)

    @property
    def size(self) -> FileSize:
        """Its size, for `estimate`."""
        return FileSize(len(self.rows), len(self.content.encode()))


class _Line(NamedTuple):
    number: int
    text: str
    indent: int
    """Its leading tabs."""


def read_pasted(text: str, source: str = PASTED) -> list[PastedFile]:
    """Reads the specialists' files from a pasted text. Raises `BadInput` with the first line at fault."""
    require_size(MOST_BYTES, len(text.encode(errors="replace")), source)
    return _within_limits([_named_block(block, source) for block in _blocks(text, source)], source)


def read_files(path: str | Path) -> list[PastedFile]:
    """Reads the specialists' files from one text of the pasted format, one table, or a folder of tables."""
    path = Path(path)
    if path.is_dir():
        return _folder(path)
    suffix = path.suffix.lower()
    if suffix in tables.SUFFIXES and not (suffix in tables.DELIMITED and _is_pasted(path)):
        return [_table(path)]
    return read_pasted(tables.plain_text(path, MOST_BYTES), str(path))


def require_distinct_names(files: Sequence[PastedFile]) -> None:
    first_seen: dict[str, tuple[PastedFile, int, str]] = {}
    for file in files:
        for row in file.rows:
            name = plain(row.name)
            other, line, value = first_seen.setdefault(name, (file, row.line, row.value))
            here = f'{file.source}, line {row.line}: the name "{row.name}"'
            if other is not file:
                raise BadInput(
                    f'{here} is in "{file.name}" and also in "{other.name}" ({other.source}, line {line}). '
                    "A name must lead to one file: rename one of them. "
                    "If this row is a header, write it as `name, value`."
                )
            if value != row.value:
                raise BadInput(f"{here} has another value on line {line}, so no answer could be graded")


def what_was_read(path: Path | str, files: Sequence[PastedFile]) -> list[str]:
    """For the user to check against `path`."""
    lines = [
        f"Read from {path}: {counted(len(files), 'file')}, {counted(sum(len(f.rows) for f in files), 'row')}."
    ]
    for file in files:
        columns = "no header"
        if file.headings:
            columns = f"names under {listed(file.headings[:1])}, values under {listed(file.headings[1:])}"
        name, value, _ = file.rows[0]
        first = f"{listed([name])} = {listed([value])}"
        lines.append(f"  {file.name}: {counted(len(file.rows), 'row')}; {columns}; the first is {first}")
        if file.rows[-1].name.lower() in tables.TOTALS:
            lines.append(f"  Warning: its last row, {listed([file.rows[-1].name])}, is read like any other.")
    if (
        isinstance(path, Path)
        and path.is_dir()
        and (others := [entry.name for entry in _entries(path) if not _is_table(entry)])
    ):
        lines.append(f"Not read, as they are not named like tables: {listed(others)}")
    return lines


def _folder(path: Path) -> list[PastedFile]:
    entries = list(filter(_is_table, _entries(path)))
    if not entries:
        raise BadInput(f"{path}: the folder holds no .csv, .tsv, .xlsx, .parquet, .json or .jsonl file")
    require_size(MOST_BYTES, sum(entry.stat().st_size for entry in entries), path)
    files, unpacked, rows = [], 0, 0
    for file in map(_table, entries):
        unpacked += sum(len(row.name) + len(row.value) for row in file.rows)
        require_size(MOST_BYTES, unpacked, path)
        require_within(rows := rows + len(file.rows), MOST_ROWS, "rows", path)
        files.append(file)
    return _within_limits(files, str(path))


def _entries(folder: Path) -> list[Path]:
    # Spreadsheets and macOS leave lock files and resource forks beside the real ones.
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in tables.SUFFIXES and not path.is_dir()


def _csv_blocks(path: Path) -> Iterator[list[_Line]]:
    return _blocks(re.sub(r"\Asep=.?\n", "\n", tables.plain_text(path, MOST_BYTES)), str(path))


def _is_pasted(path: Path) -> bool:
    """A CSV file is, if each block is a name right above its rows. A spreadsheet's title stands apart."""
    blocks = 0
    for first, *rest in _csv_blocks(path):
        widths = [len(_cells(line._replace(indent=0))) for line in (first, *rest[:1])]
        if not (rest and widths[0] == 1 < widths[1]) or first.text.count('"') % 2:
            return False
        blocks += 1
    # `lemons,` above other rows may well be a row that lacks its value.
    return blocks != 1 or not first.text.endswith((",", ";", '""')) or recognise(_cells(rest[0])) > 0


def _table(path: Path) -> PastedFile:
    source = str(path)
    lines = [*chain(*_csv_blocks(path))] if path.suffix.lower() in tables.DELIMITED else []
    if any(", " in line.text for line in lines) and all(_TYPED_ROW.fullmatch(line.text) for line in lines):
        rows = (_name_and_value(line, ",", source) for line in lines)
        table = tables.table_of(source, "line", rows, MOST_BYTES, recognise)
    else:
        lines.clear()
        table = tables.read_table(path, MOST_BYTES, recognise)
    return _file(path.stem, with_its_header(table), 1)


def _within_limits(files: list[PastedFile], source: str) -> list[PastedFile]:
    if not files:
        raise BadInput(f"{source}: holds no file. Write a file's name, then its `name, value` rows.")
    if len(files) > MOST_FILES:
        raise BadInput(f"{source}: holds {len(files):,} files, and the limit is {MOST_FILES:,}")
    return files


def _blocks(text: str, source: str) -> Iterator[list[_Line]]:
    require_within(sum(map(text.count, _SEPARATORS + "\n")), MOST_CELLS, "cells", source)
    for blank, lines in groupby(_lines(text, source), key=lambda line: not line.text):
        if not blank:
            yield list(lines)


def _lines(text: str, source: str) -> Iterator[_Line]:
    rows = 0
    for number, line in enumerate(re.finditer(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)", text), 1):
        if len(line[1]) > MOST_CHARACTERS_IN_A_CELL:
            raise formats.too_long(f"{source}, line {number}")
        if _BLANK.fullmatch(line[1]):  # A spreadsheet saves an empty row as its separators.
            yield _Line(number, "", 0)
        else:
            require_within(rows := rows + 1, MOST_ROWS, "rows", source)
            yield _Line(number, line[1].strip(_SPACE), len(line[1]) - len(line[1].lstrip("\t")))


def _named_block(lines: list[_Line], source: str) -> PastedFile:
    first, *rest = lines
    name, *beside = _cells(first._replace(indent=0))
    if beside:
        raise BadInput(
            f"{source}, line {first.number}: a block must start with its file's name, and this is a row. "
            "Add a name above it, or put a name that holds a comma in quotes."
        )
    shared, margin = _separator(rest), min((line.indent for line in rest), default=0)
    rest = [line._replace(indent=line.indent - margin) for line in rest] if margin else rest
    rows = [formats.Row(line.number, [cell.strip(_SPACE) for cell in _cells(line, shared)]) for line in rest]
    header = rows.pop(0) if rows and is_header(rows) else None
    table = Table(source, "line", rows, header)
    if header is None or (len(header.cells), *columns_of(table)) == (2, 0, 1):
        rows[:] = (_name_and_value(line, shared, source) for line in rest[bool(header) :])
    elif wider := next((row for row in rows if len(row.cells) > len(header.cells)), None):
        raise table.mistake(wider, "more cells than the header has.")
    return _file(name.strip(_SPACE), table, first.number)


def _file(name: str, table: Table, name_line: int) -> PastedFile:
    columns = columns_of(table)
    if not table.rows:
        raise BadInput(
            f"{table.source}, {table.unit} {name_line}: this file has no rows. "
            "Put `name, value` rows right under its name."
        )
    rows = []
    for written in table.rows:
        cells = [table.text(written, column).strip(_SPACE) for column in columns]
        row = Row(cells[0], cells[1], written.number)
        if not (row.name and row.value):
            missing = "name" if row.value else "value"
            holds = f"It holds {listed(filter(None, written.cells))}."
            raise table.mistake(written, f"this row has no {missing}. Write it as `name, value`. {holds}")
        if re.search("[\r\n]", row.name + row.value):
            raise table.mistake(written, "a cell holds a line break. A row must stay on one line.")
        rows.append(row)
    headings = table.header and (table.header.cells[columns[0]], table.header.cells[columns[1]])
    return PastedFile(name, tuple(rows), table.source, headings)


def _separator(lines: Sequence[_Line]) -> str | None:
    """The separator that every line holds outside quotes, if there is one."""
    bare = [tables.QUOTED_CELL.sub(r"\1", line.text) for line in lines]
    shared = [separator for separator in _SEPARATORS if all(separator in text for text in bare)]
    # Where both could be meant, a semicolon that follows a comma and precedes a space is only punctuation.
    if shared == [";", ","] and all(re.match(r"[^;,]*,[^;]*; ", text) for text in bare):
        return ","
    return shared[0] if shared else None


def _cells(line: _Line, separator: str | None = None) -> list[str]:
    """With their spaces, up to the last that holds anything."""
    separator = separator or _separator([line]) or ","
    cells = [""] * line.indent if separator == "\t" else []
    position = 0
    while position <= len(line.text) and (cell := _CELL[separator].match(line.text, position)):
        cells.append(cell[0] if cell[2] is None else cell[1] + cell[2].replace('""', '"'))
        position = cell.end() + 1
    while len(cells) > 1 and not cells[-1].strip(_SPACE):
        cells.pop()
    return cells


def _name_and_value(line: _Line, separator: str | None, source: str) -> formats.Row:
    """Further cells belong to the value, but never stand in for an empty one."""
    separator = separator or _separator([line]) or ","
    name, *values = _cells(line, separator)
    value = ", ".join(filter(None, values)) if separator == "\t" else separator.join(values)
    value = value.strip(_SPACE) if values and values[0].strip(_SPACE) else ""
    if value.startswith('"') and value.count('"') == 1 and not line.text.endswith('"'):
        raise BadInput(f"{source}, line {line.number}: a quote is not closed. A row must stay on one line.")
    return formats.Row(line.number, [name, value])
