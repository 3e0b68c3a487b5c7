import pytest

from ledger_core import Ledger, Refused
from runner.servers.opening import open_server
from runner.specialists.dry_run import Needs
from runner.specialists.preflight import preflight
from tests.servers.plans import DATA, plan_for, recorded

NEEDS = {"longest_prompt": 600, "held_tokens": 3000, "contract_tokens": 40}


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger") as ledger:
        ledger.preregister(plan_for(), DATA)
        yield ledger


def probe(ledger, vllm, switches=None, **needs):
    vars(vllm).update(switches or {})
    with open_server(plan_for(), vllm.url) as server:
        return preflight(ledger.experiment("probe"), server, Needs(**NEEDS | needs, notes=[]))


def test_a_sound_server_is_proved_by_reading_one_long_prompt(ledger, vllm):
    assert probe(ledger, vllm) == []
    started, finished = recorded(ledger, "call.started"), recorded(ledger, "call.finished")
    assert [(call["purpose"], call["arm"]) for call in started] == [("preflight", None)] * 3
    assert [call["cached_tokens"] for call in finished] == [0, 592, 0]
    assert sum(call["prompt_tokens"] - call["cached_tokens"] for call in finished) < 660
    [record] = recorded(ledger, "preflight.recorded")
    assert record["failure"] is None
    assert len(record["proved"]) == 5


@pytest.mark.parametrize(
    "switches",
    [
        {"null_on_miss": True},
        {"counter_lag": 4},
        {"reports_capacity": False, "cache_tokens": 3200},
        {"window": 1024, "block_size": 512},
    ],
    ids=str,
)
def test_these_servers_are_accepted(ledger, vllm, switches):
    assert probe(ledger, vllm, switches, contract_tokens=512) == []


def test_a_prompt_that_fills_the_window_can_be_proved(ledger, vllm):
    assert probe(ledger, vllm, {"window": 1024}, longest_prompt=1023) == []
    assert recorded(ledger, "call.finished")[0]["prompt_tokens"] == 1023


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"reports_cached": False}, "never reports cached tokens.*--enable-prompt-tokens-details"),
        ({"prefix_caching": False}, "reused nothing.*--enable-prefix-caching"),
        ({"prefix_caching": False, "null_on_miss": True}, "--enable-prefix-caching"),
        ({"honours_salt": False}, "ignores cache_salt"),
        ({"honours_salt": False, "block_size": 256}, "ignores cache_salt"),
        ({"exact_repeats_only": True}, "exact repeat, but not a shared prefix.*choose a model"),
        ({"longest_reuse": 512}, "shared prefix of 600 tokens.*full attention"),
        ({"cache_tokens": 2900}, "need 3000 tokens.*room for 2900.*--gpu-memory-utilization"),
        ({"cache_tokens": 2900, "reports_capacity": False}, "need 3000 tokens.*evicted"),
        ({"reply_model": "simulated/another"}, "simulated/another"),
        ({"window": 1024, "block_size": 1024}, "--block-size"),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_refusal_names_the_remedy_and_leaves_the_run_unused(ledger, vllm, switches, message):
    sound = {name: getattr(vllm, name) for name in switches}
    with pytest.raises(Refused, match=message) as refusal:
        probe(ledger, vllm, switches)
    assert recorded(ledger, "preflight.recorded")[0]["failure"] in str(refusal.value)
    assert ledger.experiment("probe").stage == "preregistered"
    assert probe(ledger, vllm, sound) == []


def test_a_server_with_no_counters_is_refused(ledger, vllm):
    with pytest.raises(Refused, match="--disable-log-stats"):
        probe(ledger, vllm, {"reports_counters": False})


def test_a_prompt_past_the_servers_window_is_refused_with_no_call(ledger, vllm):
    with pytest.raises(Refused, match=r"5000 tokens.*--max-model-len"):
        probe(ledger, vllm, longest_prompt=5000)
    assert vllm.requests == []


def test_reuse_in_other_blocks_than_stated_is_refused(ledger, vllm):
    vllm.before_call(1, lambda: setattr(vllm, "block_size", 128))
    with pytest.raises(Refused, match="reused 512, where blocks of 16 give 592"):
        probe(ledger, vllm)


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("drop", "connection"),
        ("dead engine", "500"),
        ("queue full", "503"),
        ("not json", "usage|counts"),
        ("no usage", "usage|counts"),
        ("no choices", "no message"),
        ("no token ids", "return_token_ids"),
    ],
)
def test_a_bad_reply_is_a_refusal_and_is_not_retried(ledger, vllm, mishap, message):
    vllm.before_call(2, lambda: vllm.fail_next(mishap))
    with pytest.raises(Refused, match=message):
        probe(ledger, vllm)
    assert len(vllm.requests) == 2
    assert len(recorded(ledger, "call.finished") + recorded(ledger, "call.failed")) == 2


def test_blocks_longer_than_the_contract_are_told(ledger, vllm):
    [note] = probe(ledger, vllm, {"block_size": 128})
    assert "blocks (128 tokens) are longer than the contract (40)" in note


def test_counters_that_contradict_the_replies_are_told_with_both_figures(ledger, vllm):
    [note] = probe(ledger, vllm, {"counter_error": 1})
    total = sum(call["prompt_tokens"] for call in recorded(ledger, "call.finished"))
    assert f"prompt tokens: {total + 3} counted, {total} in replies" in note
    assert "counters" not in " ".join(recorded(ledger, "preflight.recorded")[0]["proved"])
