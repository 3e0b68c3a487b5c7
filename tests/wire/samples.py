"""Ordinary replies of each format, whole and streamed, with room for what a test changes."""

import json

from ledger_core.wire.registry import FORMATS

CHAT, RESPONSES = FORMATS["openai-chat/1"], FORMATS["openai-responses/1"]
ANTHROPIC, GEMINI = FORMATS["anthropic/1"], FORMATS["gemini/1"]
INTERACTIONS, OLLAMA = FORMATS["gemini-interactions/1"], FORMATS["ollama/1"]
LLAMA_CPP, SGLANG = FORMATS["llama.cpp/1"], FORMATS["sglang/1"]


class Sample:
    def __init__(self, wire, whole, chunks):
        self.wire, self.whole, self.chunks = wire, whole, chunks

    def replies(self):
        stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in self.chunks) + "data: [DONE]\n\n"
        return [self.wire.reply(raw) for raw in (json.dumps(self.whole), stream)]

    def validate(self):
        """Raises unless the provider's own SDK takes the whole reply."""
        from anthropic.types.beta import BetaMessage  # here, since these take seconds
        from google.genai.interactions import Interaction
        from google.genai.types import GenerateContentResponse
        from openai.types.chat import ChatCompletion
        from openai.types.responses import Response

        types = {
            CHAT: ChatCompletion,
            RESPONSES: Response,
            ANTHROPIC: BetaMessage,
            GEMINI: GenerateContentResponse,
            INTERACTIONS: Interaction,
        }
        return types[self.wire].model_validate(self.whole)


def chat(*reasons, message=None, choice=None, usage=None, **more):
    head = {"id": "c", "created": 1, "model": "m", "object": "chat.completion", **more}
    said = {"role": "assistant", "content": "ok", **(message or {})}
    ends = [
        {"index": index, "finish_reason": reason, **(choice or {})}
        for index, reason in enumerate(reasons or ["stop"])
    ]
    counts = {"usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11, **(usage or {})}}
    chunks = [
        head | {"choices": [{"index": end["index"], "delta": said} for end in ends]},
        head | {"choices": ends},
        head | {"choices": []} | counts,
    ]
    return Sample(CHAT, head | {"choices": [end | {"message": said} for end in ends]} | counts, chunks)


def response(*output, **more):
    usage = {
        "input_tokens": 9,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 2,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 11,
    }
    whole = {
        "id": "r",
        "created_at": 1,
        "model": "m",
        "object": "response",
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
        "output": [{"id": "i", "status": "completed", **item} for item in output],
        **more,
    }
    chunks = [
        {"type": "response.created", "response": {"status": "in_progress", "service_tier": "auto"}},
        *({"type": "response.output_item.done", "item": item} for item in whole["output"]),
        {"type": "response.completed", "response": whole | {"output": []}},
    ]
    return Sample(RESPONSES, whole, chunks)


def message(reason="end_turn", content=(), **usage):
    counts = {"input_tokens": 9, "output_tokens": 2, **usage}
    output = {"output_tokens": counts["output_tokens"]}
    start = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": counts}
    chunks = [
        {"type": "message_start", "message": start},
        *({"type": "content_block_start", "content_block": block} for block in content),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": output},
        {"type": "message_stop"},
    ]
    return Sample(ANTHROPIC, start | {"content": list(content), "stop_reason": reason}, chunks)


def content(*reasons, candidate=None, **usage):
    candidates = [
        {"index": index, "finishReason": reason, **(candidate or {})}
        for index, reason in enumerate(reasons or ["STOP"])
    ]
    whole = {"candidates": candidates, "usageMetadata": {"promptTokenCount": 9, **usage}}
    return Sample(GEMINI, whole, [{"candidates": [{"index": 0}]}, whole])


def blocked_prompt(reason):
    whole = {"promptFeedback": {"blockReason": reason}, "usageMetadata": {"promptTokenCount": 9}}
    return Sample(GEMINI, whole, [whole])


def interaction(status="completed", usage=None, **more):
    whole = {"status": status, "usage": {"total_input_tokens": 9, **(usage or {})}, **more}
    return Sample(INTERACTIONS, whole, [{"interaction": {"status": "in_progress"}}, {"interaction": whole}])


def ollama(reason):
    whole = {"done": True, "done_reason": reason, "prompt_eval_count": 9, "eval_count": 2}
    return Sample(OLLAMA, whole, [{"done": False, "response": "ok"}, whole])


def llama_cpp(*ends, wire=LLAMA_CPP):
    last = {"content": "", "stop": True, "tokens_evaluated": 9, "tokens_predicted": 2}
    whole = [last | end | {"index": index} for index, end in enumerate(ends)]
    return Sample(wire, whole, [{"content": "ok", "stop": False}, *whole])


def sglang(*reasons):
    counts = {"prompt_tokens": 9, "completion_tokens": 2}
    whole = [
        {"index": index, "text": "ok", "meta_info": counts | {"finish_reason": {"type": reason}}}
        for index, reason in enumerate(reasons)
    ]
    return Sample(SGLANG, whole, whole)
