"""The fixtures hold everything that a release can write, and nothing writes them again."""

import hashlib
import json
from pathlib import Path
from typing import get_args

import pytest

from ledger_core.reading.cautions import KINDS
from ledger_core.schema.codec import TYPES
from ledger_core.schema.events import Purpose
from ledger_core.schema.fields import Label
from ledger_core.wire.registry import FORMATS
from tests.released.fixtures import FORMAT_1, FORMAT_2, digest_of, readings

REFERENCE = Path(__file__).parents[2] / "events" / "reference"
DIGESTS = {
    "format-1": "c4c39a1525bdb742c3b023d02f96e0b5bafe21758e4ba2ad6e24fbafb4d4a59d",
    "format-2": "ddb5d70d095176e4f1434aab40c4785ebfcf6aa3c0654ed59843eba29d45462e",
}


def bodies(folder):
    lines = b"".join(file.read_bytes() for file in folder.rglob("*.jsonl")).split(b"\n")[:-1]
    return [json.loads(line)["body"] for line in lines]


@pytest.fixture(scope="module")
def recorded():
    """The data of format-2's events, by type."""
    by_type = {}
    for body in bodies(FORMAT_2):
        by_type.setdefault(body["type"], []).append(body["data"])
    return by_type


def test_they_hold_every_event_type(recorded):
    released = {name for name in TYPES if name.endswith(("/1", "/2"))}
    assert released <= {*recorded, *(body["type"] for body in bodies(REFERENCE))}
    assert {"key.added/1", "key.rotated/1", "key.revoked/1", "key.checkpoint/1", "ledger.sealed/1"} <= set(
        recorded
    )


def test_they_hold_every_label_and_caution():
    receipts = json.loads(readings()["stranger"]["audit --all --json"]["out"])
    assert {each["label"] for each in receipts} == set(get_args(Label))
    kinds = {caution["kind"] for each in receipts for caution in each["cautions"]}
    assert kinds == set(KINDS) - {"judge", "withheld"}  # These are newer than the release.


def test_they_hold_every_wire_format(recorded):
    assert recorded["call.finished/1"]  # Its replies are read as "first/1".
    held = {"first/1", *(call["wire"] for call in recorded["call.finished/2"])}
    assert len(held) == 9 and held <= set(FORMATS)  # The release had nine, and none may go.


def test_they_hold_every_kind_of_call(recorded):
    started = recorded["call.started/2"]
    assert {call["purpose"] for call in started} == set(get_args(Purpose))
    assert {call["outcome"] for call in recorded["call.failed/1"]} == {"refused", "lost"}
    parts = {key for call in started for part in call["request"] if isinstance(part, dict) for key in part}
    assert parts == {"hmac", "sha256", "call", "start", "length"}  # Private, cited and copied.


@pytest.mark.parametrize("name", DIGESTS)
def test_they_are_never_written_again(name):
    assert digest_of(FORMAT_1.with_name(name)) == DIGESTS[name]


def test_nor_is_the_first_kept_report():
    digest = hashlib.sha256((FORMAT_1.with_name("reports") / "0.2.0.html").read_bytes()).hexdigest()
    assert digest == "22905703d8d58c6a3e6bcadb89c1717cf707996f08ad5ef5223e8942959ad17d"
