"""What a report's archive and a ZIP of ledgers share: their limits, and the same bytes at each writing."""

import io
import shutil
import zipfile
import zlib
from pathlib import Path

from ledger_core.errors import BadInput

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MEMBERS = 20_000
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)
"""What reading a damaged one raises."""


def add(packed: zipfile.ZipFile, name: str, content: bytes | str) -> None:
    packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # A bare ZipInfo has a fixed date.


def opened(archive: bytes) -> zipfile.ZipFile:
    # Counted before the directory is read, which takes memory for each entry.
    _require_few(archive.count(b"PK\1\2") // 2)
    packed = zipfile.ZipFile(io.BytesIO(archive))
    require_within_limits(packed)
    return packed


def require_within_limits(packed: zipfile.ZipFile) -> None:
    """`zipfile` inflates a block at a time, and stops at the size that a member declares."""
    _require_few(len(packed.infolist()))
    if (size := sum(member.file_size for member in packed.infolist())) > MAX_UNPACKED_BYTES:
        raise BadInput(f"ledgers of {size:,} bytes are over the limit of {MAX_UNPACKED_BYTES // 10**6:,} MB")


def extract(packed: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with packed.open(member) as source, path.open("xb") as target:
        shutil.copyfileobj(source, target)


def _require_few(members: int) -> None:
    if members > MAX_MEMBERS:
        raise BadInput(f"it is over the limit of {MAX_MEMBERS:,} files")
