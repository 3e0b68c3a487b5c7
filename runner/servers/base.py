"""What the runner asks of a model server."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ledger_core import Endpoint, Monitor
from ledger_core.designs.specialists.reuse import Caching
from ledger_core.wire.base import Message


@dataclass(frozen=True)
class Limits(Caching):
    window: int
    cache_tokens: int | None


class Server(Monitor, Protocol):
    """Monitor adds `identity()` and `counters()`."""

    @property
    def endpoint(self) -> Endpoint:
        """Its replies are in vLLM's shape, `prompt_token_ids` included."""

    def limits(self) -> Limits: ...

    def count_tokens(self, text: str) -> int: ...

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        """The ids that a call with these messages would be given. Runs no model."""

    def close(self) -> None: ...
