import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger_core.wire.base import Usage, is_refusal
from ledger_core.wire.registry import FORMATS, format_at, format_of_reply, is_free

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]
DONE, ERROR = "[DONE]", {"error": {"message": "The engine stopped."}}
CHAT, RESPONSES, ANTHROPIC = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI, INTERACTIONS = "/v1beta/models/m:streamGenerateContent", "/v1beta/interactions"


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_replies_that_users_have_met(case):
    if is_free("POST", case["path"], case["request"]):
        assert case["expected"] == "passed unrecorded"
        return
    reply = format_at(case["path"], case["request"]).reply(case["body"])
    if reply.usage is None:
        assert case["expected"] == (
            "refused" if is_refusal(case["status"]) and not reply.shows_work else "lost"
        )
    else:
        assert case["expected"] == {name: getattr(reply.usage, name) or 0 for name in case["expected"]}


def events(*chunks, end="\n"):
    texts = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in chunks)
    return "".join(f"data: {text}{end}{end}" for text in texts)


def lines(*chunks):
    return "".join(json.dumps(chunk, ensure_ascii=False) + "\n" for chunk in chunks)


def read(path, body):
    return format_at(path).reply(body if isinstance(body, str) else json.dumps(body, indent=1))


def counts(prompt, completion, total=None, details=None, **more):
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
    return usage | {"prompt_tokens_details": details, **more}


def flat(read, written):
    return {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (counts(90, 5), Usage(90, None, 5)),
        (counts(90, 5, 95, {"cached_tokens": 32, "created_cache_tokens": 48}), Usage(90, 32, 5, 48)),
        (counts(90, 5, 95, {"cached_tokens": 0}, prompt_cache_hit_tokens=64), Usage(90, 64, 5)),
        (counts(90, 50, 140, completion_tokens_details={"reasoning_tokens": 40}), Usage(90, None, 50)),
        # Hidden reasoning stays output, even where it happens to equal the cached count.
        (counts(90, 5, 135, {"cached_tokens": 40}), Usage(90, 40, 45)),
        # A gateway to Anthropic may have both parts of the cache inside the prompt, one, or neither.
        (counts(907, 5, 912, {"cached_tokens": 600}, **flat(600, 300)), Usage(907, 600, 5, 300)),
        (counts(607, 5, 612, {"cached_tokens": 600}, **flat(600, 300)), Usage(907, 600, 5, 300)),
        (counts(1000, 5, 1305, {"cached_tokens": 600}, **flat(600, 300)), Usage(1300, 600, 5, 300)),
        (counts(1000, 5, 1905, **flat(600, 300)), Usage(1900, 600, 5, 300)),
        (counts(7, 5, 12, **flat(600, 300)), Usage(907, 600, 5, 300)),
        (counts(7, 5, 952, **flat(600, 300)), Usage(907, 600, 45, 300)),
        (counts(0, 5, 605, **flat(600, 0)), Usage(600, 600, 5)),
        (counts(7, 5, 612, {"cached_tokens": 600}), Usage(607, 600, 5)),
        (
            counts(400, 5, cache_creation={"ephemeral_1h_input_tokens": 100}, **flat(0, 300)),
            Usage(400, 0, 5, 300, 100),
        ),
        (counts(7, 5, 12, {"cached_tokens": 600}), None),
        (counts(90, 5, 95, {"cached_tokens": 50, "cache_write_tokens": 50}), None),
        (counts(90, 5, 95, {"cached_tokens": "50"}), None),
        (counts(90, None, 90), None),
        (counts(90, 0, 90), None),
        (counts(0, 0, 0), None),
        (counts(True, 5), None),
        (counts(10**30, 5), None),
        (None, None),
    ],
)
def test_chat_counts_in_every_dialect_whole_and_streamed(usage, expected):
    whole = read(CHAT, {"choices": [{"message": {"content": "ok"}}], "usage": usage})
    streamed = read(CHAT, events(delta("o"), delta("k", "stop"), {"choices": [], "usage": usage}, DONE))
    assert whole == streamed
    assert (whole.usage, whole.text, whole.shows_work) == (expected, "ok", True)


