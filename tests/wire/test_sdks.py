"""The providers' own SDKs and our formats read the same bytes alike."""

import json

import httpx
import httpx2
import openai
import pytest

from ledger_core.wire.base import Request, Usage
from ledger_core.wire.registry import PROVIDERS, format_at, format_of_reply
from tests.support.providers import SimulatedProviders

SYSTEM, USER = "Say it back.", "one two\u2028three four"
TURNS = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": USER}]


@pytest.fixture(scope="module")
def server():
    with SimulatedProviders(answer=lambda system, user: f"{system} {user}") as server:
        yield server


def chat(url, http, streamed):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="k", http_client=http).chat.completions
    if streamed:
        with api.stream(model="m", messages=TURNS, stream_options={"include_usage": True}) as stream:
            reply = stream.get_final_completion()
    else:
        reply = api.create(model="m", messages=TURNS)
    return reply.choices[0].message.content, reply.usage.prompt_tokens, reply.usage.completion_tokens


def responses(url, http, streamed):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="k", http_client=http).responses
    if streamed:
        with api.stream(model="m", instructions=SYSTEM, input=USER) as stream:
            reply = stream.get_final_response()
    else:
        reply = api.create(model="m", instructions=SYSTEM, input=TURNS[1:])
    return reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens


def messages(url, http, streamed):
    import anthropic  # here, since it takes seconds

    api = anthropic.Anthropic(base_url=url, api_key="k", http_client=http).messages
    request = {"model": "m", "system": SYSTEM, "messages": TURNS[1:], "max_tokens": 50}
    if streamed:
        with api.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = api.create(**request)
    return reply.content[0].text, reply.usage.input_tokens, reply.usage.output_tokens


def gemini(url, http, streamed):
    from google import genai  # here, since it takes seconds

    client = genai.Client(api_key="k", vertexai=False, http_options={"base_url": url, "httpx_client": http})
    request = {"model": "m", "contents": "one two three four", "config": {"system_instruction": SYSTEM}}
    api = client.models
    chunks = list(api.generate_content_stream(**request)) if streamed else [api.generate_content(**request)]
    usage = chunks[-1].usage_metadata
    return "".join(chunk.text for chunk in chunks), usage.prompt_token_count, usage.candidates_token_count


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("ask", [chat, responses, messages, gemini])
@pytest.mark.slow
def test_an_sdk_reads_what_we_read(server, ask, streamed):
    raw = []
    http = httpx2.Client(trust_env=False, event_hooks={"response": [lambda reply: raw.append(reply.read())]})
    text, prompt, completion = ask(server.url, http, streamed)
    path, _, body = server.requests[-1]
    format = format_at(path, body)
    reply, request = format.reply(raw[0].decode()), format.request(body, path)
    assert (reply.text, reply.usage, reply.model) == (text, Usage(prompt, 0, completion), "m")
    assert (text.split(), prompt, completion) == (f"{SYSTEM} {USER}".split(), 7, 7)
    assert request.model == "m"
    assert [(turn["role"], turn["content"].split()) for turn in request.messages] == [
        (turn["role"], turn["content"].split()) for turn in TURNS
    ]
    assert format_of_reply(raw[0].decode()) is format


@pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
def test_a_providers_chat_is_whole_and_keeps_to_max_tokens(server, provider):
    path, headers, body = provider.chat("org/m", SYSTEM, USER, {"max_tokens": 2, "stream": True})
    path = httpx.URL(provider.default_url).path.rstrip("/") + path
    raw = httpx.post(server.url + path, json=body, headers=headers, trust_env=False).text
    reply = format_at(path).reply(raw)
    assert (reply.text, reply.usage, reply.is_cut) == ("Say it ", Usage(7, 0, 2), True)
    assert format_at(path).request(body, path) == Request("org/m", TURNS)


@pytest.mark.slow
def test_keys_and_fixed_headers_are_the_sdks_own(server):
    for ask, name in ((chat, "openai"), (messages, "anthropic"), (gemini, "gemini")):
        ask(server.url, httpx2.Client(trust_env=False), False)
        path, headers, _ = PROVIDERS[name].chat("m", None, USER, {})
        assert (headers | PROVIDERS[name].auth_headers("k")).items() <= server.requests[-1][1].items()
        assert server.requests[-1][0].endswith(path)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"model": "m", "messages": TURNS}),
        ("/api/generate", {"model": "m", "system": SYSTEM, "prompt": USER}),
        ("/v1beta/models/m:streamGenerateContent", PROVIDERS["gemini"].chat("m", SYSTEM, USER, {})[2]),
    ],
)
def test_streams_that_are_not_events(server, path, body):
    reply = format_at(path).reply(httpx.post(server.url + path, json=body, trust_env=False).text)
    assert (reply.text, reply.usage) == (f"{SYSTEM} {USER}", Usage(7, 0, 7))
    assert format_at(path).request(body, path) == Request("m", TURNS)


@pytest.mark.slow
def test_an_intercepted_refusal_is_retried_by_the_sdk():
    busy = json.dumps({"type": "error", "error": {"type": "overloaded_error"}}).encode()
    replies = [None, (529, {"Retry-After-Ms": "1"}, busy)]
    with SimulatedProviders(intercept=lambda path, body: replies.pop()) as server:
        assert messages(server.url, httpx2.Client(trust_env=False), False) == ("ok", 7, 1)
    assert len(server.requests) == 2
