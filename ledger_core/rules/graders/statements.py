"""Whether a reply's one final answer is the expected one, which stands in it as the sign `FOUND`.

The reply comes in lower case, without markup, and with its telling words in English. A box opens with ▸.
Where a number is expected, each other number is 0.
"""

import re

from .finals import CUE, EXPLANATION
from .gloss import FOUND
from .retractions import CORRECTION, standing
from .scripts import UNSPACED

_LONGEST_SENTENCE = 1000  # which also bounds the patterns that read it
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[a-z]\.)(?<!\b(?:st|mr|ms|dr|mt)\.)(?<!\.\.)[\"')]?\s++|\n\s*+|(?<=\?)(?=\w)"
)
_WORD = re.compile(rf"{UNSPACED}{{1,3}}|[^\s,]++")

# Where the final answer starts and ends.
_MARK = re.compile(
    rf"(?:{CUE}|(?m:^[# ]{{0,7}}(?:final )?answer(?= ?\n| - ))(?: -(?= ))?"
    rf"|####(?= ?[0{FOUND}](?![.)] )))[\s:]*+|▸"
)
_CONCLUDES = re.compile(r"\W*+(?:so(?! is)|therefore|thus|hence)\b")
_OPENING = re.compile(
    r"\A(?:[-•#>] ?)*+(?:(?:sure|okay|ok|well|certainly|of course|yes)[,!.] ?)?"
    r"(?:(?:so|therefore|thus|hence|actually)\b,? ?)?"
)
_ASIDE = re.compile(
    rf"{EXPLANATION}|, (?:which|who|located|known|of course)\b"
    rf"|(?<={FOUND})(?:, (?:where|an?|the city)\b|\", \"\w++\":)"
)

# What spoils it.
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|likely|alternatively|could|might|may be|guess|unsure|not sure"
    r"|not certain|doubt|some say)\b"
)
_DOUBT = re.compile(
    rf"{_HEDGE.pattern}|n't\b|[?≠<>≤≥]|!=|\b(?:or|either|not|no|never|neither|nor|cannot|wrong|incorrect"
    r"|false|unlikely|except|unless|whether|if|while|whereas|too|as well|possible|one of)\b"
)
_OTHER_VALUE = re.compile(r"\b(?:than|over|under|above|below|between|at least|at most|up to|squared|cubed)\b")
_TAKES_BACK = re.compile(
    rf"{_HEDGE.pattern}|{CORRECTION}|\A\W*+(?:or|and|no|not|but)\b|, (?:or|and so)\b"
    rf"|(?:\A|{FOUND}|\bthis|\bthat) is (?:not|wrong|incorrect|false)\b"
)
_RIVALS_THE_BOX = re.compile(r" ?(?:[/&\\^+0]|and\b|, \S++\Z)")

# The forms that it may take.
_IS = r"(?:\b(?:is|are|was|were|equals|(?:would|will|must) be)\b|(?<=\bit)'s\b|(?<=\bthat)'s\b)"
_IT = rf"(?:(?:the|an?|o) |l')?(?:(?:city of|option|letter|number) )?[(\[]?{FOUND}[)\]]?"
# A list, since any other word might be part of the answer, as in "has the capital New Atown".
_ATTRIBUTE = r"(?:(?:chemical|official) )?(?:symbol|formula|name|capital|code|abbreviation|plural|value)"
_LINK = (
    rf"(?:(?:{_IS}|\b(?:choose|pick|say))"
    r"(?: (?:called|named|known as|therefore|also|indeed|simply|in|at|on))?:?"
    rf"|\bhas (?:the|an?) {_ATTRIBUTE}(?: of)?"
    r"|(?:\wed|\b(?:written|born|made|built|found|lies)) (?:by|in|at|on)|[=≈:]|\\approx)"
)
_ENDS_WITH_IT = re.compile(rf"(?P<lead>.*?){_LINK} ?{_IT}")
_EARLIER_CLAUSE = re.compile(rf"(?:{_IS}|[=:]).*(?:[,;]|\b(?:and|but)\b)|\A{_IS} \S")
_STARTS_WITH_IT = re.compile(rf"{_IT} (?:{_IS}|wrote)(?! (?:an?|near|in|close)\b)(?P<tail>.+)")
_LATER_CLAUSE = re.compile(rf"{_IS}|[,;:]|\bbut\b")
_WITH_UNITS = rf"[€£¥₹₩₽]? ?(?<![a-z]){FOUND}(?! ?/|.*\band\b)[^{FOUND}0π,+*^\\=(-]*+\Z"
_THE_ONLY_NUMBER = re.compile(rf"[^0\\√±^/+*={FOUND}]*?{_WITH_UNITS}")

