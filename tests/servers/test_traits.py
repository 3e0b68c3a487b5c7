"""The trial finds out what a vLLM lacks, so that its plan need not say."""

import pytest

from ledger_core import Ledger, read_experiment, read_plan
from tests.servers.plans import recorded
from tests.servers.studies import adding, every_call_here, write_plan
from tests.support.ledgers import small_plan
from tests.support.simulated_vllm import MODEL

CONFIRMED = "the server's counters equal the journal"
ON_PROCESSED_TOKENS = {
    "baseline": "arm-2",
    "cost": {"measure": "processed_tokens", "pass_at_most": 0.9, "fail_above": 1},
    "no_quality_check": "Only the cost is tested.",
}


@pytest.fixture(autouse=True)
def a_plan_in_an_empty_folder(tmp_path, monkeypatch, vllm):
    monkeypatch.chdir(tmp_path)
    vllm.answer = adding
    write_plan(MODEL, MODEL)


def keep_no_counters(vllm):
    vllm.reports_counters = False


def report_no_cached_tokens(vllm):
    vllm.reports_cached = False


def serve_a_colleague(vllm):
    def answer(messages):
        vllm._counters.update(request_success=1)
        return adding(messages)

    vllm.answer = answer


LACKS = [
    (keep_no_counters, "counters", False, "nothing shows it"),
    (report_no_cached_tokens, "cache_report", False, CONFIRMED),
    (serve_a_colleague, "shared", True, "nothing shows it"),
]


def test_a_server_that_lacks_nothing_is_held_to_everything(command, vllm):
    assert command("run", "plan.toml", "--server", vllm.url).status == 0
    assert read_experiment("sums").plan.server == read_plan("plan.toml").server
    assert every_call_here(command) == CONFIRMED


@pytest.mark.parametrize(("spoil", "key", "value", "evidence"), LACKS)
@pytest.mark.slow
def test_what_it_lacks_is_signed_and_costs_no_label(command, vllm, caplog, spoil, key, value, evidence):
    spoil(vllm)
    assert command("freeze", "plan.toml", "--server", vllm.url).status == 0
    assert f"recorded with {key} = {str(value).lower()}" in caplog.text
    assert command("run", "plan.toml", "--server", vllm.url, "--require", "SUPPORTED").status == 0
    assert getattr(read_experiment("sums").plan.server, key) is value
    assert every_call_here(command) == evidence
    with Ledger(create=False) as ledger:
        assert recorded(ledger, "experiment.frozen")[0]["served"] == [{"asked": MODEL, "served": MODEL}]


@pytest.mark.parametrize(("spoil", "key", "value", "_"), LACKS)
@pytest.mark.parametrize("how", ["stated", "frozen"])
def test_a_plan_that_says_otherwise_is_refused_unspent(command, vllm, how, spoil, key, value, _):
    if how == "stated":
        write_plan(MODEL, MODEL, server={"kind": "vllm", key: not value})
    else:
        assert command("freeze", "plan.toml", "--server", vllm.url).status == 0
        vllm.requests.clear()
    spoil(vllm)
    done = command("run", "plan.toml", "--server", vllm.url)
    assert done.status == 1 and f"say {key} = {str(value).lower()} under [server]" in done.err
    with Ledger(create=False) as ledger:
        assert recorded(ledger, "run.started") == []


def test_a_rule_on_processed_tokens_needs_the_cached_ones_counted(command, vllm):
    vllm.reports_cached = False
    write_plan(MODEL, MODEL, rule=ON_PROCESSED_TOKENS)
    done = command("run", "plan.toml", "--server", vllm.url)
    assert done.status == 1 and "--enable-prompt-tokens-details" in done.err


def test_an_older_vllm_is_not_refused_for_saying_nothing_of_a_miss(command, vllm):
    vllm.null_on_miss, vllm.version = True, "0.23.0"
    write_plan(MODEL, MODEL, rule=ON_PROCESSED_TOKENS)
    assert command("run", "plan.toml", "--server", vllm.url).status == 0
    assert CONFIRMED in command("show", "sums").out


@pytest.mark.parametrize(("server", "wire"), [(None, "openai"), ({"wire": "anthropic"}, "anthropic")])
def test_a_plan_for_a_provider_need_say_only_its_format(server, wire):
    values = small_plan().model_dump(exclude={"server"})
    read = read_plan(values | ({"server": server} if server else {})).server
    assert (read.kind, read.wire, read.cache_report, read.counters) == ("other", wire, False, False)


def test_a_file_still_matches_what_it_was_recorded_as_when_a_cache_report_was_the_default():
    with Ledger() as ledger:
        experiment = ledger.preregister(small_plan(server={"kind": "other", "cache_report": True}))
        assert experiment.matches(small_plan(server={"kind": "other"}))
        assert not experiment.matches(small_plan(server={"kind": "other", "cache_report": False}))
