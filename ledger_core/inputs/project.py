"""The folder of a plan and its agent as a command may see it, read once into memory."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ledger_core.chain.folder import is_ledger, is_signed_file
from ledger_core.errors import BadInput

MOST_FILES = 10_000
MOST_BYTES = 200_000_000
TEMPORARY_PREFIX = "science-engine-"
_FOLDERS_OF_PACKAGES = ("node_modules", ".pixi", ".tox", ".nox", ".direnv")
_MADE_BY_RUNNING = ("__pycache__", ".log", ".pyc", "nohup.out")
INTERPRETER = re.compile(r"(python|pypy|node|bun|deno|ruby|perl|php|java|bash|sh|uv)[\d.]*(\.exe)?")
IsApart = Callable[[Path], bool]
"""Whether a file or folder, by its real path, is no part of the project."""


class File(NamedTuple):
    content: bytes
    mode: int


@dataclass(frozen=True)
class Project:
    """Names are from its `folder`, with forward slashes."""

    folder: Path
    files: Mapping[str, File]
    subfolders: Collection[str]
    start: str = "."
    """The name of the plan's folder, where a command starts."""

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: _digest_of(name, file) for name, file in self.files.items()}

    @cached_property
    def installed(self) -> list[str]:
        """Its folders of packages, which are too large to copy or to hash."""
        found = []
        for name in ("", *self.subfolders):
            with suppress(OSError):
                found += [each for each in (self.folder / name).iterdir() if _holds_packages(each)]
        return [each.relative_to(self.folder).as_posix() for each in found]

    def is_installed(self, name: str) -> bool:
        return any(f"{name}/".startswith(f"{each}/") for each in self.installed)

    def without(self, names: Collection[str]) -> "Project":
        kept = {name: file for name, file in self.files.items() if name not in names}
        return replace(self, files=kept, subfolders=[name for name in self.subfolders if name not in names])

    def seen_from(self, top: Path) -> "Project":
        """The same files, named from its folder or from one above."""
        way = self.folder.resolve().relative_to(top)
        folders = (*way.parents, way, *(way / name for name in self.subfolders))
        return Project(
            top,
            {(way / name).as_posix(): file for name, file in self.files.items()},
            [each.as_posix() for each in folders if each.parts],
            (way / self.start).as_posix(),
        )

    def name_of(self, path: Path) -> str | None:
        """None if it lies outside. The path is from the plan's folder, and may come in through a link."""
        path = Path(os.path.normpath(self.folder / self.start / path))
        for top in (*reversed(path.parents), path):
            with suppress(OSError, ValueError):
                if top.samefile(self.folder):
                    name = path.relative_to(top)
                    # Such as ~/.local/bin/uv, which is no part of the project that it lies in.
                    is_apart = is_hidden(name.as_posix()) and not name.is_relative_to(self.start)
                    return None if is_apart and not self.is_installed(name.as_posix()) else name.as_posix()
        return None


def _digest_of(name: str, file: File) -> str:
    """With LF line ends, so that any checkout agrees. But a shell script breaks by those, or by its mode."""
    is_a_script = file.content.startswith(b"#!") or name.endswith(".sh")
    digest = hashlib.sha256(file.content if is_a_script else file.content.replace(b"\r\n", b"\n"))
    return digest.hexdigest() + "x" * bool(file.mode & stat.S_IXUSR)


def is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in Path(name).parts)


def paths_in(words: Iterable[str]) -> Iterator[str]:
    """All in a command that may be a path, also in a line for a shell."""
    for word in words:
        pieces = (word, word.partition("=")[2], *re.split(r"""[\s='"<>|;&()]+""", word))
        yield from (piece for piece in pieces if "\0" not in piece)


def tops_for(plans_folder: Path, words: Iterable[str]) -> list[Path]:
    """The folders above the plan's that a command reaches into, by `..` or by a full path. Widest first."""
    tops = set()
    for word in words:
        path = Path(os.path.normpath(plans_folder / word))
        if Path(word).is_absolute():
            path = Path(os.path.realpath(path.parent), path.name)
            is_near = path.parent in plans_folder.parents and os.path.isfile(path)  # noqa: PTH113
        else:
            is_near = os.path.exists(path)  # noqa: PTH110
        if is_near and not (INTERPRETER.fullmatch(path.name) and path.is_file()):
            top = Path(os.path.commonpath([path, plans_folder]))
            if not is_no_part(path, top):
                tops.add(top)
    return sorted(tops - {plans_folder})


