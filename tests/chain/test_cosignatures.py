"""The reader's side: which cosignatures count, and holding every kept checkpoint to the lines."""

import hashlib
import time

import pytest

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.folder import VerificationFailed, witnessed_files
from ledger_core.errors import Refused
from ledger_core.store.reader import LedgerReader
from ledger_core.store.two_cores import TwoCores
from ledger_core.witness.proofs import check_proof, prove
from tests.support.chains import NOTE, Forger, Notes, key_of, verify
from tests.support.witnesses import TIME, Cosigner

WITNESS, OTHER = Cosigner(), Cosigner("other.test")


def cosigned(forger, size=None, by=WITNESS, **options):
    text = forger.checkpoint(size).decode()
    return (text + by.line(text, **options)).encode()


def keep(folder, content, name="kept.cosigned"):
    (folder / "witnessed").mkdir(exist_ok=True)
    (folder / "witnessed" / name).write_bytes(content)


def listed(verification):
    return [(each.witness, each.size, each.is_checked) for each in verification.cosignatures]


def with_keys(count=3):
    """A ledger that the commands can read: they know no notes."""
    forger = Forger()
    for number in range(count):
        forger.add("key.added/1", {"key": key_of(f"k{number}").verifier.text, "role": "writer"}, by="owner")
    return forger


@pytest.mark.parametrize("key", [WITNESS.key, WITNESS.plain_key, f" {WITNESS.key}\n"])
def test_only_a_named_key_is_checked_wherever_its_checkpoint_is(tmp_path, key):
    forger = Forger(notes=5)
    (forger.write(tmp_path) / "checkpoint").write_bytes(cosigned(forger, by=OTHER))
    keep(tmp_path, cosigned(forger, 4).replace(b"\n", b"\r\n"))
    kept = Checkpoint.parse(cosigned(forger, 2))
    found = verify(tmp_path, witnesses=[key, Cosigner("absent").key], kept_checkpoint=kept)
    assert listed(found) == [("witness.test", 2, True), ("witness.test", 4, True), ("other.test", 6, False)]
    assert (found.witnessed[WITNESS.key].size, found.cosignatures[0].time.timestamp()) == (4, TIME)
    assert listed(verify(tmp_path)) == [("witness.test", 4, False), ("other.test", 6, False)]


@pytest.mark.parametrize(
    "line",
    [
        lambda forger: Cosigner(seed="impostor").line(forger.checkpoint().decode()),
        lambda forger: WITNESS.line(forger.checkpoint(2).decode()),
        lambda forger: WITNESS.line(with_keys(4).checkpoint().decode()),
        lambda forger: WITNESS.line(forger.checkpoint().decode(), claimed=TIME - 86400),
        lambda forger: WITNESS.line(forger.checkpoint().decode(), when=2**64 - 1),
        lambda forger: Cosigner("renamed", "witness.test").line(forger.checkpoint().decode()),
        lambda forger: "— witness.test AAAAAAAA\n",
        lambda forger: "",
    ],
)
def test_a_forged_cosignature_does_not_meet_the_requirement(tmp_path, command, line):
    forger = with_keys()
    (forger.write(tmp_path) / "checkpoint").write_bytes(forger.checkpoint() + line(forger).encode())
    assert not verify(tmp_path, witnesses=[WITNESS.key]).witnessed
    done = command("verify", tmp_path, "--witness", WITNESS.key)
    assert done.status == 1 and WITNESS.key in done.err
    assert command("verify", tmp_path).status == 0


def test_verify_requires_each_witness_and_says_how_far_it_saw(tmp_path, command):
    forger = with_keys()
    folder = forger.write(tmp_path / "ledger")
    keep(folder, cosigned(forger, 2))
    (folder / "checkpoint").write_bytes(cosigned(forger, by=OTHER))
    done = command("verify", folder, "--witness", WITNESS.plain_key)
    assert (
        done.status == 0
        and "witness.test cosigned the first 2 of 4 events, at 2027-01-15 08:00:00" in done.out
    )
    assert "saw any event after the first 2" in done.out and "other.test are unchecked" in done.out
    both = ("verify", folder, "--witness", WITNESS.key, "--witness", OTHER.key)
    (report,) = command(*both, "--json").json()["ledgers"]
    assert [(each["key"], each["size"]) for each in report["witnesses"]] == [(WITNESS.key, 2), (OTHER.key, 4)]

    (folder / "witnessed" / "kept.cosigned").rename(own := tmp_path / "own")
    assert command(*both).status == 1 and command(*both, "--json").json()["ok"] is False
    assert command(*both, "--checkpoint", own).status == 0
    for wrong in ("nonsense", WITNESS.key.replace("witness", "w"), key_of("k").secret()):
        done = command("verify", folder, "--witness", wrong)
        assert done.status == 2 and "not a witness's key" in done.err and wrong not in done.err


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (cosigned(Forger(notes=1).add(NOTE, {})), "root"),
        (cosigned(Forger(notes=9)), "tail was cut"),
        (cosigned(Forger(notes=1, headline="another")), "another ledger"),
        (b"", "not a checkpoint"),
    ],
)
def test_a_kept_checkpoint_that_contradicts_the_lines_fails_a_new_and_a_live_reader(tmp_path, kept, cause):
    live = LedgerReader(Forger(notes=4).write(tmp_path), Notes())
    live.advance()
    keep(tmp_path, kept)
    for reader in (live, live, LedgerReader(tmp_path, Notes())):
        with pytest.raises(VerificationFailed, match=cause) as failure:
            reader.advance()
        assert "witnessed/kept.cosigned" in str(failure.value)


