"""What release 219b0d1 stored opens whole, and takes new events."""

import json
import shutil

import pytest

from ledger_core import Ledger, answers_frame, read_experiment
from tests.released.fixtures import FORMAT_1
from tests.support.ledgers import finished_experiment, small_plan, sums

LINES = (FORMAT_1 / "lab" / "000000.jsonl").read_bytes()
STANDING = {
    "amended": ("audited", "SUPPORTED"),
    "private": ("audited", "SUPPORTED"),
    "disclosed": ("audited", "SUPPORTED"),
    "withdrawn": ("withdrawn", None),
    "baseline-raised": ("audited", "SUPPORTED"),
    "frozen": ("frozen", None),
    "preregistered": ("preregistered", None),
    "ended": ("ended", None),
    "specialists": ("frozen", None),
    "killed": ("running", None),
}


def standing(command, folder):
    return {
        row["experiment"]: (row["stage"], row["label"]) for row in command("list", folder, "--json").json()
    }


def test_it_holds_the_event_types_that_the_reference_ledger_lacks():
    types = {json.loads(line)["body"]["type"].removesuffix("/1") for line in LINES.split(b"\n")[:-1]}
    assert types >= {
        *("call.failed", "experiment.amended", "experiment.withdrawn", "freeze.timestamped"),
        *("text.disclosed", "request.queued", "request.claimed", "request.released"),
    }


def test_a_stranger_verifies_it_and_reaches_its_labels(command):
    verified = command("verify", FORMAT_1 / "lab", "--tsa-root", FORMAT_1 / "timestamp-root.pem")
    assert verified.status == 0 and "amended was frozen by" in verified.out
    assert standing(command, FORMAT_1 / "lab") == STANDING
    assert command("audit", "--all", FORMAT_1 / "lab").status == 0
    assert read_experiment("disclosed", FORMAT_1 / "lab").data.questions[0].text == "What is 20 + 20?"
    assert read_experiment("private", FORMAT_1 / "lab").data is None


def test_its_store_gives_back_the_lines_and_the_private_texts(command, lab):
    with Ledger(lab):
        pass
    shutil.rmtree(lab)
    assert command("publish", lab).status == 0
    assert (lab / "000000.jsonl").read_bytes() == LINES
    assert list(answers_frame(lab, "private", private=True)["answer"][:2]) == ["20", "22"]


@pytest.mark.slow
def test_it_takes_new_events_and_keeps_every_old_byte(command, lab):
    finished_experiment(lab, small_plan(name="new"), sums(20, start=100))
    assert (lab / "000000.jsonl").read_bytes().startswith(LINES)
    assert command("verify", lab, "--checkpoint", FORMAT_1 / "lab" / "checkpoint").status == 0
    assert standing(command, lab) == STANDING | {"new": ("audited", "SUPPORTED")}


def test_runs_that_it_left_unconcluded_are_concluded(lab):
    with Ledger(lab) as ledger:
        ended, killed = (ledger.experiment(name).conclude() for name in ("ended", "killed"))
    assert (ended.label, ended.disagreements) == ("SUPPORTED", [])
    assert (killed.label, killed.disagreements) == ("NOT EVALUABLE", [])
    assert "died" in killed.reason
