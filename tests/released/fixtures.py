"""The folders format-*/ were written by releases, and stand for what users have stored. Never edit them."""

import ast
import gzip
import hashlib
import json
import shutil
from pathlib import Path

from ledger_core.chain.keys import SigningKey
from ledger_core.store.keys import HeldKeys
from ledger_core.store.paths import ledger_home
from ledger_core.store.sqlite import store_path

FORMAT_1 = Path(__file__).with_name("format-1")
FORMAT_2 = Path(__file__).with_name("format-2")
FORMAT_3 = Path(__file__).with_name("format-3")
PINS = Path(__file__).with_name("pins-0.3.0.json")
ROOT = Path(__file__).parents[2]
AGENT = Path(__file__).with_name("agent")


def public_key_pair(role):
    """Anyone can work these out, so that a test can add to the fixtures and no secret is kept."""
    return SigningKey(role, hashlib.sha256(f"released fixture {role}".encode()).digest())


def digest_of(path):
    """Of a folder's files and their names, of a module less its docstrings, or of any other file."""
    if path.is_dir():
        digest = hashlib.sha256()
        for name in sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()):
            digest.update(f"{name}\n".encode() + hashlib.sha256((path / name).read_bytes()).digest())
        return digest.hexdigest()
    return hashlib.sha256(_code_in(path).encode() if path.suffix == ".py" else path.read_bytes()).hexdigest()


def _code_in(module):
    lines = (source := module.read_text(encoding="utf-8")).split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
            lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
    return "\n".join(filter(None, lines))


def readings(folder=FORMAT_2):
    """What its release printed in the folder, by who ran the command and then by its words."""
    return json.loads(gzip.decompress((folder / "readings.json.gz").read_bytes()))


def restored(tmp_path, home, *, store=True):
    """The ledger as its author's machine held it: folder, keys and, unless it is lost, the store."""
    folder = _with_keys(FORMAT_1 / "lab", tmp_path, home)
    if store:
        for name, place in store_files(folder, home).items():
            shutil.copy(FORMAT_1 / name, place)
    return folder


def restored_2(name, tmp_path, home, release=FORMAT_2):
    """The same, for a ledger of format-2/ or of a later release's folder."""
    folder = _with_keys(release / "events" / name, tmp_path, home)
    places = store_files(folder, home)
    for kept in (release / "stores" / name).iterdir():
        places[kept.stem].write_bytes(gzip.decompress(kept.read_bytes()))
    return folder


def _with_keys(ledger, tmp_path, home):
    for role in ("owner", "writer", "auditor"):
        HeldKeys(home).keep(public_key_pair(role))
    return shutil.copytree(ledger, tmp_path / "events" / ledger.name)


def store_files(folder, home):
    origin = (folder / "checkpoint").read_text(encoding="utf-8").split()[0]
    ledger_home(home, origin).mkdir(parents=True, exist_ok=True)
    return {
        "lines.db": store_path(home, origin, folder),
        "private.db": ledger_home(home, origin) / "private.db",
    }
