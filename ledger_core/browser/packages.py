"""Fetches Pyodide and the wheels in `pins.txt`, with the user's own npm and pip, and keeps them."""

import hashlib
import shutil
import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger_core.errors import BadInput, LedgerError
from ledger_core.store.paths import cache_home, make_private_folder, write_whole
from ledger_core.subprocess import environment_for_others

_FOR_PYODIDE = (
    "--no-deps",
    "--only-binary=:all:",
    "--implementation=cp",
    "--python-version=3.14",
    "--platform=pyemscripten_2026_0_wasm32",
    "--platform=manylinux_2_28_x86_64",
)
_LAST_LINES = 5


def pinned() -> dict[str, str]:
    """Each file's SHA-256, by its name. Pyodide's comes first."""
    lines = (files("ledger_core.browser") / "pins.txt").read_text(encoding="utf-8").splitlines()
    return {name: digest for digest, name in (line.split() for line in lines if line[0] != "#")}


def name_and_version(file: str) -> tuple[str, str]:
    name, version, *_ = file.removesuffix(".tgz").split("-")
    return name, version


def fetched() -> dict[str, bytes]:
    """By name. A file in the cache is held to its pin too."""
    pins, cache = pinned(), cache_home() / "browser"
    found = _as_pinned(cache, pins)
    if missing := {name: digest for name, digest in pins.items() if name not in found}:
        make_private_folder(cache)
        with TemporaryDirectory(prefix="science-engine-") as scratch:
            _download([*missing], scratch, cache)
            found |= _as_pinned(Path(scratch), missing)
        for name in missing:
            if name not in found:
                raise LedgerError(f"your package index gave no {name} with the SHA-256 {pins[name]}")
            write_whole(cache / name, found[name])
    return {name: found[name] for name in pins}


def _as_pinned(folder: Path, pins: dict[str, str]) -> dict[str, bytes]:
    contents = {name: (folder / name).read_bytes() for name in pins if (folder / name).is_file()}
    return {name: raw for name, raw in contents.items() if hashlib.sha256(raw).hexdigest() == pins[name]}


def _download(names: list[str], into: str, cache: Path) -> None:
    for name in (name for name in names if name.endswith(".tgz")):
        if not (npm := shutil.which("npm")):
            raise BadInput(
                f"Pyodide comes from npm, which is not installed. Install it, or put {name} in {cache}"
            )
        package = "@".join(name_and_version(name))
        _run(
            [npm, "pack", package, "--ignore-scripts", "--pack-destination", into],
            f"npm could not fetch {name}",
        )
    if wheels := ["==".join(name_and_version(name)) for name in names if name.endswith(".whl")]:
        # An environment that uv has made has no pip of its own.
        outside = None if find_spec("pip") else shutil.which("pip3")
        pip = [outside] if outside else [sys.executable, "-P", "-m", "pip"]
        _run(
            [*pip, "download", *_FOR_PYODIDE, "--dest", into, *wheels],
            "pip could not fetch the browser's wheels",
        )


def _run(command: list[str], failure: str) -> None:
    done = subprocess.run(
        command, env=environment_for_others(), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise BadInput("\n".join([f"{failure}:", *done.stderr.strip().splitlines()[-_LAST_LINES:]]))
