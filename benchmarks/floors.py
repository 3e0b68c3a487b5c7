"""What a recorded event would cost if the recorder's own logic were free: library calls in a row."""

import hashlib
import hmac
import os
import sqlite3
from itertools import count
from pathlib import Path
from typing import Any

import orjson
from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from ledger_core.experiment.models.events import EVENT_TYPES
from ledger_core.store.private import PrivateFile


class Floor:
    def __init__(self, file: Path, ledger: Path) -> None:
        self._key, self._versions = crypto_sign_seed_keypair(os.urandom(32))[1], count()
        self._watched = [os.fsencode(path) for path in (file, ledger, ledger / "000000.jsonl")]
        self._stream = (ledger / "checkpoint").read_text("utf-8").partition("\n")[0]
        self._private_stream = f"{self._stream}/private"
        self._lines, self._published = file.with_suffix(".jsonl"), -1
        self._private = PrivateFile(file.parent, self._stream)
        self._cursor = sqlite3.connect(file, isolation_level=None).cursor()
        self._cursor.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; "
            "CREATE TABLE events (stream TEXT, version INTEGER, state BLOB, PRIMARY KEY (stream, version))"
        )

    def sign_and_commit(self, body: bytes) -> None:
        row = self._stream, next(self._versions), crypto_sign(body, self._key)
        self._cursor.execute("INSERT INTO events VALUES (?, ?, ?)", row)

    def check_hide_sign_and_commit(self, body: dict[str, Any], text: bytes) -> None:
        key = os.urandom(32)
        private = hmac.digest(key, text, "sha256") + key + text
        EVENT_TYPES[body["type"]].__pydantic_validator__.validate_python(body["data"])
        for path in self._watched:
            os.stat(path)  # noqa: PTH116 (as the writer does)
        line = crypto_sign(orjson.dumps(body, option=orjson.OPT_SORT_KEYS), self._key)
        hashlib.sha256(line).digest()
        version = next(self._versions)
        rows = self._stream, version, line, self._private_stream, version, private
        self._cursor.execute("INSERT INTO events VALUES (?, ?, ?), (?, ?, ?)", rows)

    def publish(self) -> None:
        """Moves the texts to their own file, and copies the new lines to a folder."""
        query = "SELECT version, state FROM events WHERE stream = ? AND version > ? ORDER BY version"
        texts = self._cursor.execute(query, (self._private_stream, -1)).fetchall()
        self._private.keep((text[:32].hex(), text[32:64], text[64:]) for _, text in texts)
        self._cursor.execute("DELETE FROM events WHERE stream = ?", (self._private_stream,))
        lines = self._cursor.execute(query, (self._stream, self._published)).fetchall()
        with self._lines.open("ab") as file:
            file.write(b"\n".join([line for _, line in lines]))
            file.flush()
            os.fsync(file.fileno())
        self._published = lines[-1][0]