def delta(text, reason=None, index=0, choice=(), **more):
    return {
        "choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason, **dict(choice)}],
        **more,
    }


def anthropic_usage(fresh, output, read=None, written=None, **more):
    return {"input_tokens": fresh, "output_tokens": output, **flat(read, written), **more}


def response(kind, usage=None, **more):
    said = [{"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]}]
    said.append({"type": "message", "content": [{"type": "output_text", "text": "ok"}]})
    return {"type": f"response.{kind}", "response": {"status": kind, "output": said, "usage": usage, **more}}


def candidate(text, reason=None, **usage):
    parts = [{"text": "hm", "thought": True}, {"text": text}]
    metadata = {f"{name}TokenCount": count for name, count in usage.items()}
    return {"candidates": [{"content": {"parts": parts}, "finishReason": reason}], "usageMetadata": metadata}


def llama(text, stop=False, **more):
    return {"content": text, "stop": stop, "tokens_evaluated": 9, "tokens_predicted": 2, **more}


def sglang(text, wrote, reason=None, **more):
    meta = {"prompt_tokens": 9, "cached_tokens": 4, "completion_tokens": wrote, "reasoning_tokens": 1}
    return {"text": text, "meta_info": meta | {"finish_reason": reason and {"type": reason}}, **more}


def anthropic_stream(start, last, reason="end_turn"):
    return [
        {"type": "message_start", "message": {"content": [], "usage": start}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "hm"}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "ok"}},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": last},
        {"type": "message_stop"},
    ]


FINAL = counts(9, 2, 11, {"cached_tokens": 4})
WRITES = {"cache_write_tokens": 3, "cache_write_tokens_details": {"ttl_30m_tokens": 2, "ttl_12h_tokens": 1}}
OF_RESPONSE = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4, **WRITES}}
SPLIT = {"ephemeral_5m_input_tokens": 2, "ephemeral_1h_input_tokens": 1}
OF_INTERACTION = {
    "total_input_tokens": 8,
    "total_tool_use_tokens": 1,
    "total_cached_tokens": 4,
    "total_output_tokens": 1,
    "total_thought_tokens": 1,
}
OF_OLLAMA = {"done": True, "prompt_eval_count": 9, "prompt_eval_cached_count": 4, "eval_count": 2}
TIMINGS = {"timings": {"cache_n": 4, "prompt_n": 5, "predicted_n": 2}}
PLAIN, WRITTEN = Usage(9, 4, 2), Usage(9, 4, 2, 3, 1)

