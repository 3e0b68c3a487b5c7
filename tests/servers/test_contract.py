"""What the runner relies on, asked alike of the simulated vLLM, the real one and the embedded model."""

import json
import secrets
import time
from contextlib import ExitStack

import httpx
import pytest

from ledger_core import Ledger
from ledger_core.designs.specialists.reuse import Reuse
from runner.servers.opening import open_server
from runner.specialists.dry_run import Needs
from runner.specialists.preflight import preflight
from tests.servers.plans import DATA, by_name, plan_for, recorded
from tests.support import real_vllm as real
from tests.support.servers import unrecorded
from tests.support.simulated_vllm import SimulatedVllm

REAL = pytest.mark.real
OVER_HTTP = ["simulated", pytest.param("vllm", marks=REAL)]
ROWS = "\n".join(f"amber falcon {number}, {100 + number}" for number in range(8))


@pytest.fixture(scope="module")
def simulated_vllm():
    with SimulatedVllm(lambda messages: "The value is 103.", model=real.MODEL, window=real.WINDOW) as vllm:
        yield vllm


@pytest.fixture(scope="module", params=[*OVER_HTTP, pytest.param("embedded", marks=REAL)])
def opened(request):
    kind = "embedded" if request.param == "embedded" else "vllm"
    plan = plan_for(real.MODEL, real.REVISION, kind)
    with ExitStack() as stack:
        yield plan, stack.enter_context(open_server(plan, url_of(request))), request.param


def url_of(request):
    fixture = {"simulated": "simulated_vllm", "vllm": "real_vllm"}.get(request.param)
    return fixture and request.getfixturevalue(fixture).url


@pytest.fixture
def server(opened):
    return opened[1]


@pytest.fixture(params=OVER_HTTP)
def http(request):
    with httpx.Client(base_url=url_of(request), timeout=300, trust_env=False) as client:
        yield client


def prompt(ending, text=ROWS):
    return [
        {"role": "system", "content": "Answer briefly."},
        {"role": "user", "content": f"{text}\n{ending}"},
    ]


def call(server, messages, salt, max_tokens=2):
    response = unrecorded(server, real.MODEL, messages, salt=salt, max_tokens=max_tokens)
    assert response.status_code == 200, response.text
    return response.json()


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_a_reply_has_the_ids_that_were_foretold(server):
    messages = prompt("Line\u2028and\u0085line: 値?")
    reply = call(server, messages, secrets.token_hex(8))
    assert reply["model"] == real.MODEL
    assert reply["prompt_token_ids"] == server.prompt_ids(messages)
    assert reply["usage"]["prompt_tokens"] == len(reply["prompt_token_ids"]) > server.count_tokens(ROWS) > 30
    assert reply["usage"]["completion_tokens"] == len(reply["choices"][0]["token_ids"]) == 2
    assert reply["choices"][0]["finish_reason"] == "length"


def test_reuse_is_as_predicted_and_the_counters_agree(server):
    one, other = secrets.token_hex(8), secrets.token_hex(8)
    calls = [
        (one, prompt("first")),
        (one, prompt("second")),
        (one, prompt("second")),
        (other, prompt("second")),
        (one, prompt("third", ROWS.replace("106", "999"))),
        (one, prompt("fourth", "Nothing in common")),
        (one, prompt("first")),
    ]
    reuse, before = Reuse("everything", server.limits()), settled(server)
    replies = [call(server, messages, salt) for salt, messages in calls]
    hits = [cached(reply) for reply in replies]
    assert hits == [reuse.expect(salt, server.prompt_ids(messages)) for salt, messages in calls]
    assert hits[0] == hits[3] == 0 < hits[4] <= hits[1] <= hits[2]
    after = settled(server)
    assert after.requests - before.requests == len(calls)
    assert after.cached_tokens - before.cached_tokens == sum(hits)
    for name in ("prompt_tokens", "completion_tokens"):
        assert getattr(after, name) - getattr(before, name) == sum(reply["usage"][name] for reply in replies)
    assert (after.preemptions, after.process_start) == (before.preemptions, before.process_start)
    assert after.process_start is not None


def settled(server):
    while True:
        reading = server.counters()
        time.sleep(0.1)
        if server.counters() == reading:
            return reading


def test_a_repeat_of_whole_blocks_still_reads_its_last_token(server):
    size = server.limits().block_size
    messages = prompt("a" + " a" * (-len(server.prompt_ids(prompt("a"))) % size))
    salt, length = secrets.token_hex(8), len(server.prompt_ids(messages))
    assert length % size == 0
    assert [cached(call(server, messages, salt, 1)) for _ in range(2)] == [0, length - size]


def test_a_prompt_past_the_window_is_refused_uncounted(server):
    before = settled(server)
    too_long = prompt("a" + " a" * server.limits().window)
    response = unrecorded(server, real.MODEL, too_long, salt="salt", max_tokens=1)
    assert response.status_code == response.json()["error"]["code"] == 400
    assert len(server.prompt_ids(too_long)) > server.limits().window
    assert settled(server) == before


def test_identity_is_steady_and_names_no_place(opened):
    plan, server, kind = opened
    identity = server.identity()
    items = by_name(identity)
    assert identity == server.identity()
    assert len(items) == len(identity)
    assert (items["name"].value, items["revision"].value) == (real.MODEL, real.REVISION)
    assert items["kind"].value == plan.server.kind
    assert items["block size"].value == str(server.limits().block_size)
    assert items["cache keeps"].value == server.limits().keeps
    assert not [item for item in identity if item.value.startswith("/") or "127.0.0.1" in item.value]
    if kind == "simulated":
        assert {item.basis for item in identity} == {"claimed"}
    else:
        for name in ("revision", "weights", "tokenizer", "chat template", "program", "device", "flags"):
            assert items[name].basis == "hashed"


def test_the_preflight_passes(opened, tmp_path):
    plan, server, _ = opened
    with Ledger(tmp_path / "ledger") as ledger:
        experiment = ledger.preregister(plan, DATA)
        assert preflight(experiment, server, Needs(200, 900, 64, [])) == []
        [record] = recorded(ledger, "preflight.recorded")
    assert record["failure"] is None
    assert "a shared prefix of 200 " in " ".join(record["proved"])


@pytest.mark.parametrize(
    ("change", "status"),
    [({"model": "nobody/nothing"}, 404), ({"cache_salt": "a/b"}, 400), ({"cache_salt": "s" * 129}, 400)],
)
def test_errors_have_one_shape(http, change, status):
    body = {"model": real.MODEL, "messages": prompt("?", ""), "max_tokens": 1, **change}
    response = http.post("/v1/chat/completions", json=body)
    assert response.status_code == response.json()["error"]["code"] == status
    assert {"message", "type", "param", "code"} <= set(response.json()["error"])


@pytest.mark.parametrize("asked", [True, False])
def test_a_stream_has_usage_only_when_asked(http, asked):
    body = {"model": real.MODEL, "messages": prompt("?", ""), "max_tokens": 2, "stream": True, "unknown": 1}
    body |= {"stream_options": {"include_usage": asked}, "temperature": 0}
    *events, last, _ = http.post("/v1/chat/completions", json=body).text.split("\n\n")
    usages = [usage for event in events if (usage := json.loads(event.removeprefix("data: ")).get("usage"))]
    assert last == "data: [DONE]"
    assert [usage["completion_tokens"] for usage in usages] == [2] * asked
