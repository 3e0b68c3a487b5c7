"""What the runner asks of a model server."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Protocol

from ledger_core import BadInput, Monitor, RunBroken
from ledger_core.wire.base import Message as Message

TEMPLATE_SETTINGS = {"enable_thinking": False}


@dataclass(frozen=True)
class Limits:
    window: int
    block_size: int
    keeps: Literal["previous", "everything"]
    """Which of a salt's earlier prompts stay in the cache."""
    cache_tokens: int | None


class Server(Monitor, Protocol):
    """Monitor adds `identity()` and `counters()`."""

    def limits(self) -> Limits: ...

    def count_tokens(self, text: str) -> int: ...

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        """The ids that a call with these messages would be given. Runs no model."""

    def request(self, messages: Sequence[Message], *, salt: str, max_tokens: int) -> str:
        """The body of a chat completion request, exactly as `send` will send it."""

    def send(self, request: str) -> tuple[int, str]:
        """One attempt: the status and the raw reply, in vLLM's shape, `prompt_token_ids` included.

        Raises SendFailed when no reply came.
        """

    def close(self) -> None: ...


class SendFailed(RunBroken):
    """An attempt that brought no counts. `sent` is False only when the model certainly did no work."""

    def __init__(self, cause: str, *, sent: bool, status: int | None = None) -> None:
        super().__init__(cause)
        self.sent, self.status = sent, status


def chat_request(model: str, messages: Sequence[Message], *, salt: str, max_tokens: int) -> str:
    body = {
        "model": model,
        "messages": list(messages),
        "max_tokens": max_tokens,
        "temperature": 0,
        "cache_salt": salt,
        "return_token_ids": True,
        "chat_template_kwargs": TEMPLATE_SETTINGS,
    }
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


def number_setting(variable: str, *, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if 0 < float(text) < 10**9:
            return float(text)
    raise BadInput(f"{variable} must be a number above 0, not {text!r}")
