"""Other languages' ways of writing a number, rewritten as the English one that `numerals` reads."""

import re
from decimal import Context, Decimal, localcontext

from .languages import LANGUAGES, MINUS, PERCENT, PERCENT_BEFORE, SWAHILI
from .scripts import LETTER, any_of, listed

_POWERS = {
    word.casefold(): power
    for language in LANGUAGES
    for power, words in language.scales.items()
    for word in listed(words)
}
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?(?!\d)"
_START = r"(?<!\d)(?<!\d[.,/^])"
# Some words only start like a scale, as 千米, a kilometre, does.
_SCALE = (
    rf"(?:{'|'.join(sorted(_POWERS, key=len, reverse=True))})"
    rf"(?!{LETTER}|(?<=千)[米克瓦卡]|(?<=百)分|(?<=만)[큼들]|(?<=조)[각건금]|(?<=พัน)ธ)"
)
_SCALES = rf"(?:[ *}}$\xa0\u202f]{{0,3}}{_SCALE}){{1,3}}"
_SCALED = re.compile(
    rf"{_START}{_DIGITS}{_SCALES}(?: ?{_DIGITS}{_SCALES}){{0,5}}(?:{_DIGITS})?", re.IGNORECASE
)
_SCALE_OR_DIGITS = re.compile(rf"({_DIGITS})|{_SCALE}", re.IGNORECASE)
_SWAHILI_SCALE = any_of(SWAHILI.scales.values())
_REORDERINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (rf"(?<!\d )({_SWAHILI_SCALE}) ({_DIGITS})", r"\2 \1"),
        (rf"{any_of(listed(PERCENT_BEFORE))} ?({_DIGITS})", r"\1%"),
        (rf"(?<=\d) ?{any_of(listed(PERCENT))}", "%"),
        # Not a subtraction, nor the "at least" of "al menos" and "au moins".
        (rf"(?<!\d)(?<!\d )(?<!\ba[lu] )(?<!pelo ){any_of(listed(MINUS))} ?(?=\d)", " -"),
        (r"(?<=[\u0e00-\u0e7f])(?=[-−]\d)", " "),
    ]
]

_WHOLE = r"(?<!\d)(?<!\d[.,])"
_ENDS = r"(?![.,]?\d)"
_SPACED = re.compile(rf"{_WHOLE}[1-9]\d{{0,2}}(?:[ \xa0\u2009\u202f]\d{{3}}){{1,9}}(?![\d/])")
_CONTINENTAL = re.compile(rf"{_WHOLE}(?:[1-9]\d{{0,2}}(?:\.\d{{3}}){{1,9}}(?:,\d++)?|\d++,\d++){_ENDS}")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WORD_OF_A_COMMA_LANGUAGE = re.compile(
    "[à-öø-ÿа-я€]|"
    + any_of(
        word
        for language in LANGUAGES
        if language.has_decimal_comma
        for words in language.words.values()
        for word in listed(words)
    ),
    re.IGNORECASE,
)


def readings(reply: str, expected: str) -> list[tuple[str, str]]:
    """The two texts with their numbers in English notation, once for each way that the reply can be read."""
    wanted = _rewritten(expected)
    pairs = [(_rewritten(reply), wanted)]
    if _AMBIGUOUS.search(reply) and _WORD_OF_A_COMMA_LANGUAGE.search(reply):
        pairs.append((_rewritten(reply, is_continental=True), wanted))
    if re.search(r"\d(?:[^\d.,]|[.,]\D)\D*+\d|\d,\d\d?(?!\d)", expected):
        pairs.append((reply, expected))  # Where several numbers are expected, 4,2 and 120 450 may be two.
    return list(dict.fromkeys(pairs))


def _rewritten(text: str, *, is_continental: bool = False) -> str:
    def with_a_point(found: re.Match[str]) -> str:
        if _AMBIGUOUS.fullmatch(found[0]) and not is_continental:
            return found[0]
        return found[0].replace(".", "").replace(",", ".")

    text = re.sub(r"(?<=\d)(?:\{([,.])\}(?:\\,)?|\\,(?=\d{3}(?!\d)))", lambda found: found[1] or " ", text)
    text = _SPACED.sub(lambda found: "".join(found[0].split()), text)
    text = _CONTINENTAL.sub(with_a_point, text)
    for pattern, replacement in _REORDERINGS:
        text = pattern.sub(replacement, text)
    return _SCALED.sub(_multiplied_out, text)


def _multiplied_out(found: re.Match[str]) -> str:
    """A scale multiplies all the smaller parts before it, so that 1億2千5百万 is 125000000."""
    parts: list[tuple[int, Decimal]] = []  # each with the power of its last scale
    with localcontext(Context(prec=500)):
        for token in _SCALE_OR_DIGITS.finditer(found[0]):
            if token[1]:
                parts.append((0, Decimal(token[1].replace(",", ""))))
                continue
            power, smaller = _POWERS.get(token[0].casefold(), 0), parts.pop()[1]
            while parts and parts[-1][0] < power:
                smaller += parts.pop()[1]
            if parts and parts[-1][0] == power:  # a list of numbers
                return found[0]
            parts.append((power, smaller * 10**power))
        closing = "".join(re.findall(r"[*}$]", found[0]))
        return f"{sum(value for _, value in parts):f}{closing}"
