import pytest

from ledger_core.wire.base import Request
from ledger_core.wire.registry import FORMATS, PROVIDERS, format_at, is_free

VERTEX = "/v1/projects/p/locations/l"
NAMED = {"model": "m"}
PATHS = {
    "openai-chat/1": [
        "/v1/chat/completions/",
        "/chat/completions",
        "/openai/deployments/d/chat/completions?api-version=1",
        "/v1beta/openai/chat/completions",
        "/beta/completions",
        "/completions",
        "/v1/embeddings",
        "/v1/chat/completions/batch",
        "/inference/v1/generate",
    ],
    "openai-responses/1": ["/responses", "/v1/responses/compact?beta=true"],
    "anthropic/1": [
        "/gateway/anthropic/v1/messages?beta=true",
        f"{VERTEX}/publishers/anthropic/models/m@1:rawPredict",
        f"{VERTEX}/publishers/anthropic/models/m:streamRawPredict",
    ],
    "gemini/1": [
        "/v1beta/models/m%3AgenerateContent",
        f"{VERTEX}/publishers/google/models/m:streamGenerateContent?alt=sse",
    ],
    "gemini-interactions/1": ["/v1beta/interactions", f"{VERTEX}/interactions"],
    "ollama/1": ["/api/chat", "/ollama/api/generate"],
    "llama.cpp/1": ["/completion", "/infill"],
    "sglang/1": ["/generate", "/gateway/generate/"],
}


@pytest.mark.parametrize(("name", "path"), [(name, path) for name in PATHS for path in PATHS[name]])
def test_a_path_has_one_format_and_is_never_free(name, path):
    assert format_at(path) is FORMATS[name]
    assert [each for each in PATHS if FORMATS[each].generates(path)] == [name]
    assert not any(is_free(method, path, body) for method in ("POST", "PUT") for body in (None, {}))
    assert is_free("GET", path, None)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/messages/count_tokens?beta=true",
        "/v1/responses/input_tokens",
        "/v1beta/models/m:countTokens",
        f"{VERTEX}/publishers/anthropic/models/count-tokens:rawPredict",
        "/tokenize",
        "/v1/detokenize/",
        "/apply-template",
        "/api/show",
        "/api/pull",
        "/v1/chat/completions/render",
        "/v1/completions/derender",
        "/upload/v1beta/files",
        "/v1/uploads/u/parts",
        "/v1/batches/b/cancel",
        "/v1beta/batches/b:cancel",
    ],
)
def test_what_names_a_model_and_generates_nothing_is_free(path):
    assert (format_at(path), is_free("POST", path, NAMED)) == (None, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/batches", {"input_file_id": "f"}),
        ("/v1/messages/batches", {"requests": []}),
        ("/v1beta/models/m:batchGenerateContent", {}),
        ("/v1beta/models/m:embedContent", {}),
        ("/v1beta/cachedContents", NAMED),
        ("/v1/responses", {**NAMED, "background": True}),
        ("/v1beta/interactions", {"agent": "a", "background": True}),
        ("/v1/images/edits", None),
        ("/v1/audio/transcriptions", None),
        ("/v1/videos", None),
        ("/v1/threads/t/runs", {"assistant_id": "a"}),
        ("/v1/sessions/s/events", {}),
        ("/invocations", {}),
        ("/model/m/invoke-with-response-stream", {}),
        ("/model/m/converse", {}),
        (f"{VERTEX}/publishers/mistralai/models/m:rawPredict", {}),
        ("/api/embed", NAMED),
        ("/v1/rerank", {}),
        ("/render", {"prompt": "a cat"}),
        ("/new", NAMED),
        ("/new", {"messages": [{"role": "user"}]}),
        ("/new", {"contents": [{"parts": [{}]}]}),
        ("/new", {"inputs": "a"}),
    ],
)
def test_what_may_generate_and_cannot_be_counted_is_neither(path, body):
    assert (format_at(path, body), is_free("POST", path, body)) == (None, False)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/search", {"query": "models"}),
        ("/api/chat.postMessage", {"text": "hello"}),
        ("/channels/1/messages", {"content": "hello"}),
        ("/v2/bot/push", {"messages": [{"text": "hello"}]}),
        ("/crm/interactions", {}),
        ("/oauth/token", None),
        ("/api/generate", {**NAMED, "keep_alive": 0}),
        ("/api/chat", {**NAMED, "messages": []}),
    ],
)
def test_a_tools_own_api_and_loading_a_model_are_free(path, body):
    assert (format_at(path, body), is_free("POST", path, body)) == (None, True)


