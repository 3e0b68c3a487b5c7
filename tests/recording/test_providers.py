"""The providers' own SDKs, through each way into the recorder."""

import asyncio
import contextvars
import json
import threading
import time

import httpx
import httpx2
import openai
import pytest

from ledger_core import Paused, Refused, calls_frame
from ledger_core.recording.endpoint import Endpoint
from tests.support.doubling import KEY, audited, chat_request, doubling, frozen
from tests.support.ledgers import MODEL, published, recorded
from tests.support.providers import SimulatedProviders

JSON = {"content-type": "application/json"}


def chat(url, http, is_async):
    sdk = openai.AsyncOpenAI if is_async else openai.OpenAI
    create = sdk(base_url=f"{url}/v1", api_key=KEY, http_client=http).chat.completions.create
    return (
        lambda text, stream: create(**chat_request(text), stream=stream),
        lambda whole: whole.choices[0].message.content,
        lambda chunk: chunk.choices[0].delta.content,
    )


def responses(url, http, is_async):
    sdk = openai.AsyncOpenAI if is_async else openai.OpenAI
    create = sdk(base_url=f"{url}/v1", api_key=KEY, http_client=http).responses.create
    return (
        lambda text, stream: create(model=MODEL, input=text, stream=stream),
        lambda whole: whole.output_text,
        lambda event: getattr(event, "delta", None),
    )


def messages(url, http, is_async):
    import anthropic  # here, since it takes seconds

    sdk = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
    create = sdk(base_url=url, api_key=KEY, http_client=http).messages.create
    return (
        lambda text, stream: create(**chat_request(text), max_tokens=50, stream=stream),
        lambda whole: whole.content[0].text,
        lambda event: event.type == "content_block_delta" and event.delta.text,
    )


def gemini(url, http, is_async):
    from google import genai  # here, since it takes seconds

    options = {"base_url": url, "httpx_async_client" if is_async else "httpx_client": http}
    client = genai.Client(api_key=KEY, vertexai=False, http_options=options)

    def create(text, stream):
        models = client.aio.models if is_async else client.models
        ask = models.generate_content_stream if stream else models.generate_content
        return ask(model=MODEL, contents=text)

    return create, lambda whole: whole.text, lambda chunk: chunk.text


def agents_of(create, whole, piece):
    return {
        "base": lambda text: whole(create(text, False)),
        "lean": lambda text: "".join(piece(each) or "" for each in create(text, True)),
    }


def async_agents_of(create, whole, piece):
    async def base(text):
        return whole(await create(text, False))

    async def lean(text):
        return "".join([piece(each) or "" async for each in await create(text, True)])

    return {"base": base, "lean": lean}


def assert_all_recorded(ledger, experiment, server):
    findings = audited(ledger, experiment)
    totals = [(arm.calls, arm.correct, arm.prompt_tokens, arm.completion_tokens) for arm in findings.arms]
    assert (findings.faults, totals, len(server.requests)) == ([], [(2, 2, 10, 6)] * 2, 4)
    assert recorded(ledger.folder, "traffic.noticed") == []
    assert all(KEY in "".join(headers.values()) for _, headers, _ in server.requests)
    assert KEY not in published(ledger.folder) and server.url not in published(ledger.folder)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("sdk", [chat, responses, messages, gemini])
@pytest.mark.slow
def test_an_sdk_takes_the_runs_client(ledger, server, sdk, is_async):
    experiment = frozen(ledger)
    with experiment.run() as run:
        if is_async:
            agents = async_agents_of(*sdk(server.url, run.async_client(verify=False), True))
            asyncio.run(run.compare_async(agents, concurrency=4))
        else:
            run.compare(agents_of(*sdk(server.url, run.client(verify=False), False)), threads=4)
    assert_all_recorded(ledger, experiment, server)