# Each says "ok" and stops at its token limit. The last chunk is the first that makes it whole.
STREAMS = {
    "running totals": (
        CHAT,
        [delta("o", usage=counts(9, 1)), delta("k", "length", usage=counts(9, 2)), {"usage": FINAL}],
        PLAIN,
    ),
    "usage as it finishes": (CHAT, [delta("o"), delta("k", "length", usage=FINAL)], PLAIN),
    "usage on an empty choice": (CHAT, [delta("ok", "length"), delta("", usage=FINAL)], PLAIN),
    "usage in the choice": (CHAT, [delta("o"), delta("k", "length", choice={"usage": FINAL})], PLAIN),
    "timings alone": (CHAT, [delta("ok"), delta("", "length", **TIMINGS)], PLAIN),
    "responses": (
        RESPONSES,
        [
            response("in_progress", OF_RESPONSE),
            {"type": "response.output_text.delta", "delta": "ok"},
            response("incomplete", OF_RESPONSE, incomplete_details={"reason": "max_output_tokens"}),
        ],
        WRITTEN,
    ),
    "anthropic": (
        ANTHROPIC,
        anthropic_stream(
            anthropic_usage(1, 1, 4, 3, cache_creation=SPLIT), anthropic_usage(2, 2), "max_tokens"
        ),
        WRITTEN,
    ),
    "gemini": (
        GEMINI,
        [
            candidate("o", prompt=9),
            candidate("k", "MAX_TOKENS", prompt=9, cachedContent=4, candidates=1, thoughts=1),
        ],
        PLAIN,
    ),
    "interactions": (
        INTERACTIONS,
        [
            {"event_type": "interaction.created", "interaction": {"status": "in_progress"}},
            {"event_type": "step.delta", "delta": {"type": "thought_summary", "content": {"text": "hm"}}},
            {"event_type": "step.delta", "delta": {"type": "text", "text": "ok"}},
            {
                "event_type": "interaction.completed",
                "interaction": {"status": "incomplete", "usage": OF_INTERACTION},
            },
        ],
        PLAIN,
    ),
    "ollama": (
        "/api/generate",
        [{"thinking": "hm", "response": "ok", "done": False}, OF_OLLAMA | {"done_reason": "length"}],
        PLAIN,
    ),
    "llama.cpp": ("/infill", [llama("ok"), llama("", True, stop_type="limit", **TIMINGS)], PLAIN),
    "llama.cpp on OpenAI's path": (
        "/completions",
        [llama("ok"), llama("", True, stop_type="limit", **TIMINGS)],
        PLAIN,
    ),
    "sglang": ("/generate", [sglang("o", 1), sglang("ok", 2, "length"), DONE], PLAIN),
    "sglang, incremental": (
        "/generate",
        [sglang("o", 1, output_ids=[5]), sglang("k", 2, "length", output_ids=[6]), DONE],
        PLAIN,
    ),
}


@pytest.mark.parametrize(("path", "chunks", "usage"), STREAMS.values(), ids=STREAMS)
def test_a_stream_counts_only_once_it_has_ended_without_an_error(path, chunks, usage):
    frame = lines if path.startswith("/api") else events
    raw = frame(*chunks)
    reply = read(path, raw)
    assert (reply.usage, reply.text, reply.is_cut, reply.sequences) == (usage, "ok", True, 1)
    assert format_of_reply(raw).reply(raw) == reply
    assert {read(path, raw[:end]).usage for end in range(len(raw.rstrip()))} == {None}
    for position in range(1, len(chunks) + 1):
        broken = read(path, frame(*chunks[:position], ERROR, *chunks[position:]))
        assert (broken.usage, broken.shows_work) == (None, True)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_end_their_lines_three_ways_and_no_other(end):
    text = "a\u2028b\u0085c\u2029"
    raw = events(delta(text, "stop"), {"usage": FINAL}, DONE, end=end).replace("data: {", "data:{")
    reply = read(CHAT, f"\ufeff: keep-alive{end}{end}event: ping{end}data: ping{end}{end}{raw}")
    assert (reply.text, reply.usage) == (text, PLAIN)


def iteration(kind, fresh, output):
    return anthropic_usage(fresh, output, 0, 0, type=kind)


COMPACTED = anthropic_usage(9, 2, iterations=[iteration("compaction", 60, 7), iteration("message", 9, 2)])
FELL_BACK = anthropic_usage(
    9, 2, iterations=[iteration("message", 9, 1), iteration("fallback_message", 9, 2)]
)


