"""The interface of every format, and the neutral types that it gives."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, TypedDict
from urllib.parse import unquote

from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL, Hindrance, Uses

# These are signed into public ledgers, so none is ever a server's own text.
Surcharge = Literal[
    "priority tier",
    "flex tier",
    "other tier",
    "fast mode",
    "regional pricing",
    "second model",
    "web search",
    "grounding",
    "file search",
    "code execution",
    "server tool",
    "audio input",
    "audio output",
    "image output",
    "video output",
]


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True)
class Usage:
    """One call's token counts. Cached and written tokens are separate parts of `prompt_tokens`."""

    prompt_tokens: int
    cached_tokens: int | None
    """None when the server did not say, and its silence does not mean zero."""
    completion_tokens: int
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of `cache_write_tokens` that is kept for an hour or longer, at a higher price."""

    @property
    def is_possible(self) -> bool:
        cached = 0 if self.cached_tokens is None else self.cached_tokens
        prompt, completion = self.prompt_tokens, self.completion_tokens
        written, kept_longer = self.cache_write_tokens, self.cache_write_1h_tokens
        return (
            all(
                type(count) is int and count >= 0
                for count in (prompt, cached, completion, written, kept_longer)
            )
            and cached + written <= prompt <= MOST_TOKENS_IN_A_CALL
            and kept_longer <= written
            and completion <= MOST_TOKENS_IN_A_CALL
        )


@dataclass(frozen=True)
class Request:
    model: str | None
    messages: list[Message]
    """The text of every turn in order. The system prompt has the role "system", whatever its name there."""


@dataclass(frozen=True)
class Reply:
    usage: Usage | None
    """None unless the reply came to its end, with no error, and gives whole and possible counts."""
    shows_work: bool
    """Whether it holds any count or generated text, so that its call cannot pass as refused."""
    model: str | None
    text: str
    """The first choice's answer, without the reasoning that has a field of its own."""
    prompt_ids: list[int] | None = None
    reply_ids: list[int] | None = None
    is_cut: bool = False
    """Whether the first choice stopped at its token limit."""
    sequences: int = 1
    hindrance: Hindrance | None = None
    """What kept any of its choices from being the model's own whole answer to the whole prompt."""
    surcharges: tuple[Surcharge, ...] = ()
    """What it shows that is billed otherwise than text tokens at the standard rate, sorted."""
    states_tier: bool = False
    """Whether it says which tier served it, be that the standard one."""
    uses: Uses | None = None


class Format(ABC):
    name: str
    """Recorded with each call, which is recounted by it. So a changed reading needs a new version."""
    paths: str
    """A pattern for the end of its paths."""
    takes_salt = False
    """Whether `cache_salt` may be put in the body, on a server that has salts."""

    def generates(self, path: str) -> bool:
        """Whether a POST to this path runs a model, and is answered in this format."""
        return re.search(f"({self.paths})$", route(path)) is not None

    def answers_with_counts(self, body: dict[str, Any]) -> bool:
        """False for a request whose reply cannot hold them, such as one that runs in the background."""
        return True

    def recognises(self, chunk: dict[str, Any]) -> bool:
        """Whether this reply, or event of a stream, has this format's shape."""
        return False

    @abstractmethod
    def request(self, body: dict[str, Any], path: str = "") -> Request: ...

    @abstractmethod
    def reply(self, raw: str) -> Reply:
        """From the whole body, streamed or not."""

    def messages(self, request: dict[str, Any]) -> list[Message]:
        return self.request(request).messages

    def asking_for_usage(self, body: dict[str, Any]) -> dict[str, Any] | None:
        """A changed copy of the body, if its stream would otherwise carry no counts."""
        return None

    def without_added_usage(self, events: bytes) -> bytes:
        """Whole lines of the stream that answers `asking_for_usage`, less what the agent did not ask for."""
        return events

    def surcharges_asked(self, body: dict[str, Any]) -> tuple[Surcharge, ...]:
        """Those that a request brings on, and that its reply may not show."""
        return ()

    def token_limit(self, body: dict[str, Any], path: str = "") -> int | None:
        """The most tokens that the request can generate over all its sequences, or None with no limit."""
        return None

    def limited(self, body: dict[str, Any], tokens: int, path: str = "") -> dict[str, Any] | None:
        """A changed copy with this limit on each sequence, if the request has none and can take one."""
        return self._with_limit(body, tokens, path) if self.token_limit(body, path) is None else None

    def _with_limit(self, body: dict[str, Any], tokens: int, path: str) -> dict[str, Any] | None:
        return None

    def untrimmed(self, body: dict[str, Any]) -> dict[str, Any] | None:
        """A changed copy, if the server would otherwise shorten a long prompt in silence."""
        return None


def believable(usage: Usage, text: str) -> Usage | None:
    """Servers put zero for a count that they lack: no call has an empty prompt, and no text is free."""
    is_counted = usage.prompt_tokens and (usage.completion_tokens or not text)
    return usage if usage.is_possible and is_counted else None


def total_of(parts: list[Usage]) -> Usage | None:
    """For a server that counts each sequence of a call apart, and no cache writes."""
    if not all(believable(part, "") for part in parts):
        return None
    cached = [part.cached_tokens for part in parts]
    return Usage(
        sum(part.prompt_tokens for part in parts),
        None if None in cached else sum(filter(None, cached)),
        sum(part.completion_tokens for part in parts),
    )


def is_refusal(status: int) -> bool:
    """Whether a reply with this status, and no sign of work, shows that the model did none."""
    return 300 <= status < 500 or status in (503, 529)


def route(path: str) -> str:
    """The path as a server matches it: decoded, with no query or trailing slash."""
    return "/" + unquote(path.partition("?")[0]).strip("/")


def model_in(path: str) -> str | None:
    """From Google's `/models/NAME:verb`, and `/tunedModels/NAME:verb` or `/endpoints/NAME:verb`."""
    resource = route(path).rpartition(":")[0]
    _, found, name = resource.rpartition("/models/")
    return (name if found else "/".join(resource.split("/")[-2:])) or None