@pytest.mark.slow
def test_the_agents_own_asynchronous_transport_carries_the_calls(ledger, server):
    experiment = frozen(ledger)
    with experiment.run() as run:
        http = httpx2.AsyncClient(transport=run.transport(httpx2.AsyncHTTPTransport(verify=False)))
        asyncio.run(run.compare_async(async_agents_of(*messages(server.url, http, True)), concurrency=4))
    assert_all_recorded(ledger, experiment, server)


@pytest.mark.parametrize(("sdk", "wire"), [(chat, "openai"), (messages, "anthropic"), (gemini, "gemini")])
@pytest.mark.slow
def test_an_sdk_takes_the_proxys_url(ledger, server, sdk, wire):
    experiment, http = frozen(ledger, server={"kind": "other", "wire": wire}), httpx2.Client(verify=False)
    with experiment.run(server=server.url + ("/v1" if wire == "openai" else "")) as run:

        def agent(arm):
            return lambda text: agents_of(*sdk(run.base_url().removesuffix("/v1"), http, False))[arm](text)

        run.compare({"base": agent("base"), "lean": agent("lean")}, threads=4)
    assert_all_recorded(ledger, experiment, server)


def posting(http, url, **more):
    def agent(text):
        reply = http.post(
            f"{url() if callable(url) else url}/chat/completions", json=chat_request(text) | more
        )
        return reply.json()["choices"][0]["message"]["content"]

    return dict.fromkeys(("base", "lean"), agent)


@pytest.mark.parametrize("by_proxy", [False, True])
def test_the_plans_token_limit_is_put_into_an_agents_requests_that_have_none(ledger, server, by_proxy):
    experiment = frozen(ledger, 1, run={"max_tokens": 7})
    with experiment.run(server=server.url) as run:
        http, url = (httpx.Client(verify=False), run.base_url) if by_proxy else (run.client(), server.url)
        run.answer_all("base", posting(http, url)["base"])
        run.answer_all("lean", posting(http, url, max_tokens=30)["lean"])
    assert [body["max_tokens"] for _, _, body in server.requests] == [7, 30]
    assert [call["token_limit"] for call in recorded(ledger.folder, "call.started")] == [7, 30]
    assert audited(ledger, experiment).faults == []


@pytest.mark.slow
def test_a_url_that_is_asked_for_outside_any_answer_is_refused_and_spends_nothing(ledger, server):
    experiment, http = frozen(ledger), httpx.Client(verify=False)
    with pytest.raises(Refused, match="inside the agent"), experiment.run(server=server.url) as run:
        run.base_url()
    assert (experiment.stage, server.requests) == ("paused", [])
    with experiment.resume() as run:
        run.compare(posting(http, run.base_url))
    assert [arm.correct for arm in audited(ledger, experiment).arms] == [2, 2]


@pytest.mark.slow
def test_one_url_for_questions_that_are_open_together_pauses_the_run_and_spends_nothing(ledger, server):
    experiment, http, together = frozen(ledger), httpx.Client(verify=False), threading.Barrier(2)

    def url_from_a_thread_with_no_context():
        together.wait(5)
        return contextvars.Context().run(run.base_url)

    with pytest.raises(Paused, match="inside the agent"), experiment.run(server=server.url) as run:
        run.compare(posting(http, url_from_a_thread_with_no_context), threads=2)
    assert server.requests == []
    with experiment.resume() as run:
        run.compare(posting(http, lambda: contextvars.Context().run(run.base_url)))
    assert [arm.correct for arm in audited(ledger, experiment).arms] == [2, 2]


def test_the_proxy_streams_and_counts_a_stream_that_the_agent_hangs_up_on(ledger, server):
    has_first = threading.Event()

    def events():
        yield b'data: {"choices": [{"delta": {"content": "2"}}]}\n\n'
        assert has_first.wait(10)
        yield b'data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}\n\n'
        yield b"data: [DONE]\n\n"

    server.intercept = lambda path, body: (200, {"content-type": "text/event-stream"}, events())
    with frozen(ledger).run(server=server.url) as run, run.loading("base"):
        request = chat_request("What is 1") | {"stream": True}
        with httpx.stream("POST", f"{run.base_url()}/chat/completions", json=request, verify=False) as reply:
            assert "content" in next(reply.iter_lines())
        has_first.set()
    assert run.totals()[0].loading_tokens == 10