@pytest.mark.parametrize(
    ("path", "body", "usage"),
    [
        ("/v1/embeddings", {"data": [], "usage": {"prompt_tokens": 9, "total_tokens": 9}}, Usage(9, None, 0)),
        ("/v1/completions", {"choices": [{"text": "echo"}], "usage": counts(9, 0)}, Usage(9, None, 0)),
        (CHAT, events(delta("o", usage=counts(9, 1)), delta("k", usage=counts(9, 2)), DONE), None),
        (CHAT, events(delta("o", usage=counts(9, 1)), delta("k", "stop"), DONE), None),
        (CHAT, events(delta("", usage=counts(9, 0)), DONE), None),
        (CHAT, events({"choices": [], "usage": counts(9, 0)}), None),
        (CHAT, events(delta("ok", "abort"), {"usage": FINAL}, DONE), None),
        (CHAT, events(delta("ok", "stop"), "{broken", {"usage": FINAL}, DONE), None),
        (CHAT, events(delta("ok", "stop"), DONE), None),
        ("/v1/responses/compact", {"object": "response.compaction", "usage": OF_RESPONSE}, WRITTEN),
        (RESPONSES, response("completed", OF_RESPONSE)["response"], WRITTEN),
        (RESPONSES, response("queued", OF_RESPONSE)["response"], None),
        (RESPONSES, events({"type": "error"}, response("failed", OF_RESPONSE, **ERROR)), WRITTEN),
        (RESPONSES, events(response("failed", **ERROR)), None),
        (ANTHROPIC, {"usage": {"input_tokens": 9, "output_tokens": 2}}, Usage(9, 0, 2)),
        (ANTHROPIC, {"usage": anthropic_usage(0, 2, 6, 3, cache_creation=SPLIT)}, Usage(9, 6, 2, 3, 1)),
        (ANTHROPIC, {"usage": FELL_BACK}, Usage(18, 0, 3)),
        (ANTHROPIC, {"usage": anthropic_usage(9, 2, iterations=[{"type": "compaction"}])}, None),
        (ANTHROPIC, events(*anthropic_stream(anthropic_usage(9, 1), COMPACTED)), Usage(69, 0, 9)),
        (ANTHROPIC, events(*anthropic_stream(anthropic_usage(9, 1), None)), None),
        (ANTHROPIC, events(*anthropic_stream(anthropic_usage(0, 0), {"output_tokens": 2})), None),
        (GEMINI, [candidate("o", prompt=9), candidate("k", "STOP", prompt=9, candidates=2)], Usage(9, 0, 2)),
        (GEMINI, [candidate("o", prompt=9, candidates=1)], None),
        (GEMINI, [candidate("o", "STOP", prompt=9, candidates=1), ERROR], None),
        (GEMINI, [candidate("o", prompt=9, candidates=1), {"candidates": [{"finishReason": "STOP"}]}], None),
        (GEMINI, candidate("", "MAX_TOKENS", prompt=9, thoughts=30), Usage(9, 0, 30)),
        (GEMINI, candidate("ok", "STOP", prompt=9), None),
        (GEMINI, candidate("ok", "STOP", candidates=2), None),
        (
            GEMINI,
            events({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}),
            Usage(9, 0, 0),
        ),
        (INTERACTIONS, {"status": "completed", "usage": OF_INTERACTION}, PLAIN),
        (INTERACTIONS, {"status": "in_progress", "usage": OF_INTERACTION}, None),
        ("/api/chat", {"done": True, "prompt_eval_count": 9, "eval_count": 2}, Usage(9, None, 2)),
        ("/api/chat", {"done": True, "eval_count": 2}, None),
        ("/completion", llama("ok", True, tokens_cached=11), Usage(9, None, 2)),
        ("/completion", [llama("ok", True, **TIMINGS)] * 2, Usage(18, 8, 4)),
        ("/completion", events(llama("a", index=0), llama("b", True, index=1)), None),
        ("/generate", sglang("ok", 2, "stop"), PLAIN),
        ("/generate", [sglang("ok", 2, "stop"), sglang("no", 3, "stop")], Usage(18, 8, 5)),
        (
            "/generate",
            events(
                sglang("a", 1, index=1),
                sglang("b", 2, "stop", index=0),
                sglang("ac", 3, "stop", index=1),
                DONE,
            ),
            Usage(18, 8, 5),
        ),
        ("/generate", events(sglang("o", 1, "abort"), DONE), None),
    ],
)
def test_each_formats_traps(path, body, usage):
    reply = read(path, body)
    assert (reply.usage, reply.shows_work) == (usage, True)


