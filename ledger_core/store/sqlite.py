"""The default store: one SQLite file for each copy of a ledger, under the user's own folder.

An append is one statement and one commit. Its private texts ride along in a stream of their own, and
move to the ledger's private file in batches, always before their lines are published.
"""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import orjson
from eventsourcing.persistence import PersistenceError
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import Refused
from ledger_core.store.home import folder_id, ledger_home, make_private_file, make_private_folder
from ledger_core.store.locks import FileLock, Lock
from ledger_core.store.private import PrivateFile
from ledger_core.store.streams import BATCH, SCHEMA, Row, Store, check_schema

_STAGED_BATCH = 2000
_APPEND = "INSERT INTO stored_events VALUES (?, ?, 'line', ?)"
_APPEND_WITH_TEXTS = f"{_APPEND}, (?, ?, 'private', ?)"
_LINES = (
    "SELECT state FROM stored_events WHERE originator_id = ? AND originator_version BETWEEN ? AND ? "
    "ORDER BY originator_version"
)
_STAGED = (
    "SELECT originator_version, state FROM stored_events WHERE originator_id = ? "
    "ORDER BY originator_version LIMIT ?"
)


def store_path(root: Path, origin: str, folder: Path) -> Path:
    return ledger_home(root, origin) / f"lines-{folder_id(folder)}.db"


class SQLiteStore(Store):
    """Open it under the folder's lock: processes that create tables at the same moment would race."""

    failures = (PersistenceError, sqlite3.Error)

    def __init__(self, root: Path, origin: str, folder: Path) -> None:
        super().__init__(origin)
        self._path = store_path(root, origin, folder)
        self._locks = root / "folders" / folder_id(folder)
        self._private = PrivateFile(root, origin)
        self._staged = f"{origin}/private"
        self.where = str(self._path)
        self._open()

    def _open(self) -> None:
        make_private_file(self._path)
        self._inode = self._path.stat().st_ino
        self._datastore = SQLiteDatastore(
            self._path.as_uri(), lock_timeout=60, pool_size=1, max_overflow=0, originator_id_type="text"
        )
        self.recorder = recorder = SQLiteApplicationRecorder(self._datastore)
        try:
            with self._datastore.get_connection(commit=True):
                pass  # Its first connection turns on the write-ahead log.
            # The recorder's pool and transactions would cost an append more than its signature does,
            # and its row objects would double the cost of publishing.
            self._direct = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._cursor = self._direct.cursor()
            self._direct.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            schema = self._direct.execute("PRAGMA user_version").fetchall()[0][0]
            check_schema(schema, self.where)
            if not schema:
                statements = [*recorder.create_table_statements, f"PRAGMA user_version = {SCHEMA}"]
                self._direct.executescript(f"BEGIN; {'; '.join(statements)}; COMMIT")
        except self.failures as error:
            raise Refused(
                f"cannot open the store {self.where}: {error}. If it is damaged, `rebuild` makes a new one."
            ) from None

    def is_as_left(self, size: int, head: str | None) -> bool:
        return self._is_same_file()

    def _is_same_file(self) -> bool:
        try:
            return os.stat(self.where).st_ino == self._inode  # noqa: PTH116 (on every append)
        except FileNotFoundError:
            return False

    def reopen(self) -> None:
        if not self._is_same_file():
            self.close()
            self._open()

    def size(self) -> int:
        query = "SELECT ifnull(max(originator_version) + 1, 0) FROM stored_events WHERE originator_id = ?"
        size: int = self._direct.execute(query, (self.origin,)).fetchall()[0][0]
        return size

    def lines(self, start: int, limit: int = BATCH) -> list[bytes]:
        rows = self._cursor.execute(_LINES, (self.origin, start, start + limit - 1)).fetchall()
        return [line for (line,) in rows]

    def append(self, seq: int, line: bytes, private: Sequence[PrivateText]) -> bool:
        try:
            if private:
                rows = (self.origin, seq, line, self._staged, seq, _packed(private))
                self._cursor.execute(_APPEND_WITH_TEXTS, rows)
            else:
                self._cursor.execute(_APPEND, (self.origin, seq, line))
        except sqlite3.IntegrityError:
            return False
        return True

    def _insert(self, rows: list[Row], private: Sequence[PrivateText]) -> bool:
        if private:
            rows.append((self._staged, rows[0][1], "private", _packed(private)))
        statement = "INSERT INTO stored_events VALUES " + ",".join(["(?,?,?,?)"] * len(rows))
        try:
            self._direct.execute(statement, [*chain.from_iterable(rows)])
        except sqlite3.IntegrityError:
            return False
        return True

    def share_private_texts(self) -> None:
        while rows := self._cursor.execute(_STAGED, (self._staged, _STAGED_BATCH)).fetchall():
            try:
                self._private.keep(
                    [
                        (digest, bytes.fromhex(key), text.encode())
                        for _, state in rows
                        for digest, key, text in orjson.loads(state)
                    ]
                )
            except ValueError:
                raise sqlite3.DatabaseError("a private text is damaged") from None
            self._direct.execute(
                "DELETE FROM stored_events WHERE originator_id = ? AND originator_version <= ?",
                (self._staged, rows[-1][0]),
            )

    def private_text(self, digest: str) -> PrivateText | None:
        if found := self._private.lookup(digest):
            return found
        self.share_private_texts()
        return self._private.lookup(digest)

    def try_lock(self, name: str) -> Lock | None:
        make_private_folder(self._locks)
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
        return FileLock.acquire(self._locks / f"{digest[:32]}.lock", wait=False)

    def close(self) -> None:
        self._datastore.close()
        self._direct.close()
        self._private.close()


def _packed(texts: Sequence[PrivateText]) -> bytes:
    return orjson.dumps([(text.digest, text.key.hex(), text.text) for text in texts])
