"""Feeds a folder to the verifier, as it grows. Takes no lock, writes nothing, and needs no store."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import Cosignature
from ledger_core.chain.event import Event, Rules
from ledger_core.chain.folder import (
    CHECKPOINT,
    COSIGNED,
    NEXT_CHECKPOINT,
    WITNESSED,
    LineBatches,
    Place,
    VerificationFailed,
    failure_at,
    file_name,
    line_files,
    open_file,
    read_checkpoint,
    settled_stamp,
    stamp,
    without_ending,
    witnessed_files,
)
from ledger_core.chain.verify import OnProgress, Verification, Verifier, WriteInProgress
from ledger_core.errors import LedgerError, Refused
from ledger_core.store.git import require_merged
from ledger_core.store.two_cores import TwoCores

OnEvent = Callable[[Event, Place], object]

_KEPT = "the kept checkpoint"
_FIRST_CHECKPOINT_WAIT_S = 3


class _FileRead:
    """How much of one file was read, and enough to tell whether those bytes are still the same."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.offset = 0
        self.lines = 0
        self.stamp: tuple[int, ...] | None = None
        self._hash = hashlib.sha256()
        self._remembered: bytes | None = None
        """The digest of what an earlier process read, until this one has hashed the same bytes."""

    def __getstate__(self) -> tuple[str, int, int, bytes]:
        return self.name, self.offset, self.lines, self._digest()

    def __setstate__(self, state: tuple[str, int, int, bytes]) -> None:
        self.name, self.offset, self.lines, self._remembered = state
        self.stamp = None

    def add(self, raw: bytes) -> None:
        self.offset += len(raw)
        self.lines += 1
        self._hash.update(raw)

    def has_changed(self, folder: Path, *, may_grow: bool) -> bool:
        status = (folder / self.name).stat()
        if status.st_size > self.offset and not may_grow:
            return True
        if stamp(status) == self.stamp:
            return False
        with open_file(folder, self.name) as file:
            before = settled_stamp(os.fstat(file.fileno()))
            digest, left = hashlib.sha256(), self.offset
            while left and (block := file.read(min(left, 1 << 20))):
                digest.update(block)
                left -= len(block)
        if digest.digest() != self._digest():
            return True
        self.stamp, self._hash, self._remembered = before, digest, None
        return False

    def _digest(self) -> bytes:
        return self._remembered or self._hash.digest()


