import json
import random
from fractions import Fraction

import pytest

from ledger_core import Usage, paired_interval
from ledger_core.rules import tango
from ledger_core.rules.graders import grade
from ledger_core.wire.first import FORMAT
from tests.oracle.graders import regrade
from tests.oracle.statistics import rounded_ends


@pytest.mark.parametrize(
    ("table", "confidence", "published"),
    [((4, 9, 3, 16), "0.95", (-0.027, 0.390)), ((43, 0, 1, 0), "0.9", (-0.096, 0.037))],
)
def test_tangos_published_intervals(table, confidence, published):
    ends = paired_interval(*table, float(confidence))
    assert tuple(round(end, 3) for end in ends) == published


def test_ends_are_rounded_outward():
    # With no discordant pair the ends are ±z² / (n + z²) = ±0.06335344…
    assert paired_interval(40, 0, 0, 0) == (-0.063354, 0.063354)


def test_an_arm_that_always_wins_or_loses_reaches_one():
    assert paired_interval(0, 5, 0, 0)[1] == 1
    assert paired_interval(0, 0, 5, 0)[0] == -1


def test_the_interval_agrees_with_the_oracle():
    chance = random.Random(5)
    tables = [(b, c, n) for n in (1, 2, 5) for b in range(n + 1) for c in range(n - b + 1)]
    for n in (chance.choice((12, 40, 1000, 40_000)) for _ in range(100)):
        b = chance.randint(0, n // chance.choice((1, 10)))
        tables.append((b, chance.randint(0, (n - b) // chance.choice((1, 10))), n))
    for b, c, n in tables:
        confidence = chance.choice(("0.5", "0.9", "0.95", "0.9999"))
        alpha = (1 - Fraction(confidence)) / 2
        ours = tango.lower(b, c, n, alpha), -tango.lower(c, b, n, alpha)
        assert ours == tuple(map(Fraction, rounded_ends(b, c, n, float(confidence)))), (b, c, n, confidence)


@pytest.mark.parametrize(
    ("grader", "answer", "expected", "right"),
    [
        ("exact/1", " caf\u00e9\n", "cafe\u0301", True),
        ("exact/1", "Paris", "paris", False),
        ("numbers/1", "It is 1,234.50.", "1234.5", True),
        ("numbers/1", "123,456", "123 456", True),
        ("numbers/1", "1,2345", "1234 5", False),
        ("numbers/1", "row-7", "7", True),
        ("numbers/1", "is −7", "-7", True),
        ("numbers/1", "is -7", "7", False),
        ("numbers/1", "7 or 8", "7", False),
        ("numbers/1", "8 7", "7 8", False),
        ("numbers/1", "none", "none", False),
        ("contains/1", "The  STRASSE, then\tb.", "the straße\n\nB", True),
        ("contains/1", "concat cat", "cat", True),
        ("contains/1", "cats", "cat", False),
        ("contains/1", "a", "a\na", False),
        ("contains/1", "b a", "a\nb", False),
        ("contains/1", "anything", " \n", False),
    ],
)
def test_graders(grader, answer, expected, right):
    assert grade(grader, answer, expected) is regrade(grader, answer, expected) is right


@pytest.mark.parametrize("grader", ["exact/1", "numbers/1", "contains/1"])
def test_graders_agree_with_the_oracles(grader):
    chance = random.Random(7)
    pieces = [*"01 ,,.-−aB_\n\r\té٣²\x0b\u2028", "e\u0301", "234", "000", "ß", "SS", "1,234"]
    right = 0
    for _ in range(4000):
        expected = chance.choices(pieces, k=chance.randint(0, 5))
        answer = list(expected)
        for _ in range(chance.randint(0, 2)):
            position = chance.randint(0, len(answer))
            answer[position : position + chance.randint(0, 1)] = chance.choices(
                pieces, k=chance.randint(0, 1)
            )
        texts = "".join(answer), "".join(expected)
        assert regrade(grader, *texts) == grade(grader, *texts), texts
        right += regrade(grader, *texts)
    assert 400 < right < 3600


def _stream(*chunks):
    return "".join(f"event: x\r\ndata: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks) + "data: [DONE]\r\n"


_CHAT = {"prompt_tokens": 9, "completion_tokens": 2}
_RESPONSES = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}}


@pytest.mark.parametrize(
    ("raw", "counts"),
    [
        (json.dumps({"usage": {**_CHAT, "prompt_tokens_details": None}}), Usage(9, None, 2)),
        (json.dumps({"usage": _RESPONSES, "logprob": float("-inf")}), Usage(9, 4, 2)),
        (
            _stream({"usage": {**_CHAT, "completion_tokens": 1}}, {"usage": _CHAT}, {"usage": None}),
            Usage(9, None, 2),
        ),
        (_stream({"response": {"usage": _RESPONSES}}), Usage(9, 4, 2)),
        (json.dumps({"usage": {**_CHAT, "prompt_tokens": True}}), None),
        (json.dumps({"usage": {**_CHAT, "prompt_tokens": -1}}), None),
        ("[" * 5000, None),
        ("<html>", None),
        (json.dumps({"usage": {"prompt_tokens": 9, "total_tokens": 9}}), Usage(9, None, 0)),
    ],
    ids=range(9),
)
def test_counts_are_read_from_any_reply(raw, counts):
    assert FORMAT.reply(raw).usage == counts
