"""The rows of a table file, each cell as the text that its author wrote.

pandas reads delimited text. Its other readers cannot keep that text: `read_json` rounds numbers, `read_excel`
drops number formats and unsaved formulas, and `read_parquet` unpacks a whole file before it can be refused.
"""

import io
import json
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ledger_core.errors import BadInput
from ledger_core.inputs.text import require_size

MOST_CHARACTERS_IN_A_CELL = 5_000_000
MOST_CELLS = 4_000_000
MOST_ROWS = 500_000
MOST_COLUMNS = 20_000
_ROWS_IN_A_SHEET = 2**20
_MOST_XML_ELEMENTS = 1_500_000
_MOST_ITEMS = 10_000
_COPIES_FOR_THE_PRICE_OF_ONE = 50
"""Repeated bytes are kept once, and cost only time."""
_MOST_BYTES_IN_A_BATCH = 100_000_000
_SPACE = re.compile(r"\s*")


class Row(NamedTuple):
    number: int
    """Its line, row or item. 0 for the names of the columns, in a format that keeps them apart."""
    cells: list[str]


class NotText(str):
    """Says what a cell holds instead. That is a fault only in a column that is used."""

    value: list[Any] | dict[str, Any] | bytes | None = None
    """For a reader that takes more than text."""


def delimited_rows(text: str, separator: str, source: str) -> Iterator[Row]:
    """Lines end in LF."""
    import pandas

    widths = _row_widths(text, separator, source)
    require_within(widest := max(widths), MOST_COLUMNS, "columns", source)
    require_within(widest * len(widths), MOST_CELLS, "cells", source)
    frame = pandas.read_csv(
        io.BytesIO(f"{separator * widest}\n{text}".encode()),  # A header that no row is wider than.
        sep=separator,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    number = 1
    for width, padded in zip(widths, frame.to_numpy(), strict=False):
        if any(cells := padded[:width].tolist()):
            yield Row(number, cells)
        number += 1 + "".join(cells).count("\n")


def _row_widths(text: str, separator: str, source: str) -> list[int]:
    """Also refuses a stray quote, at which pandas would join rows in silence."""

    def left_out(cell: re.Match[str]) -> str:
        if cell["closing"] and not cell["stray"]:
            return "_"
        line = text.count("\n", 0, cell.start()) + 1
        cause = f"'{separator}' expected after '\"'" if cell["closing"] else "unexpected end of data"
        raise BadInput(
            f"{source}, line {line}: {cause}. "
            'A cell that starts with " must end with one, and write "" for each inside.'
        )

    require_within(text.count(separator), MOST_CELLS, "separators", source)
    in_a_cell = f"[^\n{separator}]"
    quoted = f'(?<!{in_a_cell}) *+"(?:[^"]++|"")*+(?P<closing>")?(?P<stray>{in_a_cell})?'
    bare = re.sub(quoted, left_out, text, count=MOST_CELLS + 1).removesuffix("\n")
    require_within(bare.count("\n"), MOST_CELLS, "cells", source)
    return [line[0].count(separator) + 1 for line in re.finditer("(?m)^.*", bare)]


def too_long(place: str) -> BadInput:
    return BadInput(f"{place}: a cell is over the limit of {MOST_CHARACTERS_IN_A_CELL:,} characters")


def json_rows(text: str, path: Path, suffix: str) -> tuple[str, Iterator[Row]]:
    """From JSON Lines, or one document. First comes what its rows are counted in."""
    require_within(sum(map(text.count, ",[{")), MOST_CELLS, "commas and brackets", path)
    unit, records = "line", list(islice(_json_values(text, path), MOST_ROWS + 1))
    if len(records) == 1 and (suffix == ".json" or isinstance(records[0][1], list)):
        unit, records = "item", list(islice(enumerate(_json_records(records[0][1]), 1), MOST_ROWS + 1))
    require_within(len(records), MOST_ROWS, "rows", path)
    for number, record in records:
        if not isinstance(record, dict):
            raise BadInput(f"{path}, {unit} {number}: must be an object, with a key for each column")
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    rows = (Row(number, [as_text(record.get(key)) for key in keys]) for number, record in records)
    return unit, chain([Row(0, keys)], rows)


def with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise ValueError(f'an object has the key "{key}" twice')
        record[key] = value
    return record


def _json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=with_distinct_keys)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path}, from line {line}: not valid JSON: {error}") from None
        yield line, value


