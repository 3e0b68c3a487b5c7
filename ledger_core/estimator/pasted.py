"""The pasted-files format: blocks parted by a blank line, each a file's name and then `name, value` rows.

page/paste.js reads the same format in the browser. Both must pass tests/estimator/pasted_cases.json.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ledger_core.errors import BadInput

MOST_BYTES = 20_000_000
MOST_FILES = 1000

# Spelt out, because Python and JavaScript disagree about what white space is.
_SPACE = " \t\v\f\u00a0\u2007\u200b\u202f\u3000\ufeff"
_BLANK = re.compile(f'[{_SPACE},;"]*')
_SEPARATORS = "\t;,"
_CELL = {
    separator: re.compile(f'( *)"((?:[^"]|"")*)" *(?={separator}|$)|[^{separator}]*')
    for separator in _SEPARATORS
}
_TABLE_SUFFIXES = (".csv", ".tsv")


class Row(NamedTuple):
    name: str
    value: str
    line: int


@dataclass(frozen=True)
class FileSize:
    rows: int
    bytes: int
    tokens: int | None = None
    """The content's length by the calibration's tokenizer, if known. Otherwise it is estimated."""


@dataclass(frozen=True)
class PastedFile:
    name: str
    rows: tuple[Row, ...]
    source: str
    """Where it was read from, for messages: the rows' line numbers count from its top."""

    @property
    def content(self) -> str:
        """The file as an agent reads it."""
        return "\n".join(f"{row.name}, {row.value}" for row in self.rows)

    @property
    def size(self) -> FileSize:
        return FileSize(len(self.rows), len(self.content.encode()))


class _Line(NamedTuple):
    number: int
    text: str


def read_pasted(text: str, source: str = "the pasted text") -> list[PastedFile]:
    """The files in a text. Raises BadInput with the number of the first line at fault."""
    _check_size(len(text.encode(errors="replace")), source)
    files = []
    for blank, lines in groupby(_lines(text), key=_is_blank):
        if not blank:
            files.append(_named_block(list(lines), source))
    return _counted(files, source)


def read_files(path: str | Path) -> list[PastedFile]:
    """The files in one text of the pasted format, one CSV or TSV file, or a folder of those."""
    path = Path(path)
    if path.is_dir():
        tables = sorted(entry for entry in path.iterdir() if _is_table(entry))
        if not tables:
            raise BadInput(f"{path}: the folder holds no .csv or .tsv file")
        _check_size(sum(table.stat().st_size for table in tables), str(path))
        return _counted([_table(table, _filled_lines(_text_of(table))) for table in tables], str(path))
    text = _text_of(path)
    lines = _filled_lines(text)
    if _is_table(path) and lines and not _opens_with_a_name(lines):
        return [_table(path, lines)]
    return read_pasted(text, str(path))


def _opens_with_a_name(lines: list[_Line]) -> bool:
    """A spreadsheet's title stands apart from its rows, and a file's name does not."""
    first, *rest = lines
    return bool(rest) and rest[0].number == first.number + 1 and not _split(first.text, _separator(lines))[1]


def _is_table(path: Path) -> bool:
    # Spreadsheets and macOS leave lock files and resource forks beside the real ones.
    return path.suffix.lower() in _TABLE_SUFFIXES and path.is_file() and not path.name.startswith((".", "~$"))


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        _check_size(len(raw), str(path))
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if wide else "utf-8")
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: is not UTF-8. Save the file as UTF-8 text.") from None
    if "\0" in text:
        raise BadInput(f"{path}: is not plain text. Save it as UTF-8 text or CSV.")
    return text


def _check_size(size: int, source: str) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"{source}: is over the limit of {MOST_BYTES // 1_000_000} MB")


def _counted(files: list[PastedFile], source: str) -> list[PastedFile]:
    if not files:
        raise BadInput(f"{source}: holds no file. Write a file's name, then its `name, value` rows.")
    if len(files) > MOST_FILES:
        raise BadInput(f"{source}: holds {len(files):,} files, and the limit is {MOST_FILES:,}")
    return files


