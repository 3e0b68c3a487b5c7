"""Reading a ledger's folder: `000000.jsonl`, `000001.jsonl`, … and `checkpoint`."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ledger_core.chain.canonical import MAX_LINE_BYTES
from ledger_core.chain.checkpoint import MAX_CHECKPOINT_BYTES, ORIGIN_PREFIX, Checkpoint
from ledger_core.chain.event import Event
from ledger_core.chain.line import checked_event, line_hash
from ledger_core.errors import BadInput, LedgerError, NeedsNewerRelease

EVENTS = "events"
"""Where a project keeps its ledgers."""
CHECKPOINT = "checkpoint"
NEXT_CHECKPOINT = ".checkpoint.new"
WITNESSED = "witnessed"
"""The subfolder for what others have signed: cosigned checkpoints and Sigsum proofs, by these suffixes."""
COSIGNED, SIGSUM = ".cosigned", ".sigsum"
FILE_BYTES = 8_388_608

_LINES_FILE = re.compile(r"[0-9]{6}\.jsonl")
_ORIGIN = re.compile(rb"%b[0-9a-f]{64}\s" % ORIGIN_PREFIX.encode())
_KEPT_SIDE = re.compile(r"-fork-[0-9a-f]{8}$")
_BATCH_BYTES = 1 << 20
_BATCH_LINES = 1000


class VerificationFailed(LedgerError):
    def __init__(self, ledger: Path, file: str, line: int | None, cause: str) -> None:
        cause = cause.replace("\n", "\\n")  # It may quote the ledger, which must not add lines to a report.
        super().__init__(ledger, file, line, cause)
        self.ledger, self.file, self.line, self.cause = ledger, file, line, cause

    def __str__(self) -> str:
        return f"{self.ledger}: {self.file}{f' line {self.line}' if self.line else ''}: {self.cause}"


class NoLedgerYet(BadInput):
    """The folder is there, and holds none."""


class Place(NamedTuple):
    """Where a line is, and the hash that it had."""

    file: str
    line: int
    offset: int
    hash: str


def failure_at(folder: Path, file: str, line: int | None, error: LedgerError) -> LedgerError:
    failure = VerificationFailed(folder, file, line, str(error))
    return NeedsNewerRelease(str(failure)) if isinstance(error, NeedsNewerRelease) else failure


def find_ledgers(path: Path | str) -> list[Path]:
    """`path` if it is a ledger's folder, and the ledgers in it and in its `events`. Broken ones count too."""
    path = Path(path)
    try:
        if not path.is_dir():
            problem = "is a file; give the ledger's folder" if path.exists() else "does not exist"
            raise BadInput(f"no ledger at {path}: it {problem}")
        parents = dict.fromkeys([path, folder_of_ledgers(path)])
        inside = [child for parent in parents for child in sorted(parent.iterdir()) if is_ledger(child)]
        found = [path, *inside] if is_ledger(path) else inside
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
    if not found:
        raise NoLedgerYet(f"no ledger at {path}: neither it nor a folder in it has a ledger's files")
    by_name: dict[str, Path] = {}
    for folder in inside:
        if (first := by_name.setdefault(folder.name, folder)) != folder:
            raise BadInput(f"{first} and {folder} are two ledgers of one name: give the path of one")
    return found


def folder_of_ledgers(path: Path) -> Path:
    """`events`, if `path` is a project that has one; or else `path`."""
    events = path / EVENTS
    return events if events.is_dir() and not is_ledger(events) else path


def is_ledger(folder: Path) -> bool:
    return folder.is_dir() and any(
        _LINES_FILE.fullmatch(entry.name) or (entry.name == CHECKPOINT and _names_a_ledger(entry))
        for entry in folder.iterdir()
    )


def _names_a_ledger(checkpoint: Path) -> bool:
    """Other programs, such as TensorFlow, give files of their own that name."""
    try:
        with open_file(checkpoint.parent, checkpoint.name) as file:
            return bool(_ORIGIN.search(file.read(MAX_CHECKPOINT_BYTES)))
    except LedgerError:
        return False


def mentions(folder: Path, experiment: str) -> bool:
    """Whether any line seems to be of this experiment. It checks nothing, so a broken ledger can be asked."""
    wanted = f'"experiment":"{experiment}"'.encode(errors="replace")
    for path in folder.glob("*.jsonl"):
        with suppress(LedgerError), open_file(folder, path.name) as file:
            if wanted in file.read(FILE_BYTES + MAX_LINE_BYTES):
                return True
    return False


def is_signed_file(name: str) -> bool:
    return name == CHECKPOINT or bool(_LINES_FILE.fullmatch(name))


def forks_of(folder: Path | str) -> list[Path]:
    """The folders beside this one that start with the same line. One may be a mere copy, or broken."""
    folder = named(Path(folder))
    origin = _origin_of(folder)
    return [copy for copy in copies_in(folder.parent, origin) if not copy.samefile(folder)] if origin else []


def copies_in(parent: Path, origin: str) -> list[Path]:
    try:
        return sorted(child for child in parent.iterdir() if _origin_of(child) == origin)
    except OSError as error:
        raise BadInput(f"cannot read {parent}: {error.strerror}") from None


