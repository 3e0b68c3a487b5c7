"""The numbers that a reply gives as its answer: all of them, or those that it marks as final."""

import re
from collections.abc import Iterator
from itertools import islice

from .numerals import Number, plain, read

# English words that name an answer, that bring in a rival to it, and that begin its explanation.
CUE = (
    r"(?<!wrong )(?<!incorrect )(?<!each )(?<!possible )"
    r"\banswers?[*_\"]{0,2}(?: ?[:=]| (?:is|are|would be)\b(?! not\b))|<answer>"
)
HEDGE = r"\b(?:or|maybe|perhaps|possibly|actually|alternatively|wait|sorry|correction|could|might|no(?=,))\b"
EXPLANATION = r"\b(?:because|since|explanation)\b"

_MOST = 1000  # marks in a reply, and numbers in an answer
MARK = re.compile(
    rf"-?\\(?:boxed|fbox)\s?\{{(?P<box>(?:[^{{}}]|\{{[^{{}}]{{0,50}}\}}){{0,500}})\}}|{CUE}"
    r"|\bfinal answer\W{0,4}\n|####(?=[ *$-]{0,4}\d)(?! ?\**+\d++[.)] )",  # not a numbered heading
    re.IGNORECASE,
)
_RIVAL = re.compile(rf"{HEDGE}(?:(?!\. |\n).){{0,80}}\d*+", re.IGNORECASE)


def numbers(answer: str, expected: str) -> bool:
    # An expected text may be a worked solution too.
    wanted = _marked(expected := plain(expected)) or _numbers(expected)
    if len(wanted) > _MOST or all(isinstance(number.value, str) for number in wanted):
        return False
    # The expected answer settles whether 120,450 and 120 450 are one number or two.
    split = re.sub(r"(?<=\d)[,，](?=[1-9])", ", ", answer)
    joined = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", "\u2009", answer)
    readings = map(plain, dict.fromkeys((answer, split, joined)))
    return any(_same(_numbers(text), wanted) or _same(_marked(text), wanted) for text in readings)


def _numbers(text: str) -> list[Number]:
    return list(islice(read(text), _MOST + 1))


def _same(given: list[Number], wanted: list[Number]) -> bool:
    return len(given) == len(wanted) and all(map(Number.equals, given, wanted))


def _marked(text: str) -> list[Number]:
    """The marked numbers, in order. An answer that is only repeated counts once."""
    answers: list[list[Number]] = []
    count = 0
    for found in filter(None, map(_numbers, _marked_texts(text))):
        if (count := count + len(found)) > _MOST:
            return []
        if not answers or not _same(found, answers[0]):
            answers.append(found)
    return [number for answer in answers for number in answer]


def _marked_texts(text: str) -> Iterator[str]:
    marks = list(islice(MARK.finditer(text), _MOST + 1))
    if not marks or len(marks) > _MOST:
        return
    first = None
    for mark, following in zip(marks, [*marks[1:], None], strict=True):
        rest = text[mark.end() : following.start() if following else None]
        if mark["box"] is not None:
            if first is None and re.search(r"\bor\W*\Z", text[max(0, mark.start() - 8) : mark.start()]):
                return
            yield mark[0] + re.split(r"[\d\n]", rest[:30])[0]  # a scale word may follow the box
        elif following and following["box"] and not re.match(r"\W*+\d[^\n=]*+(?!=)", rest):
            continue  # a heading over the box
        else:
            yield re.split(EXPLANATION, rest, maxsplit=1, flags=re.IGNORECASE)[0]
        first = first or mark.end()
    yield from _RIVAL.findall(text, first or 0)
