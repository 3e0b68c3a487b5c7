"""The specialists through an outage, a lost call, a signal and a crash."""

import signal
import threading
from collections import Counter
from itertools import count

import httpx
import pytest

from ledger_core import Endpoint, Ledger, Paused, Refused, calls_frame, read_experiment
from tests.runner.test_faults import IN_THE_SPECIALISTS_QUESTIONS
from tests.support.specialists import (
    ARMS,
    RULE,
    WHOLE_CACHE,
    events,
    runner,
    start_runner,
    submit,
    write_files,
    write_plan,
)

pytestmark = pytest.mark.slow


def audited(ledger, name="trial"):
    """The experiment, and each arm's missing answers, once it is seen that nothing was asked twice."""
    assert events(ledger, "experiment.audited")[0]["data"]["disagreements"] == []
    calls = calls_frame(ledger, name).query(
        "purpose in ('question', 'record') and outcome not in ('refused', 'failed')"
    )
    assert set(Counter(zip(calls.arm, calls.question, calls.purpose, strict=True)).values()) == {1}
    findings = events(ledger, "experiment.analysed")[0]["data"]["findings"]
    assert findings["faults"] == []
    return read_experiment(name, ledger), {arm["name"]: arm["unanswered"] for arm in findings["arms"]}


def kinds(result):
    return {caution.kind for caution in result.cautions} - {"weak-rule"}


@pytest.mark.parametrize("mishap", ["drop", "no usage"])
def test_a_lost_call_costs_its_own_question_even_if_the_server_restarted(run, vllm, ledger, mishap):
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: (vllm.restart(), vllm.fail_next(mishap)))
    run()
    result, missing = audited(ledger)
    assert missing == {"G": 0, "S": 1, "S0": 0} and kinds(result) == {"unanswered"}


@pytest.mark.parametrize(
    ("mishap", "status", "restarts"), [("bad gateway", 502, False), ("dead engine", 500, True)]
)
def test_a_call_that_fails_outright_is_charged_and_sent_again(run, vllm, ledger, mishap, status, restarts):
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: vllm.fail_next(mishap))
    if restarts:
        vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, vllm.restart)
    run(rule=RULE | {"cost": RULE["cost"] | {"pass_at_most": "0.9"}})
    result, missing = audited(ledger)
    assert (result.label, set(missing.values()), kinds(result)) == ("SUPPORTED", {0}, set())
    assert [event["data"]["status"] for event in events(ledger, "call.failed")] == [status]
    assert vllm.requests.count(vllm.requests[IN_THE_SPECIALISTS_QUESTIONS - 1]) == 2
    calls = calls_frame(ledger).query("outcome == 'finished'")
    spent, own = calls.groupby("arm").processed_tokens.sum(), calls[calls.arm == "S"]
    dearest = (own.prompt_tokens + own.completion_tokens).max()
    assert f"S took {(spent['S'] + dearest) / spent['G']:.2f} times G's" in result.reason


@pytest.mark.parametrize(("mishap", "cause"), [("hang", "it timed out"), ("drop", "the connection failed")])
def test_a_call_that_may_have_arrived_is_lost_and_sent_once(run, vllm, ledger, monkeypatch, mishap, cause):
    monkeypatch.setenv("SCIENCE_ENGINE_TIMEOUT", "1" if mishap == "hang" else "600")
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: vllm.fail_next(mishap))
    run()
    (failed,) = (event["data"] for event in events(ledger, "call.failed"))
    assert (failed["outcome"], failed["cause"].startswith(cause)) == ("lost", True)
    assert len(vllm.requests) == len(events(ledger, "call.started"))
    assert audited(ledger)[1] == {"G": 0, "S": 1, "S0": 0}