def _json_records(document: Any) -> Iterable[Any]:
    """A list of records, bare or under one key; or whole columns, as pandas writes by default."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if any(value[0].keys() == {"role", "content"} for value in lists):
        return [document]  # One question, whose messages are no rows.
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values) and values:
        return ({name: column[key] for name, column in document.items()} for key in values[0])
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and values != lists:
        return (dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True))
    return lists[0] if len(lists) == 1 else [document]


def excel_rows(path: Path, most_bytes: int) -> Iterator[Row]:
    """Of the one sheet that holds anything."""
    from openpyxl import load_workbook

    with _reading(path, "an Excel workbook"):
        require_size(most_bytes, path.stat().st_size, path, is_unpacked=True)
        uncalculated = b'fullCalcOnLoad="1"' in _unpacked(path, most_bytes)
        with (
            closing(load_workbook(path, read_only=True, keep_links=False)) as written,
            closing(load_workbook(path, read_only=True, keep_links=False, data_only=True)) as shown,
        ):
            filled = {}
            for sheet in written.worksheets:
                rows = _sheet_rows(sheet, shown[sheet.title], uncalculated, path)
                if first := next(rows, None):
                    filled[sheet.title] = (first, rows)
            if len(filled) > 1:
                sheets = "; ".join(f'"{name}" has {listed(row.cells)}' for name, (row, _) in filled.items())
                raise BadInput(f"{path}: has {len(filled)} filled sheets, so keep only one: {sheets}")
            for first, rows in filled.values():
                yield from chain([first], rows)


def holds_pictures(workbook: Path) -> bool:
    with _reading(workbook, "an Excel workbook"), zipfile.ZipFile(workbook) as archive:
        return any(name.startswith("xl/media/") for name in archive.namelist())


def _unpacked(path: Path, most_bytes: int) -> bytes:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        require_size(most_bytes, sum(part.file_size for part in parts), path, is_unpacked=True)
        # Asked for a whole part, zipfile would unpack more than the part's stated size.
        content = b"".join(archive.open(part).read(part.file_size) for part in parts)
    require_within(content.count(b"<") - content.count(b"</"), _MOST_XML_ELEMENTS, "XML elements", path)
    if b"<!ENTITY" in content:
        raise ValueError("it defines XML entities, which no spreadsheet does")
    return content


def _sheet_rows(written: Any, shown: Any, uncalculated: bool, path: Path) -> Iterator[Row]:
    for sheet in (written, shown):
        sheet.reset_dimensions()  # Some programs state them wrongly, and rows would be lost.
    seen = 0
    for number, (formulas, values) in enumerate(zip(written.rows, shown.rows, strict=True), 1):
        require_within(number, _ROWS_IN_A_SHEET, "rows, empty ones included", path)
        require_within(seen := seen + len(values), MOST_CELLS, "cells, empty ones included", path)
        cells = [
            _calculated(cell, uncalculated) if formula.data_type == "f" else _shown(cell, cell.value)
            for formula, cell in zip(formulas, values, strict=True)
        ]
        if any(map(str.strip, cells)):
            yield Row(number, cells)


def _calculated(cell: Any, uncalculated: bool) -> str:
    # A library that writes a formula leaves its value out, or puts 0 and asks Excel to work it out.
    if (cell.value is None and cell.data_type != "str") or (cell.value == 0 and uncalculated):
        return NotText("a formula with no saved value. Open the file in a spreadsheet, and save it")
    return _shown(cell, float(f"{cell.value:.15g}") if isinstance(cell.value, float) else cell.value)


def _shown(cell: Any, value: Any) -> str:
    if cell.data_type == "e":
        return NotText(f"the error {value}")
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    text = as_text(value)
    if isinstance(text, NotText) or not text:
        return text
    if isinstance(value, bool):
        return text.upper()
    if re.fullmatch(r"[#,0.]+ ?%", cell.number_format):
        return f"{Decimal(text).scaleb(2):f}%"
    return text.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else text


def parquet_rows(path: Path, most_bytes: int) -> Iterator[Row]:
    from pyarrow import parquet

    with _reading(path, "Parquet"), path.open("rb") as stream:
        require_size(most_bytes, path.stat().st_size, path, is_unpacked=True)
        metadata = parquet.read_metadata(stream)
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        require_size(most_bytes, size, path, is_unpacked=True)
        require_within(sum(chunk.num_values for chunk in chunks), MOST_CELLS, "cells", path)
        # A text is stored once, however often it repeats: so lists stay packed, and a batch is small enough
        # for each of its rows to be as large as the file.
        packed = {chunk.path_in_schema for chunk in chunks if "." in chunk.path_in_schema}
        packed -= {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
        file = parquet.ParquetFile(stream, read_dictionary=list(packed), pre_buffer=False)
        batches = file.iter_batches(_MOST_BYTES_IN_A_BATCH // max(size, 100_000), use_threads=False)
        yield Row(0, file.schema_arrow.names)
        rows = (scalars for batch in batches for scalars in zip(*batch.columns, strict=True))
        unpacker = _Unpacker(most_bytes)
        for number, scalars in enumerate(rows, 1):
            yield Row(number, [unpacker.cell(scalar) for scalar in scalars])


class _Unpacker:
    """Unpacks a Parquet file's lists, objects and bytes an item at a time, until they pass the limit."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._seen: dict[bytes, bytes] = {}
        self._too_large = NotText(
            f"a list, an object or bytes past the limit of {_MOST_ITEMS:,} items, "
            f"or of {most_bytes // 10**6} MB once the file is unpacked"
        )

    def cell(self, scalar: Any) -> str:
        try:
            return as_text(self._value(scalar, is_nested=False))
        except OverflowError:
            return self._too_large

    def _value(self, scalar: Any, is_nested: bool = True) -> Any:
        import pyarrow

        if not scalar.is_valid:
            return None
        if isinstance(scalar, pyarrow.StructScalar):
            return {name: self._value(scalar[name]) for name in scalar}
        if isinstance(scalar, pyarrow.ListScalar):
            if len(scalar) > _MOST_ITEMS or self._room < 0:
                raise OverflowError
            items = [self._value(item) for item in scalar.values]
            is_a_map = isinstance(scalar, pyarrow.MapScalar)
            return dict(pair.values() for pair in items) if is_a_map else items
        if is_nested and self._room < 0:
            raise OverflowError
        if isinstance(value := _from_arrow(scalar), bytes):
            self._room -= len(value) // (_COPIES_FOR_THE_PRICE_OF_ONE if value in self._seen else 1)
            if self._room < 0:
                raise OverflowError
            return self._seen.setdefault(value, value)
        if is_nested and isinstance(value, str):
            self._room -= len(value)
        return value


