"""Version 1 of the graders, a second time. Version 2 is held to outside cases instead."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

_DECIMALS = r"(?:\.[0-9]+)?"
_READINGS = (
    re.compile(r"[0-9]+" + _DECIMALS),
    re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9]))+|[0-9]+)" + _DECIMALS),
)


def regrade(grader: str, answer: str, expected: str) -> bool:
    return _GRADERS[grader](unicodedata.normalize("NFC", answer), unicodedata.normalize("NFC", expected))


def _is_alphanumeric_at(text: str, position: int) -> bool:
    return 0 <= position < len(text) and text[position].isalnum()


def _values(text: str, reading: re.Pattern[str]) -> list[Decimal]:
    values = []
    for match in reading.finditer(text):
        before = match.start() - 1
        negative = before >= 0 and text[before] in "-−" and not _is_alphanumeric_at(text, before - 1)
        values.append(Decimal("-" * negative + match[0].replace(",", "")))
    return values


def _same_numbers(answer: str, expected: str) -> bool:
    return any(
        (key := _values(expected, reading)) and key == _values(answer, reading) for reading in _READINGS
    )


def _holds_each_line(answer: str, expected: str) -> bool:
    lines = [line for raw in expected.casefold().split("\n") if (line := " ".join(raw.split()))]
    text = " ".join(answer.casefold().split())
    resume = 0
    for line in lines:
        start = text.find(line, resume)
        while start >= 0 and (
            _is_alphanumeric_at(text, start - 1) or _is_alphanumeric_at(text, start + len(line))
        ):
            start = text.find(line, start + 1)
        if start < 0:
            return False
        resume = start + len(line)
    return bool(lines)


_GRADERS: dict[str, Callable[[str, str], bool]] = {
    "exact/1": lambda answer, expected: answer.strip() == expected.strip(),
    "numbers/1": _same_numbers,
    "contains/1": _holds_each_line,
}