def test_a_live_reader_follows_the_kept_checkpoints_without_starting_again(tmp_path, monkeypatch):
    forger = Forger(notes=5)
    forger.write(tmp_path, lines=forger.lines[:3])
    (tmp_path / "000001.jsonl").write_bytes(b"".join(line + b"\n" for line in forger.lines[3:]))
    reader = LedgerReader(tmp_path, Notes(), witnesses=[WITNESS.key])
    reader.advance()
    monkeypatch.setattr(TwoCores, "check_lines", None)
    for size in range(1, 7):
        keep(tmp_path, cosigned(forger, size), f"{size}.cosigned")
        assert not reader.is_stale() and reader.advance().witnessed[WITNESS.key].size == size
    (tmp_path / "witnessed" / "6.cosigned").unlink()
    keep(tmp_path, cosigned(forger, 5, claimed=1), "5.cosigned")
    time.sleep(0.06)
    assert reader.advance().witnessed[WITNESS.key].size == 4
    monkeypatch.setattr(hashlib, "sha256", None)  # With nothing new, no file is hashed again.
    assert len(reader.advance().cosignatures) == 5


@pytest.mark.parametrize("covered", [3, 5])
def test_another_signature_line_leaves_a_live_reader_fresh_and_a_lost_one_does_not(tmp_path, covered):
    forger = Forger(notes=4)
    reader = LedgerReader(forger.write(tmp_path, covered), Notes(), witnesses=[WITNESS.key])
    reader.advance()
    (tmp_path / "checkpoint").write_bytes(cosigned(forger, covered))
    assert not reader.is_stale() and listed(reader.advance()) == [("witness.test", covered, True)]
    (tmp_path / "checkpoint").write_bytes(forger.checkpoint(covered, by="auditor"))
    assert reader.is_stale()


def test_only_evidence_is_handed_out(tmp_path):
    assert witnessed_files(tmp_path) == []
    for name in ("a.cosigned", "1.sigsum", "._a.cosigned", "notes.txt"):
        keep(tmp_path, b"", name)
    (tmp_path / "witnessed" / "2.sigsum").symlink_to(tmp_path / "witnessed" / "notes.txt")
    assert [path.name for path in witnessed_files(tmp_path)] == ["1.sigsum", "a.cosigned"]


def with_checkpoint_key():
    forger = Forger()
    forger.keys["cp"] = key_of("cp")
    return forger.add("key.checkpoint/1", {"key": key_of("cp").verifier.text}, by="owner")


@pytest.mark.parametrize(
    ("event_type", "data", "by", "cause"),
    [
        (NOTE, {}, "cp", "has the checkpoint role"),
        ("ledger.sealed/1", {}, "cp", "has the checkpoint role"),
        ("key.added/1", {"key": key_of("cp").verifier.text, "role": "writer"}, "owner", "already joined"),
        (
            "key.added/1",
            {"key": key_of("x").verifier.text, "role": "checkpoint"},
            "owner",
            "a role is one of",
        ),
        ("key.checkpoint/1", {"key": key_of("x").verifier.text}, "owner", "already has"),
        ("key.checkpoint/1", {"key": key_of("x").verifier.text}, "writer", "needs the owner"),
        ("key.rotated/1", {"old": key_of("cp").verifier.text, "new": "x"}, "owner", "not rotated"),
    ],
)
def test_the_one_checkpoint_key_has_no_power_over_events(tmp_path, event_type, data, by, cause):
    with pytest.raises(VerificationFailed, match=cause):
        verify(with_checkpoint_key().add(event_type, data, by).write(tmp_path))


def test_nor_does_its_signature_stand_for_the_last_signers(tmp_path):
    forger = with_checkpoint_key().add(NOTE, {})
    proof = prove(forger.write(tmp_path), Notes(), 2).encode()
    assert check_proof(proof, Notes()).event.seq == 2
    with pytest.raises(Refused, match="no valid signature"):
        check_proof(proof.replace(forger.checkpoint(), forger.checkpoint(by="cp")), Notes())
    (tmp_path / "checkpoint").write_bytes(forger.checkpoint(by="cp"))
    with pytest.raises(VerificationFailed, match="no valid signature"):
        verify(tmp_path)
