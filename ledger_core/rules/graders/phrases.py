"""Whether a reply holds each line of the expected text, in order."""

import re
from collections.abc import Callable
from fractions import Fraction

from .numerals import by_value, plain


def _end_between_non_letters(line: str, text: str, start: int) -> int | None:
    found = re.compile(rf"(?<![^\W_]){re.escape(line)}(?![^\W_])").search(text, start)
    return found.end() if found else None


def contains(
    answer: str, expected: str, end_of: Callable[[str, str, int], int | None] = _end_between_non_letters
) -> bool:
    def comparable(text: str) -> str:
        return " ".join((by_value(plain(text), known) if has_number else plain(text)).split())

    known: dict[Fraction | str, int] = {}
    # Otherwise "million" could not be found in "9 million".
    has_number = re.search(r"\d", plain(expected)) is not None
    wanted = [line for line in map(comparable, expected.casefold().split("\n")) if line]
    text, position = comparable(answer.casefold()), 0
    for line in wanted:
        if (end := end_of(line, text, position)) is None:
            return False
        position = end
    return bool(wanted)
