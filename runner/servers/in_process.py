"""Puts OpenAI's chat API in front of a model in this process, for prompt and command arms."""

import json
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

import httpx
from pydantic import BaseModel, Field, ValidationError

from ledger_core import Endpoint, Refused
from ledger_core.wire import PROVIDERS
from ledger_core.wire.documents import json_object

Send = Callable[[str], tuple[int, str]]
_USUAL_REPLY_TOKENS = 256


class _Part(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: str
    content: str | list[_Part]


class _Chat(BaseModel, extra="forbid"):
    """A parameter that would be ignored is refused: the plan would say one thing, and the run do another."""

    model: str
    messages: Annotated[list[_Message], Field(min_length=1)]
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=100)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    n: Literal[1] = 1
    stream: bool = False
    stream_options: dict[str, Any] | None = None
    cache_salt: str = ""
    return_token_ids: bool = True
    chat_template_kwargs: dict[Literal["enable_thinking"], Literal[False]] | None = None

    def for_the_model(self) -> str:
        messages = [
            {
                "role": each.role,
                "content": each.content
                if isinstance(each.content, str)
                else "".join(part.text for part in each.content),
            }
            for each in self.messages
        ]
        most = self.max_completion_tokens or self.max_tokens or _USUAL_REPLY_TOKENS
        settings = self.model_dump(include={"cache_salt", "temperature", "seed"}, exclude_none=True)
        return json.dumps({"messages": messages, "max_tokens": most, **settings})


class _Transport(httpx.BaseTransport):
    def __init__(self, model: str, send: Send) -> None:
        self._model, self._send, self._one_at_a_time = model, send, threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path == "/v1/models":
            return httpx.Response(
                200, json={"object": "list", "data": [{"id": self._model, "object": "model"}]}
            )
        status, reply = self._answer(request)
        if status == httpx.codes.OK and (json_object(request.content) or {}).get("stream"):
            return httpx.Response(
                status, text=_as_a_stream(reply), headers={"content-type": "text/event-stream"}
            )
        return httpx.Response(status, text=reply, headers={"content-type": "application/json"})

    def _answer(self, request: httpx.Request) -> tuple[int, str]:
        if request.url.path != "/v1/chat/completions":
            return error_reply(404, "NotFoundError", "the embedded server has only /v1/chat/completions")
        try:
            chat = _Chat.model_validate_json(request.content)
            if chat.model != self._model:
                return error_reply(404, "NotFoundError", f"the embedded server has only {self._model}")
            with self._one_at_a_time:
                return self._send(chat.for_the_model())
        except ValidationError as mistakes:
            keys = ", ".join(dict.fromkeys(str(each["loc"][0]) for each in mistakes.errors() if each["loc"]))
            return error_reply(
                400, "BadRequestError", f"the embedded server cannot honour {keys or 'this request'}"
            )
        except Refused as refusal:
            return error_reply(400, "BadRequestError", str(refusal))


def in_process(model: str, send: Send) -> Endpoint:
    """Its address is never contacted."""
    url = httpx.URL("http://embedded.invalid/v1")
    return Endpoint(PROVIDERS["openai"], url, transport=_Transport(model, send), gives_token_ids=True)


def error_reply(status: int, kind: str, message: str) -> tuple[int, str]:
    return status, json.dumps({"error": {"message": message, "type": kind, "param": None, "code": status}})


def _as_a_stream(reply: str) -> str:
    whole = json.loads(reply) | {"object": "chat.completion.chunk"}
    usage, choice = whole.pop("usage"), whole["choices"][0]
    choice["delta"] = choice.pop("message")
    counts = {"object": whole["object"], "model": whole["model"], "choices": [], "usage": usage}
    return "".join(f"data: {each}\n\n" for each in (json.dumps(whole), json.dumps(counts), "[DONE]"))
