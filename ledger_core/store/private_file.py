"""Where this machine keeps a ledger's private texts."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, NeedsNewerRelease
from ledger_core.store.paths import ledger_home, make_private_file

_SCHEMA = 1


class PrivateFile:
    """One SQLite file for all of a ledger's copies on this machine.

    It has no write-ahead log, so reading it creates nothing, and a copy of the one file is a backup.
    """

    def __init__(self, root: Path, origin: str) -> None:
        self.path = ledger_home(root, origin) / "private.db"
        self._connection: sqlite3.Connection | None = None
        self._has_its_table = False

    def merge(self, other: Path) -> int:
        """Takes in what another machine's file has and this one lacks, or nothing. Returns how many texts."""
        if not other.is_file():
            raise BadInput(f"{other}: no such file")
        try:
            with closing(sqlite3.connect(f"{other.resolve().as_uri()}?mode=ro", uri=True)) as theirs:
                _schema_of(theirs, other)
                rows = theirs.execute("SELECT key, CAST(text AS TEXT) FROM private_texts")
                # Digests are made again, so that a damaged row cannot take the place of a sound one.
                return self.keep(PrivateText.of(key, text) for key, text in rows)
        except (sqlite3.Error, TypeError, AttributeError) as error:
            raise BadInput(f"cannot merge {other}, which must be a store's private.db: {error}") from None

    def copy_to(self, file: Path) -> int:
        """Whole even while a run writes, and readable by its owner alone. Returns how many texts."""
        make_private_file(file)
        try:
            with closing(sqlite3.connect(file)) as copy:
                self._connect().backup(copy)
                count: int = copy.execute("SELECT count(*) FROM private_texts").fetchall()[0][0]
        except sqlite3.Error as error:
            file.unlink()
            raise BadInput(f"cannot copy {self.path} to {file}: {error}") from None
        return count

    def keep(self, texts: Iterable[PrivateText]) -> int:
        """Returns how many were new."""
        if not self.path.exists():
            self.close()
            make_private_file(self.path)
        with self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not self._schema():
                connection.execute(
                    "CREATE TABLE private_texts (digest TEXT PRIMARY KEY, key BLOB, text BLOB)"
                )
                connection.execute(f"PRAGMA user_version = {_SCHEMA}")
            rows = ((text.digest, text.key, text.text.encode()) for text in texts)
            return connection.executemany(
                "INSERT OR IGNORE INTO private_texts VALUES (?, ?, ?)", rows
            ).rowcount

    def lookup(self, digest: str) -> PrivateText | None:
        try:
            # An audit looks up every text, and to ask for the schema costs as much as a look-up.
            self._has_its_table = self.path.exists() and (self._has_its_table or bool(self._schema()))
            if not self._has_its_table:
                return None
            query = "SELECT key, text FROM private_texts WHERE digest = ?"
            rows = self._connect().execute(query, (digest,)).fetchall()
            return PrivateText(digest, rows[0][0], rows[0][1].decode()) if rows else None
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            raise BadInput(f"cannot read the private texts in {self.path}: {error}") from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection, self._has_its_table = None, False

    def _schema(self) -> int:
        return _schema_of(self._connect(), self.path)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            # mode=rw never creates the file, and falls back to reading one that is write-protected.
            self._connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                timeout=60,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
        return self._connection


def _schema_of(connection: sqlite3.Connection, path: Path) -> int:
    schema: int = connection.execute("PRAGMA user_version").fetchall()[0][0]
    if schema > _SCHEMA:
        raise NeedsNewerRelease(f"{path} has schema {schema}: it needs a newer release")
    return schema
