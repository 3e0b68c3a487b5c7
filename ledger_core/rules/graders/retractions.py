"""Takes out of a reply, once it is in English, what the reply itself does not stand by."""

import re

from .finals import MARK
from .numerals import NUMBER

CORRECTION = (
    r"\b(?:actually|wait|sorry|oops|correction|i correct|my mistake|i was wrong|on second thoughts?"
    r"|(?:that|this)(?: is|'s| was) (?:wrong|incorrect))\b"
)
_CORRECTION = re.compile(CORRECTION, re.IGNORECASE)
_OFFERS = re.compile(r"\b(?:or|maybe|perhaps|possibly|alternatively|not)\b[^.\n]*\Z", re.IGNORECASE)
_OTHERS_CHOOSE = re.compile(
    r"\b(?:people|students|some|many|most|others|they)(?: (?:\w{1,20}ly|often|would|might|may|will)){0,2}"
    r" (?:choose|pick|select|go with|say)\b",
    re.IGNORECASE,
)
_DENIES = re.compile(r"(?:\bnot|n't)(?: be)? [*(]{0,2}\Z", re.IGNORECASE)
_DENIED = re.compile(r"[*)]{0,2} is (?:wrong|incorrect)\b", re.IGNORECASE)


def standing(text: str) -> str:
    """The text from the last mark that overrules those before it: a final answer, or a corrected one."""
    start, last_end, is_final = 0, None, False
    for mark in MARK.finditer(text):
        before = text[max(0, mark.start() - 30) : mark.start()].lower()
        says_final = before.endswith("final ") or mark[0].lower().startswith("final")
        if last_end is not None and not _OFFERS.search(before):
            is_corrected = _CORRECTION.search(text, last_end, mark.start())
            if is_corrected or (says_final and not is_final):
                start = mark.start()
        last_end, is_final = mark.end(), is_final or says_final
    return text[start:]


def without_others_choices(text: str) -> str:
    return _OTHERS_CHOOSE.sub("not", text)


def without_denied_numbers(text: str) -> str:
    def unless_denied(number: re.Match[str]) -> str:
        start, end = number.span()
        is_denied = _DENIES.search(number.string, max(0, start - 10), start) or _DENIED.match(
            number.string, end
        )
        return "" if is_denied else number[0]

    return NUMBER.sub(unless_denied, text)