class LedgerReader:
    """`rules` takes in each event. Not thread-safe."""

    def __init__(
        self,
        folder: Path | str,
        rules: Rules,
        *,
        key: str | None = None,
        kept_checkpoint: Checkpoint | None = None,
        mid_merge: bool = False,
        witnesses: Sequence[str] = (),
        is_excerpt: bool = False,
    ) -> None:
        """`mid_merge` allows for git's conflict, and leaves out `witnessed/`, where git mixes both sides.

        Only a folder that was unpacked from a report `is_excerpt`. Some of its events then have no data.
        """
        self.folder = Path(folder)
        self._verifier = Verifier(rules, key, witnesses)
        self._chain = self._verifier.chain
        self._kept = kept_checkpoint
        self._mid_merge, self._is_excerpt = mid_merge, is_excerpt
        self._files: list[_FileRead] = []
        self._covered = 0

    def is_stale(self) -> bool:
        """Whether bytes already read were changed, replaced or removed. If so, start a new reader."""
        return self._changed_file() is not None

    def advance(self, on_event: OnEvent | None = None, progress: OnProgress | None = None) -> Verification:
        """Verifies what is new. Raises VerificationFailed, NeedsNewerRelease, or BadInput if unreadable."""
        if not self._mid_merge:
            require_merged(self.folder)
        if changed := self._changed_file():
            raise VerificationFailed(self.folder, changed, None, "the file has changed since it was verified")
        # Checkpoints first: a writer puts them in place last, so the lines that they cover are there.
        cosigned = {} if self._mid_merge else self._read_cosigned()
        checkpoint = self._read_checkpoint()
        torn = self._read_lines(checkpoint.size, on_event, progress)
        cosignatures = self._check_checkpoint(CHECKPOINT, checkpoint)
        self._covered = checkpoint.size
        on_kept = self._check_kept(self._kept) if self._kept else []
        on_cosigned = [each for name in cosigned for each in self._check_checkpoint(name, cosigned[name])]
        return self._verification(checkpoint, torn, [*on_cosigned, *cosignatures, *on_kept])

    def _changed_file(self) -> str | None:
        name = CHECKPOINT
        try:
            if self._covered:
                now = read_checkpoint(self.folder)
                if now.size < self._covered:
                    return name
                if now.size == self._covered:  # It may have gained a cosignature.
                    self._verifier.check_checkpoint(now)
            for read in self._files:
                name = read.name
                if read.has_changed(self.folder, may_grow=read is self._files[-1]):
                    return name
        except (OSError, LedgerError):
            return name
        return None

    def _read_cosigned(self) -> dict[str, Checkpoint]:
        names = (
            f"{WITNESSED}/{path.name}" for path in witnessed_files(self.folder) if path.suffix == COSIGNED
        )
        return {name: read_checkpoint(self.folder, name) for name in names}

    def _read_checkpoint(self) -> Checkpoint:
        def is_on_its_way() -> bool:
            """As in a folder that is being written for the first time."""
            return not os.path.lexists(self.folder / CHECKPOINT) and os.path.lexists(waiting)

        waiting = self.folder / NEXT_CHECKPOINT
        if is_on_its_way():
            from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

            patience = stop_after_delay(_FIRST_CHECKPOINT_WAIT_S)
            with suppress(RetryError):
                Retrying(retry=retry_if_result(bool), wait=wait_fixed(0.01), stop=patience)(is_on_its_way)
        return read_checkpoint(self.folder)

    def _read_lines(self, expected: int, on_event: OnEvent | None, progress: OnProgress | None) -> int:
        """Returns the length of the half-written line at the end."""
        if not (names := line_files(self.folder)):
            raise VerificationFailed(self.folder, file_name(0), None, "the file is missing")
        torn = 0
        with TwoCores(is_excerpt=self._is_excerpt) as cores:
            for index in range(max(len(self._files) - 1, 0), len(names)):
                if index == len(self._files):
                    self._files.append(_FileRead(names[index]))
                read = self._files[index]
                with open_file(self.folder, read.name) as file:
                    if read.offset == 0:
                        read.stamp = settled_stamp(os.fstat(file.fileno()))
                    file.seek(read.offset)
                    for batch in (batches := LineBatches(file)):
                        self._feed(read, batch, cores, on_event)
                        if progress:
                            progress(self._chain.size, max(self._chain.size, expected))
                try:
                    batches.check_rest(is_last_file=index == len(names) - 1)
                    if (torn := len(batches.rest)) and self._chain.sealed:
                        raise Refused("the ledger was sealed before these bytes")
                except LedgerError as error:
                    raise failure_at(self.folder, read.name, read.lines + 1, error) from None
        return torn

    def _feed(self, read: _FileRead, batch: list[bytes], cores: TwoCores, on_event: OnEvent | None) -> None:
        events = self._verifier.feed([without_ending(raw) for raw in batch], cores.check_lines)
        for raw in batch:
            try:
                event = next(events)
            except LedgerError as error:
                raise failure_at(self.folder, read.name, read.lines + 1, error) from None
            offset = read.offset
            read.add(raw)
            if on_event:
                on_event(event, Place(read.name, read.lines, offset, event.hash))

    def _check_checkpoint(self, name: str, checkpoint: Checkpoint) -> list[Cosignature]:
        self._require_lines_of("the checkpoint" if name == CHECKPOINT else name, checkpoint)
        try:
            return self._verifier.check_checkpoint(checkpoint)
        except Refused as error:
            raise failure_at(self.folder, name, None, error) from None

    def _check_kept(self, kept: Checkpoint) -> list[Cosignature]:
        """The reader trusts it, so the fault is placed in the lines."""
        try:
            kept.check_origin(self._chain.origin)
            self._require_lines_of(_KEPT, kept)
            return self._verifier.check_checkpoint(kept)
        except Refused as error:
            line = kept.size if kept.origin == self._chain.origin else 1
            for read in self._files:
                if line <= read.lines:
                    break
                line -= read.lines
            raise VerificationFailed(self.folder, read.name, line, f"against {_KEPT}: {error}") from None

    def _require_lines_of(self, which: str, checkpoint: Checkpoint) -> None:
        if checkpoint.size > self._chain.size:
            cause = (
                f"{which} covers {checkpoint.size} lines and only {self._chain.size} whole lines are here: "
                "the tail was cut, or a file is missing"
            )
            raise VerificationFailed(self.folder, self._files[-1].name, self._files[-1].lines + 1, cause)

    def _verification(self, checkpoint: Checkpoint, torn: int, cosigned: list[Cosignature]) -> Verification:
        chain = self._chain
        past = chain.size - checkpoint.size
        return Verification(
            ledger=self.folder,
            owner=chain.owner,
            origin=chain.origin,
            size=chain.size,
            covered=checkpoint.size,
            checkpoint=checkpoint.text,
            sealed=chain.sealed,
            keys=tuple(chain.keys.values()),
            headline=self._verifier.headline,
            in_progress=WriteInProgress(past, torn) if past or torn else None,
            owner_pinned=self._verifier.owner is not None,
            kept_size=self._kept.size if self._kept else None,
            cosignatures=tuple(sorted(dict.fromkeys(cosigned), key=lambda each: (each.size, each.time))),
            withheld=self._verifier.forms["withheld"],
            hashed=self._verifier.forms["hashed"],
        )
