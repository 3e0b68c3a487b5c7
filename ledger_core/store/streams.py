"""A ledger in an `eventsourcing` recorder: one stream of signed lines, and one of their checkpoints.

Rows hold the published bytes under constant topics, so nothing stored names any of our code.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from eventsourcing.persistence import AggregateRecorder

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import NeedsNewerRelease
from ledger_core.store.locks import Lock

SCHEMA = 1
BATCH = 200

Row = tuple[str, int, str, bytes]
"""A stored event's stream, version, topic and state."""


def check_schema(schema: int, where: str) -> None:
    if schema > SCHEMA:
        raise NeedsNewerRelease(f"the store {where} has schema {schema}: it needs a newer release")


class Store(ABC):
    """Not thread-safe: the writer's lock guards it."""

    where: str
    """For messages. Holds no password."""
    recorder: AggregateRecorder
    failures: tuple[type[Exception], ...]
    """What the database's driver raises."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self._checkpoints = f"{origin}/checkpoints"

    def save(
        self,
        start: int,
        lines: Sequence[bytes],
        checkpoint: Checkpoint | None = None,
        private: Sequence[PrivateText] = (),
    ) -> bool:
        """All or nothing, and durable on return. False if another writer got there first."""
        rows: list[Row] = [(self.origin, seq, "line", line) for seq, line in enumerate(lines, start)]
        if checkpoint:
            rows.append((self._checkpoints, checkpoint.size, "checkpoint", checkpoint.text.encode()))
        return self._insert(rows, private)

    def append(self, seq: int, line: bytes, private: Sequence[PrivateText]) -> bool:
        """`save` for one line with no checkpoint, which is most of them."""
        return self.save(seq, [line], None, private)

    def lines(self, start: int, limit: int = BATCH) -> list[bytes]:
        rows = self.recorder.select_events(self.origin, gt=start - 1, lte=start + limit - 1)
        return [row.state for row in rows]

    def batches(self, start: int, end: int) -> Iterator[list[bytes]]:
        while start < end and (batch := self.lines(start, min(BATCH, end - start))):
            yield batch
            start += len(batch)

    def size(self) -> int:
        rows = self.recorder.select_events(self.origin, desc=True, limit=1)
        return rows[0].originator_version + 1 if rows else 0

    def checkpoint(self, size: int) -> Checkpoint | None:
        """The largest that covers at most `size` lines."""
        rows = self.recorder.select_events(self._checkpoints, lte=size, desc=True, limit=1)
        return Checkpoint.parse(rows[0].state) if rows else None

    def describe(self, failure: Exception) -> str:
        return str(failure)

    @abstractmethod
    def is_as_left(self, size: int, head: str | None) -> bool:
        """Cheaply: False if the store was swapped or rolled back since it held these lines."""

    @abstractmethod
    def reopen(self) -> None:
        """Follows a store that was deleted or set aside."""

    @abstractmethod
    def _insert(self, rows: list[Row], private: Sequence[PrivateText]) -> bool: ...

    @abstractmethod
    def share_private_texts(self) -> None:
        """Puts the stored lines' texts where every copy of the ledger finds them. Comes before publishing."""

    @abstractmethod
    def private_text(self, digest: str) -> PrivateText | None: ...

    @abstractmethod
    def try_lock(self, name: str) -> Lock | None: ...

    @abstractmethod
    def close(self) -> None: ...
