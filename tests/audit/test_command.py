import json
import shutil
import subprocess
import sys

import pytest

from ledger_core import Ledger, Refused
from ledger_core.reading import auditor
from ledger_core.reading.ledgers import LedgerSet
from tests.support.forgery import LIES, MARKER, forge, three_arms
from tests.support.ledgers import (
    answer_everything,
    finished_experiment,
    small_plan,
    start_call,
    sums,
)
from tests.support.timestamps import TimestampAuthority


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def become_stranger(tmp_path, monkeypatch):
    def become():
        monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))
        return tmp_path / "stranger"

    return become


@pytest.mark.parametrize("clean_audit", [True, False])
@pytest.mark.parametrize("name", LIES)
@pytest.mark.slow
def test_a_dishonest_author_is_caught(command, tmp_path, name, clean_audit):
    folder = tmp_path / "lab"
    forge(folder, LIES[name], audit=clean_audit)
    audit = command("audit", "pilot", folder, "--json")
    assert (audit.status, audit.json()["label"]) == (1, "NOT EVALUABLE")
    assert LIES[name].caught_by in " ".join(audit.json()["disagreements"])

    if not clean_audit:
        assert command("show", "pilot", folder, "--json").json()["label"] is None
        assert command("audit", "pilot", folder, "--sign").status == 1
    for shown in (
        *command("list", folder, "--json").json(),
        command("show", "pilot", folder, "--json").json(),
    ):
        assert (shown["label"], shown["recorded_label"]) == ("NOT EVALUABLE", "SUPPORTED")


def test_both_labels_are_printed(command, tmp_path):
    forge(tmp_path / "lab", LIES["wrong label"])
    assert "NOT EVALUABLE  recorded as SUPPORTED" in command("list", tmp_path).out
    shown = command("show", "pilot", tmp_path, "--details").out
    assert shown.startswith("lab/pilot: NOT EVALUABLE\n") and "The ledger records SUPPORTED." in shown
    assert "Decide nothing from this run: the audit disagrees with the record." in shown
    assert "Passed" not in shown


@pytest.mark.parametrize(
    ("wrong", "label"),
    [((), "SUPPORTED"), ([("S", 2)], "UNINFORMATIVE"), ([("S", n) for n in range(1, 11)], "NOT SUPPORTED")],
)
def test_an_honest_record_exits_0_whatever_its_label(command, tmp_path, wrong, label):
    forge(tmp_path / "lab", wrong=wrong, audit=False)
    audit = command("audit", "lab/pilot", tmp_path, "--sign", "--json")
    assert (audit.status, audit.json()["label"], audit.json()["disagreements"]) == (0, label, [])
    view = LedgerSet(tmp_path).refresh().find("pilot")
    [signed] = view.audits
    assert (view.label, signed.seq, signed.data.checked) == (
        label,
        audit.json()["signed"],
        audit.json()["checked"],
    )
    assert signed.signer != view.freeze.signer


@pytest.mark.slow
def test_to_sign_version_2_is_no_way_round_rule_3(command, tmp_path):
    """On twelve equal answers Tango's interval is 18 points each way, and the Dirichlet bound 22."""
    rule = three_arms().rule.model_dump()
    rule["quality"][0]["margin"] = "0.2"
    forge(tmp_path / "today", rule=rule)
    forge(tmp_path / "earlier", rule=rule, rule_version=2)
    assert command("show", "pilot", tmp_path / "today", "--json").json()["label"] == "UNINFORMATIVE"

    shown = command("show", "pilot", tmp_path / "earlier", "--json").json()
    cautions = {each["kind"]: each["text"] for each in shown["cautions"]}
    assert shown["label"] == "SUPPORTED"
    assert "By today's rule it would be UNINFORMATIVE" in cautions["rule-version"]
    assert command("audit", "pilot", tmp_path / "earlier").status == 0
    assert command("audit", "pilot", tmp_path / "earlier", "--require", "SUPPORTED").status == 1


def test_a_run_under_rule_2_meets_a_requirement_if_rule_3_agrees(command, tmp_path):
    forge(tmp_path / "lab", rule_version=2)
    audit = command("audit", "pilot", tmp_path / "lab", "--require", "SUPPORTED")
    assert (audit.status, "rule-version" in audit.out) == (0, False)


def test_an_honestly_broken_run_agrees(command, tmp_path):
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        with pytest.raises(KeyboardInterrupt), experiment.run() as run:
            start_call(run, "base", "{}", question=1)
            raise KeyboardInterrupt
        experiment.abandon()
    audit = command("audit", "trial", tmp_path, "--json")
    assert (audit.status, audit.json()["label"]) == (0, "NOT EVALUABLE")


