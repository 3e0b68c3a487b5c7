"""Finds the names that a question quotes, and so the files that it needs."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

_QUOTE_MARKS = frozenset('"“”„«»「」')


class Entry(NamedTuple):
    name: str
    file: int


class _Match(NamedTuple):
    start: int
    end: int
    entry: Entry


def plain(text: str) -> str:
    """One spelling for accents, and for spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class Catalogue:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._spellings: dict[str, dict[str, Entry]] = {}
        lengths = set()
        for entry in entries:
            name = plain(entry.name)
            self._spellings.setdefault(name.casefold(), {}).setdefault(name, entry)
            lengths.add(len(name))
        self._lengths = sorted(lengths - {0}, reverse=True)

    @classmethod
    def of_recorded(cls, contents: Iterable[tuple[int, str]]) -> Self:
        return cls(Entry(name, position) for position, content in contents for name in _rows_by_name(content))

    def quoted_in(self, question: str) -> list[Entry]:
        """In order, as whole words, the longest first. If any is in double quotes, only those count."""
        text = plain(question)
        matches = list(self._matches(text))
        in_quotes = [
            match
            for match in matches
            if text[match.start - 1 : match.start] in _QUOTE_MARKS
            and text[match.end : match.end + 1] in _QUOTE_MARKS
        ]
        found, reached = [], 0
        for match in in_quotes or matches:
            if match.start >= reached:
                found.append(match.entry)
                reached = match.end
        return list(dict.fromkeys(found))

    def _matches(self, text: str) -> Iterator[_Match]:
        edges = {place for place in range(len(text) + 1) if not _inside_a_word(text, place)}
        for start in sorted(edges):
            for end in (start + length for length in self._lengths if start + length in edges):
                written = text[start:end]
                if spellings := self._spellings.get(written.casefold()):
                    yield _Match(start, end, spellings.get(written) or next(iter(spellings.values())))


def matching_rows(question: str, contents: Sequence[str]) -> list[str]:
    """The rows of these files whose names the question quotes, in its order."""
    entries = Catalogue.of_recorded(enumerate(contents)).quoted_in(question)
    named = [_rows_by_name(content) for content in contents]
    return list(dict.fromkeys(row for entry in entries for row in named[entry.file][entry.name]))


def _rows_by_name(content: str) -> dict[str, list[str]]:
    """A recorded row no longer says which comma ends its name, so each one may."""
    rows: dict[str, list[str]] = {}
    for row in content.split("\n"):
        cells = row.split(", ")
        for taken in range(1, len(cells)):
            rows.setdefault(", ".join(cells[:taken]), []).append(row)
    return rows


def _inside_a_word(text: str, place: int) -> bool:
    # Scripts with no capitals often have no spaces either, so a name may end anywhere in them.
    return 0 < place < len(text) and all(
        letter.isdigit() or letter.lower() != letter.upper() for letter in text[place - 1 : place + 1]
    )
