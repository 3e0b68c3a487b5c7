"""RFC 8785 canonical JSON, for the values that the format allows."""

import json
from typing import Any

import orjson

from ledger_core.errors import BadInput

MAX_LINE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 32
MAX_CONTAINERS = 400_000
MAX_INTEGER = 2**53 - 1

_NOT_QUOTE_OR_OPENER = bytes(byte for byte in range(256) if byte not in b'"[{')


def canonical(value: Any, *, is_of_allowed_types: bool = False) -> bytes:
    """The one encoding of `value`. Raises BadInput, naming the place, if the format excludes it."""
    if not is_of_allowed_types:
        _check_value(value, ())
    try:
        encoded = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError as error:
        _check_value(value, ())  # It names the place.
        raise _unfit((), str(error)) from None
    check_size(encoded)
    return encoded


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


def _check_value(value: Any, path: tuple[str | int, ...]) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise _unfit(path, f"a lone surrogate at character {error.start} is not Unicode text") from None
    elif isinstance(value, int):
        if abs(value) > MAX_INTEGER:
            raise _unfit(path, "an integer beyond ±(2^53 − 1) is not allowed; write it as a string")
    elif isinstance(value, (dict, list, tuple)) and len(path) >= MAX_DEPTH:
        raise _unfit(path, f"nested deeper than the limit of {MAX_DEPTH}")
    elif isinstance(value, dict):
        for key, child in value.items():
            if not (isinstance(key, str) and key.isascii() and key[:1].isalpha()):
                raise _unfit(path, f"the object key {ascii(key)[:60]} must be ASCII and start with a letter")
            _check_value(child, (*path, key))
    elif isinstance(value, (list, tuple)):
        for index, child in enumerate(value):
            _check_value(child, (*path, index))
    elif isinstance(value, float):
        raise _unfit(path, f"{value!r} is not allowed: no floats, and no integers beyond ±(2^53 − 1)")
    elif value is not None:
        raise _unfit(path, f"a {type(value).__name__} is not a JSON value")


def _unfit(path: tuple[str | int, ...], cause: str) -> BadInput:
    place = ".".join(name if name.isprintable() else repr(name) for name in map(str, path))
    return BadInput(f"{place[:200] or 'the value'}: {cause}")
