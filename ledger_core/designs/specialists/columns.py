"""Whether a file's first row is a header, and which columns hold the names and the values.

page/paste.js mirrors `is_header` and `columns_of`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from ledger_core.inputs.formats import Row
from ledger_core.inputs.tables import Table, cell_at, filled

_NAME = re.compile(r"(name|item|product|key|label|term)s?")
_VALUE = re.compile(r"(value|price|cost|amount|quantity|qty|count|score|description|definition)s?( ?\(.*\))?")
_NUMBER = re.compile(r"[-+−(]?[$€£¥₹]? ?[-.]?[0-9]")
_DIGIT = re.compile(r"\d")
_MISSING = re.compile(r"|n/?a|nan|-?inf|null|none|nil|unknown|missing|tb[acd]|free|[-–—?]+|#.*")
_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")


def recognise(cells: Sequence[str]) -> int:
    """2 if these are usual headings for both columns, and otherwise 0."""
    return 2 * all(any(usual.fullmatch(cell.strip().lower()) for cell in cells) for usual in (_NAME, _VALUE))


def is_header(rows: Sequence[Row]) -> bool:
    """The first row is one if it has the usual headings, or a word over a column of numbers."""
    head, below = filled(rows[0]), rows[1:]
    if recognise(head):
        return True
    if not 2 <= len(head) <= max((len(row.cells) for row in below), default=0) or any(
        map(_NUMBER.match, head)
    ):
        return False
    columns: list[list[str]] = [[] for _ in head]
    for row in below:
        for cells, cell in zip(columns, row.cells, strict=False):
            if not _MISSING.fullmatch(cell.lower()):
                cells.append(cell)
    for heading, cells in zip(map(str.lower, head), columns, strict=True):
        numbers = sum(1 for cell in cells if _NUMBER.match(cell))
        is_a_word = not (_MISSING.fullmatch(heading) or _DIGIT.search(heading))
        if numbers and _VALUE.fullmatch(heading):
            return True
        if is_a_word and numbers >= (2 if len(head) == 2 else 1) and all(map(_DIGIT.search, cells)):
            return True
    return False


def columns_of(table: Table) -> tuple[int, int]:
    """Of the names, and of the values."""
    if table.header is None:
        return 0, 1
    head = [cell.lower() for cell in filled(table.header)]
    if head.count("name") == head.count("value") == 1:
        return head.index("name"), head.index("value")
    if len(head) == 2:
        if _NAME.fullmatch(head[0]) or _VALUE.fullmatch(head[1]):
            return 0, 1
        if _NAME.fullmatch(head[1]) or _VALUE.fullmatch(head[0]):
            return 1, 0
        # Numbers before words could be years and their winners, or weights and their fruit.
        if not all(_NUMBER.match(row.cells[0]) and not _NUMBER.match(cell_at(row, 1)) for row in table.rows):
            return 0, 1
    raise table.mistake(
        table.header,
        "it is not clear which columns hold the names and the values. Head them `name` and `value`.",
    )


def with_its_header(table: Table) -> Table:
    """Less its titles, empty margin and index column. With no header, it must have just two columns."""
    if table.header is None:
        titles = next((place for place, row in enumerate(table.rows) if not _is_title(row)), 0)
        if _heads_an_index(table.rows):
            table = table.headed(0)
        elif is_header(table.rows[titles:]):
            table = table.headed(titles)
            if table.rows and is_header(table.rows):
                raise table.mistake(table.rows[0], "this looks like a second header. Keep one: `name,value`.")
    if (header := table.header) is None:
        table = _without(table, set(range(_margin(table.rows))))
        for row in table.rows:
            if len(cells := filled(row)) > 2:
                raise replace(table, header=row).mistake(
                    row,
                    f"this {table.unit} has {len(cells)} cells, and no header says which is the value. "
                    "Head two columns `name` and `value`, or put quotes round a text that holds a separator.",
                )
        return table
    if stray := next((row for row in table.titles if not _is_title(row)), None):
        raise table.mistake(
            stray, f"this stands above the header, on {table.unit} {header.number}. Remove it."
        )
    unnamed = [column for column, heading in enumerate(filled(header)) if _INDEX.fullmatch(heading)]
    used = {column for row in table.rows for column, cell in enumerate(row.cells) if cell}
    spare = {column for column in unnamed if column not in used or _counts_rows(table.rows, column)}
    return _without(table, spare) if len(filled(header)) - len(spare) >= 2 else table


def _is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) == 1 or row.cells[0].startswith("# ")


def _heads_an_index(rows: Sequence[Row]) -> bool:
    """pandas and R leave the heading of their index empty, and pandas numbers columns that have no name."""
    first, *others = filled(rows[0])
    are_headings = others in (["0"], ["0", "1"]) or not any(map(_NUMBER.match, others))
    return not first and are_headings and len(rows) > 1 and all(row.cells[0] for row in rows[1:])


def _counts_rows(rows: Sequence[Row], column: int) -> bool:
    """As the index of pandas or R does, perhaps after a sort or a filter. Years and codes start higher."""
    is_whole = all(cell_at(row, column).isdecimal() for row in rows)
    return is_whole and any(row.cells[column] in ("0", "1") for row in rows)


def _margin(rows: Sequence[Row]) -> int:
    empty = min(next(column for column, cell in enumerate(row.cells) if cell) for row in rows)
    return min(empty, max(len(filled(row)) for row in rows) - 2)


def _without(table: Table, columns: set[int]) -> Table:
    def narrowed(row: Row) -> Row:
        return Row(row.number, [cell for column, cell in enumerate(row.cells) if column not in columns])

    if not columns:
        return table
    return replace(
        table, rows=list(map(narrowed, table.rows)), header=table.header and narrowed(table.header)
    )
