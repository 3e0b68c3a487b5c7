"""The digest of an author's code, and of whatever lies beside it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ledger_core.chain.folder import is_ledger
from ledger_core.errors import BadInput

_MADE_BY_RUNNING = ("__pycache__", "node_modules", ".log", ".pyc", "nohup.out")
CodeFiles = list[tuple[str, Path]]
"""Each file, with its name inside the folder that it came from."""


def code_files(paths: Iterable[Path], *, python_only: bool = False) -> CodeFiles:
    """`python_only` gives what the first release hashed."""
    found: dict[Path, str] = {}
    for path in paths:
        inside = list(path.rglob("*.py") if python_only else _files_in(path)) if path.is_dir() else [path]
        if not inside and not python_only:
            raise BadInput(f"no file to hash in {path.name}")
        for file in inside:
            found[file.resolve()] = "" if python_only or file == path else file.relative_to(path).as_posix()
    return [(name, file) for file, name in found.items()]


def named_by(command: list[str], folder: Path, is_wanted: Callable[[Path], bool]) -> Iterator[CodeFiles]:
    """Each file that is named, and each folder inside the plan's."""
    for before, word in zip(["", *command], command, strict=False):
        module = word.partition(".")[0]  # After -m, Python's way to name a file or a package.
        names = (word, word.partition("=")[2], *((module, f"{module}.py") if before == "-m" else ()))
        for path in (folder / name for name in dict.fromkeys(names) if not name.endswith(".log")):
            # Unlike Path's, these never raise, whatever the word is.
            is_inside = os.path.isdir(path) and folder.resolve() in path.resolve().parents  # noqa: PTH112
            if (is_inside or os.path.isfile(path)) and is_wanted(path):  # noqa: PTH113
                with suppress(BadInput):  # An empty folder.
                    yield code_files([path])


def digest_of(files: CodeFiles) -> str:
    """With LF line ends, so that any checkout of the same code agrees."""
    digests = []
    for name, file in files:
        digest = hashlib.sha256(os.fsencode(f"{name}\0") if name else b"")
        try:
            with file.open("rb") as lines:
                while block := lines.read(1 << 20):
                    block += lines.read(1) if block.endswith(b"\r") else b""
                    digest.update(block.replace(b"\r\n", b"\n"))
        except OSError as error:
            raise BadInput(f"cannot hash the code in {file.name}: {error.strerror}") from None
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _files_in(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith(".") or entry.name.endswith(_MADE_BY_RUNNING):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not (
            entry.is_symlink() or is_ledger(entry) or (entry / "pyvenv.cfg").exists()
        ):
            yield from _files_in(entry)
