"""The two sides of a ledger's conflict, fetched from git. Only `rebuild` runs git, and only to read."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import IO

from ledger_core.chain.folder import is_signed_file
from ledger_core.chain.git import unmerged_files, work_tree_of
from ledger_core.errors import Refused

OURS, THEIRS = 2, 3

# Of what a repository can configure, these two commands could run a file monitor, or a partial clone's fetch.
_GIT = ("git", "-c", "core.fsmonitor=")
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}


class Conflict:
    """An open one, or the last that was resolved: git remembers it until the next merge or checkout."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blobs: dict[str, dict[int, str]] = defaultdict(dict)
        try:
            listing = (
                self._git("ls-files", "-z", "--stage", "--resolve-undo") if work_tree_of(folder) else b""
            )
        except Refused:
            if unmerged_files(folder):
                raise
            listing = b""
        for entry in os.fsdecode(listing).split("\0")[:-1]:
            about, _, name = entry.partition("\t")
            if is_signed_file(name):
                _, blob, stage = about.split()
                self._blobs[name][int(stage)] = blob

    def stages(self) -> list[int]:
        return [stage for stage in (OURS, THEIRS) if any(stage in each for each in self._blobs.values())]

    def is_disputed(self, name: str) -> bool:
        return any(self._blobs[name])  # Stage 0 is a file that merged.

    def write(self, stage: int, into: Path) -> None:
        """One side's disputed files, and all the others: so it may end in files that only the other added."""
        into.mkdir()
        for name, blobs in self._blobs.items():
            if blob := blobs.get(stage if self.is_disputed(name) else 0):
                with (into / name).open("wb") as file:
                    self._git("cat-file", "blob", blob, out=file)
                    os.fsync(file.fileno())

    def _git(self, *words: str, out: IO[bytes] | int = subprocess.PIPE) -> bytes:
        try:
            return subprocess.run(
                [*_GIT, *words],
                cwd=self._folder,
                env=os.environ | _NO_FETCH,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.PIPE,
                check=True,
            ).stdout
        except subprocess.CalledProcessError as error:
            cause = " ".join(os.fsdecode(error.stderr).split())
        except OSError as error:
            cause = f"git cannot be run ({error.strerror})"
        raise Refused(f"cannot get the sides of the conflict in {self._folder} from git: {cause}")
