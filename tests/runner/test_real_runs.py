"""A small experiment, from its plan to its label, on each real server."""

from itertools import pairwise

import pytest

from ledger_core import read_experiment
from runner.submission import ARMS
from tests.support.real_vllm import MODEL, REVISION
from tests.support.specialists import WHOLE_CACHE, events, ledger_command, runner, write_plan

pytestmark = pytest.mark.real


def small_plan(tmp_path, **changes):
    return write_plan(
        tmp_path / "plan.toml",
        model={"name": MODEL, "revision": REVISION},
        require_hashed=["model", "server"],
        agents={"window": 640, "reply_tokens": 16},
        corpus={"files": 2, "rows": [], "tokens": 80, "questions": 5, "two_file_share": 0.2},
        **changes,
    )


def clean_totals(ledger):
    assert read_experiment("trial").label in ("SUPPORTED", "UNINFORMATIVE", "NOT SUPPORTED")
    ledger_command("verify", ledger)
    totals = {
        arm["name"]: arm for arm in events(ledger, "experiment.analysed")[0]["data"]["findings"]["arms"]
    }
    readings = [event["data"] for event in events(ledger, "counters.read")]
    for before, after in pairwise(readings):
        for figure in ("prompt_tokens", "cached_tokens", "completion_tokens"):
            assert totals[after["arm"]][figure] == after["counters"][figure] - before["counters"][figure]
    assert totals["S0"]["cached_tokens"] == 0 < totals["G"]["cached_tokens"]
    assert totals["S"]["loading_tokens"] < totals["S"]["processed_tokens"] < totals["S0"]["processed_tokens"]
    return totals


def test_on_the_embedded_model(tmp_path, ledger):
    runner("run", small_plan(tmp_path, server={"kind": "embedded"}))
    assert list(clean_totals(ledger)) == ["G", "S", "S0"]


def test_on_vllm(tmp_path, ledger, real_vllm):
    runner("run", small_plan(tmp_path, arms=[*ARMS, WHOLE_CACHE]), "--server", real_vllm.url)
    totals = clean_totals(ledger)
    assert totals["G-whole"]["processed_tokens"] < totals["G"]["processed_tokens"]
