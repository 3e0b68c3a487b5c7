"""What git is asked of a ledger: whether it is in conflict, and what the two sides hold. It only reads.

Git leaves one side of a conflict in the folder, whole, so only its index shows that there is another.
"""

import logging
import os
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ledger_core.chain.folder import CHECKPOINT, VerificationFailed, is_signed_file, stamp
from ledger_core.errors import Refused
from ledger_core.git import git, work_tree_of

_OURS, _THEIRS = 2, 3

_log = logging.getLogger(__name__)


def unmerged_files(folder: Path) -> list[str]:
    """The ledger's files that git holds as conflicts: of a merge, a rebase, a cherry-pick or a stash."""
    with suppress(OSError):  # No index, or someone else's.
        if folder.is_dir() and (tree := work_tree_of(folder)):
            index = _pointed_at(tree / ".git") / "index"
            return _unmerged_files(folder.resolve(), index, stamp(index.stat()))
    return []


def require_merged(folder: Path) -> None:
    if unmerged := unmerged_files(folder):
        raise VerificationFailed(
            folder,
            unmerged[0],
            None,
            "git has an unresolved conflict here, so the folder shows only one of two signed histories. "
            f"Run `science-engine rebuild {folder}`, which keeps both, and then `git add {folder.parent}`",
        )


class Conflict:
    """An open one, or the last that was resolved: git remembers it until the next merge or checkout."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._blobs = _listed(folder, "--stage", "--resolve-undo") if work_tree_of(folder) else {}
        except Refused:
            if unmerged_files(folder):
                raise
            self._blobs = {}

    def stages(self) -> list[int]:
        return [stage for stage in (_OURS, _THEIRS) if any(stage in each for each in self._blobs.values())]

    def is_disputed(self, name: str) -> bool:
        return any(self._blobs[name])  # Stage 0 is a file that merged.

    def write(self, stage: int, into: Path) -> None:
        """One side's disputed files, and all the others: so it may end in files that only the other added."""
        into.mkdir()
        for name, blobs in self._blobs.items():
            if blob := blobs.get(stage if self.is_disputed(name) else 0):
                with (into / name).open("wb") as file:
                    git(self._folder, "cat-file", "blob", blob, out=file)
                    os.fsync(file.fileno())


def _pointed_at(dot_git: Path) -> Path:
    """In a linked work tree or a submodule, `.git` is a file that names the real one."""
    if not dot_git.is_file():
        return dot_git
    with dot_git.open("rb") as file:
        return dot_git.parent / os.fsdecode(file.read(1 << 16).removeprefix(b"gitdir: ").rstrip(b"\r\n"))


@lru_cache(maxsize=1024)
def _unmerged_files(folder: Path, index: Path, _stamp: object) -> list[str]:
    """Cached, since a writer asks before each publishing and the page at each refresh."""
    try:
        return list(_listed(folder, "--unmerged"))
    except Refused as error:
        _log.warning("A conflict is presumed during any merge, and goes unnoticed otherwise: %s", error)
        return [CHECKPOINT] if index.with_name("MERGE_MSG").exists() else []


def _listed(folder: Path, *options: str) -> dict[str, dict[int, str]]:
    """For each of the ledger's files that `ls-files` lists, its blob at each stage."""
    blobs: dict[str, dict[int, str]] = defaultdict(dict)
    for entry in os.fsdecode(git(folder, "ls-files", "-z", *options)).split("\0")[:-1]:
        about, _, name = entry.partition("\t")
        if is_signed_file(name):
            _, blob, stage = about.split()
            blobs[name][int(stage)] = blob
    return blobs
