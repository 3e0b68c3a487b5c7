"""Publishes an experiment's private texts, each with the key that proves it."""

from collections.abc import Iterator
from typing import Any

from ledger_core.chain.texts import hmac_hex
from ledger_core.errors import Refused
from ledger_core.experiment.models import events as e
from ledger_core.recording.log import Log


def disclose(log: Log) -> int:
    cited: dict[str, None] = {}
    for event in log.events():
        if event.type == e.TextDisclosed.TYPE:
            cited.pop(hmac_hex(bytes.fromhex(event.data["key"]), event.data["text"]), None)
        elif not event.data.get("raised"):  # An exception's text may hold a secret, and no grade needs it.
            cited.update(dict.fromkeys(_private_digests(event.data)))
    if missing := sum(log.writer.private_text(digest) is None for digest in cited):
        raise Refused(f"{missing} of {log.name}'s private texts are not in this store, so none was disclosed")
    for private in filter(None, map(log.writer.private_text, cited)):
        log.append(e.TextDisclosed(key=private.key.hex(), text=private.text))
    log.writer.publish()
    return len(cited)


def _private_digests(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "hmac" in value:
        yield value["hmac"]
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _private_digests(child)
