import asyncio
import gc
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest
from openai import AsyncOpenAI, OpenAI

from ledger_core import Usage
from ledger_core.recording.journal import Intent
from tests.support.doubling import audited
from tests.support.ledgers import (
    ENOUGH,
    MODEL,
    answer_everything,
    published,
    recorded,
    reply,
    small_plan,
    start_call,
    sums,
)
from tests.support.simulated_vllm import SimulatedVllm

KEY = "sk-a-secret-key"
SYSTEM = {"base": "Think about it with great care. " * 12, "lean": "Add."}


def doubled(messages):
    return f"It is\u2028{2 * int(messages[-1]['content'].split()[2])}"


@pytest.fixture
def vllm(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    with SimulatedVllm(answer=doubled, model=MODEL, api_key=KEY) as server:
        yield server


def request(arm, question):
    messages = [{"role": "system", "content": SYSTEM[arm]}, {"role": "user", "content": question}]
    return {"model": MODEL, "messages": messages}


def on_vllm(ledger, vllm, count=4, **changes):
    experiment = ledger.preregister(small_plan(**{"server": {"kind": "vllm"}, **changes}))
    experiment.freeze(sums(count), server=vllm.url)
    return experiment


def sdk(vllm, run, library=httpx, **options):
    http = library.Client(transport=run.transport())
    return OpenAI(base_url=f"{vllm.url}/v1", api_key=KEY, http_client=http, **options)


def ask_all(run, client, threads=1):
    for arm in SYSTEM:
        run.answer_all(
            arm,
            lambda text, arm=arm: (
                client.chat.completions.create(**request(arm, text)).choices[0].message.content
            ),
            threads=threads,
        )


@pytest.mark.parametrize("library", [httpx, httpx2])
@pytest.mark.slow
def test_the_sdk_from_many_threads_reconciles_with_the_counters(ledger, vllm, library):
    experiment = on_vllm(ledger, vllm, 12)
    with experiment.run() as run:
        ask_all(run, sdk(vllm, run, library, default_query={"token": "in-the-query"}), threads=6)
    findings = audited(ledger, experiment)
    assert (findings.faults, [arm.correct for arm in findings.arms]) == ([], [12, 12])
    assert findings.arms[0].cached_tokens > 0
    assert len({body["cache_salt"] for body in vllm.requests}) == 2
    assert [reading["arm"] for reading in recorded(ledger.folder, "counters.read")] == [
        None,
        "base",
        "lean",
    ]
    assert not any(secret in published(ledger.folder) for secret in (KEY, "in-the-query", vllm.url))


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_streams_are_counted_even_when_the_agent_stops_reading(ledger, vllm, library):
    experiment = on_vllm(ledger, vllm)
    with experiment.run() as run:
        client = sdk(vllm, run, library)

        def reads_all(text):
            stream = client.chat.completions.create(**request("base", text), stream=True)
            return "".join(chunk.choices[0].delta.content for chunk in stream)

        def walks_away(text):
            return next(client.chat.completions.create(**request("lean", text), stream=True)).object

        run.answer_all("base", reads_all)
        run.answer_all("lean", walks_away)
    findings = audited(ledger, experiment)
    assert (findings.faults, [(arm.calls, arm.correct) for arm in findings.arms]) == ([], [(4, 4), (4, 0)])


@pytest.mark.parametrize("library", [httpx, httpx2])
@pytest.mark.slow
def test_tasks_of_both_arms_at_once_are_each_charged_their_own(ledger, vllm, library):
    async def everything(run):
        http = library.AsyncClient(transport=run.transport())
        async with AsyncOpenAI(base_url=f"{vllm.url}/v1", api_key=KEY, http_client=http) as client:

            async def whole(text):
                return (
                    (await client.chat.completions.create(**request("base", text))).choices[0].message.content
                )

            async def streamed(text):
                answer = ""
                async for chunk in await client.chat.completions.create(**request("lean", text), stream=True):
                    answer += chunk.choices[0].delta.content
                    if answer[-1:].isdigit():
                        return answer

            agents = {"base": whole, "lean": streamed}
            await asyncio.gather(
                *(run.answer_async(arm, n, agents[arm]) for n in range(1, 5) for arm in agents)
            )

    experiment = on_vllm(ledger, vllm, publish_texts=False)
    with experiment.run() as run:
        asyncio.run(everything(run))
    findings = audited(ledger, experiment)
    assert (findings.faults, [arm.correct for arm in findings.arms]) == ([], [4, 4])
    assert findings.arms[0].prompt_tokens > 3 * findings.arms[1].prompt_tokens
    assert "What is" not in published(ledger.folder)


def test_an_agents_own_threads_and_its_loading_are_charged(ledger, vllm):
    experiment = on_vllm(ledger, vllm, 1)
    with experiment.run() as run, ThreadPoolExecutor(1) as pool:
        create = sdk(vllm, run).chat.completions.create
        for arm in SYSTEM:
            with run.loading(arm):
                create(**request(arm, "What is 0"))
            run.answer(arm, 1, lambda text, arm=arm: pool.submit(create, **request(arm, text)).result().id)
    assert [(arm.calls, arm.loading_tokens > 0) for arm in audited(ledger, experiment).arms] == [
        (2, True)
    ] * 2


def test_a_call_in_nobodys_turn_is_not_sent(ledger, vllm):
    experiment = on_vllm(ledger, vllm)
    with experiment.run() as run:
        httpx.Client(transport=run.transport()).post(
            f"{vllm.url}/v1/chat/completions", json=request("base", "")
        )
    assert "no arm could be charged" in run.fault
    assert vllm.requests == []


def test_a_server_that_ignores_salts_is_found_out(ledger, vllm):
    vllm.honours_salt = False
    experiment = on_vllm(ledger, vllm, arms=[{"name": arm, "cache": "nothing"} for arm in SYSTEM])
    with experiment.run() as run:
        ask_all(run, sdk(vllm, run, max_retries=0))
    assert "ignores cache_salt" in audited(ledger, experiment).faults[0]


@pytest.mark.parametrize("shared", [False, True])
def test_other_traffic_counts_against_a_run_unless_the_plan_said_shared(ledger, vllm, shared):
    vllm.before_call(2, vllm.foreign_call)
    experiment = on_vllm(ledger, vllm, server={"kind": "vllm", "shared": shared})
    with experiment.run() as run:
        ask_all(run, sdk(vllm, run))
    faults = audited(ledger, experiment).faults
    assert faults == [] if shared else "counted 5 requests and the journal 4" in faults[0]


@pytest.mark.parametrize("allowed", [0, 1])
@pytest.mark.slow
def test_a_time_out_is_charged_its_token_limit_where_the_plan_allows_one(ledger, vllm, allowed):
    vllm.before_call(1, lambda: vllm.fail_next("hang"))
    experiment = on_vllm(ledger, vllm, faults={"timeouts": allowed}, run={"max_tokens": 50})
    with experiment.run() as run:
        impatient = sdk(vllm, run, timeout=0.5, max_retries=0)
        run.answer("base", 1, lambda text: impatient.chat.completions.create(**request("base", text)).id)
        create = sdk(vllm, run).chat.completions.create
        for arm, number in [(arm, number) for arm in SYSTEM for number in range(1, 5)][1:]:
            run.answer(
                arm, number, lambda text, arm=arm: create(**request(arm, text)).choices[0].message.content
            )
    findings = audited(ledger, experiment)
    base = findings.arms[0]
    if allowed:
        assert (findings.faults, base.lost_calls, base.correct) == ([], 1, 3)
        assert base.completion_tokens == 50 + 3 * 5
    else:
        assert "it timed out (ReadTimeout)" in findings.faults[0]


def through_a_mock(ledger, respond, count=1, **changes):
    experiment = ledger.preregister(small_plan(**changes))
    experiment.freeze(sums(count))
    with experiment.run() as run:
        http = httpx.Client(transport=run.transport(httpx.MockTransport(respond)))
        ask_all(run, OpenAI(base_url="http://127.0.0.1/v1", api_key=KEY, http_client=http, max_retries=0))
    return audited(ledger, experiment)


@pytest.mark.slow
def test_refusals_cost_nothing_and_are_waited_out_past_the_sdks_retries(ledger):
    statuses = [429, 503, 200, 529, 429, 429, 200]

    def respond(sent):
        assert "cache_salt" not in json.loads(sent.content)
        if (status := statuses.pop(0)) != 200:
            return httpx.Response(status, json={"error": f"Slow down, {KEY}"})
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        return httpx.Response(200, content=gzip.compress(reply("2").encode()), headers=headers)

    findings = through_a_mock(ledger, respond)
    summary = [(arm.refused_calls, arm.processed_tokens, arm.correct) for arm in findings.arms]
    assert (findings.faults, summary, statuses) == ([], [(2, 105, 1), (3, 105, 1)], [])
    assert KEY not in published(ledger.folder)


@pytest.mark.parametrize(
    ("body", "server", "fault"),
    [
        ('{"choices": [{"message": {"content": "2"}}]}', {}, "no valid token counts"),
        (reply("2", prompt=5, cached=9), {}, "no valid token counts"),
        (reply("2", cached=None), {"cache_report": True}, "never reported cached tokens"),
        (reply("2", cached=None), {}, None),
    ],
)
def test_only_a_missing_count_of_cached_tokens_is_taken_for_zero(ledger, body, server, fault):
    response = {"text": body, "headers": {"content-type": "application/json"}}
    findings = through_a_mock(
        ledger,
        lambda _: httpx.Response(200, **response),
        server={"kind": "other", **server},
        faults={"timeouts": 0},
    )
    assert fault in findings.faults[0] if fault else findings.faults == []


def test_a_reply_with_no_counts_is_lost_and_charged_as_its_arms_dearest_call(ledger):
    uncounted = '{"choices": [{"message": {"content": "4"}}]}'
    bodies = [reply("2", prompt=9000), reply("4", prompt=9000), reply("2", prompt=700), uncounted]
    headers = {"content-type": "application/json"}
    findings = through_a_mock(ledger, lambda _: httpx.Response(200, text=bodies.pop(0), headers=headers), 2)
    lean = findings.arms[1]
    assert (lean.lost_calls, lean.processed_tokens, findings.label != "SUPPORTED") == (1, 2 * 705, True)


def test_explicit_calls_with_the_users_own_counts_and_grader(ledger, caplog):
    experiment = ledger.preregister(small_plan(grader="own"))
    experiment.freeze([("Capital of Peru?", "LIMA")], grader=lambda answer, key: answer.upper() == key)
    with experiment.run() as run:

        def agent(text):
            run.call({"model": MODEL, "prompt": text}).finish("Lima \ud800", usage=Usage(10, 4, 2))
            return "Lima"

        run.answer_all("base", agent)
        run.answer_all("lean", lambda text: agent(text) + 1)
    verdict = experiment.conclude()
    assert [(arm.processed_tokens, arm.correct) for arm in run.totals()] == [(8, 1), (8, 0)]
    assert verdict.disagreements == []
    assert caplog.messages == [
        "lean raised TypeError at question 1; each such answer counts against the claim."
    ]
    assert any("recomputed" in sentence for sentence in verdict.not_checked)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 40, "completion_tokens": 5, "total_tokens": 945}, (40, 0, 905)),
        ({"prompt_tokens": 40, "total_tokens": 40}, (40, 0, 0)),
        ({"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}}, (9, 4, 2)),
        (
            {
                "input_tokens": 4,
                "output_tokens": 2,
                "cache_creation_input_tokens": 500,
                "cache_read_input_tokens": 70,
            },
            (574, 70, 2),
        ),
    ],
)
def test_every_token_in_a_reply_is_charged_whatever_the_caller_says(ledger, usage, counts):
    experiment = ledger.preregister(small_plan(server={"kind": "other", "cache_report": False}))
    experiment.freeze(sums(1))
    raw = json.dumps({"model": "/srv/someone/m.gguf", "text": "half an emoji \ud83d", "usage": usage})
    with experiment.run() as run:
        for arm in SYSTEM:
            run.answer(arm, 1, lambda text: run.call({"prompt": "\ud83d"}).finish(raw, usage=Usage(1, 0, 1)))
    base = audited(ledger, experiment).arms[0]
    assert (base.prompt_tokens, base.cached_tokens, base.completion_tokens) == counts
    assert recorded(ledger.folder, "call.finished")[0]["model"] == "m.gguf"


