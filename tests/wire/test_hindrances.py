import json
from typing import get_args

import pytest

from ledger_core.wire.base import Usage
from tests.wire.samples import (
    CHAT,
    RESPONSES,
    blocked_prompt,
    chat,
    content,
    interaction,
    llama_cpp,
    message,
    ollama,
    response,
    sglang,
)

REFUSAL = {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}


def incomplete(reason):
    return response(status="incomplete", incomplete_details={"reason": reason})


IN_THE_SDKS = [
    *((chat(reason), None) for reason in ("stop", "tool_calls", "function_call")),
    (chat(message={"refusal": None}), None),
    (chat("length"), "cut"),
    (chat("stop", "length"), "cut"),
    (chat("content_filter", "length"), "cut"),
    (chat("content_filter"), "blocked"),
    (chat(message={"content": None, "refusal": "No."}), "refused"),
    (response(), None),
    (response(truncation="auto"), None),
    (incomplete("max_output_tokens"), "cut"),
    *((incomplete(reason), "blocked") for reason in ("content_filter", "max_messages", "steered", None)),
    (response(status="cancelled"), "blocked"),
    (response(status="failed", error={"code": "bio_policy", "message": "No."}), "blocked"),
    (response(REFUSAL), "refused"),
    *((message(reason), None) for reason in ("end_turn", "stop_sequence", "tool_use", "compaction")),
    *((message(reason), "cut") for reason in ("max_tokens", "model_context_window_exceeded")),
    *((message(reason), "blocked") for reason in ("pause_turn", "server_timeout")),
    (message("refusal"), "refused"),
    (content("STOP"), None),
    (content("STOP", "MAX_TOKENS"), "cut"),
    (content("STOP", "RECITATION"), "blocked"),
    (blocked_prompt("JAILBREAK"), "blocked"),
    *((interaction(status), None) for status in ("completed", "requires_action")),
    *((interaction(each), "cut") for each in ("incomplete", "requires_continuation", "budget_exceeded")),
    *((interaction(status), "blocked") for status in ("failed", "cancelled")),
]
ELSEWHERE = [
    *((chat(reason), None) for reason in ("eos", "eos_token", "STOP", "end_turn", "", None)),
    *((chat(reason), "cut") for reason in ("model_length", "max_tokens", "model_context_window_exceeded")),
    *((chat(each), "blocked") for each in ("error", "abort", "repetition", "insufficient_system_resource")),
    (chat("a filter of next year"), "blocked"),
    (chat(choice={"native_finish_reason": "refusal"}), "refused"),
    (chat("tool_calls", choice={"native_finish_reason": "max_output_tokens"}), "cut"),
    (chat(choice={"native_finish_reason": "finished"}), None),
    *((ollama(reason), None) for reason in ("stop", "load", None)),
    (ollama("length"), "cut"),
    (llama_cpp({"stop_type": "eos", "truncated": False}, {"stop_type": "word"}), None),
    (llama_cpp({"stop_type": "eos"}, {"stop_type": "limit", "truncated": True}), "cut"),
    (llama_cpp({"stopped_limit": True}), "cut"),
    (llama_cpp({"stop_type": "eos", "truncated": True}), "trimmed"),
    (llama_cpp({"stop_type": "eos", "truncated": True}, wire=CHAT), "trimmed"),
    (sglang("stop"), None),
    (sglang("stop", "length"), "cut"),
    (sglang("abort"), "blocked"),
]


@pytest.mark.parametrize(("sample", "hindrance"), IN_THE_SDKS + ELSEWHERE)
def test_a_hindrance_is_read_whole_or_streamed(sample, hindrance):
    assert [reply.hindrance for reply in sample.replies()] == [hindrance] * 2


@pytest.mark.slow
def test_the_sdks_take_these_samples():
    assert all(sample.validate() for sample, _ in IN_THE_SDKS)


@pytest.mark.slow
def test_of_all_the_sdks_reasons_only_the_models_own_endings_are_no_hindrance():
    from anthropic.types.beta import BetaStopReason  # here, since these take seconds
    from google.genai.types import BlockedReason, FinishReason

    samples = {reason: message(reason) for reason in get_args(BetaStopReason)}
    samples |= {reason.value: content(reason.value) for reason in FinishReason}
    samples |= {f"prompt {reason.value}": blocked_prompt(reason.value) for reason in BlockedReason}
    assert {reason for reason, sample in samples.items() if sample.replies()[0].hindrance is None} == {
        *("end_turn", "stop_sequence", "tool_use", "compaction"),
        *("STOP", "FINISH_REASON_UNSPECIFIED"),
    }


@pytest.mark.parametrize("wire", [CHAT, RESPONSES])
@pytest.mark.parametrize(
    ("code", "hindrance"),
    [("content_filter", "blocked"), ("context_length_exceeded", "cut"), ("rate_limit_exceeded", None)],
)
def test_a_prompt_that_was_turned_away(wire, code, hindrance):
    reply = wire.reply(json.dumps({"error": {"code": code}}))
    assert (reply.hindrance, reply.shows_work) == (hindrance, False)


@pytest.mark.parametrize(
    ("sample", "usage"),
    [
        (message("refusal", output_tokens=0), Usage(9, 0, 0)),
        (content("SAFETY"), Usage(9, 0, 0)),
        (blocked_prompt("SAFETY"), Usage(9, 0, 0)),
        *(
            (
                chat(
                    "content_filter", message={"content": text}, usage={"completion_tokens": output, **total}
                ),
                usage,
            )
            for text, output, total, usage in [
                (None, 0, {"total_tokens": 9}, Usage(9, None, 0)),
                (None, None, {"total_tokens": 9}, Usage(9, None, 0)),
                (None, None, {"total_tokens": None}, None),
                ("Blocked.", 0, {"total_tokens": 9}, None),
            ]
        ),
    ],
)
def test_the_counts_of_a_hindered_reply_with_no_output(sample, usage):
    assert [(reply.usage, bool(reply.hindrance)) for reply in sample.replies()] == [(usage, True)] * 2
