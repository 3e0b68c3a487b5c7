"""The store for teams. Any number of machines, and any number of ledgers, share one database."""

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from eventsourcing.persistence import EventStore, InterfaceError, OperationalError, PersistenceError
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_fixed

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, Refused, StorageFailed
from ledger_core.store.base import SCHEMA, Entry, EntryMapper, Store, check_schema
from ledger_core.store.locks import Hold
from ledger_core.subprocess import forget_descriptor, keep_from_children

try:
    import psycopg
    from eventsourcing.postgres import ConnectionPool, PostgresAggregateRecorder, PostgresDatastore
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.rows import DictRow, dict_row
except ImportError:
    raise BadInput("a PostgreSQL store needs an extra: in the clone, pip install '.[postgres]'") from None

_WHERE = "in PostgreSQL"
_TABLES = f"""
    CREATE TABLE science_engine.ledgers (name text PRIMARY KEY, origin text NOT NULL);
    CREATE TABLE science_engine.private_texts (
        origin text, digest text, key bytea NOT NULL, text bytea NOT NULL, PRIMARY KEY (origin, digest));
    CREATE TABLE science_engine.version AS SELECT {SCHEMA} AS version;
"""
# A commit must be on disk whatever the server's default, and a machine that vanishes must lose its locks.
_SESSION = """
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
"""
_CLIENT = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 4}

Connection = psycopg.Connection[Any]

_OUT_OF_REACH = (InterfaceError, OperationalError, psycopg.InterfaceError, psycopg.OperationalError)
_RESTART_S = 30

T = TypeVar("T")


def address(url: str) -> str:
    """The server and database, without the user or password."""
    settings = _settings(url)
    return (
        f"postgresql://{settings.get('host', '')}:{settings.get('port', 5432)}/{settings.get('dbname', '')}"
    )


def origin_named(url: str, name: str) -> str | None:
    with _session(url) as connection:
        if not _schema(connection):
            return None
        row = connection.execute(
            "SELECT origin FROM science_engine.ledgers WHERE name = %s", [name]
        ).fetchone()
        return row[0] if row else None


def claim_name(url: str, name: str, origin: str) -> str:
    """The origin of the ledger that has this name now: `origin`, unless another came first."""
    with _session(url) as connection:
        connection.execute(
            "INSERT INTO science_engine.ledgers VALUES (%s, %s) ON CONFLICT DO NOTHING", [name, origin]
        )
    return origin_named(url, name) or origin


class PostgresStore(Store):
    is_shared = True
    failures = (PersistenceError, psycopg.Error)

    def __init__(self, url: str, root: Path, origin: str) -> None:
        super().__init__(root, origin)
        self._url = url
        self._down_since: float | None = None
        self.where = address(url)
        # The datastore takes only five settings, so its pool is given all of the URL's instead.
        self._datastore = PostgresDatastore(
            "", "", "", "", "", schema="science_engine", originator_id_type="text"
        )
        self._datastore.pool = ConnectionPool(
            kwargs={**_settings(url), "autocommit": True, "row_factory": dict_row},
            connection_class=psycopg.Connection[DictRow],
            min_size=1,
            timeout=1,
            reconnect_timeout=1,  # Each use tries afresh, where the default backs off for minutes.
            open=False,
            configure=_configure,
            check=ConnectionPool.check_connection,
        )
        try:
            with _session(url) as connection:
                # Processes that open a new database at the same moment would race to create its tables.
                connection.execute("SELECT pg_advisory_lock(%s)", [_lock_id("tables")])
                recorder = PostgresAggregateRecorder(self._datastore)
                self._events = EventStore(EntryMapper(), recorder)
                if not _schema(connection):
                    connection.execute("CREATE SCHEMA IF NOT EXISTS science_engine")
                    recorder.create_table()
                    connection.execute(_TABLES)
        except BaseException:
            self.close()
            raise

    def save(
        self,
        start: int,
        lines: Sequence[bytes],
        checkpoint: Checkpoint | None = None,
        private: Sequence[PrivateText] = (),
    ) -> bool:
        return self._patiently(partial(super().save, start, lines, checkpoint, private))

    def _read(self, stream: str, **span: Any) -> list[Entry]:
        return self._patiently(partial(super()._read, stream, **span))

    def _patiently(self, attempt: Callable[[], T]) -> T:
        """Sits out a restart. One outage is waited for once, however many calls meet it."""
        outage = retry_if_exception(lambda error: isinstance(error, _OUT_OF_REACH) and not _is_full(error))
        result = Retrying(retry=outage, wait=wait_fixed(0.2), stop=self._has_waited, reraise=True)(attempt)
        self._down_since = None
        return result

    def _has_waited(self, attempts: RetryCallState) -> bool:
        self._down_since = self._down_since or attempts.start_time
        return time.monotonic() - self._down_since > _RESTART_S

    def explain(self, failure: Exception) -> Refused:
        return _explanation(self._url, failure)

    def is_as_left(self, size: int, head: str | None) -> bool:
        return self.hash_at(size - 1) == head

    def reopen(self) -> None:
        """The pool reconnects by itself."""

    def set_aside(self, label: str) -> None:
        """Renames the streams, which an event store has no call for."""
        with self._datastore.transaction(commit=True) as cursor:
            cursor.execute(
                "UPDATE science_engine.stored_events SET originator_id = %s || originator_id "
                "WHERE originator_id IN (%s, %s)",
                [f"{label}/", self.origin, self._checkpoints],
            )

    def share_private_texts(self) -> None:
        """They are saved straight into the shared table."""

    def _keep_or_stage(self, seq: int, texts: Sequence[PrivateText]) -> list[Entry]:
        with self._datastore.transaction(commit=True) as cursor:
            cursor.executemany(
                "INSERT INTO science_engine.private_texts VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
                [(self.origin, text.digest, text.key, text.text.encode()) for text in texts],
            )
        return []

    def private_text(self, digest: str) -> PrivateText | None:
        def shared() -> PrivateText | None:
            with self._datastore.get_connection() as connection:
                return _private_text(connection, self.origin, digest)

        return self._patiently(shared) or self._private_file.lookup(digest)

    def try_lock(self, name: str) -> Hold | None:
        with _explained(self._url):
            lock = _AdvisoryLock(_connect(self._url))
            try:
                query = "SELECT 1 WHERE pg_try_advisory_lock(%s)"
                if lock.connection.execute(query, [_lock_id(f"{self.origin}/{name}")]).fetchone():
                    return lock
            except BaseException:
                lock.release()
                raise
        lock.release()
        return None

    def close(self) -> None:
        self._datastore.close()
        self._private_file.close()


