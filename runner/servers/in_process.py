"""Puts OpenAI's chat API in front of a model in this process, for prompt and command arms."""

import json
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

import httpx
from pydantic import BaseModel, Field, ValidationError

from ledger_core import Endpoint, Refused
from ledger_core.wire.base import Message
from ledger_core.wire.registry import PROVIDERS

_ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}
_USUAL_REPLY_TOKENS = 256


class _Part(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: str
    content: str | list[_Part]

    def as_text(self) -> Message:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return Message(role=self.role, content=text)


class ChatRequest(BaseModel, extra="forbid"):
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

    @property
    def limit(self) -> int:
        return self.max_completion_tokens or self.max_tokens or _USUAL_REPLY_TOKENS


Complete = Callable[[ChatRequest], dict[str, Any]]
"""Gives the reply, in vLLM's shape. Raises Refused for a request that the model cannot take."""


class _Transport(httpx.BaseTransport):
    def __init__(self, model: str, complete: Complete) -> None:
        self._model, self._complete, self._one_at_a_time = model, complete, threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path == "/v1/models":
            card = {"id": self._model, "object": "model"}
            return httpx.Response(200, json={"object": "list", "data": [card]})
        if request.url.path != "/v1/chat/completions":
            return _error(404, "the embedded server has only /v1/chat/completions")
        try:
            chat = ChatRequest.model_validate_json(request.content)
            if chat.model != self._model:
                return _error(404, f"the embedded server has only {self._model}")
            with self._one_at_a_time:
                reply = self._complete(chat)
        except ValidationError as mistakes:
            keys = ", ".join(dict.fromkeys(str(each["loc"][0]) for each in mistakes.errors() if each["loc"]))
            return _error(400, f"the embedded server cannot honour {keys or 'this request'}")
        except Refused as refusal:
            return _error(400, str(refusal))
        except (RuntimeError, MemoryError) as error:
            return _error(500, f"{type(error).__name__}: {error}")
        return _as_a_stream(reply) if chat.stream else httpx.Response(200, json=reply)


def in_process(model: str, complete: Complete) -> Endpoint:
    """Its address is never contacted."""
    url = httpx.URL("http://embedded.invalid/v1")
    return Endpoint(PROVIDERS["openai"], url, transport=_Transport(model, complete), gives_token_ids=True)


def _error(status: int, message: str) -> httpx.Response:
    error = {"message": message, "type": _ERROR_TYPES[status], "param": None, "code": status}
    return httpx.Response(status, json={"error": error})


def _as_a_stream(reply: dict[str, Any]) -> httpx.Response:
    whole: dict[str, Any] = reply | {"object": "chat.completion.chunk"}
    usage, choice = whole.pop("usage"), whole["choices"][0]
    choice["delta"] = choice.pop("message")
    counts = {"object": whole["object"], "model": whole["model"], "choices": [], "usage": usage}
    events = "".join(f"data: {each}\n\n" for each in (json.dumps(whole), json.dumps(counts), "[DONE]"))
    return httpx.Response(200, text=events, headers={"content-type": "text/event-stream"})
