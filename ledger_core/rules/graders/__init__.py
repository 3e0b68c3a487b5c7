"""The graders. But for `first`, they judge only what follows the reasoning. A released one never changes.

docs/graders.md states the rules. Replies may be hostile, so each repeat in this package's patterns is
bounded, possessive, or tried only once for a stretch of text.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping

from . import first, multilingual
from .answer import final_answer
from .choices import choice
from .finals import numbers
from .phrases import contains
from .reasoning import after_reasoning
from .scripts import visible

_Grader = Callable[[str, str], bool]


def _exact(answer: str, expected: str) -> bool:
    return answer.strip() == expected.strip() != ""


def _past_reasoning(compare: _Grader, seen: Callable[[str], str] = str) -> _Grader:
    def normal(text: str) -> str:
        # NFC takes quadratic time over a run of combining marks, and no script stacks thirty.
        pieces = re.split(r"([^\w\x00-\x7f]{30})", seen(text).replace("\r\n", "\n"))
        return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)

    def is_right(reply: str, expected: str) -> bool:
        answer = after_reasoning(reply)
        return answer is not None and compare(normal(answer), normal(expected))

    return is_right


GRADERS: Mapping[str, _Grader] = {
    "exact/2": _past_reasoning(_exact),
    "numbers/2": _past_reasoning(numbers),
    "contains/2": _past_reasoning(contains),
    "choice/1": _past_reasoning(choice),
    "answer/1": _past_reasoning(final_answer, visible),
    "numbers/3": _past_reasoning(multilingual.numbers, visible),
    "contains/3": _past_reasoning(multilingual.contains, visible),
    "choice/2": _past_reasoning(multilingual.choice, visible),
}


def grade(grader: str, answer: str, expected: str) -> bool:
    return GRADERS[grader](answer, expected) if grader in GRADERS else first.grade(grader, answer, expected)
