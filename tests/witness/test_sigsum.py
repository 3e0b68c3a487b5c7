"""Logging freezes, and comparing the log with the ledgers, against a simulated log."""

import shutil

import pytest

from ledger_core import Ledger
from ledger_core.chain.folder import witnessed_files
from ledger_core.errors import BadInput, Refused
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.writer import Writer
from ledger_core.witness.policy import Policy
from ledger_core.witness.sigsum import log_freeze
from tests.support.chains import key_of
from tests.support.ledgers import published, small_plan, sums
from tests.support.witnesses import Cosigner, SigsumLog

TOKEN = f"example.test {'ab' * 64}"
KEYS = [Cosigner(name).public.hex() for name in "abcd"]


@pytest.fixture
def log(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with SigsumLog() as running:
        (tmp_path / "policy").write_text(running.policy())
        running.author = command("sigsum", "use", "policy", "--token", TOKEN).out.strip()
        running.check = lambda *words: command("sigsum", "check", running.author, "policy", *words)
        yield running


def freeze(name):
    with Ledger(f"events/{name}") as ledger:
        ledger.preregister(small_plan()).freeze(sums())
        return ledger.folder


def test_with_no_log_nothing_is_kept(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert witnessed_files(freeze("a")) == [] and "sigsum use" in command("sigsum", "submit").err


def test_a_discarded_ledger_shows_in_the_log_and_not_in_the_proofs(log, command):
    log.leaves += [bytes([number]) * 128 for number in range(3)]
    first, _, third = map(freeze, "abc")
    assert command("sigsum", "use", "policy").out.strip() == log.author
    assert log.requests[0][1]["Sigsum-Token"] == TOKEN and TOKEN not in published(first)
    done = log.check()
    assert done.status == 0 and "3 of 6 entries" in done.out and "no second key" in done.out
    shutil.rmtree(first)
    shutil.rmtree(third)
    done = log.check()
    assert done.status == 1 and "2 of the author's 3 entries are unaccounted for" in done.err
    assert len(log.check("--json").json()["unaccounted"]) == 2
    log.answer = (500, "")
    assert log.check().status == 2
    done = log.check("--offline")
    assert done.status == 0 and "b/trial (event 3) is in the log, cosigned by 2027-01-15" in done.out
    assert "That no ledger was discarded" in done.out


@pytest.mark.parametrize("fault", ["down", "slow"])
def test_a_proof_that_could_not_be_had_is_fetched_later_and_once(log, command, caplog, fault):
    log.answer = (500, "")
    folder = freeze("a")
    if fault == "slow":
        log.answer, log.shown = None, 0
    with Writer(folder, Lifecycle) as writer:
        assert not log_freeze(writer, writer.event(3), wait_s=1)
    assert {"down": "HTTP 500", "slow": "took the entry"}[fault] in caplog.records[-1].message
    log.answer = log.shown = None
    assert log.check("--offline").status == 1
    assert [command("sigsum", "submit").status for _ in range(2)] == [0, 0]
    assert len(log.leaves) == len(witnessed_files(folder)) == 1 and log.check().status == 0


def test_an_unlogged_freeze_is_named_and_a_strangers_is_never_submitted(log, command, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))
        freeze("theirs")
    assert "nothing shows" in log.check().err
    freeze("mine")
    assert command("sigsum", "submit").status == 0 and len(log.leaves) == 1
    assert "That theirs/trial (event 3) was logged." in log.check("--json").json()["not_proved"]


def test_a_log_cannot_hide_an_entry_or_frame_the_author(log):
    shutil.rmtree(freeze("discarded"))
    freeze("kept")
    log.sent = [bytes(128), log.leaves[1]]
    assert "not those under its signed tree head" in log.check().err
    log.sent, log.shown = None, 0
    assert "tree head is old" in log.check().err
    log.shown, log.cosigners = None, []
    assert "quorum" in log.check().err
    log.cosigners, log.leaves[0] = [log.witness], bytes(32) + log.leaves[0][32:]
    assert log.check().status == 0


def test_every_field_of_a_proof_counts(log, command):
    (other,), (proof,) = (witnessed_files(freeze(name)) for name in "ab")
    whole = proof.read_text()
    lines = whole.split("\n")
    for number, line in enumerate(lines):
        if line:
            changed = line[:-1] + "10"[line[-1] == "1"]
            proof.write_text("\n".join([*lines[:number], changed, *lines[number + 1 :]]))
            done = log.check("--offline")
            assert done.status == 1 and proof.name in done.err, line
    proof.write_text(other.read_text())
    assert "not of this freeze" in log.check("--offline").err
    proof.write_bytes(whole.replace("\n", "\r\n").encode())
    assert log.check("--offline").status == 0
    assert "another author key" in command("sigsum", "check", key_of("x").verifier.text, "policy").err
    proof.rename(proof.with_name("000002.sigsum"))
    assert "no freeze of that number" in log.check("--offline").err


@pytest.mark.parametrize(
    ("cosigners", "is_met"), [("abd", True), ("bcd", True), ("aad", False), ("abc", False), ("axd", False)]
)
def test_a_quorum_of_groups(log, cosigners, is_met):
    witnesses = "".join(f"witness\t{name} {key.upper()}\n" for name, key in zip("abcd", KEYS, strict=True))
    groups = "group x 2 a b c\ngroup y any d\ngroup z all x y\nquorum z"
    policy = Policy(log.policy().replace("quorum w", witnesses + groups))
    log.cosigners = [Cosigner(name) for name in cosigners]
    arguments = next(iter(policy.urls)), log.reply(["get-tree-head"], "")[1]
    if is_met:
        assert len(policy.check_head(*arguments).times) == 3
    else:
        with pytest.raises(Refused, match="quorum"):
            policy.check_head(*arguments)


@pytest.mark.parametrize(
    "rest",
    [
        "quorum b",
        "quorum a\nquorum none",
        f"witness b {KEYS[1]}",
        f"witness a {KEYS[2]}",
        f"witness b {'0' * 64}",
        "witness b abc",
        "group g 2 a a",
        "group g 0 a",
        "group g all",
        "group g any none",
        "group g any a\ngroup h any a",
        f"log {KEYS[2]} nowhere",
    ],
)
def test_a_mistaken_policy_is_refused_at_its_line(rest):
    text = f"log {KEYS[0]}\nwitness a {KEYS[1]}\n{rest}"
    with pytest.raises(BadInput, match=f"line {len(text.splitlines())} "):
        Policy(text)
