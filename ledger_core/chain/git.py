"""Whether git is in the middle of merging a ledger.

Git leaves one side of a conflict in the folder, whole, so only its index shows that there is another. The
index is read here, as gitformat-index(5) lays it out: running git would run what the repository configures.
"""

import logging
import os
import re
import struct
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ledger_core.chain.folder import VerificationFailed, is_signed_file, stamp

_STAT_BYTES = 40
_LONGEST_PATH = 4096
_STAGE, _EXTENDED = 0x3000, 0x4000

_log = logging.getLogger(__name__)


def work_tree_of(folder: Path) -> Path | None:
    folder = Path(os.path.realpath(folder))
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def unmerged_files(folder: Path) -> list[str]:
    """The ledger's files that git holds as conflicts: of a merge, a rebase, a cherry-pick or a stash."""
    found = []
    with suppress(OSError):  # No index, or someone else's.
        if (tree := work_tree_of(folder)) and (index := _pointed_at(tree / ".git") / "index").is_file():
            for path in _unmerged_paths(index, stamp(index.stat())):
                with suppress(OSError):
                    if is_signed_file(path.name) and folder.samefile(tree / path.parent):
                        found.append(path.name)
    return found


def require_merged(folder: Path) -> None:
    if unmerged := unmerged_files(folder):
        raise VerificationFailed(
            folder,
            unmerged[0],
            None,
            "git has an unresolved conflict here, so the folder shows only one of two signed histories. "
            f"Run `science-engine rebuild {folder}`, which keeps both, and then `git add {folder.parent}`",
        )


def _pointed_at(dot_git: Path) -> Path:
    """In a linked work tree or a submodule, `.git` is a file that names the real one."""
    pointer = _start_of(dot_git).removeprefix(b"gitdir: ").rstrip(b"\r\n")
    return dot_git.parent / os.fsdecode(pointer) if pointer else dot_git


def _start_of(path: Path) -> bytes:
    if not path.is_file():  # Reading a pipe would never end.
        return b""
    with path.open("rb") as file:
        return file.read(1 << 16)


@lru_cache(maxsize=8)
def _unmerged_paths(index: Path, _stamp: object) -> list[Path]:
    common = index.parent / os.fsdecode(_start_of(index.with_name("commondir")).rstrip(b"\r\n"))
    hash_bytes = (
        32 if re.search(rb"(?im)^[ \t]*objectformat *= *sha256", _start_of(common / "config")) else 20
    )
    try:
        is_unmerged, shared = _read_index(index, hash_bytes)
        if shared and shared.is_file():
            is_unmerged = _read_index(shared, hash_bytes)[0] | is_unmerged
    except (ValueError, IndexError, struct.error):
        _log.warning("%s is damaged or of a newer git, so a merge conflict would go unnoticed.", index)
        return []
    return [Path(os.fsdecode(path)) for path, unmerged in is_unmerged.items() if unmerged]


def _read_index(index: Path, hash_bytes: int) -> tuple[dict[bytes, bool], Path | None]:
    """Whether each path is unmerged; and, for a split index, the file that holds the other paths."""
    with index.open("rb") as file:
        signature, version, count = struct.unpack(">4sII", file.read(12))
        if signature != b"DIRC" or version not in (2, 3, 4):
            raise ValueError("not an index")
        data = file.read()
    is_unmerged, path, at = {}, b"", 0
    for _ in range(count):
        start, at = at, at + _STAT_BYTES + hash_bytes
        (flags,) = struct.unpack_from(">H", data, at)
        at += 4 if flags & _EXTENDED else 2
        if version == 4:  # A path says how much to drop from the one before, and what to add.
            dropped = data[at] & 0x7F
            while data[at] & 0x80 and dropped <= len(path):
                at += 1
                dropped = (dropped + 1) << 7 | data[at] & 0x7F
            end = data.index(0, at + 1)
            path, at = path[: len(path) - dropped] + data[at + 1 : end], end + 1
        else:
            end = data.index(0, at)
            path, at = data[at:end], start + (end - start + 8) // 8 * 8
        if len(path) > _LONGEST_PATH:  # Each could otherwise be longer than the last, for ever.
            raise ValueError("not a path")
        is_unmerged[path] = bool(flags & _STAGE)
    while at < len(data) - hash_bytes:
        extension, size = struct.unpack_from(">4sI", data, at)
        if extension == b"link":
            return is_unmerged, index.with_name(f"sharedindex.{data[at + 8 : at + 8 + hash_bytes].hex()}")
        at += 8 + size
    return is_unmerged, None