def _origin_of(folder: Path) -> str | None:
    try:
        with open_file(folder, file_name(0)) as file:
            return ORIGIN_PREFIX + line_hash(without_ending(file.readline(MAX_LINE_BYTES + 2))).hex()
    except LedgerError:
        return None


def named(folder: Path) -> Path:
    """With its own name last, and not `.` or `..`."""
    return folder.resolve() if folder.name in ("", "..") else folder


def kept_name(name: str, head: str) -> str:
    """For the side of a fork that was not gone on from. The name alone keeps writers out."""
    return f"{_KEPT_SIDE.sub('', name)}-fork-{head[:8]}"


def is_kept_side(folder: Path) -> bool:
    return bool(_KEPT_SIDE.search(named(folder).name))


def file_name(index: int) -> str:
    return f"{index:06}.jsonl"


def line_files(folder: Path) -> list[str]:
    try:
        names = sorted(p.name for p in folder.iterdir() if p.suffix == ".jsonl" and p.name[0] != ".")
    except OSError as error:
        raise BadInput(f"cannot read {folder}: {error.strerror}") from None
    for index, name in enumerate(names):
        if not _LINES_FILE.fullmatch(name):
            raise VerificationFailed(
                folder, ascii(name), None, "this file is no part of a ledger; move it out"
            )
        if name != file_name(index):
            raise VerificationFailed(folder, file_name(index), None, "the file is missing")
    return names


def witnessed_files(folder: Path) -> list[Path]:
    """Every cosigned checkpoint and Sigsum proof. No link is followed, since these get handed out."""
    kept = folder / WITNESSED
    try:
        files = sorted(kept.iterdir()) if kept.is_dir() and not kept.is_symlink() else []
        return [
            f for f in files if f.suffix in (COSIGNED, SIGSUM) and f.name[0] != "." and not f.is_symlink()
        ]
    except OSError as error:
        raise BadInput(f"cannot read {kept}: {error.strerror}") from None


def signed_files(folder: Path) -> Iterator[str]:
    """In the order to copy them: checkpoints first, so that the lines cover them even while a run goes on."""
    yield from (f"{WITNESSED}/{file.name}" for file in witnessed_files(folder))
    yield CHECKPOINT
    yield from line_files(folder)


@contextmanager
def open_file(folder: Path, name: str) -> Iterator[BinaryIO]:
    path = folder / name
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # Reading a pipe would never end.
            raise VerificationFailed(folder, name, None, "not a regular file")
        file = path.open("rb")
    except FileNotFoundError:
        raise VerificationFailed(folder, name, None, "the file is missing") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    with file:
        yield file


def read_checkpoint(folder: Path, name: str = CHECKPOINT) -> Checkpoint:
    with open_file(folder, name) as file:
        raw = file.read(MAX_CHECKPOINT_BYTES + 1)
    try:
        return Checkpoint.parse(raw)
    except BadInput as error:
        raise failure_at(folder, name, None, error) from None


def without_ending(raw: bytes) -> bytes:
    return raw[:-2] if raw.endswith(b"\r\n") else raw[:-1]


class LineBatches:
    """A file's whole lines from where it stands, endings kept, in batches of bounded size."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.rest = b""
        """What follows the last whole line: a half-written line, or the start of one that is too long."""

    def __iter__(self) -> Iterator[list[bytes]]:
        batch: list[bytes] = []
        size = 0
        while (raw := self._file.readline(MAX_LINE_BYTES + 2)).endswith(b"\n"):
            batch.append(raw)
            size += len(raw)
            if size >= _BATCH_BYTES or len(batch) >= _BATCH_LINES:
                yield batch
                batch, size = [], 0
        self.rest = raw
        if batch:
            yield batch

    def check_rest(self, *, is_last_file: bool) -> None:
        if len(self.rest) > MAX_LINE_BYTES + 1:
            raise BadInput(f"the line is over the limit of {MAX_LINE_BYTES:,} bytes")
        if self.rest and not is_last_file:
            raise BadInput("the line is cut short, and another file follows")


def read_line(folder: Path, place: Place) -> bytes:
    with open_file(folder, place.file) as file:
        file.seek(place.offset)
        line = without_ending(file.readline(MAX_LINE_BYTES + 2))
    if line_hash(line).hex() != place.hash:
        raise VerificationFailed(folder, place.file, place.line, "the line has changed since it was verified")
    return line


def read_event(folder: Path, place: Place) -> Event:
    """Fetches one verified event again."""
    if not (event := checked_event(read_line(folder, place))).has_data:
        raise VerificationFailed(folder, place.file, place.line, "its data is needed, and is withheld")
    return event


def stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    """Differs once a file is written or replaced. A program can set mtime back, but not ctime."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled_stamp(status: os.stat_result) -> tuple[int, ...] | None:
    """None while a second write could still fall in the same tick of the file system's clock."""
    tick_ns = 50_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
    return stamp(status) if time.time_ns() - status.st_ctime_ns > tick_ns else None