def test_a_server_that_was_out_of_reach_is_warmed_again_before_the_retry(run, vllm, ledger, monkeypatch):
    send, calls = Endpoint.send, count(1)

    def restarting(endpoint, request):
        if next(calls) == IN_THE_SPECIALISTS_QUESTIONS:
            vllm.restart()
            raise httpx.ConnectError("down")
        return send(endpoint, request)

    monkeypatch.setattr(Endpoint, "send", restarting)
    run()
    result, missing = audited(ledger)
    assert (result.label, set(missing.values())) == ("SUPPORTED", {0})
    assert [event["data"]["outcome"] for event in events(ledger, "call.failed")] == ["refused"]
    assert "warm" in set(calls_frame(ledger).purpose)


def test_a_full_queue_is_waited_out_and_costs_nothing(run, vllm, ledger):
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: vllm.fail_next("queue full"))
    run()
    result, missing = audited(ledger)
    assert (result.label, set(missing.values()), kinds(result)) == ("SUPPORTED", {0}, set())
    assert len(events(ledger, "call.failed")) == 1


@pytest.mark.parametrize("calls", [10, 19, 30])
def test_after_a_pause_and_a_cold_cache_each_arm_costs_what_it_would_have(run, vllm, tmp_path, calls):
    arms, unbroken, broken = [*ARMS, WHOLE_CACHE], tmp_path / "a" / "one", tmp_path / "b" / "two"
    run("--ledger", unbroken, arms=arms, corpus={"two_file_share": 0})
    vllm.before_call(len(vllm.requests) + calls, lambda: setattr(vllm, "api_key", "changed"))
    with pytest.raises(Paused, match="401"):
        run("--ledger", broken, arms=arms, corpus={"two_file_share": 0})
    vllm.api_key = None
    vllm.restart()
    runner("resume", "trial", "--ledger", broken, "--server", vllm.url)

    result, missing = audited(broken)
    assert (set(missing.values()), kinds(result)) == ({0}, {"resumed"})
    one, two = (calls_frame(each).groupby("arm").processed_tokens.sum() for each in (unbroken, broken))
    assert one.to_dict() == two.to_dict()
    assert "warm" in set(calls_frame(broken).purpose)


@pytest.mark.parametrize(("stop", "lost"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, 1)])
def test_a_run_that_is_stopped_goes_on_in_another_process(run, vllm, ledger, tmp_path, stop, lost):
    has_come, may_go_on = threading.Event(), threading.Event()
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: (has_come.set(), may_go_on.wait(60)))
    plan = write_plan(tmp_path / "plan.toml")
    with start_runner("run", plan, "--ledger", ledger, "--server", vllm.url) as process:
        try:
            assert has_come.wait(60)
            with pytest.raises(Refused, match="is running"):  # a live run holds its lock
                run()
        finally:
            process.send_signal(stop)
        output = next((line for line in process.stdout if "Finishing" in line), "")
        may_go_on.set()
        output += process.stdout.read()
    if not lost:
        assert process.returncode == 130 and "resume trial" in output and "Traceback" not in output
    run()
    result, missing = audited(ledger)
    assert missing == {"G": 0, "S": lost, "S0": 0} and "resumed" in kinds(result)
    with pytest.raises(Refused, match="science-engine repeat"):
        run()


def test_a_worker_takes_a_paused_request_up_again(vllm, ledger, tmp_path):
    submit(write_files(tmp_path / "files.txt"), "asked")
    vllm.before_call(9, lambda: setattr(vllm, "api_key", "changed"))
    runner("work", "--once", "--server", vllm.url)
    with Ledger(ledger) as opened:
        assert opened.experiment("asked").stage == "paused"
    vllm.api_key = None
    runner("work", "--once", "--server", vllm.url)
    assert "resumed" in kinds(audited(ledger, "asked")[0])


def test_only_a_paused_run_is_resumed(run, vllm):
    run(command="freeze")
    with pytest.raises(Refused, match="trial is frozen: only a paused run"):
        runner("resume", "mine/trial", "--server", vllm.url)