def _from_arrow(scalar: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_temporal(scalar.type):
        return date.min
    if pyarrow.types.is_float32(scalar.type) and abs(scalar.as_py()) < 2**24:
        return float(scalar.cast("string").as_py())  # or 0.1 would be 0.10000000149
    return scalar.as_py()


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | Decimal():
            return f"{Decimal(value):f}"
        case float() if math.isnan(value):
            return ""
        case float() if abs(value) >= 2**53:
            return NotText(f"{value}, which is too large to have kept its digits. Store it as text")
        case float():
            return f"{Decimal(repr(value)):f}".removesuffix(".0")
        case date() | time() | timedelta():
            return NotText("a date or time, which has many spellings. Store it as text")
        case list() | dict() | bytes():
            kind = {list: "a list", dict: "an object", bytes: "bytes"}[type(value)]
            cell = NotText(f"{kind}, where one text is needed")
            cell.value = value
            return cell
    return NotText("an object, where one text is needed")


def listed(cells: Iterable[str], longest: int = 40) -> str:
    """For a message."""
    shown = [cell if len(cell) <= longest else f"{cell[:longest]}…" for cell in islice(cells, 31)]
    return ", ".join('"' + cell.replace("\n", "\\n") + '"' for cell in shown[:30]) + ", …" * (len(shown) > 30)


def require_within(count: int, most: int, of_what: str, source: Path | str) -> None:
    if count > most:
        raise BadInput(f"{source}: is over the limit of {most:,} {of_what}")


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about features that hold no cell
            yield
    except BadInput:
        raise
    except MemoryError:
        raise BadInput(f"{path}: unpacks to more than the memory holds") from None
    except Exception as error:  # On a damaged file, these libraries raise errors of every class.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise BadInput(f"cannot read {path} as {kind}: {cause}") from None
