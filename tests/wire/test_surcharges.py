import pytest

from ledger_core.wire.surcharges import surcharges
from tests.wire.samples import chat, content, interaction, message, ollama, response

CITATION = {
    "type": "url_citation",
    "url_citation": {"start_index": 0, "end_index": 1, "title": "", "url": ""},
}
SHELL = {"type": "shell_call", "call_id": "c", "action": {"commands": []}}
ADVICE = {
    "type": "advisor_message",
    "model": "m",
    "input_tokens": 1,
    "output_tokens": 1,
    "cache_creation_input_tokens": 0,
    "cache_read_input_tokens": 0,
}


def server_tool(name):
    return [{"type": "server_tool_use", "id": "t", "name": name, "input": {}}]


def web_requests(search, fetch):
    return {"web_search_requests": search, "web_fetch_requests": fetch}


def tokens(modality, count=5):
    return [{"modality": modality, "tokenCount": count}]


IN_THE_SDKS = [
    *((chat(service_tier=tier), []) for tier in ("default", "auto", None)),
    (
        chat(
            message={"annotations": [], "audio": None}, usage={"prompt_tokens_details": {"audio_tokens": 0}}
        ),
        [],
    ),
    (chat(usage={"prompt_tokens_details": {"image_tokens": 5}}), []),
    (chat(service_tier="flex"), ["flex tier"]),
    (chat(service_tier="scale"), ["other tier"]),
    (chat(service_tier="priority", message={"annotations": [CITATION]}), ["priority tier", "web search"]),
    (chat(usage={"prompt_tokens_details": {"audio_tokens": 5}}), ["audio input"]),
    (chat(usage={"completion_tokens_details": {"audio_tokens": 1}}), ["audio output"]),
    (response(service_tier="default", tools=[{"type": "web_search"}]), []),
    (response(service_tier="ultrafast"), ["other tier"]),
    (response({"type": "web_search_call", "action": {"type": "search", "query": "q"}}), ["web search"]),
    (response({"type": "file_search_call", "queries": []}), ["file search"]),
    (response({"type": "code_interpreter_call", "container_id": "c"}), ["code execution"]),
    (response({"type": "image_generation_call"}), ["image output"]),
    (response(SHELL | {"environment": {"type": "local"}}), []),
    (
        response(SHELL | {"environment": {"type": "container_reference", "container_id": "c"}}),
        ["code execution"],
    ),
    (message(service_tier="standard", speed="standard", inference_geo="not_available"), []),
    (
        message(content=server_tool("web_fetch"), server_tool_use=web_requests(0, 2), inference_geo="global"),
        [],
    ),
    (message(service_tier="batch"), ["other tier"]),
    (message(speed="fast", inference_geo="us"), ["fast mode", "regional pricing"]),
    (message(server_tool_use=web_requests(1, 0)), ["web search"]),
    (message(content=server_tool("bash_code_execution")), ["code execution"]),
    (message(iterations=[ADVICE]), ["second model"]),
    (content(trafficType="ON_DEMAND", serviceTier="standard", candidate={"groundingMetadata": {}}), []),
    (content(promptTokensDetails=tokens("IMAGE"), candidatesTokensDetails=tokens("AUDIO", 0)), []),
    (content(trafficType="ON_DEMAND_PRIORITY"), ["priority tier"]),
    (content(trafficType="PROVISIONED_THROUGHPUT"), ["other tier"]),
    (content(serviceTier="flex"), ["flex tier"]),
    (content(promptTokensDetails=tokens("AUDIO")), ["audio input"]),
    (content(candidatesTokensDetails=tokens("IMAGE")), ["image output"]),
    (content(candidate={"groundingMetadata": {"webSearchQueries": ["q"]}}), ["web search"]),
    (content(candidate={"groundingMetadata": {"groundingChunks": [{"maps": {}}]}}), ["grounding"]),
    (interaction(usage={"grounding_tool_count": [{"type": "google_search", "count": 0}]}), []),
    (interaction(usage={"grounding_tool_count": [{"type": "google_search", "count": 1}]}), ["web search"]),
    (
        interaction(usage={"output_tokens_by_modality": [{"modality": "video", "tokens": 1}]}),
        ["video output"],
    ),
    (interaction(steps=[{"type": "file_search_call", "id": "s"}]), ["file search"]),
    (interaction(service_tier="deferred"), ["other tier"]),
]
ELSEWHERE = [
    (chat(service_tier="on_demand", usage={"num_sources_used": 0}), []),
    (chat(service_tier="a customer's private name"), ["other tier"]),
    (chat(usage={"server_tool_use": {"web_search_requests": 1}}), ["web search"]),
    (chat(message={"executed_tools": [{}]}), ["server tool"]),
    (response(tool_usage={"web_search": {"num_requests": 0}, "image_gen": {"total_tokens": 0}}), []),
    (response(tool_usage={"web_search": {"num_requests": 1}}), ["web search"]),
    (ollama("stop"), []),
]


@pytest.mark.parametrize(("sample", "expected"), IN_THE_SDKS + ELSEWHERE)
def test_what_a_reply_shows_whole_or_streamed(sample, expected):
    for reply in sample.replies():
        assert list(reply.surcharges) == surcharges(sample.wire, None, reply) == expected


@pytest.mark.slow
def test_the_sdks_take_these_samples():
    assert all(sample.validate() for sample, _ in IN_THE_SDKS)


@pytest.mark.parametrize(
    ("request_body", "sample", "expected"),
    [
        ({"service_tier": "auto", "web_search_options": None}, chat(), []),
        ({"service_tier": "fast"}, chat(), ["priority tier"]),
        ({"service_tier": "priority"}, chat(service_tier="auto"), ["priority tier"]),
        ({"service_tier": "priority"}, chat(service_tier="default"), []),
        ({"service_tier": "priority"}, chat(service_tier="flex"), ["flex tier"]),
        ({"service_tier": "flex", "web_search_options": {}}, chat(service_tier="default"), ["web search"]),
        ({"model": "openai/m:online"}, chat(), ["web search"]),
        ({"model": "gpt-4o-search-preview"}, chat(), ["web search"]),
        ({"plugins": [{"id": "web"}]}, chat(), ["web search"]),
        ({"plugins": [{"id": "web", "enabled": False}]}, chat(), []),
        ({"tools": [{"type": "web_search"}]}, response(), []),
        ({"service_tier": "flex"}, response(), ["flex tier"]),
        ({"service_tier": "flex"}, response(service_tier="default"), []),
        ({"service_tier": "standard_only", "inference_geo": "global"}, message(), []),
        ({"speed": "fast", "inference_geo": "us"}, message(), ["fast mode", "regional pricing"]),
        ({"serviceTier": "priority"}, content(), ["priority tier"]),
        ({"serviceTier": "priority"}, content(trafficType="ON_DEMAND"), []),
        ({"service_tier": "flex"}, interaction(), ["flex tier"]),
        ({"service_tier": "flex"}, interaction(service_tier="standard"), []),
    ],
)
def test_what_was_asked_for_stands_unless_the_reply_states_its_tier(request_body, sample, expected):
    assert [surcharges(sample.wire, request_body, reply) for reply in sample.replies()] == [expected] * 2