@pytest.mark.slow
def test_a_questions_url_is_its_own_and_ends_with_it(ledger, server):
    urls, http = [], httpx.Client(verify=False)
    with frozen(ledger).run(server=server.url) as run:
        run.compare(posting(http, lambda: urls.append(run.base_url()) or urls[-1]), threads=4)
        for url in (urls[0], str(httpx.URL(urls[0]).copy_with(path="/guess"))):
            assert http.post(f"{url}/chat/completions", json=chat_request("What is 1")).status_code == 404
    assert len(set(urls)) == len(server.requests) == 4
    calls = calls_frame(ledger.folder, texts=True)
    assert all(f"What is {row.question} " in row.request for row in calls.itertuples())


@pytest.mark.parametrize("by_proxy", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/batches", {"input_file_id": "file-1"}),
        ("/v1/responses", {"model": MODEL, "input": "Hello", "background": True}),
        ("/new/kind", {"model": MODEL, "prompt": "Hello"}),
    ],
)
def test_a_request_that_cannot_be_counted_stops_the_run_unsent(ledger, server, path, body, by_proxy):
    with frozen(ledger).run(server=server.url) as run, run.loading("base"):
        http, url = (httpx.Client(verify=False), run.base_url()) if by_proxy else (run.client(), server.url)
        http.post(f"{url}/v1/messages/count_tokens", json=chat_request("Hello"))
        http.get(f"{url}/v1/models")
        http.post(url + path, json=body)
    assert "cannot be counted" in run.fault
    assert [path for path, _, _ in server.requests] == ["/v1/messages/count_tokens", "/v1/models"]
    assert recorded(ledger.folder, "call.started") == []


@pytest.mark.slow
def test_cache_writes_are_counted_and_priced_as_decimals(ledger, server):
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 200,
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000},
        "output_tokens": 4,
    }
    message = {"type": "message", "content": [{"type": "text", "text": "2"}], "usage": usage}
    server.intercept = lambda path, body: (200, JSON, json.dumps(message).encode())
    rates = {"input": 3, "cached_input": 0.3, "cache_write": 3.75, "cache_write_1h": 6, "output": 15}
    experiment = frozen(ledger, 1, prices=[rates])
    with experiment.run() as run:
        agent = agents_of(*messages(server.url, run.client(verify=False), False))["base"]
        run.compare({"base": agent, "lean": agent})
    # 30 + 60 + 3,750 + 12,000 + 60 millionths.
    assert [arm.price for arm in (*run.totals(), *audited(ledger, experiment).arms)] == ["0.0159"] * 4
    call = calls_frame(ledger.folder).iloc[0]
    assert (call.prompt_tokens, call.cache_write_tokens, call.price) == (3210, 3000, 0.0159)


