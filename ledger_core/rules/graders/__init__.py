"""The graders, which but for version 1 judge only what follows the reasoning. A released one never changes.

docs/graders.md states the rules. Replies may be hostile, so each repeat in this package's patterns is
bounded, possessive, or tried only once for a stretch of text.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from fractions import Fraction

from . import first
from .choices import choice
from .finals import numbers
from .numerals import by_value, plain
from .reasoning import after_reasoning

_Grader = Callable[[str, str], bool]


def _exact(answer: str, expected: str) -> bool:
    return answer.strip() == expected.strip() != ""


def _contains(answer: str, expected: str) -> bool:
    def comparable(text: str) -> str:
        return " ".join((by_value(plain(text), known) if has_number else plain(text)).split())

    known: dict[Fraction | str, int] = {}
    # Otherwise "million" could not be found in "9 million".
    has_number = re.search(r"\d", plain(expected)) is not None
    wanted = [line for line in map(comparable, expected.casefold().split("\n")) if line]
    text, position = comparable(answer.casefold()), 0
    for line in wanted:
        found = re.compile(rf"(?<![^\W_]){re.escape(line)}(?![^\W_])").search(text, position)
        if found is None:
            return False
        position = found.end()
    return bool(wanted)


def _past_reasoning(compare: _Grader) -> _Grader:
    def normal(text: str) -> str:
        # NFC takes quadratic time over a run of combining marks, and no script stacks thirty.
        pieces = re.split(r"([^\w\x00-\x7f]{30})", text.replace("\r\n", "\n"))
        return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)

    def is_right(reply: str, expected: str) -> bool:
        answer = after_reasoning(reply)
        return answer is not None and compare(normal(answer), normal(expected))

    return is_right


GRADERS: Mapping[str, _Grader] = {
    "exact/2": _past_reasoning(_exact),
    "numbers/2": _past_reasoning(numbers),
    "contains/2": _past_reasoning(_contains),
    "choice/1": _past_reasoning(choice),
}


def grade(grader: str, answer: str, expected: str) -> bool:
    return GRADERS[grader](answer, expected) if grader in GRADERS else first.grade(grader, answer, expected)
