"""JSON as servers really send it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeGuard

import orjson


def json_value(text: str | bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:  # How deep the other parser goes depends on the release of Python.
            return None
        # Servers also send what only a lenient parser takes: -Infinity, half a surrogate pair.
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return None


def json_object(text: str | bytes) -> dict[str, Any] | None:
    value = json_value(text)
    return value if isinstance(value, dict) else None


def dig(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def is_count(value: Any) -> TypeGuard[int]:
    return type(value) is int and value >= 0


def are_counts_or_absent(*values: Any) -> bool:
    return all(value is None or is_count(value) for value in values)


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def objects_in(value: Any) -> list[dict[str, Any]]:
    """The objects of a list. A lone object stands for a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def by_index(items: Iterable[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The pieces of each sequence, which a stream interleaves. The first sequence comes first."""
    pieces = defaultdict(list)
    for item in items:
        pieces[item["index"] if is_count(item.get("index")) else 0].append(item)
    return [pieces[index] for index in sorted(pieces)]


def model_name(name: object) -> str | None:
    """Without the folders of a local file, which are private."""
    if not isinstance(name, str):
        return None
    is_path = re.match(r"/|.*\\", name, re.DOTALL)
    return (re.split(r"[/\\]", name)[-1] if is_path else name).encode(errors="replace").decode() or None


def json_bytes(document: object) -> bytes:
    try:
        return orjson.dumps(document)
    except orjson.JSONEncodeError:
        return json.dumps(document).encode()
