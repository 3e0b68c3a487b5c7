"""Version 1 of the graders, which never changes."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

_SIGN = r"(?:(?<![^\W_])[-−])?"
_PLAIN = re.compile(_SIGN + r"[0-9]+(?:\.[0-9]+)?")
_GROUPED = re.compile(_SIGN + r"(?:[0-9]{1,3}(?:,[0-9]{3}(?![0-9]))+|[0-9]+)(?:\.[0-9]+)?")


def _exact(answer: str, expected: str) -> bool:
    return answer.strip() == expected.strip()


def _numbers(answer: str, expected: str) -> bool:
    for pattern in (_PLAIN, _GROUPED):
        given, wanted = pattern.findall(answer), pattern.findall(expected)
        if wanted and (given == wanted or _values(given) == _values(wanted)):
            return True
    return False


def _values(numbers: list[str]) -> list[Decimal]:
    return [Decimal(number.replace(",", "").replace("−", "-")) for number in numbers]


def _contains(answer: str, expected: str) -> bool:
    def plain(text: str) -> str:
        return " ".join(text.casefold().split())

    wanted = [plain(line) for line in expected.split("\n") if line.strip()]
    text, position = plain(answer), 0
    for value in wanted:
        found = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])").search(text, position)
        if found is None:
            return False
        position = found.end()
    return bool(wanted)


_GRADERS: dict[str, Callable[[str, str], bool]] = {
    "exact/1": _exact,
    "numbers/1": _numbers,
    "contains/1": _contains,
}


def grade(grader: str, answer: str, expected: str) -> bool:
    return _GRADERS[grader](unicodedata.normalize("NFC", answer), unicodedata.normalize("NFC", expected))
