"""Verifying a folder. Takes no lock, writes nothing, and needs nothing but the folder.

1. Read the checkpoint. A writer replaces it last, so the lines that it covers are already there.
2. For each line: canonical form and signature; then link, authority and lifecycle.
3. At event 0, the pinned owner. At each checkpoint's size, its root and signature.
4. No checkpoint may reach past the last line.
5. Hold each checkpoint in `witnessed/` to the lines too, and list the cosignatures.
"""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import Cosignature, cosignatures, witness_key
from ledger_core.chain.event import Event, Rules
from ledger_core.chain.fold import Chain
from ledger_core.chain.folder import (
    CHECKPOINT,
    COSIGNED,
    NEXT_CHECKPOINT,
    WITNESSED,
    LineBatches,
    Place,
    VerificationFailed,
    evidence_files,
    failure_at,
    file_name,
    line_files,
    open_file,
    read_checkpoint,
    settled_stamp,
    stamp,
    without_ending,
)
from ledger_core.chain.git import require_merged
from ledger_core.chain.keys import verifier_key
from ledger_core.chain.line import checked_event
from ledger_core.chain.merkle import Tree, leaf_hash
from ledger_core.chain.two_cores import TwoCores
from ledger_core.chain.verification import Verification, WriteInProgress
from ledger_core.errors import LedgerError, Refused

OnEvent = Callable[[Event, Place], object]
Progress = Callable[[int, int], object]
"""Called with the events read so far and the events expected."""

_KEPT = "the kept checkpoint"
_CHANGED = "the file has changed since it was verified"
_FIRST_CHECKPOINT_WAIT_S = 3


class _FileRead:
    """How much of one file was read, and enough to tell whether those bytes are still the same."""

    def __init__(self, name: str, before: Tree) -> None:
        self.name, self._before = name, before
        self.offset = 0
        self.lines = 0
        self.digest = hashlib.sha256()
        self.stamp: tuple[int, ...] | None = None

    def has_changed(self, folder: Path) -> bool:
        if stamp((folder / self.name).stat()) == self.stamp:
            return False
        with open_file(folder, self.name) as file:
            before = settled_stamp(os.fstat(file.fileno()))
            digest, left = hashlib.sha256(), self.offset
            while left and (block := file.read(min(left, 1 << 20))):
                digest.update(block)
                left -= len(block)
        if digest.digest() != self.digest.digest():
            return True
        self.stamp = before
        return False

    def trees_at(self, folder: Path, sizes: set[int]) -> dict[int, tuple[Tree, str]]:
        """For each size that ends in this file, the tree and its last signer. Hashes this one file again."""
        tree, digest, found = self._before.copy(), hashlib.sha256(), {}
        if not any(0 < size - tree.size <= self.lines for size in sizes):
            return {}
        with open_file(folder, self.name) as file:
            for raw in islice((raw for batch in LineBatches(file) for raw in batch), self.lines):
                digest.update(raw)
                tree.add(leaf_hash(line := without_ending(raw)))
                if tree.size in sizes:
                    found[tree.size] = tree.copy(), line
        if digest.digest() != self.digest.digest():
            raise VerificationFailed(folder, self.name, None, _CHANGED)
        return {size: (tree, checked_event(line).signer) for size, (tree, line) in found.items()}