def read_project(plans_folder: Path, tops: Iterable[Path], is_apart: IsApart) -> Project:
    """From the first of `tops` that can be copied with the plan's folder in it, or else from that alone."""
    for top in tops:
        with suppress(BadInput, OSError):
            project = read_folder(top, is_apart)
            if (start := plans_folder.relative_to(top).as_posix()) in project.subfolders:
                return replace(project, start=start)
    return read_folder(plans_folder, is_apart)


def read_folder(folder: Path, is_apart: IsApart) -> Project:
    """All but hidden files, ledgers, logs, installed packages and what `is_apart`."""
    files, subfolders, size, logs = [], [], 0, _being_written()
    for path, status in _walk(folder, (folder.resolve(),), is_apart):
        name = path.relative_to(folder).as_posix()
        if stat.S_ISDIR(status.st_mode):
            subfolders.append(name)
        elif (status.st_dev, status.st_ino) not in logs:
            files.append(name)
            size += status.st_size
        require_small(folder, name, size, len(files) + len(subfolders))
    return read_listed(folder, files, subfolders)


def require_small(folder: Path, reached: Path | str, size: int = 0, count: int = 0) -> None:
    if size > MOST_BYTES or count > MOST_FILES:
        limit = f"{MOST_BYTES // 10**6} MB" if size > MOST_BYTES else f"{MOST_FILES:,} files and folders"
        raise BadInput(
            f"{folder}: a command runs in a frozen copy of the plan's folder, and this one passes the "
            f"limit of {limit} at {reached}. Give the plan and the agent a folder of their own, or move "
            "large data out and open it by its full path"
        )


def read_listed(folder: Path, files: Iterable[str], subfolders: Collection[str], start: str = ".") -> Project:
    """Leaves out a file that is gone, or that nobody here may read."""
    found = {}
    for name in files:
        with suppress(OSError):
            if stat.S_ISREG((status := (folder / name).stat()).st_mode) and status.st_size <= MOST_BYTES:
                found[name] = File((folder / name).read_bytes(), status.st_mode & 0o777)
    return Project(folder, found, subfolders, start)


def _walk(folder: Path, above: tuple[Path, ...], is_apart: IsApart) -> Iterator[tuple[Path, os.stat_result]]:
    """Follows links, but none that leads back up, or to what is left out. `above` starts at the top."""
    for path in sorted(folder.iterdir()):
        with suppress(OSError, RuntimeError):  # A broken link, or a folder that is another user's.
            real, status = path.resolve(), path.stat()
            if is_left_out(path.name) or is_apart(real):
                continue
            if real.is_relative_to(above[0]) and any(map(is_left_out, real.relative_to(above[0]).parts)):
                continue
            if stat.S_ISREG(status.st_mode) and not is_signed_file(real.name):
                yield path, status
            elif stat.S_ISDIR(status.st_mode) and not (
                any(each.is_relative_to(real) for each in above) or _holds_packages(path) or is_ledger(path)
            ):
                yield path, status
                yield from _walk(path, (*above, real), is_apart)


def is_no_part(path: Path, top: Path) -> bool:
    """Whether the way down to it goes through anything hidden, made by running, or installed."""
    between = (each for each in (path, *path.parents) if top in each.parents)
    return any(is_left_out(each.name) or _holds_packages(each) for each in between)


def is_left_out(name: str) -> bool:
    return name.startswith((".", f"{TEMPORARY_PREFIX}copy-")) or name.endswith(_MADE_BY_RUNNING)


def _holds_packages(path: Path) -> bool:
    marks = (path / "pyvenv.cfg", path / "conda-meta")
    return path.name in _FOLDERS_OF_PACKAGES or any(map(os.path.exists, marks))


def _being_written() -> set[tuple[int, int]]:
    """The files that take our output, as in `> out.txt`; and on Linux `| tee out.txt` too."""
    outputs: list[int | Path] = [1, 2]
    for process in Path("/proc").glob("[0-9]*") if sys.platform == "linux" else ():
        with suppress(OSError):
            if os.getpgid(int(process.name)) == os.getpgrp():
                for link in (process / "fd").iterdir():
                    with suppress(OSError):  # A link's own mode tells how the file was opened.
                        outputs += [] if link.lstat().st_mode & stat.S_IRUSR else [link]
    found = set()
    for output in outputs:
        with suppress(OSError):
            status = os.stat(output)  # noqa: PTH116
            found.add((status.st_dev, status.st_ino))
    return found
