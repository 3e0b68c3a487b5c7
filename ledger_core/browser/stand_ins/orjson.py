"""`orjson`, as far as a reader uses it. The standard `json` takes more, so this refuses the rest."""

import json
import math
import re
from itertools import accumulate
from typing import Any, NoReturn

JSONDecodeError = json.JSONDecodeError
JSONEncodeError = TypeError
OPT_SORT_KEYS = 32

_MOST_LEVELS = 1024
_INTEGERS = range(-(2**63), 2**64)
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MAY_BE_TOO_LARGE = b"0" * 19
_ESCAPE = re.compile(rb"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]|(u[dD][89a-fA-F])|.)")
"""Its group is half a surrogate pair that stands alone."""
_NO_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")


def loads(text: str | bytes) -> Any:
    try:
        raw = text.encode() if isinstance(text, str) else text
        decoded = raw.decode()
    except UnicodeError:
        _refuse("it is not valid UTF-8")
    if raw.count(b"[") + raw.count(b"{") > _MOST_LEVELS and _depth(raw) > _MOST_LEVELS:
        _refuse("depth limit exceeded")
    if (b"\\ud" in raw or b"\\uD" in raw) and any(_ESCAPE.findall(raw)):
        _refuse("half a surrogate pair")
    # Looking at each integer would slow down a reply's token ids.
    decoder = _WARY if _MAY_BE_TOO_LARGE in raw.translate(_AS_ZEROS) else _USUAL
    return decoder.decode(decoded)


def dumps(value: Any, option: int = 0) -> bytes:
    """The same bytes, for the values that a ledger may hold."""
    is_sorted = option == OPT_SORT_KEYS
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=is_sorted).encode()


def _depth(raw: bytes) -> int:
    outside_strings = b"".join(raw.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    steps = (1 if bracket in b"[{" else -1 for bracket in outside_strings.translate(None, _NO_BRACKETS))
    return max(accumulate(steps), default=0)


def _integer(digits: str) -> int | float:
    as_float = _finite(digits)
    return int(digits) if int(digits) in _INTEGERS else as_float


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        _refuse("a number is too large")
    return value


def _refuse(cause: str) -> NoReturn:
    raise JSONDecodeError(cause, "", 0)


_USUAL = json.JSONDecoder(parse_float=_finite, parse_constant=_refuse)
_WARY = json.JSONDecoder(parse_float=_finite, parse_constant=_refuse, parse_int=_integer)