class LedgerReader:
    """Verifies a ledger as it grows, in bounded memory. `rules` takes in each event. Not thread-safe."""

    def __init__(
        self,
        folder: Path | str,
        rules: Rules,
        *,
        key: str | None = None,
        kept_checkpoint: str | bytes | None = None,
        mid_merge: bool = False,
        witnesses: Sequence[str] = (),
    ) -> None:
        """`witnesses` are the keys whose cosignatures get checked. None of them is required.

        `mid_merge` allows for git's conflict, and leaves out `witnessed/`, where git mixes both sides' files.
        """
        self._witnesses = [witness_key(each) for each in witnesses]
        self._cosigned: dict[str, tuple[object, list[Cosignature]]] = {}
        self.folder = Path(folder)
        self._pinned = None if key is None else verifier_key(key.strip())
        if isinstance(kept_checkpoint, str):
            kept_checkpoint = kept_checkpoint.encode()
        self._kept = None if kept_checkpoint is None else Checkpoint.parse(kept_checkpoint)
        self._mid_merge = mid_merge
        self._chain = Chain(rules)
        self._files: list[_FileRead] = []
        self._headline: str | None = None
        self._checkpoint: Checkpoint | None = None
        self._kept_holds = False
        # The next checkpoint may end among lines already read, so their hashes and signers wait here.
        self._covered, self._covered_signer = Tree(), ""
        self._uncovered: list[tuple[bytes, str]] = []

    def is_stale(self) -> bool:
        """Whether bytes already read were changed, replaced or removed. If so, start a new reader."""
        return self._changed_file() is not None

    def advance(self, on_event: OnEvent | None = None, progress: Progress | None = None) -> Verification:
        """Verifies what is new. Raises VerificationFailed, NeedsNewerRelease, or BadInput if unreadable."""
        if not self._mid_merge:
            require_merged(self.folder)
        if changed := self._changed_file():
            raise VerificationFailed(self.folder, changed, None, _CHANGED)
        cosigned = {} if self._mid_merge else self._read_cosigned()
        checkpoint = self._read_checkpoint()
        if checkpoint != self._checkpoint and checkpoint.size <= self._chain.size:
            self._cover_lines_read(checkpoint)
        self._check_kept()
        names = line_files(self.folder)
        if not names:
            raise VerificationFailed(self.folder, file_name(0), None, "the file is missing")
        torn = 0
        with TwoCores() as cores:
            for index in range(max(len(self._files) - 1, 0), len(names)):
                if index == len(self._files):
                    self._files.append(_FileRead(names[index], self._chain.tree.copy()))
                torn = self._read_file(
                    self._files[index], cores, checkpoint, index == len(names) - 1, on_event, progress
                )
        others = ((name, each) for name, (_, each) in cosigned.items())
        for which, expected in (("the checkpoint", checkpoint), (_KEPT, self._kept), *others):
            if expected and expected.size > self._chain.size:
                cause = (
                    f"{which} covers {expected.size} lines and only {self._chain.size} whole lines are here: "
                    "the tail was cut, or a file is missing"
                )
                raise VerificationFailed(self.folder, names[-1], self._files[-1].lines + 1, cause)
        self._check_cosigned(cosigned)
        return self._verification(checkpoint, torn)

    def _changed_file(self) -> str | None:
        name = CHECKPOINT
        try:
            if self._checkpoint:
                now = read_checkpoint(self.folder)
                if now.size <= self._checkpoint.size and now != self._checkpoint:
                    now.check(self._chain.origin, self._covered, self._covered_signer)  # Cosigned since?
                    if now.body != self._checkpoint.body:
                        return name
            for read in self._files:
                name = read.name
                if read.has_changed(self.folder):
                    return name
        except (OSError, LedgerError):
            return name
        return None

    def _read_checkpoint(self) -> Checkpoint:
        # A folder that is being written for the first time has its checkpoint waiting beside the lines.
        deadline = time.monotonic() + _FIRST_CHECKPOINT_WAIT_S
        while (
            not os.path.exists(self.folder / CHECKPOINT)  # noqa: PTH110 (Path.exists can raise)
            and os.path.exists(self.folder / NEXT_CHECKPOINT)  # noqa: PTH110
            and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        return read_checkpoint(self.folder)

    def _read_cosigned(self) -> dict[str, tuple[object, Checkpoint]]:
        """Those that are new or changed, each with its file's stamp. Forgets those that are gone."""
        known, self._cosigned = self._cosigned, {}
        new: dict[str, tuple[object, Checkpoint]] = {}
        for path in evidence_files(self.folder):
            if path.suffix == COSIGNED:
                name, now = f"{WITNESSED}/{path.name}", None
                with suppress(OSError):  # Reading it will say what is wrong.
                    now = settled_stamp(path.stat())
                if now and name in known and known[name][0] == now:
                    self._cosigned[name] = known[name]
                else:
                    new[name] = now, read_checkpoint(self.folder, name)
        return new

    def _check_cosigned(self, new: dict[str, tuple[object, Checkpoint]]) -> None:
        sizes = {checkpoint.size for _, checkpoint in new.values()}
        trees = {size: at for read in self._files for size, at in read.trees_at(self.folder, sizes).items()}
        for name, (file_stamp, checkpoint) in new.items():
            try:
                checkpoint.check(self._chain.origin, *trees[checkpoint.size])
            except Refused as error:
                raise failure_at(self.folder, name, None, error) from None
            self._cosigned[name] = file_stamp, cosignatures(checkpoint, self._witnesses)

    def _read_file(
        self,
        read: _FileRead,
        cores: TwoCores,
        checkpoint: Checkpoint,
        is_last: bool,
        on_event: OnEvent | None,
        progress: Progress | None,
    ) -> int:
        """Returns the length of the half-written line at the file's end."""
        chain = self._chain
        with open_file(self.folder, read.name) as file:
            status = os.fstat(file.fileno())
            if read.offset == 0:
                read.stamp = settled_stamp(status)
            file.seek(read.offset)
            batches = LineBatches(file)
            for batch in batches:
                checked = cores.check_lines([without_ending(raw) for raw in batch])
                for raw in batch:
                    try:
                        event, prev = next(checked)
                        chain.check(event, prev)
                        if event.seq == 0:
                            self._check_opening(event)
                    except LedgerError as error:
                        raise failure_at(self.folder, read.name, read.lines + 1, error) from None
                    chain.apply(event)
                    offset = read.offset
                    read.offset += len(raw)
                    read.lines += 1
                    read.digest.update(raw)
                    if on_event:
                        on_event(event, Place(read.name, read.lines, offset, event.hash))
                    self._meet_checkpoints(event, checkpoint)
                if progress:
                    progress(chain.size, max(chain.size, checkpoint.size))
        try:
            batches.check_rest(is_last_file=is_last)
            if batches.rest and chain.sealed:
                raise Refused("the ledger was sealed before these bytes")
        except LedgerError as error:
            raise failure_at(self.folder, read.name, read.lines + 1, error) from None
        return len(batches.rest)

    def _check_opening(self, event: Event) -> None:
        if self._pinned and verifier_key(event.signer).public != self._pinned.public:
            raise Refused(f"the ledger's owner is {event.signer}, not the key given, {self._pinned.text}")
        self._headline = event.data.get("headline")

    def _meet_checkpoints(self, event: Event, checkpoint: Checkpoint) -> None:
        if event.seq >= checkpoint.size:
            self._uncovered.append((bytes.fromhex(event.hash), event.signer))
        elif event.seq + 1 == checkpoint.size:
            self._cover(checkpoint, self._chain.tree.copy(), event.signer)
            self._uncovered.clear()
        self._check_kept()

    def _cover_lines_read(self, checkpoint: Checkpoint) -> None:
        count = checkpoint.size - self._covered.size
        if count < 0 or self._covered.size + len(self._uncovered) != self._chain.size:
            raise VerificationFailed(
                self.folder, CHECKPOINT, None, "it does not match the lines already read"
            )
        tree = self._covered.copy()
        for leaf, _ in self._uncovered[:count]:
            tree.add(leaf)
        self._cover(checkpoint, tree, self._uncovered[count - 1][1] if count else self._covered_signer)
        del self._uncovered[:count]

    def _cover(self, checkpoint: Checkpoint, tree: Tree, signer: str) -> None:
        try:
            checkpoint.check(self._chain.origin, tree, signer)
        except Refused as error:
            raise failure_at(self.folder, CHECKPOINT, None, error) from None
        self._checkpoint, self._covered, self._covered_signer = checkpoint, tree, signer

    def _check_kept(self) -> None:
        if self._kept is None or self._kept_holds or not self._chain.size:
            return
        try:
            self._kept.check_origin(self._chain.origin)
            if self._kept.size <= self._chain.size:
                self._chain.check_checkpoint(self._kept)
                self._kept_holds = True
        except Refused as error:
            read = self._files[-1]
            raise VerificationFailed(
                self.folder, read.name, read.lines, f"against {_KEPT}: {error}"
            ) from None

    def _verification(self, checkpoint: Checkpoint, torn: int) -> Verification:
        chain = self._chain
        past = chain.size - checkpoint.size
        cosigned = [each for _, of_file in self._cosigned.values() for each in of_file]
        for other in filter(None, (checkpoint, self._kept)):
            cosigned += cosignatures(other, self._witnesses)
        return Verification(
            ledger=self.folder,
            owner=chain.owner,
            origin=chain.origin,
            size=chain.size,
            covered=checkpoint.size,
            checkpoint=checkpoint.text,
            sealed=chain.sealed,
            keys=tuple(chain.keys.values()),
            headline=self._headline,
            in_progress=WriteInProgress(past, torn) if past or torn else None,
            owner_pinned=self._pinned is not None,
            kept_size=self._kept.size if self._kept else None,
            cosignatures=tuple(sorted(dict.fromkeys(cosigned), key=lambda each: (each.size, each.time))),
        )
