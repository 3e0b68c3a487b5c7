"""Format 2, and how a ledger of format 1 gets there."""

import json

import pytest

from ledger_core.chain.folder import VerificationFailed, read_event
from ledger_core.chain.keyring import UPGRADED
from ledger_core.chain.line import leaf_of
from ledger_core.errors import Refused
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.events import Preregistered
from ledger_core.store.keys import HeldKeys
from ledger_core.store.paths import home
from ledger_core.store.reader import LedgerReader
from ledger_core.store.writer import Writer
from ledger_core.witness.proofs import check_proof, prove
from tests.support.chains import CLAIM, NOTE, Forger, Notes, contents, events_in, key_of, leaf, verify
from tests.support.ledgers import small_plan

LIKE_A_BODY = {"data_salt": "0" * 32, "experiment": '","experiment":"', "more": {"a": "b", "experiment": 1}}


def lines_in(folder):
    return (folder / "000000.jsonl").read_bytes().split(b"\n")[:-1]


def older():
    return Forger(format=1).add(CLAIM, LIKE_A_BODY, experiment="a")


def test_a_leaf_is_as_documented_and_tells_nothing_of_the_data(tmp_path):
    with Writer(tmp_path / "ledger", Notes, create=True) as writer:
        for _ in range(2):
            writer.append(NOTE, '","experiment":"', LIKE_A_BODY)
    lines = lines_in(tmp_path / "ledger")
    assert [leaf_of(line) for line in lines] == [leaf(line) for line in lines]
    first, second = (json.loads(leaf_of(line))["body"] for line in lines[1:])
    assert first.keys() == {"data_sha256", "experiment", "prev", "seq", "signer", "time", "type"}
    assert first["data_sha256"] != second["data_sha256"]


def test_a_folder_never_passes_with_a_lines_data_dropped(tmp_path):
    forger = Forger(notes=2)
    forger.write(tmp_path, lines=[forger.lines[0], leaf(forger.lines[1]), forger.lines[2]])
    with pytest.raises(VerificationFailed, match="line 2: its data was dropped"):
        verify(tmp_path)


def test_data_that_is_edited_after_it_was_verified_is_not_fetched(tmp_path):
    forger, places = Forger(notes=1), []
    LedgerReader(forger.write(tmp_path), Notes()).advance(lambda _, place: places.append(place))
    forger.write(tmp_path, lines=[line.replace(b'"n":0', b'"n":1') for line in forger.lines])
    with pytest.raises(VerificationFailed, match="changed since it was verified"):
        read_event(tmp_path, places[1])


@pytest.mark.parametrize(
    ("forger", "cause"),
    [
        (Forger().add(NOTE, {}, salted=False), "must be salted"),
        (older().add(NOTE, {}, salted=True), "must be plain"),
        (older().add(UPGRADED, {"format": 2}).add(NOTE, {}, salted=False), "must be salted"),
        (Forger().add("ledger.sealed/1", {}, by="owner", salted=True), "must be plain"),
        (Forger().add(UPGRADED, {"format": 2}), "already in format 2"),
        (older().add(UPGRADED, {"format": 1}), "holds the format"),
        (older().add(UPGRADED, {"format": 2}, by="stranger"), "not one of this ledger's keys"),
        (
            older()
            .add("key.checkpoint/1", {"key": key_of("known").verifier.text}, by="owner")
            .add(UPGRADED, {"format": 2}, by="known"),
            "signs no event",
        ),
    ],
)
def test_each_line_has_the_form_that_the_ledger_has_signed(tmp_path, forger, cause):
    with pytest.raises(VerificationFailed, match=f"line {len(forger.lines)}: .*{cause}"):
        verify(forger.write(tmp_path))


def test_a_version_3_event_cannot_be_an_older_line(tmp_path):
    forger = Forger(format=1).add(Preregistered.TYPE, {"plan": small_plan().as_signed()}, experiment="trial")
    with pytest.raises(VerificationFailed, match="needs a salted line"):
        LedgerReader(forger.write(tmp_path), Lifecycle()).advance()


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_writer_upgrades_an_older_ledger_once_and_only_to_add_to_it(tmp_path, checkpoint):
    folder = (forger := older()).write(tmp_path / "ledger")
    HeldKeys(home()).keep(forger.keys["writer"])
    with Writer(folder, Notes) as writer:
        before = contents(folder)
        with pytest.raises(Refused, match="already claimed"):
            writer.append(CLAIM, "a", {}, checkpoint=checkpoint)
        assert contents(folder) == before
        assert [writer.append(NOTE, None, {}, checkpoint=checkpoint).seq for _ in range(2)] == [3, 4]
    assert lines_in(folder)[:2] == forger.lines
    assert [event.type for event in events_in(folder)[2:]] == [UPGRADED, NOTE, NOTE]
    for seq in range(5):
        assert check_proof(prove(folder, Notes(), seq).encode(), Notes()).event == events_in(folder)[seq]
