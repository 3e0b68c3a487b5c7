"""The least that a signed, durable event can cost on `eventsourcing`."""

from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event


class Stream(Aggregate):
    @event("LineAdded")
    def add(self, line: str) -> None:
        pass


class BareStore:
    def __init__(self, file: Path) -> None:
        self._key, self._stream = Ed25519PrivateKey.generate(), Stream()
        settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(file)}
        self._application: Application[Any] = Application(env=settings)
        factory: Any = self._application.factory
        with factory.datastore.get_connection(commit=True) as connection, connection.cursor() as cursor:
            cursor.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")

    def sign_and_save(self, line: str) -> None:
        self._key.sign(line.encode())
        self._stream.add(line)
        self._application.save(self._stream)
