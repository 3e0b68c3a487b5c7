"""RFC 8785 canonical JSON, for the values that the format allows."""

import json
from typing import Any

import orjson

from ledger_core.errors import BadInput

MAX_LINE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 32
MAX_CONTAINERS = 400_000
MAX_INTEGER = 2**53 - 1

_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_SCALARS = frozenset({str, int, bool, type(None)})
_NOT_QUOTE_OR_OPENER = bytes(byte for byte in range(256) if byte not in b'"[{')
_REMEMBERED_KEYS = 4096
_good_keys: set[str] = set()


class _Unfit(Exception):
    """A value outside the format. Gathers its path on the way out of the walk."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        self.path: list[str] = []


def canonical(value: Any) -> bytes:
    """The one encoding of `value`. Raises BadInput, naming the place, if the format excludes it."""
    check_shape(value)
    encoded = encode(value)
    check_size(encoded)
    return encoded


def check_shape(value: Any, *, scalars: bool = False) -> None:
    """Refuses what `encode` would let through: floats, other types, bad keys and deep nesting."""
    try:
        _check_shape(value, 1, scalars=scalars)
    except _Unfit as unfit:
        path = ".".join(reversed(unfit.path))[:200]
        raise BadInput(f"{path or 'the value'}: {unfit.cause}") from None


def encode(value: Any) -> bytes:
    """For a value whose shape is known to be good. Still refuses huge integers and lone surrogates."""
    try:
        return orjson.dumps(value, option=_OPTIONS)
    except orjson.JSONEncodeError as error:
        cause = str(error)
    check_shape(value, scalars=True)
    raise BadInput(f"the value: {cause}")


def check_size(encoded: bytes) -> None:
    """Needs no parsing, which would take a hundred bytes of memory for each `[]`."""
    if len(encoded) > MAX_LINE_BYTES:
        raise BadInput(f"{len(encoded):,} bytes is over the limit of {MAX_LINE_BYTES:,} for a line")
    if len(encoded) > MAX_CONTAINERS and _count_containers(encoded) > MAX_CONTAINERS:
        raise BadInput(f"over the limit of {MAX_CONTAINERS:,} objects and arrays in a line")


def _count_containers(encoded: bytes) -> int:
    marks = encoded.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_QUOTE_OR_OPENER)
    count = quotes = 0
    for start in range(0, len(marks), 65_536):
        between_quotes = marks[start : start + 65_536].split(b'"')
        count += sum(map(len, between_quotes[quotes % 2 :: 2]))
        quotes += len(between_quotes) - 1
    return count


def parse_canonical(encoded: bytes) -> Any:
    """The value whose canonical form is exactly `encoded`. Raises BadInput otherwise."""
    check_size(encoded)
    try:
        value = orjson.loads(encoded)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise BadInput(f"nested deeper than the limit of {MAX_DEPTH}") from None
        raise BadInput(f"not valid JSON: {error.msg} (column {error.colno})") from None
    if canonical(value) != encoded:
        del value
        try:
            json.loads(encoded, object_pairs_hook=_refuse_duplicates)
        except RecursionError:  # Hidden under a duplicate key, so the walk never saw it.
            raise BadInput(f"nested deeper than the limit of {MAX_DEPTH}") from None
        raise BadInput("not in canonical form (RFC 8785)")
    return value


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise BadInput(f"not in canonical form: duplicate JSON key {key[:60]!r}")
        seen.add(key)


def _check_shape(value: Any, depth: int, *, scalars: bool = False) -> None:
    """orjson checks integers and strings faster, so they are visited only to name a failure."""
    if isinstance(value, dict):
        if not _good_keys.issuperset(value):
            _check_keys(value)
        children: Any = value.items()
    elif isinstance(value, list | tuple):
        flat = not scalars and _SCALARS.issuperset(map(type, value))
        children = () if flat else enumerate(value)
    else:
        _check_scalar(value)
        return
    if depth > MAX_DEPTH:
        raise _Unfit(f"nested deeper than the limit of {MAX_DEPTH}")
    for name, child in children:
        if scalars or type(child) not in _SCALARS:
            try:
                _check_shape(child, depth + 1, scalars=scalars)
            except _Unfit as unfit:
                unfit.path.append(str(name) if str(name).isprintable() else repr(name))
                raise


def _check_keys(value: dict[Any, Any]) -> None:
    for key in value:
        if not (isinstance(key, str) and key.isascii() and key[:1].isalpha()):
            raise _Unfit(f"the object key {ascii(key)[:60]} must be ASCII and start with a letter")
        if len(key) < 64 and len(_good_keys) < _REMEMBERED_KEYS:
            _good_keys.add(key)


def _check_scalar(value: Any) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise _Unfit(f"a lone surrogate at character {error.start} is not Unicode text") from None
    elif isinstance(value, int):
        if abs(value) > MAX_INTEGER:
            raise _Unfit("an integer beyond ±(2^53 − 1) is not allowed; write it as a string")
    elif isinstance(value, float):
        raise _Unfit(f"{value!r} is not allowed: no floats, and no integers beyond ±(2^53 − 1)")
    elif value is not None:
        raise _Unfit(f"a {type(value).__name__} is not a JSON value")
