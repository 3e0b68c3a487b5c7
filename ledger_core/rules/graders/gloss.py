"""Puts the words that mark, reject or hedge an answer into English, so that one grammar reads them all."""

import re

from .languages import LANGUAGES
from .scripts import any_of, listed

_ENGLISH = {
    spelling: english
    for language in LANGUAGES
    for english, words in language.words.items()
    for word in listed(words)
    for spelling in (word, word.casefold())
}
_WORD = re.compile(any_of(_ENGLISH), re.IGNORECASE)
_QUOTES = dict.fromkeys("「」『』【】《》«»„", '"')
_PUNCTUATION = str.maketrans({"。": ". ", "।": ". ", "、": ", ", "’": "'", "：": ": "} | _QUOTES)

FOUND = "ᚠ"
"""Stands in a reply for the expected answer. It is a rune, so that patterns take it for a word."""

_VALUE_ENDS = rf"(?<=[A-Z\d)}}{FOUND}])"
_VALUE = rf"(?=[(*$]{{0,2}}(?:[A-Z]\b|[\d\\{FOUND}]))"
_OTHER_SCRIPT = r"[\u0900-\u0dff\u0e00-\u0e7f\u3040-\ud7ff]"
# These mean something else in another language, or inside a word, so they count only beside a value.
_BESIDE_A_VALUE = [
    (rf"{_VALUE_ENDS}(?:,? (?:o|u|au) | ?(?:か|이?나) ?){_VALUE}", " or "),
    (rf"{_VALUE_ENDS}(?: (?:y|e|na) | ?[と와과] ?){_VALUE}", " and "),
    (rf"{_VALUE_ENDS}(?:,| y) no (?:la )?{_VALUE}", ", not "),
    (rf"{_VALUE_ENDS}(?:が(?!正解)|[이가](?= )|[だ다](?!\w))", " is "),
    (r"(?<=[а-я]) [—–-] | [—–] (?=[а-я])", " is "),
    (rf"\bé a {_VALUE}", "é "),
]
_WORD_ORDER = [
    (rf"(?<={_OTHER_SCRIPT})(?=[A-Za-z])|(?<=[A-Za-z])(?={_OTHER_SCRIPT})", " "),
    (r"[ \t]++", " "),
    (r"(?<=\w) (?=[:,](?!\d)|\.(?![\d.]))", ""),
    (r"\bis (?:the )?(?=is\b)", ""),
    (r"\b(?:is )?not (?:the )?is correct\b|\bis correct (?:not|is wrong)\b", "is wrong"),
    (r"\b(?:is )?answer is wrong\b(?! is\b|:)", "is wrong"),
    (r"\b(?:answer|option) is correct(?= is\b|:)", "answer"),
    (r"\b(?:answer|option) is wrong(?= is\b|:)", "wrong answer"),
    (r"\bis correct (?:answer|option)(?= is \W{0,2}\w|:)", "answer"),
    (r"\banswer final\b", "final answer"),
    (r"\banswer is therefore\b", "answer is"),
    (r"\bthe (?=option [A-Z]\b|[A-Z]\b)", ""),
    (rf"\banswer(?= (?:[A-Z{FOUND}]|-?\d[\d.,]{{0,30}})(?: is)? ?(?:\.(?!\d)|\n|\Z))", "answer:"),
]


def _rewritten(text: str, rewrites: list[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return text


def in_english(text: str) -> str:
    text = _rewritten(text.translate(_PUNCTUATION), _BESIDE_A_VALUE)
    text = _WORD.sub(lambda word: f" {_ENGLISH.get(word[0].casefold(), word[0])} ", text)
    return _rewritten(text, _WORD_ORDER)