def test_a_lost_call_of_the_baseline_cannot_buy_a_pass(ledger):
    experiment = ledger.preregister(small_plan(faults={"timeouts": 40}))
    experiment.freeze(sums(40))
    with experiment.run() as run:
        for number in range(1, 41):
            start_call(run, "base", '{"max_tokens": 1000}', question=number).fail("it timed out")
        answer_everything(run, {"base": 40, "lean": 60})
    findings = audited(ledger, experiment)
    assert (findings.faults, findings.arms[0].completion_tokens) == ([], 40 * (1000 + 5))
    assert findings.label != "SUPPORTED"
    assert findings.checks[0].outcome != "pass"


def test_calls_refused_together_are_one_try(ledger):
    experiment = ledger.preregister(small_plan(faults={"retries": 1}))
    experiment.freeze(sums(ENOUGH))
    with experiment.run() as run:
        for call in [start_call(run, "base", "{}", question=1) for _ in range(3)]:
            call.finish("{}", status=429)
        answer_everything(run)
    assert audited(ledger, experiment).label == "SUPPORTED"


def test_the_rehearsals_client_serves_the_run(ledger, vllm):
    experiment = on_vllm(ledger, vllm)
    with ledger.rehearse(experiment.plan, sums(1, start=50), server=vllm.url) as rehearsal:
        client = sdk(vllm, rehearsal)
        ask_all(rehearsal, client)
    with experiment.run() as run:
        ask_all(run, client)
    findings = audited(ledger, experiment)
    assert (findings.faults, [arm.correct for arm in findings.arms]) == ([], [4, 4])


def test_a_plain_httpx_agent_sees_an_ordinary_reply(ledger, vllm):
    experiment = on_vllm(ledger, vllm, 1)
    with experiment.run() as run, run.loading("base"):
        http = httpx.Client(transport=run.transport(), headers={"Authorization": f"Bearer {KEY}"})
        response = http.post(f"{vllm.url}/v1/chat/completions", json=request("base", "What is 2"))
        assert response.elapsed.total_seconds() > 0
        assert response.json()["choices"][0]["message"]["content"] == "It is\u20284"
        assert http.get(f"{vllm.url}/v1/models").is_success
    assert run.totals()[0].calls == 1


def test_a_calls_texts_are_freed_without_waiting_for_the_garbage_collector(ledger, vllm):
    def kept():
        return sum(type(each) is Intent for each in gc.get_objects())

    with on_vllm(ledger, vllm).run() as run:
        client = sdk(vllm, run)
        gc.disable()
        try:
            before = kept()
            ask_all(run, client)
            assert kept() == before
        finally:
            gc.enable()
