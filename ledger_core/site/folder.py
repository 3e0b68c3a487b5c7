"""Puts a site into a folder that may hold an earlier one, and files of the user's own."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger_core.chain.folder import is_ledger
from ledger_core.errors import BadInput
from ledger_core.store.paths import write_whole

LIST = "science-engine-files.txt"

_HEADING = "# `science-engine site` wrote these, and replaces or removes no other file.\n"
_ENTRY = re.compile(r"(?m)^([0-9a-f]{64})  ((?:[a-z0-9][a-z0-9._~-]*/)*[a-z0-9][a-z0-9._~-]*)$")

Entry = tuple[str, str]
"""A file's digest, and its path in the site."""


class SiteFolder:
    """A file is the site's only while it is as it was written."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise BadInput(f"{path} is a file: name a folder for the site")
        if path.is_dir() and any(map(is_ledger, (path, *path.iterdir()))):
            raise BadInput(f"{path} holds ledgers. Name the site's folder first, and then the ledgers'")
        self._path = path
        file = path / LIST
        listed = file.read_text(encoding="utf-8", errors="replace") if file.exists() else _HEADING
        if not listed.startswith(_HEADING):
            raise _in_the_way(file)
        self._written: set[Entry] = set(_ENTRY.findall(listed))

    def require_free(self, name: str) -> None:
        if obstacle := self._obstacle(name):
            raise _in_the_way(obstacle)

    def replace_site(self, files: Iterable[tuple[str, bytes]]) -> tuple[int, int]:
        """Changes nothing until all are made, and known to fit. Returns their count and their bytes."""
        with TemporaryDirectory(prefix="science-engine-") as scratch:
            entries: list[Entry] = []
            for number, (name, content) in enumerate(files):
                self.require_free(name)
                Path(scratch, str(number)).write_bytes(content)
                entries.append((_digest(content), name))
            # If the writing is cut short, both sites' files are still known to the next.
            self._list({*self._written, *entries})
            size = sum(
                self._put(name, Path(scratch, str(n)).read_bytes()) for n, (_, name) in enumerate(entries)
            )
        for name in {name for _, name in self._written} - {name for _, name in entries}:
            self._remove(name)
        self._list(set(entries))
        return len(entries), size

    def _put(self, name: str, content: bytes) -> int:
        file = self._path / name
        if not file.exists() or file.read_bytes() != content:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, content)
        return len(content)

    def _remove(self, name: str) -> None:
        if not self._obstacle(name) and (self._path / name).exists():
            (self._path / name).unlink()
            with suppress(OSError):  # It holds more.
                for folder in Path(name).parents[:-1]:
                    (self._path / folder).rmdir()

    def _list(self, entries: set[Entry]) -> None:
        lines = (f"{digest}  {name}\n" for digest, name in sorted(entries, key=lambda entry: entry[::-1]))
        self._put(LIST, "".join([_HEADING, *lines]).encode())

    def _obstacle(self, name: str) -> Path | None:
        """What stands where this file or one of its folders is due. A link would lead a write elsewhere."""
        for folder in (self._path / each for each in reversed(Path(name).parents[:-1])):
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                return folder
        file = self._path / name
        is_ours = file.is_file() and (_digest(file.read_bytes()), name) in self._written
        return file if file.is_symlink() or (file.exists() and not is_ours) else None


def _in_the_way(path: Path) -> BadInput:
    return BadInput(
        f"{path} is in the way: `site` did not write it, or it was changed since. "
        "Nothing was written. Move it, or name another folder"
    )


def _digest(content: bytes) -> str:
    """The same after git has changed its line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
