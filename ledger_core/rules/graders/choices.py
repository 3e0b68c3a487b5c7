"""The one option that a reply chooses."""

import re
from typing import NamedTuple

from .finals import CUE, EXPLANATION, HEDGE
from .numerals import ALPHANUMERIC, plain

_MOST_MENTIONS = 10_000
_NAMES = "vitamin|hepatitis|type|plan|group|class|grade|point|figure|table|section|appendix"
_OPTION = r"(?:(?:option|choice|letter|answer)s? )?"
_REFUTED = r"(?:is|are|was|seems) (?:\w+ly |also |both |all )?(?:wrong|incorrect|false|not)\b|(?:is|are)n't"
_VERBS = "is|was|seems|looks|would|could|might|may|must|fits|and"
_LINKS = "or|because|since|as|but|not|over|rather|vs|which|with"
_LETTER = rf"""
    (?=(?a:[a-z])) (?<!{ALPHANUMERIC}) (?<![\\°^]) (?<!\w['(-]) (?<!\b[a-z]\.) (?<!\d\ )
    {"".join(rf"(?<!{name}[ ])" for name in _NAMES.split("|"))}
    (?: (?<=option\ )[ai] | (?<=choice\ )[ai] | (?-i:(?<=[a-z]\ )A(?=\ [a-z]))
      | a(?!\ (?!(?:{_VERBS}|{_LINKS}|[b-z])\b)["']?\w)  # not the article
      | i(?!\ (?!(?:is|or|because|since)\b)\w)  # not the pronoun
      | [b-hj-z] )
    (?!{ALPHANUMERIC} | ['-]\w | \.[a-z]\b | \ ?[=+^]) """
_JOINT = r"""
    (?!\)\ [a-z](?!\)))  # "B) E. coli" is one option
    (?:[ ,;/&|()\[\]▸'"]|\band\b|\bn?or\b|\boption\b){1,10} (?!.\)?\ is\ (?:wrong|incorrect|not)) """
_MENTION = re.compile(rf"{_LETTER}(?:{_JOINT}{_LETTER}){{0,25}}", re.IGNORECASE | re.VERBOSE)

# What may stand just before a mention, and just after it.
_CHOOSES = re.compile(
    rf"(?:{CUE}|▸|####|答案|\b(?:correct|right|best|final|my) (?:option|choice)(?: is|:)"
    rf"|\b(?:choose|pick|select|go with|say)\b)[\W是为]*(?:(?:\w+ly|either|both) )?{_OPTION}\W*\Z",
    re.IGNORECASE,
)
_RIGHT = r"(?:also |both |all |the )?(?:correct|right|best|answer)\b"
_CHOSEN = re.compile(rf"\W{{0,2}} (?:is|are) {_RIGHT}", re.IGNORECASE)
_DOUBTED = re.compile(
    rf"\W{{0,2}} (?:(?:could|might|may) (?:also|be {_RIGHT})|is also possible)", re.IGNORECASE
)
_REJECTS = re.compile(
    r"(?:not|n't|\b(?:never|neither|than|over|unlike|except|instead of|rules? out|eliminates?)) "
    rf"(?:(?:be|choose|pick|select|say) )?{_OPTION}[(\[]?\Z",
    re.IGNORECASE,
)
_REJECTED = re.compile(rf"\W{{0,2}} (?:{_REFUTED})", re.IGNORECASE)
_HEDGES = re.compile(rf"(?:{HEDGE}|\bso is\b)[^\w.\n]+(?:\w+[^\w.\n]+){{0,3}}\Z", re.IGNORECASE)
_LINE_START = re.compile(rf"\n[^\w\n]*{_OPTION}[(\[]?\Z", re.IGNORECASE)
_LABEL = re.compile(rf"(?:[).:\]]{{1,2}} ?| [-(] ?)(?!(?:{_VERBS})\b)[^\s).:]")
_LINE_END = re.compile(r"[^\w\n]*\n")


class _Mention(NamedTuple):
    letters: set[str]  # several in "A, B or C"
    capitals: bool
    start: int
    before: str
    after: str

    @property
    def opens_line(self) -> bool:
        return bool(_LINE_START.search(self.before))


def choice(answer: str, expected: str) -> bool:
    option = re.fullmatch(r"\W*+([A-Za-z])\W*+", _bare(expected))
    return option is not None and _chosen(f"\n{_bare(answer)}\n") == {option[1].upper()}


def _bare(text: str) -> str:
    """The text without its markup. A box becomes ▸, and a letter in emphasis is put in brackets."""
    text = re.sub(r"\\(?:boxed|fbox)\s?\{", "▸", plain(text))
    text = re.sub(r"(?<![\w*])[*`$]{1,3}([A-Za-z])[*`$]{1,3}(?![\w.):])", r"(\1)", text)
    return re.sub(r"[^\S\n]++", " ", re.sub(r"[*_`${}]|\\[()\[\]]|</?(?:[biup]|em|strong)>", "", text))


def _mentions(text: str) -> list[_Mention]:
    """Each place where the text names options without rejecting them."""
    mentions = []
    for count, run in enumerate(_MENTION.finditer(text)):
        if count == _MOST_MENTIONS:
            return []
        before, after = text[max(0, run.start() - 50) : run.start()], text[run.end() : run.end() + 50]
        if not (_REJECTS.search(before) or _REJECTED.match(after)):
            letters = set(re.findall(r"\b[A-Z]\b", run[0].upper()))
            mentions.append(_Mention(letters, not run[0].islower(), run.start(), before, after))
    return mentions


def _chosen(text: str) -> set[str]:
    """The letters of the plainest kind of choice that the text makes, and those of any rival to it."""
    mentions = _mentions(text)
    if not mentions:
        return set()
    marked = [each for each in mentions if _CHOOSES.search(each.before) or _CHOSEN.match(each.after)]
    alone = [each for each in mentions if each.opens_line and _LINE_END.match(each.after)]
    labels = [each for each in mentions if _LABEL.match(each.after)]
    loose = [each for each in mentions if each.capitals] or mentions  # beside capitals, x is a variable
    chosen = marked or alone or [each for each in labels if each.opens_line] or loose
    first = chosen[0]
    rivals = alone + [each for each in loose if _HEDGES.search(each.before) or _DOUBTED.match(each.after)]
    if first in labels:  # "A) Paris" may only start a list, which goes on in this line or the next
        stretch = re.split(rf"(?i){EXPLANATION}", text[first.start :], maxsplit=1)[0]
        end = first.start + len("".join(re.split(r"(\n\s*+)", stretch, maxsplit=2)[:3]))
        for each in labels:
            step = ord(max(each.letters)) - ord(max(first.letters))
            if each.start < end and (step == 1 or (step > 1 and each.opens_line)):
                rivals.append(each)
    chosen = chosen + [each for each in rivals if each.start > first.start]
    return {letter for each in chosen for letter in each.letters}
