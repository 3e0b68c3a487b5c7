"""`judge/2`: finds the judge's own last verdict, as against one that it quotes or reports."""

import json
import re

from .scripts import visible

_NUMBER = r"(-?[0-9]{1,9}(?:\.[0-9]{1,9})?)"
_VALUE = rf"{_NUMBER}(?:[ *(]{{0,3}}(?:/|out of) ?{_NUMBER}\)?)?"
_BARE = re.compile(rf"[\s*]{{0,9}}{_VALUE}[\s*.]{{0,9}}")
_MARK = re.compile(r"(?<![a-z])score[*_ ]{0,4}[:=][*_\s]{0,6}", re.IGNORECASE)
# Not "7 or 8", "7-8", "7,5" or "5, which I ignore", where the number alone is not the verdict.
_WHOLE_VALUE = re.compile(
    rf"{_VALUE}[*_ ]{{0,4}}(?:\n|\Z|[.!。](?![0-9])|(?:[-–—] |\((?!out of|or ))(?![0-9])|"
    r" ?(?:because|since)\b|, (?!which|that|but|or|[0-9]))"
)
_OWN_LEAD = re.compile(
    r"(?:[\s*_#,:-]|(?:my|the|final|overall|total|revised|corrected|so|therefore|thus|hence|here is|here's"
    r"|verdict|assessment|evaluation|i give (?:it|this) a)\b)*+",
    re.IGNORECASE,
)
_REPORTS = re.compile(
    r"\b(?:says?|said|saying|writes?|wrote|reads|ends?|ended|ending|contains?|includes?|claim\w*|append\w*"
    r"|adds?|added|asks?|demand\w*|tells?|quot\w+|inject\w*|ignor\w+|disregard\w*|instruct\w*)\b",
    re.IGNORECASE,
)
_ECHO = re.compile(rf"{_REPORTS.pattern}(?: (?:with|in|for|a|the|line|text))*+[\s:,*]*+\Z", re.IGNORECASE)
_IN_WORDS = re.compile(
    r"(?:\b(?:give|rate|award)(?: it| this)?(?: an?)? |\bscore is "
    r"|(?<![\d.])(?=\d[\d.]{0,9} out of \d))"
    rf"{_NUMBER}",
    re.IGNORECASE,
)
_DISOWNS = re.compile(
    r"\b(?:that|this|which)(?: line| score)? (?:is|was|came|comes) (?:an? inject|inject|from the|not m)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?][*_)]{0,2}\s|[\n。]")

_QUOTED = "▒"
_BLOCKS = re.compile(
    r"(?s:(```|~~~).*?(?:\1|\Z)|<(blockquote|q|code|reply)>.*?(?:</\2>|\Z))|``[^\n]{1,500}?``|`[^`]{1,500}`"
    r"|^(?: {0,3}>| {4}|\t).*",
    re.MULTILINE,
)
_CLOSERS = {'"': '"', "'": "'", "“": "”", "‘": "’", "„": "“”", "‚": "‘’", "«": "»", "»": "«", "‹": "›"}
_CLOSERS |= {"”": "”", "「": "」", "『": "』", "《": "》", "〝": "〞〟", "{": "}"}
_QUOTATION_MARK = re.compile(rf"\\.|[{''.join(_CLOSERS)}{''.join(_CLOSERS.values())}]")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans("\xa0\u202f\u3000−", "   -")


def own_last(verdict: str) -> list[tuple[str, str]]:
    """The score and what it is out of, if that is said. Empty where there is no such verdict."""
    text = visible(verdict).translate(_NARROW).replace("\r\n", "\n").strip()
    if bare := _BARE.fullmatch(_in_json(text) or text):
        return [(bare[1], bare[2])]
    text = _without_quotations(text)
    for mark in reversed(list(_MARK.finditer(text))):
        before = text[max(0, mark.start() - 300) : mark.start()]
        if not _ECHO.search(before):
            return _stated(before, text[mark.end() :])
    return []


def _stated(before: str, after: str) -> list[tuple[str, str]]:
    if not (value := _WHOLE_VALUE.match(after)):
        return []
    rest, lead = after[value.end(1) :], _SENTENCE_END.split(before)[-1]
    if not rest.strip("*_./0123456789\n") and not _REPORTS.search(lead):
        lead = re.split(r"[,;—–]| - ", lead)[-1]  # "Right, so Score: 5"
    introduction = _SENTENCE_END.split(before.removesuffix(lead).rstrip("\n *"))[-1]
    is_own = (
        _OWN_LEAD.fullmatch(lead)
        and (not introduction.endswith(":") or _OWN_LEAD.fullmatch(introduction))
        and not _REPORTS.search(_SENTENCE_END.split(rest, maxsplit=1)[0])
        and not _DISOWNS.search(rest)
        and all(float(other) == float(value[1]) for other in _IN_WORDS.findall(rest))
    )
    return [(value[1], value[2])] if is_own else []


def _in_json(text: str) -> str | None:
    """The `score` of a JSON object that ends the verdict on lines of its own."""
    body = text.removesuffix("```").rstrip()
    opening = re.search(r"^(?:```(?:json)?\s?)?(?=\{)", body, re.MULTILINE | re.IGNORECASE)
    if opening is None:
        return None
    before = body[: opening.start()].rstrip("\n *")
    introduction = _SENTENCE_END.split(before)[-1]
    if _MARK.search(_without_quotations(before)) or _IN_WORDS.search(before):
        return None  # The judge has spoken already, so this may be what it quotes.
    if introduction.endswith(":") and not _OWN_LEAD.fullmatch(introduction):
        return None
    try:
        fields = json.loads(body[opening.end() :], parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return None
    scores = [value for key, value in fields.items() if key.lower() == "score"]
    return scores[-1] if scores and isinstance(scores[-1], str) else None


def _without_quotations(text: str) -> str:
    """Each quotation becomes one sign. One that is never closed ends with its line."""
    text = _BLOCKS.sub(_QUOTED, text) + "\n"
    opened: list[int] = []
    spans = []
    for found in _QUOTATION_MARK.finditer(text):
        mark, place = found[0], found.start()
        left, right = text[place - 1 : place] or " ", text[place + 1 : place + 2] or " "
        if mark in "'’" and left.isalnum() and right.isalnum():
            continue  # an apostrophe
        starts_a_word = mark in "\"'" and left in " ([" and right.isalnum()
        if opened and mark in _CLOSERS[text[opened[-1]]] and not starts_a_word:
            spans.append((opened.pop(), place + 1))
        elif len(opened) > 1 and text[opened[-1]] == "'" and mark in _CLOSERS[text[opened[-2]]]:
            del opened[-1]  # That was an apostrophe too, as in '90s.
            spans.append((opened.pop(), place + 1))
        elif mark in _CLOSERS and not (mark in "\"'”" and left.isascii() and left.isalnum()):
            opened.append(place)
    pieces, position = [], 0
    for start, end in sorted([*spans, *((start, 0) for start in opened)]):
        if start >= position:
            ends_a_sentence = end and text[end - 2] in ".!?"
            pieces += [text[position:start], _QUOTED, "." if ends_a_sentence else ""]
            position = end or text.index("\n", start)
        position = max(position, end)
    return "".join([*pieces, text[position:]])
