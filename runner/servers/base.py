"""What the runner asks of a model server."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict

from ledger_core import Monitor


class Message(TypedDict):
    role: str
    content: str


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
        """One attempt: the status and the raw reply, in vLLM's shape, `prompt_token_ids` included."""

    def close(self) -> None: ...
