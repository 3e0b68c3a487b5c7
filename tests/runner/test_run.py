import json
from fractions import Fraction

import pytest

from ledger_core import BadInput, Ledger, Refused, VllmMonitor, read_experiment, read_plan
from ledger_core.wording.figures import three_figures
from runner.cli.run import DEMO_PLAN
from tests.support.simulated_vllm import MODEL
from tests.support.specialists import ARMS, CONTRACT, ROOT, WHOLE_CACHE, events, runner, write_plan

STATELESS_GENERALIST = {"name": "G0", "kind": "generalist", "cache": "nothing"}


def findings(ledger):
    return events(ledger, "experiment.analysed")[-1]["data"]["findings"]


def stage(name="trial"):
    return read_experiment(name).stage


@pytest.mark.slow
def test_every_kind_of_arm_runs_and_equals_the_servers_counters(run, ledger, vllm, capsys):
    vllm.null_on_miss, vllm.counter_lag = True, 1
    run(arms=[STATELESS_GENERALIST, *ARMS, WHOLE_CACHE], agents={"window": 900})

    assert read_experiment("trial").label == "UNINFORMATIVE"  # the default contract is loaded three times
    totals = {arm["name"]: arm for arm in findings(ledger)["arms"]}
    assert {name: arm["calls"] for name, arm in totals.items()} == {
        "G0": 8,
        "G": 8,
        "S": 13,
        "S0": 10,
        "G-whole": 8,
    }
    assert all(arm["correct"] == 8 for arm in totals.values())
    assert totals["G0"]["cached_tokens"] == totals["S0"]["cached_tokens"] == 0
    assert totals["G-whole"]["cached_tokens"] > totals["G"]["cached_tokens"] > 0

    readings = [event["data"] for event in events(ledger, "counters.read")]
    assert [reading["arm"] for reading in readings] == [None, "G", "S", "G-whole", "G0", "S0"]
    processed = [
        counters["prompt_tokens"] - counters["cached_tokens"] + counters["completion_tokens"]
        for counters in (reading["counters"] for reading in readings)
    ]
    shown = capsys.readouterr().out
    for reading, before, after in zip(readings[1:], processed, processed[1:], strict=False):
        assert totals[reading["arm"]]["processed_tokens"] == after - before
        assert f" {three_figures(Fraction(after - before, 8))} " in shown
    assert f"trial: UNINFORMATIVE\nThe claim: {read_experiment('trial').claim}\nStay with G for now" in shown
    assert len(events(ledger, "text.recorded")) == 1 + 3  # the contract and each file, once


@pytest.mark.slow
def test_the_steps_can_be_days_apart_and_the_run_happens_once(run, tmp_path, ledger, vllm):
    with Ledger() as opened:
        opened.preregister(write_plan(tmp_path / "plan.toml"))
    with pytest.raises(
        Refused, match=r"differs from the preregistered trial in corpus.*science-engine amend"
    ):
        run(corpus={"seed": 4})
    assert vllm.requests == []

    run(command="freeze")
    assert stage() == "frozen"
    with pytest.raises(Refused, match="already frozen"):
        run(command="freeze")
    with pytest.raises(Refused, match="too late to amend"):
        run(question="Something else?")
    vllm.version = "0.33.0"
    with pytest.raises(Refused, match=r"not as it was frozen.*0\.33\.0"):
        run()

    vllm.version = "0.32.0"
    vllm.restart()
    run()
    assert read_experiment("trial").label == "SUPPORTED"
    assert len(events(ledger, "preflight.recorded")) == 2

    vllm.stop()
    for flags in ((), ("--rehearse",)):
        with pytest.raises(Refused, match=r"has had its one run.*science-engine repeat mine/trial"):
            run(*flags)
    with pytest.raises(Refused, match='must say repeats = "trial"'):
        run(name="again")


@pytest.mark.slow
def test_a_run_that_has_ended_is_only_concluded(run, vllm, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("runner.drive.conclude", lambda *_: None)
        run()
    vllm.stop()
    assert stage() == "ended"
    run()
    assert read_experiment("trial").label == "SUPPORTED"


@pytest.mark.slow
def test_a_rehearsal_has_other_questions_and_no_label(run, ledger, vllm, capsys):
    run("--rehearse", corpus={"rows": [], "tokens": 150})
    shown = capsys.readouterr().out
    assert "6 of 6" in shown and "2 of 2" in shown and "SUPPORTED" not in shown
    assert (stage(), len(events(ledger, "rehearsal.started"))) == ("rehearsed", 1)

    rehearsed = json.dumps(vllm.requests)
    run(command="freeze", corpus={"rows": [], "tokens": 150})
    assert not any(file.content.split("\n")[0] in rehearsed for file in read_experiment("trial").data.files)


def test_a_rehearsal_that_breaks_says_why(run, vllm):
    vllm.before_call(3, vllm.evict)
    with pytest.raises(Refused, match=r"rehearsal broke.*evicted"):
        run("--rehearse")


@pytest.mark.slow
def test_the_window_must_hold_the_longest_prompt_with_its_reply(run, ledger, vllm):
    def agents(window):
        return {"window": window, "reply_tokens": 24, "contract": CONTRACT}

    with pytest.raises(Refused, match="server's own is 4096"):
        run(agents=agents(4097))
    with pytest.raises(Refused, match=r"arm G needs \d+ tokens for question \d, reading file \d and file \d"):
        run(agents=agents(400))
    assert vllm.requests == [] and events(ledger, "experiment.preregistered") == []

    run(command="freeze", agents=agents(4096))
    assert "whole corpus fits the window" in events(ledger, "experiment.frozen")[0]["data"]["notes"][0]


@pytest.mark.slow
def test_blocks_longer_than_the_contract_are_told_and_charged(run, ledger, vllm, capsys):
    vllm.block_size = 128
    run()
    (note,) = events(ledger, "experiment.frozen")[0]["data"]["notes"]
    assert "longer than the contract" in note
    shown = capsys.readouterr().out
    assert shown.index(note) < shown.index("Frozen")
    assert findings(ledger)["faults"] == []
    assert all(arm["cached_tokens"] % 128 == 0 for arm in findings(ledger)["arms"])


@pytest.mark.slow
def test_line_separators_in_a_reply_are_kept_whole(run, ledger, vllm):
    reader = vllm.answer
    vllm.answer = lambda messages: f"a\u2028b\x85c\n{reader(messages)}"
    run(agents={"window": 700, "reply_tokens": 40, "contract": CONTRACT})
    assert read_experiment("trial").label == "SUPPORTED"
    assert all(
        e["data"]["answer"][0].startswith("a\u2028b\x85c\n") for e in events(ledger, "answer.recorded")
    )


def test_a_run_never_moves_to_another_server_or_model(run, vllm):
    with pytest.raises(BadInput, match="never moves to another server"):
        run(server={"kind": "embedded"})
    with pytest.raises(Refused, match=f"the server has {MODEL}"):
        run(model={"name": "another/model", "revision": "main"})
    assert VllmMonitor(vllm.url, MODEL).counters().requests == 0


def test_a_plan_for_own_agents_is_refused_before_a_ledger_is_made(tmp_path, ledger):
    with pytest.raises(BadInput, match="your own agents"):
        runner("run", ROOT / "runner" / "cli" / "template.toml")
    assert not ledger.exists()


@pytest.mark.parametrize("path", [DEMO_PLAN, ROOT / "experiments" / "example.toml"])
def test_the_shipped_plans_have_a_whole_rule(path):
    rule = read_plan(path).rule
    assert rule.cost and rule.quality and rule.floor and rule.isolation
