"""The commands, on ledgers of real experiments."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger_core import Ledger
from tests.support.chains import Forger, contents, key_of
from tests.support.ledgers import finished_experiment, small_plan
from tests.support.timestamps import TimestampAuthority


@pytest.fixture
def run(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return command


@pytest.fixture
def mine(run):
    finished_experiment(Path("events/mine"), audit=False)
    return Path("events/mine")


def test_verify_says_what_it_proved_and_what_not(run, mine):
    done = run("verify")
    assert done.status == 0
    assert "only self-consistent" in done.out and "signer's word" in done.out
    (report,) = run("verify", "--json").json()["ledgers"]
    assert report["size"] == report["covered"] == (mine / "000000.jsonl").read_bytes().count(b"\n")
    pinned = run("verify", mine, "--key", report["owner"])
    assert pinned.status == 0 and "only self-consistent" not in pinned.out
    assert run("verify", "--key", key_of("other").verifier.text).status == 1
    assert run("verify", "--key", "").status == 2


def test_one_broken_ledger_fails_the_folder_and_hides_no_other(run, mine):
    lines = shutil.copytree(mine, "events/broken") + "/000000.jsonl"
    Path(lines).write_bytes(Path(lines).read_bytes().replace(b"cheaper", b"costlier"))
    done = run("verify")
    assert done.status == 1
    assert "events/broken: 000000.jsonl line 2: the signature" in done.err
    assert "events/mine: verified" in done.out
    report = run("verify", "--json").json()
    assert [(each["ok"], each.get("line")) for each in report["ledgers"]] == [(False, 2), (True, None)]
    assert report["ok"] is False


@pytest.mark.parametrize("words", [["verify"], ["list"], ["audit", "--all"], ["key", "list"], ["publish"]])
def test_a_failed_check_outranks_a_newer_ledger_and_neither_hides_a_sound_one(run, mine, words):
    Forger().add("run.paused/1", {}).write(Path("events/a-newer"))
    assert run(*words).status == 2
    lines = Forger(headline="cheaper").write(Path("events/broken")) / "000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b"cheaper", b"costlier"))
    done = run(*words)
    assert done.status == 1
    assert "newer release" in done.err and "line 1: the signature" in done.err and "mine" in done.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["show"], "Missing argument"),
        (["verify", "--bogus"], "No such option"),
        (["estimate", "files.txt", "--questions", "many"], "--questions"),
        (["estimate", "n" * 300], "too long"),
    ],
)
def test_wrong_usage_and_unreadable_input_are_one_json_document_too(run, words, cause):
    done = run(*words, "--json")
    assert done.status == 2 and cause in done.json()["error"]
    assert run(*words).out == ""


def test_no_ledger_and_a_newer_ledger_exit_2(run):
    assert run("verify").status == 2
    assert "no ledger" in run("verify", ".", "--json").json()["error"]
    done = run("verify", Forger().add("run.paused/1", {}).write(Path("newer")))
    assert done.status == 2 and "newer release" in done.err


def test_the_lifecycle_is_verified(run):
    forger = Forger().add("run.started/1", {"identity": []}, experiment="x\nfake: verified\x1b[2J")
    done = run("verify", forger.write(Path("forged")))
    assert done.status == 1 and "line 2" in done.err
    assert done.err.count("\n") == 1 and "\x1b" not in done.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_kept_checkpoint_finds_its_ledger_and_misses_a_discarded_one(run, mine, encoding):
    Path("kept").write_text(
        (mine / "checkpoint").read_text("utf-8").replace("\n", " \n")[:-1], encoding, newline="\r\n"
    )
    Forger().write(Path("events/a"))
    Forger(headline="b").write(Path("events/b"))
    done = run("verify", "--checkpoint", "kept")
    assert done.status == 0 and done.out.count("under your kept checkpoint") == 1
    shutil.rmtree(mine)
    assert run("verify", "--checkpoint", "kept").status == 1
    assert run("verify", "--checkpoint", "absent").status == 2
    assert run("verify", "--checkpoint", "events/a/000000.jsonl").status == 2


def test_the_freeze_is_timestamped_and_checked_against_the_readers_root(run, mine, tmp_path, monkeypatch):
    with TimestampAuthority(tmp_path / "tsa") as tsa:
        assert "no timestamp: trial" in run("verify", mine, "--tsa-root", tsa.root).out
        monkeypatch.setenv("SCIENCE_ENGINE_TSA_URL", tsa.url)
        finished_experiment(Path("stamped"), audit=False)
    lines = Path("stamped/000000.jsonl").read_bytes()
    assert tsa.requests == 1 and lines.index(b"freeze.timestamped/1") < lines.index(b"call.started/")
    assert "give the authority's root" in run("verify", "stamped").out
    assert "trial was frozen by" in run("verify", "stamped", "--tsa-root", tsa.root).out
    done = run("verify", "stamped", "--tsa-root", TimestampAuthority(tmp_path / "other").root)
    assert done.status == 1 and "000000.jsonl line" in done.err
    assert run("verify", "stamped", "--tsa-root", "stamped/checkpoint").status == 2


def test_an_event_is_exported_and_checked_without_the_ledger(run, mine):
    owner = run("verify", "--json").json()["ledgers"][0]["owner"]
    assert run("prove", 1, "--out", "plan.tlog-proof").status == 0
    assert run("prove", 1).out == Path("plan.tlog-proof").read_text("utf-8")
    assert run("prove", 2, "--out", "plan.tlog-proof").status == 2
    shutil.rmtree(mine)
    report = run("check-proof", "plan.tlog-proof", "--key", owner, "--json").json()
    assert report["event"]["data"]["plan"]["name"] == "trial"
    assert list(report["event"]) == ["seq", "time", "type", "experiment", "signer", "data", "hash"]
    assert "pin its owner" in run("check-proof", "plan.tlog-proof").out
    assert run("check-proof", "plan.tlog-proof", "--key", key_of("other").verifier.text).status == 1


def test_a_colleagues_key_is_added_rotated_and_revoked_and_the_ledger_sealed(
    run, mine, monkeypatch, own_home
):
    def as_colleague(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("SCIENCE_ENGINE_HOME", "colleague")
            return run(*arguments)

    first, second = (as_colleague("key", "new", "box").out.strip() for _ in range(2))
    note = ("annotate", "trial", "--note", "Seen.")
    assert "needs a current writer key" in as_colleague(*note).err
    assert as_colleague("key", "add", first, "--role", "writer").status == 1
    assert run("key", "add", first, "--role", "writer").status == 0
    assert as_colleague(*note).status == 0
    assert run("key", "rotate", first, "--to", second).status == 0
    assert as_colleague(*note).status == 0
    assert run("key", "revoke", second).status == 0
    assert as_colleague(*note).status == 1
    listed = run("key", "list", "--json").json()
    assert [(key["held"], key["retired"] is None) for key in listed] == [(True, True)] * 3 + [
        (False, False)
    ] * 2
    assert run("seal", mine).status == 0
    assert "sealed" in run(*note).err
    assert "is sealed" in run("key", "rotate", listed[0]["key"]).err
    assert len(list((own_home / "keys").iterdir())) == 3
    assert "events, sealed" in run("verify").out


def test_publish_store_and_rebuild(run, mine):
    before = contents(mine)
    assert Path(run("store", "--json").json()[0]["store"]).is_file()
    shutil.copytree(mine, "clone")
    shutil.rmtree(mine)
    assert run("publish", "events/typo").status == 2 and not Path("events/typo").exists()
    assert run("publish", mine).status == 0 and contents(mine) == before
    for folder in (mine, "clone"):
        with Ledger(folder) as ledger:
            ledger.preregister(small_plan(name="second"))
    shutil.copytree("clone", mine, dirs_exist_ok=True)
    assert "have forked" in run("publish").err
    assert "set-aside" in run("rebuild", mine).out
    assert run("publish").status == 0


@pytest.mark.slow
def test_verify_loads_no_store_and_nothing_heavy(mine):
    command = [sys.executable, "-X", "importtime", "-m", "ledger_core", "verify", mine.resolve()]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.split("\n")}
    assert "ledger_core.chain.verify" in loaded
    assert loaded.isdisjoint({"eventsourcing", "sqlite3", "httpx", "rich", "rfc3161_client", "pandas"})
