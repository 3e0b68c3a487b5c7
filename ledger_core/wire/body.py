"""A reply's JSON objects, whether it came whole, as an array, as JSON lines or as server-sent events."""

from dataclasses import dataclass, field
from typing import Any

from sseclient import SSEClient

from ledger_core.wire.documents import by_index, json_object, json_value, model_name, objects_in


@dataclass
class Body:
    chunks: list[dict[str, Any]] = field(default_factory=list)
    is_whole: bool = False
    """Whether it is one JSON document, which cannot have been cut short."""
    is_list: bool = False
    says_done: bool = False
    is_broken: bool = False
    """Whether one of several pieces is an error, or cannot be read."""

    def last(self, key: str) -> Any:
        """The last value under this key that is not null or empty."""
        return next((chunk[key] for chunk in reversed(self.chunks) if chunk.get(key)), None)

    def sequences(self) -> list[list[dict[str, Any]]]:
        """The chunks of each, where a chunk is about one sequence."""
        return [[chunk] for chunk in self.chunks] if self.is_whole else by_index(self.chunks)

    @property
    def is_one_object(self) -> bool:
        return self.is_whole and not self.is_list

    @property
    def model(self) -> str | None:
        return model_name(self.last("model"))


def read_body(raw: str) -> Body:
    raw = raw.removeprefix("\ufeff")
    document = json_value(raw)
    if isinstance(document, dict):
        return Body([document], is_whole=True)
    if isinstance(document, list):
        chunks = objects_in(document)
        is_broken = len(chunks) < len(document) or any(map(_is_error, chunks))
        return Body(chunks, is_whole=True, is_list=True, is_broken=is_broken)
    body = Body()
    if raw.lstrip().startswith("{"):
        _add_lines(body, raw)
        return body
    for event in SSEClient([raw.encode(errors="replace")]).events():
        body.is_broken |= event.event == "error"
        if (chunk := json_object(event.data)) is not None:
            _add(body, chunk)
        elif event.event != "ping":
            # Also events that were saved without the blank lines between them.
            _add_lines(body, event.data)
    return body


def _add_lines(body: Body, text: str) -> None:
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line == "[DONE]":
            body.says_done = True
        elif (chunk := json_object(line)) is None:
            body.is_broken = True
        else:
            _add(body, chunk)


def _add(body: Body, chunk: dict[str, Any]) -> None:
    body.chunks.append(chunk)
    body.is_broken |= _is_error(chunk)


def _is_error(chunk: dict[str, Any]) -> bool:
    return bool(chunk.get("error")) or "error" in map(chunk.get, ("type", "object", "event_type"))