@pytest.mark.slow
def test_a_stranger_audits_a_read_only_copy_with_no_key(tmp_path, become_stranger):
    forge(tmp_path / "lab")
    copy = shutil.copytree(tmp_path / "lab", tmp_path / "clone" / "lab")
    for path in (*copy.iterdir(), copy):
        path.chmod(0o555)
    home, before = become_stranger(), contents(tmp_path / "clone")
    words = [sys.executable, "-X", "importtime", "-m", "ledger_core", "audit", "pilot", copy, "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["label"] == "SUPPORTED"
    assert (contents(tmp_path / "clone"), home.exists()) == (before, False)
    assert "ledger_core.audit.run" in done.stderr
    assert "ledger_core.recording" not in done.stderr


def test_signing_needs_an_auditors_key(command, tmp_path, become_stranger):
    forge(tmp_path / "lab")
    become_stranger()
    refused = command("audit", "pilot", tmp_path / "lab", "--sign")
    assert (refused.status, "auditor key" in refused.err) == (1, True)
    assert len(LedgerSet(tmp_path).refresh().find("pilot").audits) == 1


def test_private_texts_at_hand_are_regraded_and_never_quoted(command, tmp_path, become_stranger):
    forge(tmp_path / "lab", LIES["wrong grade"], publish_texts=False)
    copy = shutil.copytree(tmp_path / "lab", tmp_path / "clone" / "lab")
    caught = command("audit", "pilot", tmp_path / "lab", "--sign")
    assert (caught.status, "recorded as right, and is wrong" in caught.out) == (1, True)
    assert MARKER not in caught.out + command("show", "pilot", tmp_path / "lab", "--json").out
    assert MARKER.encode() not in b"".join(contents(tmp_path / "lab").values())

    become_stranger()
    blind = command("audit", "pilot", copy, "--json")
    assert (blind.status, "could not regrade" in blind.json()["not_checked"][0]) == (0, True)
    assert command("list", tmp_path / "lab", "--json").json()[0]["label"] == "NOT EVALUABLE"


def test_a_damaged_store_of_private_texts_does_not_stop_a_reader(command, tmp_path, own_home, caplog):
    forge(tmp_path / "lab", publish_texts=False)
    next(own_home.rglob("private.db")).write_text("not a database" * 100)
    audit = command("audit", "pilot", tmp_path, "--json")
    assert (audit.status, "could not regrade" in audit.json()["not_checked"][0]) == (0, True)
    assert "without the private texts" in caplog.text


def test_the_recorders_disclosure_lets_a_stranger_regrade(command, tmp_path, become_stranger):
    finished_experiment(tmp_path / "lab", small_plan(publish_texts=False), audit=False)
    assert command("disclose", "trial", tmp_path / "lab").status == 0
    become_stranger()
    audit = command("audit", "trial", tmp_path / "lab", "--json")
    assert (audit.status, "frozen key (8 answers)" in " ".join(audit.json()["checked"])) == (0, True)


def test_a_timestamp_of_the_freeze_is_checked(command, tmp_path, monkeypatch):
    with TimestampAuthority(tmp_path / "authority") as authority, Ledger(tmp_path / "lab") as ledger:
        monkeypatch.setenv("SCIENCE_ENGINE_TSA_URL", authority.url)
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        with experiment.run() as run:
            answer_everything(run)
        experiment.analyse()
    audit = command("audit", "trial", tmp_path / "lab", "--json")
    assert (audit.status, "timestamp is of this freeze" in " ".join(audit.json()["checked"])) == (0, True)
    assert command("show", "trial", tmp_path / "lab", "--json").json()["freeze"]["timestamp"]


def test_every_experiment_at_once(command, tmp_path):
    forge(tmp_path / "a")
    with Ledger(tmp_path / "a") as ledger:
        ledger.preregister(small_plan())
    assert command("audit", "--all", tmp_path)[:2] == (
        0,
        "a/pilot: SUPPORTED; the audit agrees\n"
        "  Caution (weak-rule): The margin for S is 25 points, and over 15 is wide.\n"
        "a/trial: preregistered, nothing to audit\n"
        "Audited 1, and disagreed with 0.\n",
    )
    forge(tmp_path / "b", LIES["wrong total"])
    every = command("audit", "--all", tmp_path, "--json")
    assert (every.status, [each["label"] for each in every.json()]) == (1, ["SUPPORTED", "NOT EVALUABLE"])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["audit", "a/trial"], 1, "is preregistered"),
        (["audit", "trial"], 2, "a/trial or b/trial"),
        (["audit", "nothing"], 2, "no experiment nothing"),
        (["audit", "--all", "--sign"], 2, "one experiment at a time"),
        (["show", "c/trial"], 2, "no experiment c/trial"),
    ],
)
def test_mistakes_are_named(command, tmp_path, words, status, message):
    for name in "ab":
        with Ledger(tmp_path / name) as ledger:
            ledger.preregister(small_plan())
    done = command(*words, tmp_path)
    assert (done.status, message in done.err) == (status, True)


def test_the_audit_of_another_ledger_is_not_signed(tmp_path, monkeypatch):
    for name in ("lab", "other"):
        finished_experiment(tmp_path / name, audit=False)
    monkeypatch.setattr(
        "ledger_core.recording.verdict._auditor_says", lambda _, name: auditor.audit(tmp_path / "other", name)
    )
    with Ledger(tmp_path / "lab") as ledger:
        with pytest.raises(Refused, match="was replaced during the audit"):
            ledger.experiment("trial").audit()
        assert ledger.experiment("trial").stage == "analysed"
