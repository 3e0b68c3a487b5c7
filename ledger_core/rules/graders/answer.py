"""`answer/1`: takes one final answer from a reply, and compares it with the expected one.

The expected answer is first replaced by a sign wherever the reply has it, so that its own words, such as
"or" and "not", are never read as the reply's.
"""

import re
from fractions import Fraction

from .gloss import FOUND, in_english
from .multilingual import choice
from .notations import readings
from .numerals import NUMBER, UNIT_POWER, by_value, plain, read
from .scripts import occurrences
from .statements import is_hedged, states_it

_BOX = re.compile(r"(-?)\\(?:boxed|fbox)\s?\{((?:[^{}]|\{[^{}]{0,50}\}){0,500})\}")
_MARKUP = re.compile(r"\*\*|__|`|\$(?![ -]?\d)|\\right|\\[()\[\]]|</?(?:[biup]|em|strong)>")
_DECORATION = re.compile(r"[$✅✔\U0001f1e6-\U0001faff]")  # kept until the numbers are read, as in $6m
_EMPHASIS = re.compile(r"(?<![\w*])([*_'])(?=\S)([^*_\n]{1,200}?)\1(?!\w)")


def final_answer(reply: str, expected: str) -> bool:
    if letter := re.fullmatch(r"\s*+\(?([A-Za-z])[).]?\s*+", expected):
        return _is_letter(reply, letter[1])
    return any(_is_stated(_bare(text), _key(wanted)) for text, wanted in readings(reply, expected))


def _is_letter(reply: str, letter: str) -> bool:
    text = re.sub(rf"(?i)(?<![a-z']){letter}(?![a-z'#])", FOUND, in_english(_bare(reply)))
    return choice(reply, letter) and not is_hedged(text.lower())


def _bare(text: str) -> str:
    """The text without its markup. A box opens with ▸, and keeps its closing brace."""
    text = _BOX.sub(r"▸\1\2}", plain(text).replace(FOUND, " ").replace("▸", " "))
    return re.sub(r"[^\S\n]++", " ", _EMPHASIS.sub(r"\2", _MARKUP.sub("", text)))


def _key(expected: str) -> str:
    text = " ".join(_bare(expected).split())
    text = re.sub(r'\A▸(.*)\}\Z|\A"(.*)"\Z', r"\1\2", text)
    return re.sub(r"(?i)\Athe |(?<=\w)[.!。।]\Z", "", text) or expected.strip()


def _is_stated(text: str, key: str) -> bool:
    if not key.strip("$"):
        return False
    if _key(text).casefold() == key.casefold():
        return True
    is_number = NUMBER.fullmatch(key) is not None
    text = _with_number_found(text, key) if is_number else _with_words_found(text, key)
    text = _DECORATION.sub("", text)
    is_yes_or_no = in_english(key).strip().casefold() in ("yes", "no", "true", "false")
    return states_it(in_english(text.casefold()).lower(), is_number=is_number, is_yes_or_no=is_yes_or_no)


def _with_number_found(text: str, key: str) -> str:
    def sign(found: re.Match[str]) -> str:
        if found[0] not in signs:
            signs[found[0]] = FOUND if next(read(found[0])).equals(wanted) else "0"
        return signs[found[0]]

    wanted, signs = next(read(key)), dict[str, str]()
    return NUMBER.sub(sign, UNIT_POWER.sub(" ", text))


def _with_words_found(text: str, key: str) -> str:
    text, key = (each.casefold().replace("$", "") for each in (text, key))
    if re.search(r"\d", key):
        known: dict[Fraction | str, int] = {}
        key, text = by_value(key, known), by_value(text, known)
    pieces, position = [], 0
    for start, end in occurrences(key, text.replace("\n", " ")):
        pieces.append(text[position:start])
        position = end
    return FOUND.join([*pieces, text[position:]])