# The sentences after it.
_GOES_ON = re.compile(
    rf"\W*+(?:{FOUND}|{EXPLANATION}"
    r"|(?:it|its|is|this|he|she|they|the city|would you|let me|i hope|reason|reasoning|confidence)\b)"
)
_IT_IS_ANOTHER = re.compile(
    rf"\W*+(?:it ?)?{_IS} (?!(?:the|an?|known|located|also the|also an?)\b|{FOUND})\S++(?: \S++)?"
)


def states_it(text: str, *, is_number: bool, is_yes_or_no: bool) -> bool:
    text = standing(re.sub(r"(?<= is:)\s++", " ", text))
    marks = list(_MARK.finditer(text))
    sentences = _from_the_last_mark(text, marks) if marks else _from_the_unmarked_answer(text)
    if not sentences or len(sentences[0]) > _LONGEST_SENTENCE:
        return False
    (final, *aside), rest = _ASIDE.split(sentences[0], maxsplit=1), sentences[1:]
    if any(map(_TAKES_BACK.search, aside + rest)):
        return False
    if is_yes_or_no and re.match(rf"\W*+{FOUND}(?:[,.!]|\Z)", final):
        whole = " ".join(sentences)
        return not (_HEDGE.search(whole) or re.search(r"\b(?:yes|no|true|false)(?:[,.!?]|\Z)", whole))
    if rest and _names_another(rest[0]):
        return False
    return (bool(marks) or all(map(_goes_on, rest))) and _is_it(final, is_number)


def is_hedged(text: str) -> bool:
    """Whether the last sentence that names the expected answer does so with a hedge, or as a question."""
    naming = [each for each in _sentences(text) if FOUND in each]
    return not naming or bool(_HEDGE.search(naming[-1])) or f"{FOUND}?" in naming[-1]


def _sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if re.search(r"\w", each)]


def _from_the_last_mark(text: str, marks: list[re.Match[str]]) -> list[str]:
    """The marked answer and the sentences after it, or nothing if it is only one that the reply offers."""
    mark = marks[-1]
    lead = _SENTENCE_END.split(text[: mark.start()])[-1]
    earlier_clauses, _, clause = lead.rpartition(", ")
    if _DOUBT.search(lead if _is_short(earlier_clauses) else clause):
        return []
    if len(marks) > 1 and _is_a_list(marks[-2], mark):
        return []
    sentences = _sentences(text[mark.end() :].replace("</answer>", "\n"))
    if mark[0] == "▸" and sentences:
        boxed, _, after = sentences[0].partition("}")
        return [] if _DOUBT.search(after) or _RIVALS_THE_BOX.match(after) else [boxed, *sentences[1:]]
    return sentences


def _is_a_list(earlier: re.Match[str], last: re.Match[str]) -> bool:
    """Whether little but another answer stands between two marks."""
    between = last.string[earlier.end() : last.start()]
    if earlier[0] != "▸" and last[0] == "▸" and between.rstrip().endswith("="):
        return False  # "Answer: 2 + 3 = ▸5"
    sentences = _sentences(between)
    return 0 < len(sentences) <= 2 and _is_short(sentences[0]) and FOUND not in sentences[0]


def _from_the_unmarked_answer(text: str) -> list[str]:
    sentences = _sentences(text)
    if len(sentences) < 2:
        return sentences
    if _CONCLUDES.match(sentences[-1]):
        return sentences[-1:]
    is_the_question = sentences[0].endswith("?") and not _is_short(sentences[0])
    return sentences[1:] if is_the_question or _OPENING.fullmatch(sentences[0]) else sentences


def _is_short(sentence: str) -> bool:
    """Too short to be more than a name, or a list of names."""
    return all(len(_WORD.findall(part)) < 3 for part in sentence.split(","))


def _goes_on(sentence: str) -> bool:
    return bool(_GOES_ON.match(sentence)) and not _IT_IS_ANOTHER.fullmatch(sentence)


def _names_another(sentence: str) -> bool:
    is_a_name = _is_short(sentence) and not (sentence.endswith(":") or _GOES_ON.match(sentence))
    return is_a_name or _IT_IS_ANOTHER.fullmatch(sentence) is not None


def _is_it(sentence: str, is_number: bool) -> bool:
    sentence = " ".join(_OPENING.sub("", sentence, count=1).replace('"', " ").split()).strip(" .!,{}")
    sentence = sentence.removesuffix(" is")  # where the verb comes last
    if _DOUBT.search(sentence):
        return False
    if is_number:
        if _OTHER_VALUE.search(sentence.rpartition(" is ")[2]):
            return False
        if _THE_ONLY_NUMBER.fullmatch(sentence):
            return True
        sentence = re.sub(_WITH_UNITS, f" {FOUND}", sentence).replace("  ", " ").strip()
    if found := _ENDS_WITH_IT.fullmatch(sentence):
        return not _EARLIER_CLAUSE.search(found["lead"])
    if found := _STARTS_WITH_IT.fullmatch(sentence):
        return not _LATER_CLAUSE.search(found["tail"])
    return re.fullmatch(_IT, sentence) is not None