class SharedPrivateTexts:
    """Reads only, and connects only if a text is asked for."""

    def __init__(self, url: str, origin: str) -> None:
        self._url, self._origin = url, origin
        self._connection: Connection | None = None
        self._has_tables = False

    def lookup(self, digest: str) -> PrivateText | None:
        with _explained(self._url):
            if self._connection is None:
                self._connection = _connect(self._url)
                self._has_tables = bool(_schema(self._connection))
            return _private_text(self._connection, self._origin, digest) if self._has_tables else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()


class _AdvisoryLock:
    """Lasts as long as a connection of its own."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._descriptor: int | None = connection.fileno()
        keep_from_children(self._descriptor)

    def is_held(self) -> bool:
        try:
            self.connection.execute("SELECT 1")
        except psycopg.Error:
            self.release()
            return False
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            forget_descriptor(self._descriptor)
            self._descriptor = None
            with suppress(psycopg.Error):  # Closing frees it too, but only a moment later.
                self.connection.execute("SELECT pg_advisory_unlock_all()")
            self.connection.close()


def _private_text(connection: Connection, origin: str, digest: str) -> PrivateText | None:
    query = "SELECT key, text FROM science_engine.private_texts WHERE origin = %s AND digest = %s"
    row = connection.cursor(row_factory=dict_row).execute(query, [origin, digest]).fetchone()
    return PrivateText(digest, row["key"], row["text"].decode()) if row else None


def _schema(connection: Connection) -> int:
    if connection.execute("SELECT to_regclass('science_engine.version')").fetchall()[0][0] is None:
        return 0
    schema: int = connection.execute("SELECT version FROM science_engine.version").fetchall()[0][0]
    check_schema(schema, _WHERE)
    return schema


def _lock_id(name: str) -> int:
    digest = hashlib.sha256(f"science-engine/{name}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], signed=True)


def _settings(url: str) -> dict[str, Any]:
    # The driver's own complaint would quote the URL. A stray @ or / would turn a password into a host name.
    with suppress(psycopg.Error, UnicodeError):
        if re.fullmatch(r"[a-z]+://([^@/]*@)?[^@]*", url):
            return {**_CLIENT, **conninfo_to_dict(url)}
    raise BadInput(
        "SCIENCE_ENGINE_STORE is not a valid URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any @, / or % in the password percent-encoded."
    )


def _configure(connection: Connection) -> None:
    connection.execute(_SESSION)


def _connect(url: str) -> Connection:
    connection = psycopg.connect(**_settings(url), autocommit=True)
    _configure(connection)
    return connection


@contextmanager
def _session(url: str) -> Iterator[Connection]:
    with _explained(url), _connect(url) as connection:
        yield connection


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except PostgresStore.failures as error:
        raise _explanation(url, error) from None


def _explanation(url: str, failure: Exception) -> Refused:
    message = f"the store {address(url)} failed: {_without_password(url, failure)}"
    if _is_full(failure):
        return StorageFailed(f"{message}. The database's disk is full.", "the database's disk was full")
    if isinstance(failure, _OUT_OF_REACH):
        return StorageFailed(message, "the database could not be reached")
    return Refused(message)


def _is_full(failure: BaseException) -> bool:
    return isinstance(failure.__cause__ or failure, psycopg.errors.DiskFull)


def _without_password(url: str, failure: Exception) -> str:
    message = " ".join(str(failure).split())
    password = _settings(url).get("password")
    return unquote(message).replace(password, "***") if password else message