def _lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        yield _Line(number, line.strip(_SPACE))


def _is_blank(line: _Line) -> bool:
    """A spreadsheet saves an empty row as its separators."""
    return _BLANK.fullmatch(line.text) is not None


def _filled_lines(text: str) -> list[_Line]:
    return [line for line in _lines(text) if not _is_blank(line) and not re.fullmatch("sep=.?", line.text)]


def _named_block(lines: list[_Line], source: str) -> PastedFile:
    first, *rest = lines
    name, value = _split(first.text, _separator([first]))
    if value:
        raise BadInput(
            f"{source}, line {first.number}: a block must start with its file's name, and this is a row. "
            "Add a name above it, or put a name that holds a comma in quotes."
        )
    return PastedFile(name, _rows(rest, source, first.number), source)


def _table(path: Path, lines: list[_Line]) -> PastedFile:
    header = next((place for place, line in enumerate(lines[:5]) if _is_header(line)), 0)
    only_titles_above = not any(_split(line.text, _separator([line]))[1] for line in lines[:header])
    return PastedFile(
        path.stem, _rows(lines[header:] if only_titles_above else lines, str(path), 1), str(path)
    )


def _headings(line: _Line) -> tuple[str, str]:
    """Its first two cells, in lower case."""
    name, value = _split(line.text, _separator([line]))
    return name.lower(), re.split("[,;]", value)[0].lower()


def _is_header(line: _Line) -> bool:
    return _headings(line) == ("name", "value")


def _rows(lines: list[_Line], source: str, name_line: int) -> tuple[Row, ...]:
    shared = _separator(lines)
    if lines and _headings(lines[0]) == ("value", "name"):
        raise BadInput(f"{source}, line {lines[0].number}: the columns are swapped. Put the names first.")
    if lines and _is_header(lines[0]):
        lines = lines[1:]
    if not lines:
        raise BadInput(
            f"{source}, line {name_line}: this file has no rows. Put `name, value` rows right under its name."
        )
    rows = []
    for line in lines:
        name, value = _split(line.text, shared or _separator([line]))
        if value.startswith('"') and value.count('"') == 1 and not line.text.endswith('"'):
            raise BadInput(
                f"{source}, line {line.number}: a quote is not closed. A row must stay on one line."
            )
        if not value:
            raise BadInput(f"{source}, line {line.number}: this row has no value. Write it as `name, value`.")
        if not name:
            raise BadInput(f"{source}, line {line.number}: this row has no name. Write it as `name, value`.")
        rows.append(Row(name, value, line.number))
    return tuple(rows)


def _separator(lines: Sequence[_Line]) -> str | None:
    """The separator that every line holds outside quotes, if there is one."""
    bare = [re.sub(r'(^|[\t;,]) *"(?:[^"]|"")*"', r"\1", line.text) for line in lines]
    shared = [separator for separator in _SEPARATORS if all(separator in text for text in bare)]
    # Where both could be meant, a semicolon that follows a comma and precedes a space is only punctuation.
    if shared == [";", ","] and all(re.match(r"[^;,]*,[^;]*; ", text) for text in bare):
        return ","
    return shared[0] if shared else None


def _split(text: str, separator: str | None) -> tuple[str, str]:
    """A line's name and value. Further cells belong to the value."""
    separator = separator or ","
    cells = []
    position = 0
    while position <= len(text) and (cell := _CELL[separator].match(text, position)):
        cells.append(cell[0] if cell[2] is None else cell[1] + cell[2].replace('""', '"'))
        position = cell.end() + 1
    name, *values = cells
    while values and not values[-1].strip(_SPACE):
        values.pop()
    value = ", ".join(filter(None, values)) if separator == "\t" else separator.join(values)
    return name.strip(_SPACE), value.strip(_SPACE)
