"""A file as text, within a limit."""

import gzip
import io
import json
import zlib
from pathlib import Path

from ledger_core.errors import BadInput
from ledger_core.terminal import one_line

MOST_BYTES_IN_A_PROMPT = 20_000_000


def read_text(path: Path, limit: int, *, is_gzipped: bool = False) -> str:
    """UTF-8, or what a byte order mark names."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
        if is_unpacked := is_gzipped and len(raw) <= limit:
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{path}: is damaged, or is not a gzip file: {error}") from None
    except OSError as error:
        raise BadInput(f"cannot read {one_line(str(path))}: {error.strerror}") from None
    require_size(limit, len(raw), path, is_unpacked=is_unpacked)
    return decoded(raw, path)


def require_size(limit: int, size: int, source: Path | str, *, is_unpacked: bool = False) -> None:
    if size > limit:
        most = f"{limit:,} bytes" if limit % 10**6 else f"{limit // 10**6} MB"
        raise BadInput(f"{source}: is over the limit of {most}" + ", once it is unpacked" * is_unpacked)


def decoded(raw: bytes, path: Path) -> str:
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: is not UTF-8 text. Save the file as UTF-8.") from None
