"""Reading a number whole, by its exact value."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from fractions import Fraction
from math import prod
from typing import NamedTuple

# Chinese, Japanese and Korean put no space before a number or an option, so their letters do not count.
ALPHANUMERIC = r"[^\W_\u3040-\ud7ff]"
_MOST_DIGITS = 500
_SCALES: dict[str, Fraction | int] = {"hundredths": Fraction(1, 100), "thousandths": Fraction(1, 1000)}
_SCALES |= {"tenths": Fraction(1, 10), "dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5}
_SCALES |= {"million": 10**6, "billion": 10**9, "trillion": 10**12, "quadrillion": 10**15}
_SCALES |= {"crore": 10**7, "mn": 10**6, "bn": 10**9, "tn": 10**12, "万": 10**4, "亿": 10**8}
_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9}
_SCALE = re.compile("|".join(_SCALES))
_LOOKALIKES = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans(
    "‘’ʼ“”‐‑‒–−﹣⁄∕\xa0\u202f", "'''\"\"------//\u2009\u2009"
)
_PART = r"\s?(?:\{\s?(-?)([\d.,]{1,500})\s?\}|(\d))"


def _fraction(found: re.Match[str]) -> str:
    top_sign, top, top_digit, bottom_sign, bottom, bottom_digit = found.groups("")
    return f"{top or top_digit}/{'-' if top_sign != bottom_sign else ''}{bottom or bottom_digit}"


_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<=\d)(?=[¼-¾⅐-⅞])|(?<=[\w}])(?=\\[dtc]?frac)", " "),
    (r"[¼-¾⅐-⅞]", lambda found: unicodedata.normalize("NFKC", found[0]).replace("⁄", "/")),
    (r"⁻?[⁰¹²³⁴-⁹]++", lambda found: "^" + unicodedata.normalize("NFKC", found[0]).replace("−", "-")),
    (r"\\(?:text|math|mbox)[a-z]{0,4}\{([^{}]{0,200})\}", r"\1"),
    (r"\\!|\\(?=[$%])", ""),
    (r"\{([,.])\}(?:\\,)?", r"\1"),
    (r"(?<!\\)\\[,;: ]|(?<=\d)~|\\thinspace ?", "\u2009"),
    (r"(\\[a-z]++)-", r"\1 -"),
    # A hyphen and a space is a bullet or a dash, except in a formula or before a lone fraction.
    (r"([=({] ?|(?<!\d)\$|(?:\A|#) ?(?=- \d++/\d++\W*+\Z)|(?<![\d}] )(?=- \\[dtc]?frac))- ", r"\1-"),
    (rf"\\[dtc]?frac{_PART}{_PART}(?!\d)", _fraction),
    (r"(?<=\d) and a half\b", " 1/2"),
]
_COMPILED_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]

_GAP = r"[ \u2009*_$}]{0,4}"
_COMMA = r"[,'\u2009]"
_DECIMAL = rf"""(?:
    (?: (?<!\d{_COMMA}) (?!0) (?:\d{{1,3}}(?:{_COMMA}\d{{3}})+ | \d\d?(?:,\d\d)+,\d{{3}}) (?!,?\d) | \d++ )
    (?:\.\d++)? | (?<![\w.)])\.\d++ )"""
NUMBER = re.compile(
    rf"""
    (?=[-\d.mn$€£¥₹₩₽])  # only to skip other characters quickly
    (?P<minus> (?<!{ALPHANUMERIC}) (?<![-)\]}}%°]) (?<![\d%][$*]) (?<![\d%]\*\*)
        -(?:\*{{1,2}}|\\boxed\{{|(?:\\left)?\()?
        | (?<!\d\ )\b(?:minus|negative)\  )?
    (?P<currency> (?(minus)[a-z]{{0,2}})[$€£¥₹₩₽]\ ? | (?(minus)(?:usd|eur|gbp)\ ?|(?!)) )?
    (?: (?P<dotted>\d++(?:\.\d++){{2,}})
      | (?<!\d/) (?:(?P<whole>{_DECIMAL})[ \u2009]{{1,2}}(?=\d++/))?
        (?P<top>{_DECIMAL}) \ ?/\ ? (?P<bottom>-?{_DECIMAL}) (?![./]?\d)
      | (?P<digits>{_DECIMAL})
        (?: e(?P<e>[-+]?\d++)(?![a-z])
          | (?P<tens>\s?(?:[x×*·⋅]|\\times|\\cdot)\s?10)? \^(?P<bracket>[({{])?(?P<power>[-+]?\d++)
            (?(bracket)[)}}])(?!\.\d) )? )
    (?: (?P<suffix>(?-i:[kKMB])|(?(currency)\ ?(?a:[kmb])|(?!)))\b
      | (?P<scales>(?:{_GAP}-?(?a:{_SCALE.pattern})s?(?![a-z])){{1,3}}) )?
    (?P<percent>{_GAP}(?:%|per\ ?cent\b))?
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A unit's exponent is no number. A root or the like is kept as text, so that 2 does not pass for 2π.
UNIT_POWER = re.compile(r"(?<![a-z])(?:[ckm]?m|ft|in|s|units)\}?\^\{?-?[123](?!\d)")
_SYMBOLS = {r"\sqrt": "√", r"\pi": "π", r"\pm": "±", "+/-": "±"}
_NUMBER_OR_SYMBOL = re.compile(r"(?P<symbol>[√π±]|\\[dtc]?frac) |" + NUMBER.pattern, NUMBER.flags)


class Number(NamedTuple):
    value: Fraction | str  # as written, if it has no value that can be worked out
    percent: bool

    def equals(self, other: "Number") -> bool:
        if self.percent == other.percent or isinstance(self.value, str) or isinstance(other.value, str):
            return self == other
        percentage, bare = (self.value, other.value) if self.percent else (other.value, self.value)
        # 20 may stand for 20%, but a bare 0.5 is a half, not 0.5%.
        return bare * 100 == percentage or (bare == percentage and abs(bare) >= 1)


def plain(text: str) -> str:
    """The text with look-alike characters and LaTeX's ways of writing a number made one."""
    text = re.sub(r"(?<![\w)}] )− ", "−", text).translate(_LOOKALIKES)
    for pattern, replacement in _COMPILED_REWRITES:
        text = pattern.sub(replacement, text)
    return text


def read(text: str) -> Iterator[Number]:
    """The numbers in a plain text."""
    for spelling, symbol in _SYMBOLS.items():
        text = text.replace(spelling, symbol)
    for found in _NUMBER_OR_SYMBOL.finditer(UNIT_POWER.sub(" ", text)):
        yield Number(found["symbol"] or _value(found), bool(found["percent"]))


def by_value(text: str, known: dict[Fraction | str, int]) -> str:
    """A plain text with each number as one word, made from its value's place in `known`."""
    words: dict[str, str] = {}

    def word(found: re.Match[str]) -> str:
        if found[0] not in words:
            value = found[0] if re.fullmatch(r"0\d++", found[0]) else _value(found)  # 007 is a name
            place = known.setdefault(value, len(known))
            words[found[0]] = f"{found['currency'] or ''}N{place}N{'%' if found['percent'] else ''}"
        return words[found[0]]

    return NUMBER.sub(word, text)


def _value(found: re.Match[str]) -> Fraction | str:
    def part(name: str) -> Fraction:
        return Fraction(re.sub(_COMMA, "", found[name] or "0"))

    if found["dotted"] or len(found[0]) > _MOST_DIGITS:
        return found[0]
    exponent, tens = int(found["e"] or found["power"] or 1), found["e"] or found["tens"]
    if abs(exponent) * (1 if tens else len(found["digits"] or "")) > _MOST_DIGITS:
        return found[0]
    try:
        if found["top"]:
            value = part("top") / part("bottom")
            if found["whole"] and not 0 < value < 1:
                return found[0]
            value += part("whole")
        else:
            value = part("digits") * Fraction(10) ** exponent if tens else part("digits") ** exponent
    except ZeroDivisionError:
        return found[0]
    scale = prod(_SCALES[word] for word in _SCALE.findall((found["scales"] or "").lower()))
    scale *= _SUFFIXES.get((found["suffix"] or "").strip().lower(), 1)
    return value * (-scale if found["minus"] else scale)
