"""Where a plan's folder is, and where it used to be. Only this machine notes that, and no event."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ledger_core.store.paths import home, write_private


@dataclass(frozen=True)
class Moves:
    """Leads a full path into the project as it was, to the same file in the project as it is."""

    folder: Path
    former: Sequence[Path] = ()

    def path(self, text: str) -> str:
        if not Path(text).is_absolute() or os.path.lexists(text):
            return text
        for then, now in self._tops():
            if Path(text).is_relative_to(then) and os.path.lexists(now / Path(text).relative_to(then)):
                return str(now / Path(text).relative_to(then))
        return text

    def command(self, words: Sequence[str]) -> list[str]:
        return [
            re.sub(r"""[^\s='"<>|;&()]+""", lambda piece: self.path(piece[0]), self.path(word))
            for word in words
        ]

    def _tops(self) -> Iterator[tuple[Path, Path]]:
        """The plan's folder may lie deep inside the one that was moved."""
        for then in self.former:
            for old, new in zip((then, *then.parents), (self.folder, *self.folder.parents), strict=False):
                yield old, new
                if old.name != new.name:
                    break


class PlanFolder:
    def __init__(self, experiment_hash: str | None, ledger: Path) -> None:
        self._note, self._ledger = home() / "plans" / str(experiment_hash), ledger

    def find(self) -> Moves:
        """As noted; or, once that is gone, where it lies from the ledger, which was moved with it."""
        try:
            first, *more = os.fsdecode(self._note.read_bytes()).split("\0")
        except FileNotFoundError:
            return Moves(Path.cwd())
        ledger_then, inode, *earlier = more or ("", "")  # An earlier release noted the folder alone.
        noted, places = Path(first), [Path(first)]
        with suppress(OSError, ValueError):
            way = os.path.relpath(noted, ledger_then) if ledger_then else None
            places.append(Path(os.path.normpath(self._ledger / way)) if way else Path.cwd())
        the_very_one = (each for each in (*places, Path().absolute()) if _inode(each) == inode)
        folder = next(the_very_one, None) or next(filter(Path.is_dir, places), noted)
        return Moves(folder, [each for each in dict.fromkeys((noted, *map(Path, earlier))) if each != folder])

    def note(self, folder: Path) -> None:
        folder, was = folder.resolve(), self.find()
        earlier = [was.folder, *was.former] if self._note.exists() else []
        fields = [folder, self._ledger, _inode(folder), *(each for each in earlier if each != folder)]
        write_private(self._note, os.fsencode("\0".join(map(str, fields))))


def _inode(folder: Path) -> str | None:
    with suppress(OSError):
        return str(folder.stat().st_ino)
    return None
