import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger_core.chain.canonical import (
    MAX_CONTAINERS,
    MAX_DEPTH,
    MAX_INTEGER,
    MAX_LINE_BYTES,
    canonical,
    parse_canonical,
)
from ledger_core.errors import BadInput

KEYS = st.builds(str.__add__, st.sampled_from("abzAZ"), st.text(st.characters(max_codepoint=127), max_size=4))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_INTEGER, MAX_INTEGER) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES)
@pytest.mark.slow
def test_bytes_equal_those_of_the_rfc8785_package(value):
    assert canonical(value) == rfc8785.dumps(value)
    assert parse_canonical(canonical(value)) == value


def test_every_character_is_written_as_rfc8785_writes_it():
    text = "".join(chr(point) for point in range(0x11000) if not 0xD800 <= point <= 0xDFFF)
    assert canonical(text) == rfc8785.dumps(text)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [1, {"b": float("nan")}]}, r"a\.1\.b: nan is not allowed"),
        ({"a": 1.0}, "no floats"),
        ({"a": [MAX_INTEGER + 1]}, r"a\.0: an integer beyond"),
        ({"a": -(10**5000)}, "an integer beyond"),
        ({"a": "x\ud800"}, "a: a lone surrogate at character 1"),
        ({"é": 1}, "must be ASCII"),
        ({"1": 1}, "start with a letter"),
        ({"": 1}, "start with a letter"),
        ({1: 1}, "must be ASCII"),
        ({"a": b"x"}, "a bytes is not a JSON value"),
        (nested(MAX_DEPTH + 1), "nested deeper"),
        (["x" * MAX_LINE_BYTES], "over the limit"),
    ],
    ids=range(12),
)
def test_a_value_outside_the_format_is_named(value, message):
    with pytest.raises(BadInput, match=message):
        canonical(value)


def test_the_limits_themselves_are_allowed():
    assert canonical(nested(MAX_DEPTH)).count(b"[") == MAX_DEPTH
    assert canonical([MAX_INTEGER, -MAX_INTEGER]) == b"[9007199254740991,-9007199254740991]"


def test_containers_are_counted_before_parsing_and_not_inside_strings():
    quoted = ["\\", '"' + "[{" * MAX_CONTAINERS]
    assert parse_canonical(canonical(quoted)) == quoted
    with pytest.raises(BadInput, match="objects and arrays"):
        parse_canonical(b'["\\\\",' + b"[]," * MAX_CONTAINERS + b'""]')


def test_a_value_that_holds_itself_is_refused():
    value = []
    value += [value, value]
    with pytest.raises(BadInput, match="nested deeper"):
        canonical(value)


@pytest.mark.parametrize(
    ("encoded", "message"),
    [
        (b'{"a":1,"a":1}', "duplicate JSON key 'a'"),
        (b'{"b":1,"a":1}', "canonical"),
        (b'{"a": 1}', "canonical"),
        (b'"\\u0041"', "canonical"),
        (b"-0", "canonical|floats"),
        (b"NaN", "not valid JSON"),
        (b'"\\ud800"', "not valid JSON"),
        (b'"\xff"', "not valid JSON"),
        (b"1" * 30, "no integers beyond"),
        (b"1" * 5000, "not valid JSON"),
        (b"[" * 100_000 + b"]" * 100_000, "nested deeper"),
        (b'{"a":' + b"[" * 1010 + b"]" * 1010 + b',"a":1}', "nested deeper|duplicate"),
    ],
    ids=range(12),
)
def test_any_other_encoding_is_refused(encoded, message):
    with pytest.raises(BadInput, match=message):
        parse_canonical(encoded)