def test_the_first_of_several_choices_gives_the_text_and_ids():
    streamed = events(
        delta("no", "length", 1, {"token_ids": [9]}, prompt_token_ids=[1, 2]),
        {"choices": [{"index": 0, "delta": {"reasoning_content": "hm"}, "token_ids": [5]}]},
        delta("ok", "stop", 0, {"token_ids": [6]}),
        {"choices": [], "usage": FINAL},
        DONE,
    )
    choices = [
        {"index": 1, "text": "no", "finish_reason": "length"},
        {"index": 0, "text": "ok", "token_ids": [5, 6], "prompt_token_ids": [1, 2]},
    ]
    reply = read(CHAT, streamed)
    assert (reply.text, reply.prompt_ids, reply.reply_ids) == ("ok", [1, 2], [5, 6])
    assert (reply.usage, reply.sequences, reply.is_cut) == (PLAIN, 2, False)
    assert read("/v1/completions", {"choices": choices, "usage": FINAL}) == reply


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize(
    "raw",
    [
        "",
        "<html>Busy</html>",
        json.dumps(ERROR),
        json.dumps([ERROR]),
        '{"type": "error", "message": "Busy"}',
        "[" * 5000,
    ],
    ids=range(6),
)
def test_a_refusal_shows_no_work(format, raw):
    reply = format.reply(raw)
    assert (reply.usage, reply.shows_work, reply.text) == (None, False, "")


def test_text_inside_an_error_shows_work():
    assert read(CHAT, {"error": {"code": "json_validate_failed", "failed_generation": "{"}}).shows_work


def test_which_statuses_are_refusals():
    statuses = (200, 307, 400, 429, 500, 502, 503, 504, 529)
    assert list(filter(is_refusal, statuses)) == [307, 400, 429, 503, 529]


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 40, "completion_tokens": 5, "total_tokens": 945},
        {"prompt_tokens": 40, "total_tokens": 40},
        {"input_tokens": 40, "total_tokens": 40},
        {"input_tokens": 9, "output_tokens": 2},
        {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}},
        anthropic_usage(4, 2, 70, 500),
        anthropic_usage(4, 2, 70, 500, total_tokens=576),
    ],
)
def test_a_reply_with_no_path_is_counted_as_the_first_release_counted_it(usage):
    said = {"model": "/srv/someone/m.gguf", "text": "half an emoji \ud83d", "done": True, "usage": usage}
    for raw in (
        json.dumps(said),
        json.dumps({"response": said}),
        events(said, DONE),
        f"data: {{}}\ndata: {json.dumps(said)}",
        events({"type": "response.completed", "response": said}),
    ):
        then, now = FORMATS["first/1"].reply(raw), format_of_reply(raw).reply(raw)
        assert (
            Usage(now.usage.prompt_tokens, now.usage.cached_tokens, now.usage.completion_tokens) == then.usage
        )
        assert now.model == then.model == "m.gguf"


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


ODD = [None, True, -1, 0, 1.5, 10**30, "", "\ud83d", [], [[]], ["a", None], [{}], {}, {"text": {}}]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from([chunks for _, chunks, _ in STREAMS.values()] + [[case["request"]] for case in CASES]),
    st.data(),
)
@pytest.mark.slow
def test_nothing_raises_whatever_stands_in_a_field(original, data):
    chunks = json.loads(json.dumps(original))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(chunks))), min_size=1, max_size=3)):
        holder[key] = data.draw(st.sampled_from(ODD))
    for format in FORMATS.values():
        for raw in (events(*chunks), json.dumps(chunks), json.dumps(chunks[-1])):
            reply = format.reply(raw)
            assert isinstance(reply.text, str)
            assert reply.usage is None or (reply.usage.is_possible and reply.shows_work)
            assert reply.hindrance == "cut" or not reply.is_cut
        if isinstance(chunks[0], dict):
            assert all(isinstance(turn["content"], str) for turn in format.messages(chunks[0]))
