"""Runs both here and in a browser, where it is added to the checker's sources, to compare the two."""

import json
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson
from memory import MemoryLedger
from notes import Notes

from ledger_core.chain.canonical import canonical, parse_canonical
from ledger_core.chain.keys import named_key
from ledger_core.errors import LedgerError
from ledger_core.render.archive import unzip
from ledger_core.store.reader import LedgerReader
from ledger_core.wire.documents import json_value


class Found(NamedTuple):
    found: object


def _outcome(work, *values):
    try:
        value = work(*values)
    except (LedgerError, orjson.JSONDecodeError):
        return "refused"
    # Too deep a value cannot be printed.
    while isinstance(value, list | dict) and len(value) == 1:
        value = next(iter(value.values() if isinstance(value, dict) else value))
    return ascii(value)


def signatures(vectors):
    def verifies(key, signature, message):
        return named_key("probe", key).signed(message, signature)

    return Found([_outcome(verifies, *map(bytes.fromhex, vector)) for vector in vectors])


def documents(vectors):
    def as_text(raw):
        return orjson.loads(raw.decode(errors="surrogateescape"))

    readers = (orjson.loads, as_text, parse_canonical, json_value)
    return Found([[_outcome(read, bytes.fromhex(vector)) for read in readers] for vector in vectors])


def every_character():
    text = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point <= 0xDFFF)
    return Found(sha256(canonical({"b": text, "a": [True, None, -1], "B": {}})).hexdigest())


def notes(path, _progress=None):
    """For a ledger of the chain's own tests, whose events are no experiment's."""
    with TemporaryDirectory() as scratch:
        try:
            (folder, *_) = unzip(Path(path), Path(scratch))
            return Found(LedgerReader(folder, Notes()).advance().checkpoint)
        except LedgerError as error:
            return Found(f"{error.exit_status} {error}".replace(scratch, "").replace(str(path), ""))


def in_memory(path, _progress=None):
    ledger = MemoryLedger()
    for event in json.loads(Path(path).read_bytes()):
        ledger.append(*event)
    run = ledger.audit.run()
    return Found([repr(ledger.audit.report()), run and run.findings.model_dump_json()])
