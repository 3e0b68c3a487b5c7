"""Keeps what others have signed. It goes through the store, so that it reaches every worker's folder."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ledger_core.chain.checkpoint import MAX_CHECKPOINT_BYTES, Checkpoint
from ledger_core.chain.folder import COSIGNED, SIGSUM, WITNESSED, open_file, witnessed_files
from ledger_core.chain.merkle import Tree
from ledger_core.chain.sigsum import kept_proofs, speaks_of
from ledger_core.errors import BadInput, LedgerError
from ledger_core.store.base import Store
from ledger_core.store.mirror import Mirror
from ledger_core.store.paths import write_whole

_NOTE = re.compile(f"([0-9]{{1,16}}) ([0-9a-f]{{64}}) (\\{COSIGNED}|\\{SIGSUM})\n(.*)".encode(), re.DOTALL)

_log = logging.getLogger(__name__)


class WitnessedFolder:
    """A ledger's `witnessed/`. The caller holds the folder's lock."""

    def __init__(self, mirror: Mirror, store: Store) -> None:
        self._mirror, self._store = mirror, store
        self._published = 0

    def keep(self, seq: int, event_hash: str, suffix: str, text: str) -> None:
        """`seq` is the last event that it speaks of, and is in the folder already."""
        self._store.add_note(WITNESSED, f"{seq} {event_hash} {suffix}\n{text}".encode())
        _write(self._path(seq, suffix, text.encode()), text.encode())

    def publish(self, size: int) -> None:
        """Writes what the folder lacks, up to its `size` events."""
        for note in self._store.notes(WITNESSED, self._published):
            if parts := _NOTE.fullmatch(note):
                seq, content = int(parts[1]), parts[4]
                path = self._path(seq, parts[3].decode(), content)
                # The store may have been rebuilt since, from another history.
                if not path.exists() and self._store.hash_at(seq) == parts[2].decode():
                    if seq >= size:
                        return
                    _write(path, content)
            self._published += 1

    def _path(self, seq: int, suffix: str, content: bytes) -> Path:
        """Named after its content, so that git never has two versions of one file to merge."""
        return self._mirror.path / WITNESSED / f"{seq:06}-{sha256(content).hexdigest()[:8]}{suffix}"


def share_out(folder: Path, sides: Sequence[Path]) -> None:
    """Gives each side the files in `folder` that speak of it. One that speaks of no side or folder stays."""
    if not (sides and (files := witnessed_files(folder))):
        return
    contents = {}
    for name in (f"{WITNESSED}/{each.name}" for each in files):
        with open_file(folder, name) as file:
            contents[name] = file.read(MAX_CHECKPOINT_BYTES + 1)
    placed, proofs = set(), kept_proofs(folder)
    for side in sides:
        for name in _speaking_of(side, contents, proofs):
            _write(side / name, contents[name])
            placed.add(name)
    moved = placed.difference(_speaking_of(folder, contents, proofs))
    for name in moved:
        (folder / name).unlink()
    if any(name.endswith(COSIGNED) for name in moved):
        _log.warning("A witness cosigned another side of %s, and will refuse to cosign this one.", folder)


def _speaking_of(ledger: Path, contents: dict[str, bytes], proofs: dict[int, list[str]]) -> Iterator[str]:
    by_root = defaultdict(list)
    for name, content in contents.items():
        with suppress(BadInput):
            checkpoint = Checkpoint.parse(content)
            by_root[checkpoint.size, checkpoint.root].append(name)
    sizes, tree = {size for size, _ in by_root}, Tree()
    with suppress(LedgerError):  # A broken side is given no more.
        for leaf in Mirror(ledger).leaves():
            for name in proofs.get(tree.size, []):
                if speaks_of(contents[name].decode(errors="replace"), leaf.hex()):
                    yield name
            tree.add(leaf)
            if tree.size in sizes:
                yield from by_root[tree.size, tree.root()]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    write_whole(path, content)
