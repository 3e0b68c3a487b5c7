"""Whatever goes wrong before the run is a refusal. Whatever goes wrong in it is NOT EVALUABLE."""

import re
import signal

import pytest

from ledger_core import Refused, read_experiment
from tests.support.specialists import events, start_runner, write_plan

PREFLIGHT_CALLS = 2 * 3
GENERALIST_CALLS = 8
IN_THE_SPECIALISTS_QUESTIONS = PREFLIGHT_CALLS + GENERALIST_CALLS + 5


@pytest.mark.parametrize(
    ("switch", "broken", "sound", "remedy"),
    [
        ("reports_cached", False, True, "--enable-prompt-tokens-details"),
        ("honours_salt", False, True, "ignores cache_salt"),
        ("exact_repeats_only", True, False, "exact repeat"),
        ("longest_reuse", 256, None, "sliding-window"),
        ("cache_tokens", 700, 200_000, "--gpu-memory-utilization"),
    ],
)
def test_an_unfit_server_is_refused_and_uses_nothing_up(run, vllm, switch, broken, sound, remedy):
    setattr(vllm, switch, broken)
    with pytest.raises(Refused, match=remedy):
        run()
    assert read_experiment("trial").stage == "preregistered"
    setattr(vllm, switch, sound)
    run(command="freeze")
    assert read_experiment("trial").stage == "frozen"


def test_the_preflight_is_made_again_before_the_run(run, vllm):
    run(command="freeze")
    vllm.honours_salt = False
    with pytest.raises(Refused, match="ignores cache_salt"):
        run()
    assert read_experiment("trial").stage == "frozen"


def failing(mishap):
    return lambda vllm: vllm.fail_next(mishap)


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (failing("hang"), "timed out"),
        (failing("drop"), "connection broke"),
        (failing("dead engine"), "HTTP 500"),
        (failing("queue full"), "503"),
        (failing("not json"), "no valid token counts"),
        (failing("no usage"), "no valid token counts"),
        (failing("no choices"), "malformed"),
        (failing("no token ids"), "no token ids"),
        (lambda vllm: vllm.evict(), "evict"),
        (lambda vllm: vllm.restart(), "restart"),
        (lambda vllm: vllm.swap_model(), "simulated/another"),
        (lambda vllm: vllm.preempt(), "preempt"),
        (lambda vllm: vllm.foreign_call(), "someone else"),
        (lambda vllm: setattr(vllm, "counter_error", 7), r"[\d,]{3,} .* [\d,]{3,}"),
        (lambda vllm: setattr(vllm, "version", "0.33.0"), "differs in server version"),
    ],
)
def test_a_fault_in_the_run_is_named_and_nothing_is_retried(
    run, vllm, ledger, monkeypatch, capsys, mishap, cause
):
    if cause == "timed out":
        monkeypatch.setenv("SCIENCE_ENGINE_TIMEOUT", "1")
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: mishap(vllm))
    run()

    findings = events(ledger, "experiment.analysed")[0]["data"]["findings"]
    assert findings["label"] == "NOT EVALUABLE"
    assert re.search(cause, capsys.readouterr().out.partition("trial: NOT EVALUABLE")[2])
    assert events(ledger, "experiment.audited")[0]["data"]["disagreements"] == []
    assert findings["arms"][0]["calls"] == GENERALIST_CALLS
    started = len(events(ledger, "call.started"))
    assert (
        len(vllm.requests) == started == len(events(ledger, "call.finished") + events(ledger, "call.failed"))
    )
    assert len({str(request) for request in vllm.requests}) == started


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_keeps_its_calls_and_is_never_rerun(run, vllm, ledger, tmp_path, stop):
    vllm.before_call(IN_THE_SPECIALISTS_QUESTIONS, lambda: vllm.fail_next("hang"))
    with start_runner(
        "run", write_plan(tmp_path / "plan.toml"), "--ledger", ledger, "--server", vllm.url
    ) as process:
        try:
            assert vllm.hanging.wait(60)
            with pytest.raises(Refused, match="is running"):  # a live run holds its lock
                run()
            assert events(ledger, "run.ended") == []
        finally:
            process.send_signal(stop)
        output = process.communicate()[0]

    if stop == signal.SIGKILL:
        assert read_experiment("trial").stage == "running"
    else:
        assert process.returncode == 130 and "trial: NOT EVALUABLE" in output and "Traceback" not in output
    with pytest.raises(Refused, match="python -m runner repeat"):
        run()
    result = read_experiment("trial")
    assert result.label == "NOT EVALUABLE"
    assert ("died" if stop == signal.SIGKILL else "Ctrl-C") in result.reason
    assert len(events(ledger, "call.finished")) == len(vllm.requests) - 1 == IN_THE_SPECIALISTS_QUESTIONS - 1


def test_a_half_written_line_is_completed_by_the_next_command(run, ledger):
    run(command="freeze")
    file, checkpoint = ledger / "000000.jsonl", (ledger / "checkpoint").read_bytes()
    run("--rehearse")
    whole = file.read_bytes()
    file.write_bytes(whole[:-40])
    (ledger / "checkpoint").write_bytes(checkpoint)
    run()
    assert file.read_bytes().startswith(whole)
    assert read_experiment("trial").label == "SUPPORTED"


def test_the_api_key_reaches_no_event_or_message(run, vllm, ledger, monkeypatch, capsys):
    vllm.api_key = "sesame-5be1"
    with pytest.raises(Refused, match="VLLM_API_KEY"):
        run()
    monkeypatch.setenv("VLLM_API_KEY", vllm.api_key)
    run(command="freeze")
    assert "sesame" not in str(events(ledger)) + str(capsys.readouterr())
