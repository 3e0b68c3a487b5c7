"""What release cf55275 stored reads exactly as it did, but for what rule 3 adds, and takes new events."""

import json
import re
import shutil
from decimal import Decimal

import pytest

from ledger_core import Ledger
from tests.released import rule_3
from tests.released.fixtures import FORMAT_2, readings, restored_2
from tests.support.agents import Model

READINGS = readings()


def assert_reads_as_it_did(command, line, released):
    is_a_screen = (line.startswith("show") and "--json" not in line) or "--markdown" in line
    done = command(*line.split(), *["--details"] * (is_a_screen and line.startswith("show")))
    assert (done.status, done.err) == (released["status"], rule_3.error(released["err"]))
    if released["out"].startswith(("{", "[")):
        assert rule_3.without_candidates(done.json()) == rule_3.data(
            line, json.loads(with_decimal_prices(released["out"]))
        )
    elif is_a_screen and released["out"]:
        today = " ".join(done.out.split())
        assert [each for each in rule_3.sentences_shown(line, released["out"]) if each not in today] == []
    else:
        assert done.out.split("\n") == rule_3.text(line, released["out"]).split("\n")


def with_decimal_prices(text):
    """That release spelled an arm's price as a fraction, such as "3/200"."""
    return re.sub(r'(?<="price": ")(\d+)/(\d+)', lambda parts: f"{Decimal(parts[1]) / int(parts[2]):f}", text)


def is_quick(line):
    """These verify and audit every ledger, and show and check the richest experiment."""
    return not line.startswith(("show", "verify reports", "export", "list")) or "many" in line


@pytest.mark.parametrize(
    "line",
    [line if is_quick(line) else pytest.param(line, marks=pytest.mark.slow) for line in READINGS["stranger"]],
)
def test_a_stranger_reads_what_the_release_read(command, monkeypatch, line):
    monkeypatch.chdir(FORMAT_2)
    assert_reads_as_it_did(command, line, READINGS["stranger"][line])


@pytest.mark.parametrize("line", READINGS["author"])
def test_so_does_the_author_with_the_private_texts(command, monkeypatch, tmp_path, own_home, line):
    for name in ("texts", "upgraded"):
        restored_2(name, tmp_path, own_home)
    monkeypatch.chdir(tmp_path)
    assert_reads_as_it_did(command, line, READINGS["author"][line])


@pytest.mark.parametrize("name", sorted(store.name for store in (FORMAT_2 / "stores").iterdir()))
def test_a_store_gives_back_its_lines(command, tmp_path, own_home, name):
    folder = restored_2(name, tmp_path, own_home)
    assert command("publish", folder).status == 0
    shutil.rmtree(folder)
    assert command("publish", folder).status == 0
    assert (folder / "000000.jsonl").read_bytes() == (
        FORMAT_2 / "events" / name / "000000.jsonl"
    ).read_bytes()


def test_runs_that_it_left_unfinished_go_on_to_a_label(command, tmp_path, own_home):
    folder, model = restored_2("mishaps", tmp_path, own_home), Model()
    with Ledger(folder) as ledger:
        model.compare(ledger.experiment("paused").resume(code=()))
        assert len(model.asked) == 5 and ("lean", 120) not in model.asked
        model.compare(ledger.experiment("frozen").run(code=()))
        verdicts = [ledger.experiment(name).conclude() for name in ("paused", "frozen", "ended", "mended")]
    assert [(each.label, each.disagreements) for each in verdicts] == [("UNINFORMATIVE", [])] * 4
    assert (
        command("verify", folder, "--checkpoint", FORMAT_2 / "events" / "mishaps" / "checkpoint").status == 0
    )


def test_its_private_texts_can_still_be_disclosed(command, monkeypatch, tmp_path, own_home):
    folder = restored_2("texts", tmp_path, own_home)
    words = ("export", "calls", folder, "--experiment", "copied-private", "--texts", "--json")
    hidden, own = command(*words).json(), command(*words, "--private").json()
    assert command("disclose", "copied-private", folder).status == 0
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))
    assert command(*words).json() == own != hidden
