"""One signed line: `{"body":{…},"sig":"…"}`. Everything that can be checked without its neighbours."""

import re
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

import orjson

from ledger_core.chain.canonical import canonical, check_size, parse_canonical
from ledger_core.chain.event import Event
from ledger_core.chain.keys import SigningKey, from_base64, to_base64, verifier_key
from ledger_core.chain.merkle import leaf_hash
from ledger_core.errors import BadInput, LedgerError, NeedsNewerRelease

FORMAT = 1

Linked = tuple[Event, str | None]
"""An event and its `prev`."""

_DOMAIN = b"science-engine/event/v1\n"
_BODY_START = len('{"body":')
_BODY_END = -len(',"sig":""}') - 88
_LINE_KEYS = frozenset({"body", "sig"})
_BODY_KEYS = frozenset({"data", "experiment", "prev", "seq", "signer", "time", "type"})
_EVENT_FIELDS = itemgetter("seq", "time", "type", "experiment", "signer", "data")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z", re.ASCII)
_TYPE = re.compile(r"[a-z][a-z0-9_.-]{0,99}/[1-9][0-9]{0,8}")


def sign_line(
    key: SigningKey,
    seq: int,
    prev: str | None,
    type: str,
    experiment: str | None,
    data: dict[str, Any],
    parsed: object = None,
) -> tuple[bytes, Event]:
    """The line, and the event just as a reader will see it. Raises BadInput past the format's limits.

    `parsed` is the model that `data` was dumped from, if it has no room for what the format excludes.
    The line is then not read back.
    """
    _check_content(type, experiment, data)
    body = {
        "data": data,
        "experiment": experiment,
        "prev": prev,
        "seq": seq,
        "signer": key.verifier.text,
        "time": datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "type": type,
    }
    encoded = canonical({"body": body}, is_of_allowed_types=parsed is not None)[_BODY_START:-1]
    line = b'{"body":%b,"sig":"%b"}' % (encoded, to_base64(key.sign(_DOMAIN + encoded)).encode())
    check_size(line)
    event = checked_event(line) if parsed is None else _event(body, line)
    event.parsed = parsed
    return line, event


def check_line(line: bytes) -> Linked:
    """Checks form and signature. Raises BadInput with the cause."""
    if not line:
        raise BadInput("the line is empty")
    parsed = parse_canonical(line)
    if type(parsed) is not dict or parsed.keys() != _LINE_KEYS or type(parsed["body"]) is not dict:
        raise BadInput('a line must be {"body":{…},"sig":"…"}')
    body = parsed["body"]
    if body.get("seq") == 0:
        _check_format(body.get("data"))
    _check_fields(body)
    signature = from_base64(parsed["sig"], "the signature", 64)
    if not verifier_key(body["signer"]).signed(_DOMAIN + line[_BODY_START:_BODY_END], signature):
        raise BadInput("the signature does not match: the line was changed after it was signed")
    return _event(body, line), body["prev"]


def checked_line(line: bytes) -> Linked:
    """What `check_line` gave for a line that was checked before."""
    try:
        body = orjson.loads(line)["body"]
        return _event(body, line), body["prev"]
    except (ValueError, KeyError, TypeError):
        raise LedgerError("a line that was read earlier is now damaged") from None


def checked_event(line: bytes) -> Event:
    return checked_line(line)[0]


def _event(body: dict[str, Any], line: bytes) -> Event:
    seq, time, type, experiment, signer, data = _EVENT_FIELDS(body)
    return Event(seq, time, type, experiment, signer, data, leaf_hash(line).hex())


def _check_format(data: object) -> None:
    # Before anything else: a later format may shape or sign its lines another way.
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is int and version != FORMAT:
        raise NeedsNewerRelease(
            f"the ledger is in format {version} and this release reads format {FORMAT}: "
            "it needs a newer release"
        )


def _check_fields(body: dict[str, Any]) -> None:
    if body.keys() != _BODY_KEYS:
        raise BadInput(f"a body has exactly the fields {', '.join(sorted(_BODY_KEYS))}")
    if type(body["seq"]) is not int or body["seq"] < 0:
        raise BadInput("seq must be a whole number from 0")
    _check_content(body["type"], body["experiment"], body["data"])
    if not isinstance(body["signer"], str) or len(body["signer"]) > 256:
        raise BadInput("signer must be a verifier key")
    if body["prev"] is not None and not isinstance(body["prev"], str):
        raise BadInput("prev must be a string or null")
    if not _is_time(body["time"]):
        raise BadInput("time must be UTC in RFC 3339 form, such as 2026-01-31T12:00:00.000000Z")


def _check_content(type: object, experiment: object, data: object) -> None:
    if not isinstance(data, dict):
        raise BadInput("data must be an object")
    if not (isinstance(type, str) and _TYPE.fullmatch(type)):
        raise BadInput("type must be a name and a version, such as call.finished/1")
    if experiment is not None and not isinstance(experiment, str):
        raise BadInput("experiment must be a string or null")


def _is_time(text: object) -> bool:
    if not (isinstance(text, str) and _TIME.fullmatch(text)):
        return False
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True
