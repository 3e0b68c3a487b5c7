"""Whatever goes wrong before the run is a refusal. What breaks the counts in it is NOT EVALUABLE."""

import re

import pytest

from ledger_core import Refused, read_experiment
from tests.support.specialists import events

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
@pytest.mark.slow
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
@pytest.mark.slow
def test_a_fault_in_the_run_is_named_and_nothing_is_retried(run, vllm, ledger, capsys, mishap, cause):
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


@pytest.mark.slow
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


def test_data_parallel_is_refused_by_its_name(run, vllm):
    vllm.idle_engines = 1
    with pytest.raises(Refused, match="data parallel, with 2 engines"):
        run()
    assert vllm.requests == []
