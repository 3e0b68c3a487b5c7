"""Finds the names that a question quotes, and so the files that it needs."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from ledger_core import DataFile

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
    def of_recorded(cls, files: Iterable[tuple[int, DataFile]]) -> Self:
        """A recorded row no longer says which comma ends its name, so each one may."""
        return cls(
            Entry(", ".join(cells[:taken]), position)
            for position, file in files
            for cells in (line.split(", ") for line in file.content.split("\n"))
            for taken in range(1, len(cells))
        )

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


def _inside_a_word(text: str, place: int) -> bool:
    # Scripts with no capitals often have no spaces either, so a name may end anywhere in them.
    return 0 < place < len(text) and all(
        letter.isdigit() or letter.lower() != letter.upper() for letter in text[place - 1 : place + 1]
    )
