"""What a reader sees of a text, and where its words end, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from .languages import PARTICLES

UNSPACED = r"[\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff]"  # Thai, Japanese and Chinese
HANGUL = r"[\uac00-\ud7a3]"
# `\w` leaves out combining marks, which are the vowels of India's scripts.
LETTER = r"[A-Za-zÀ-ÖØ-öø-\u052f\u0900-\u0963\u0971-\u0dff]"
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_THAI_VOWELS_BEFORE, _THAI_VOWELS_AFTER = "เแโใไ", "ะาำ"


def visible(text: str) -> str:
    """The text without invisible characters, and with every script's digits as 0 to 9."""
    text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), _INVISIBLE.sub("", text))
    return text.replace("٫", ".").replace("٬", ",")


def listed(words: str) -> list[str]:
    return unicodedata.normalize("NFC", words).split(", ")


def any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these words. In a script with spaces, it must be a whole word."""
    longest_first = sorted(set(words), key=lambda word: (-len(word), word))
    kinds = (
        (LETTER, rf"(?<!{LETTER})", rf"(?!{LETTER})"),
        (HANGUL, "", rf"(?=[은는]?(?!{HANGUL}))"),
        (UNSPACED, "", ""),
    )
    patterns = [
        rf"(?={script}){before}(?:{'|'.join(map(re.escape, group))}){after}"
        for script, before, after in kinds
        if (group := [word for word in longest_first if re.match(script, word)])
    ]
    return f"(?:{'|'.join(patterns)})"


_PARTICLES = re.compile(rf"(?:{'|'.join(listed(PARTICLES))}){{1,2}}(?!{HANGUL}|{LETTER})")


def occurrences(wanted: str, text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Where `wanted` starts and ends in the text, other than as part of a longer word."""
    while (start := text.find(wanted, start)) >= 0:
        end = start + len(wanted)
        if _is_inside_a_word(text, start) or (
            _is_inside_a_word(text, end) and not _PARTICLES.match(text, end)
        ):
            start += 1
        else:
            yield start, end
            start = end


def _is_inside_a_word(text: str, place: int) -> bool:
    if not 0 < place < len(text):
        return False
    left, right = text[place - 1], text[place]
    if not (_is_of_a_word(left) and _is_of_a_word(right)):
        return False
    if not right.isalnum() or left in _THAI_VOWELS_BEFORE or right in _THAI_VOWELS_AFTER:
        return True
    return _script(left) == _script(right) != "unspaced"


def _is_of_a_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def _script(character: str) -> str:
    if "ァ" <= character <= "ー":  # A run of katakana is one word.
        return "katakana"
    if re.match(UNSPACED, character):
        return "unspaced"
    if re.match(HANGUL, character):
        return "hangul"
    return "indic" if "\u0900" <= character <= "\u0dff" else "alphabet"