def parts(*texts, kind="text"):
    return [*({"type": kind, "text": text} for text in texts), {"type": "image"}]


CONVERSATION = [("system", "S"), ("user", "a\nb"), ("assistant", "A")]
LATER = [{"role": "user", "content": parts("a", "b")}, {"role": "assistant", "content": "A"}]
CALL = {"role": "assistant", "content": None, "tool_calls": [{}]}


@pytest.mark.parametrize(
    ("path", "body", "turns"),
    [
        (
            "/chat/completions",
            {"messages": [{"role": "developer", "content": "S"}, *LATER, CALL]},
            CONVERSATION,
        ),
        ("/chat/completions/batch", {"messages": [LATER, LATER]}, CONVERSATION[1:] * 2),
        ("/completions", {"prompt": "a"}, [("user", "a")]),
        ("/completions", {"prompt": [1, 2]}, []),
        ("/embeddings", {"input": ["a", "b"]}, [("user", "a\nb")]),
        (
            "/responses",
            {"instructions": "S", "input": [*LATER, {"type": "function_call_output", "output": "T"}]},
            [*CONVERSATION, ("tool", "T")],
        ),
        (
            "/v1/messages",
            {
                "system": parts("S"),
                "messages": [*LATER, {"role": "user", "content": [{"content": parts("T")}]}],
            },
            [*CONVERSATION, ("user", "T")],
        ),
        (
            "/v1/models/m:generateContent",
            {
                "contents": [{"parts": parts("a", "b")}, {"role": "model", "parts": {"text": "A"}}],
                "system_instruction": {"role": "user", "parts": parts("S")},
            },
            CONVERSATION,
        ),
        (
            "/v1beta/interactions",
            {
                "system_instruction": "S",
                "input": [
                    {"type": "user_input", "content": parts("a", "b")},
                    {"type": "model_output", "content": parts("A")},
                ],
            },
            CONVERSATION,
        ),
        ("/v1beta/interactions", {"input": parts("a")}, [("user", "a")]),
        ("/infill", {"input_prefix": "a", "input_suffix": "b"}, [("user", "a\nb")]),
        ("/generate", {"text": "a"}, [("user", "a")]),
    ],
)
def test_a_requests_turns(path, body, turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    assert format_at(path).request(body | NAMED, path) == Request("m", messages)


def test_usage_is_asked_for_only_where_a_stream_lacks_it_and_then_hidden():
    chat, body = FORMATS["openai-chat/1"], {"stream": True, "stream_options": {"other": 1}}
    asking = chat.asking_for_usage(body)
    assert (asking["stream_options"], body["stream_options"]) == (
        {"other": 1, "include_usage": True},
        {"other": 1},
    )
    assert chat.asking_for_usage(asking) is chat.asking_for_usage({}) is None
    assert [name for name in FORMATS if FORMATS[name].asking_for_usage(body)] == [chat.name]
    kept = b'data: {"choices": [], "usage": null}\r\n\r\ndata: {"choices": [{}], "usage": {"a": 1}}\r\n\r\n'
    added, done = b'data:{"choices": [], "usage": {"a": 1}}\r\n\r\n', b"data: [DONE]\r\n\r\n"
    assert chat.without_added_usage(kept + added + done) == kept + done


def test_parameters_go_where_each_provider_wants_them():
    params = {"max_tokens": 5, "top_p": 0.5}
    gemini = PROVIDERS["gemini"].chat("models/m?", None, "a", params | {"safety_settings": []})
    assert gemini[0] == "/v1/models/m%3F:generateContent"
    assert gemini[2] == {
        "contents": [{"role": "user", "parts": [{"text": "a"}]}],
        "generationConfig": {"maxOutputTokens": 5, "topP": 0.5},
        "safetySettings": [],
    }
    ollama = PROVIDERS["ollama"].chat("m", None, "a", params | {"think": False, "options": {"seed": 1}})[2]
    assert (ollama["options"], ollama["think"]) == ({"num_predict": 5, "top_p": 0.5, "seed": 1}, False)
    assert PROVIDERS["anthropic"].chat("m", None, "a", {"model": "other"})[2] == {
        "model": "m",
        "messages": [{"role": "user", "content": "a"}],
        "max_tokens": 4096,
    }
    assert params == {"max_tokens": 5, "top_p": 0.5}