@pytest.mark.parametrize("way", ["transport", "async", "option", "proxy"])
def test_calls_go_through_the_users_own_proxy(ledger, server, monkeypatch, way):
    for name in ("NO_PROXY", "no_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    with SimulatedProviders(answer=doubling) as users_proxy, frozen(ledger, 1).run(server=server.url) as run:
        if way != "option":
            monkeypatch.setenv("http_proxy", users_proxy.url)
        if way == "async":
            asyncio.run(run.compare_async(async_agents_of(*chat(server.url, run.async_client(), True))))
        elif way == "proxy":
            run.compare(posting(httpx.Client(trust_env=False), run.base_url))
        else:
            http = (
                run.client(proxy=users_proxy.url)
                if way == "option"
                else httpx.Client(transport=run.transport())
            )
            run.compare(posting(http, server.url))
    assert (server.requests, len(users_proxy.requests)) == ([], 2)
    assert [(arm.calls, arm.correct) for arm in run.totals()] == [(1, 1)] * 2


def test_a_proxy_that_takes_the_calls_round_the_transport_pauses_the_run(ledger, server):
    with pytest.raises(Paused, match="round the recorder"), frozen(ledger).run() as run:
        run.compare(posting(httpx.Client(transport=run.transport(), proxy=server.url), server.url))


def test_a_clients_other_options_keep_their_meaning(ledger, server):
    with frozen(ledger, 1).run() as run:
        http = run.client(base_url=server.url, headers={"x-team": "blue"}, timeout=7, verify=False)
        run.compare(posting(http, "/v1"))
    assert (http.timeout.read, [headers["x-team"] for _, headers, _ in server.requests]) == (7, ["blue"] * 2)


@pytest.mark.parametrize("by_proxy", [False, True])
def test_a_307_is_followed_and_costs_nothing(ledger, server, by_proxy):
    server.intercept = lambda path, body: "/moved" not in path and (307, {"location": f"/moved{path}"}, b"")
    experiment = frozen(ledger)
    with experiment.run(server=server.url) as run:
        plain = httpx.Client(verify=False)
        run.compare(posting(plain, run.base_url) if by_proxy else posting(run.client(), server.url))
    findings = audited(ledger, experiment)
    totals = [(arm.correct, arm.unanswered, arm.lost_calls, arm.processed_tokens) for arm in findings.arms]
    assert (findings.faults, totals) == ([], [(2, 0, 0, 16)] * 2)


@pytest.mark.parametrize("to_itself", [False, True])
def test_the_proxy_follows_no_redirect_to_another_server_or_without_end(ledger, server, to_itself):
    with SimulatedProviders() as other, frozen(ledger).run(server=server.url) as run, run.loading("base"):
        target = server if to_itself else other
        server.intercept = lambda path, body: (307, {"location": target.url + path}, b"")
        url = f"{run.base_url()}/chat/completions"
        reply = httpx.post(url, json=chat_request("Hello"), follow_redirects=True, verify=False)
    assert (reply.status_code, other.requests, run.totals()[0].lost_calls) == (400, [], 0)


def test_a_stream_that_breaks_is_lost(ledger, server):
    def events():
        yield b'data: {"choices": [{"delta": {"content": "2"}}], "usage": {"prompt_tokens": 7}}\n\n'
        raise ConnectionError

    server.intercept = lambda path, body: (200, {"content-type": "text/event-stream"}, events())
    with frozen(ledger).run(server=server.url) as run, run.loading("base"):
        for http, url in ((run.client(), server.url), (httpx.Client(verify=False), run.base_url())):
            with pytest.raises(Exception, match="incomplete chunked read"):
                http.post(f"{url}/chat/completions", json=chat_request("Hello") | {"stream": True})
    assert [call["outcome"] for call in recorded(ledger.folder, "call.failed")] == ["lost"] * 2


@pytest.mark.slow
def test_a_wait_for_a_pooled_connection_is_no_part_of_a_calls_time(ledger, server):
    """The server holds the first call while the second waits for the one connection."""
    held = []

    def hold(path, body):
        if len(server.requests) == 1:
            began = time.perf_counter()
            time.sleep(1)
            held.append(time.perf_counter() - began)

    server.intercept = hold
    with frozen(ledger, 2).run() as run:  # The arms take one question in turn, so two must be open.
        http = run.async_client(limits=httpx2.Limits(max_connections=1), verify=False)
        asyncio.run(run.compare_async(async_agents_of(*chat(server.url, http, True)), concurrency=2))
    *others, first = sorted(call["microseconds"] / 1e6 for call in recorded(ledger.folder, "call.finished"))
    assert max(others) < held[0] / 2 and held[0] <= first


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("127.0.0.1", "http://127.0.0.1:11434"),
        ("127.0.0.1:80", "http://127.0.0.1"),
        ("127.0.0.1:9/a", "http://127.0.0.1:9/a"),
        ("https://127.0.0.1", "https://127.0.0.1"),
        (":9", "http://127.0.0.1:9"),
        ("[::1]", "http://[::1]:11434"),
    ],
)
def test_ollamas_variable_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert Endpoint.of("ollama", None).url == url
