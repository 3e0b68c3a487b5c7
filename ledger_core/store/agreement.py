"""Whether a folder still agrees with its store. Asked under the folder's lock, before anything is written.

A note says how many lines the folder held when the two were last level, and each file's stamp then.

- Files with the same stamps hold the same lines, so only the files from the first changed one on are read.
- A crash leaves a folder behind its store but never behind the note. Git does: on another branch.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from ledger_core.chain.folder import VerificationFailed, kept_name, line_files, settled_stamp, stamp
from ledger_core.chain.line import check_line
from ledger_core.errors import BadInput, Refused
from ledger_core.git import work_tree_of
from ledger_core.store.base import Store
from ledger_core.store.mirror import Mirror, Stamps, Tail
from ledger_core.store.paths import write_private

_log = logging.getLogger(__name__)


class Forked(Refused):
    """The store and the folder hold different signed lines at the same place."""


class WentBack(Refused):
    """The folder has lost lines that it once held."""


class Altered(VerificationFailed, Refused):
    """The folder holds a line that was never signed for its place."""


class _Note(NamedTuple):
    size: int
    head: str | None
    stamps: dict[str, str]


class Agreement:
    def __init__(self, mirror: Mirror, store: Store, note_path: Path, *, restore: bool) -> None:
        """`restore` lets the folder be brought forward this once, though it has gone back."""
        self._mirror, self._store, self._path, self._restore = mirror, store, note_path, restore
        self._noted = _Note(0, None, {})
        self._stamps: Stamps = {}
        self._has_been_level = False

    def check(self, tail: Tail) -> bool:
        """Raises unless each line that both have is the same. True if the folder has more than the store."""
        self._noted = self._read_note()
        names = line_files(self._mirror.path)
        first_changed, self._stamps = None, {}
        for index, name in enumerate(names):
            status = (self._mirror.path / name).stat()
            if self._noted.stamps.get(name) == str(stamp(status)):
                self._stamps[name] = stamp(status)
            else:
                self._stamps[name] = settled_stamp(status)
                first_changed = index if first_changed is None else first_changed
        if first_changed is not None and self._compare(first_changed, tail):
            return True
        # A ledger that holds only its opening line has nothing of another branch's.
        if max(tail.size + self._is_torn(tail, names), 1) < self._noted.size and not self._restore:
            # A folder that empties under an open writer may be on its way to another disk.
            if names or self._has_been_level or work_tree_of(self._mirror.path):
                raise self._went_back(tail)
            _log.warning("%s was gone, so it is written again from its store.", self._mirror.path)
        return False

    def note(self, size: int, head: str | None, written: Stamps) -> None:
        """After `check`, once the folder is level. An older note errs on the safe side, so it may fail."""
        self._restore, self._has_been_level = False, True
        note = _Note(size, head, {name: str(each) for name, each in (self._stamps | written).items()})
        if note != self._noted:
            with suppress(OSError):
                write_private(self._path, orjson.dumps(tuple(note)))

    def _is_torn(self, tail: Tail, names: list[str]) -> bool:
        """Half a last line is a disk's doing, and no branch's."""
        return tail.file < len(names) and (self._mirror.path / names[tail.file]).stat().st_size > tail.offset

    def _read_note(self) -> _Note:
        with suppress(OSError, ValueError, TypeError):
            note = _Note(*orjson.loads(self._path.read_bytes()))
            if self._store.hash_at(note.size - 1) == note.head:
                return note
        # With no note, go by the checkpoints: a store of one folder publishes each as soon as it has it.
        if not self._store.is_shared and work_tree_of(self._mirror.path):
            last = self._store.checkpoint(self._store.size())
            return _Note(last.size if last else 0, None, {})
        return _Note(0, None, {})

    def _compare(self, first_file: int, tail: Tail) -> bool:
        seq = self._mirror.size_before(first_file)
        for name, number, lines in self._mirror.lines_in(first_file):
            stored = self._store.lines(seq, len(lines))
            for place, (line, expected) in enumerate(zip(lines, stored, strict=False)):
                if line != expected:
                    raise self._difference(name, number + place, seq + place, line, tail)
            if len(stored) < len(lines):
                return True
            seq += len(lines)
        return False

    def _difference(self, name: str, number: int, seq: int, line: bytes, tail: Tail) -> Refused:
        try:
            event, prev = check_line(line)
            if (event.seq, prev) == (seq, self._store.hash_at(seq - 1)):
                return self._fork(seq, tail)
            cause = f"event {seq} belongs here: a line was dropped, doubled or moved"
        except BadInput as error:
            cause = str(error)
        folder = self._mirror.path
        way_out = (
            f"Restore the file from git, or move the folder away and run `science-engine publish {folder}`"
        )
        return Altered(folder, name, number, f"{cause}. Nothing was written. {way_out}")

    def _fork(self, seq: int, tail: Tail) -> Forked:
        assert tail.last
        folder, last = self._mirror.path, self._store.size() - 1
        return Forked(
            f"{folder} and its store have forked at event {seq}, so nothing more is written. "
            f"The folder's head is event {tail.last.seq} ({tail.last.hash}); "
            f"the store's is event {last} ({self._store.hash_at(last)}). {self._rebuilding()} "
            f"To go on from the store, rename the folder to {kept_name(folder.name, tail.last.hash)} "
            f"and run `science-engine publish {folder}`."
        )

    def _went_back(self, tail: Tail) -> WentBack:
        folder, stored = self._mirror.path, self._store.size()
        holds = (
            f"holds {tail.size:,} of the {stored:,} events"
            if tail.size
            else f"has none of the {stored:,} events"
        )
        return WentBack(
            f"{folder} {holds} in its store, and it held more before: "
            "is this another git branch, or is the rest stashed? Nothing was written to it. "
            "If it is stashed, first run `git stash pop`. "
            f"Otherwise, to bring the store's events here, run `science-engine publish {folder}`. "
            + (f"{self._rebuilding()} " if tail.size else "")
            + "To leave both as they are, write to another ledger with --ledger."
        )

    def _rebuilding(self) -> str:
        for_all = " It changes the ledger for all who share the store." * self._store.is_shared
        return (
            f"To go on from the folder, run `science-engine rebuild {self._mirror.path}`, "
            f"which keeps the store's side as a ledger beside it.{for_all}"
        )
