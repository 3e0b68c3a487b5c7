"""Where this machine keeps keys, stores and locks, outside any checkout, and how such files are written."""

import hashlib
import os
from pathlib import Path

from ledger_core.chain.checkpoint import ORIGIN_PREFIX
from ledger_core.errors import BadInput
from ledger_core.store.failures import naming


def home() -> Path:
    if chosen := os.environ.get("SCIENCE_ENGINE_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_config_path

    return user_config_path("science-engine", appauthor=False)


def cache_home() -> Path:
    """For what only saves time."""
    from platformdirs import user_cache_path

    if os.environ.get("SCIENCE_ENGINE_HOME"):
        return home() / "cache"
    return user_cache_path("science-engine", appauthor=False).resolve()


def store_url() -> str | None:
    url = os.environ.get("SCIENCE_ENGINE_STORE", "").strip()
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise BadInput("SCIENCE_ENGINE_STORE must be a postgresql:// URL, or unset for SQLite")
    return url or None


def ledger_home(root: Path, origin: str) -> Path:
    """Named after the ledger and not its folder, so that it is found again after a move."""
    return root / "stores" / origin.removeprefix(ORIGIN_PREFIX)[:32]


def folder_id(root: Path, folder: Path) -> str:
    """Tells two copies of one ledger apart. It comes of a copy's first path, and goes with it on a move."""
    note = _note_of_id(root, folder)
    try:
        return note.read_text()
    except (FileNotFoundError, NotADirectoryError):
        return note.name


def note_move(root: Path, old: Path, new: Path) -> None:
    """Whatever comes to the old path later is another copy."""
    write_private(_note_of_id(root, new), folder_id(root, old).encode())
    write_private(_note_of_id(root, old), os.urandom(8).hex().encode())


def _note_of_id(root: Path, folder: Path) -> Path:
    return root / "moves" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]


def folder_home(root: Path, folder: Path) -> Path:
    """For what belongs to one copy: its locks, and notes that save time."""
    return root / "folders" / folder_id(root, folder)


def make_private_folder(path: Path) -> None:
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


def make_private_file(path: Path) -> None:
    # Closing any descriptor of an open SQLite file would drop this process's locks on it.
    if not path.exists():
        make_private_folder(path.parent)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        sync_folder(path.parent)


def write_private(path: Path, content: bytes) -> None:
    """Readable by its owner alone."""
    make_private_folder(path.parent)
    write_whole(path, content, 0o600)


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Durable, and all or nothing."""
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with (
            naming(path),
            open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
        ):
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
