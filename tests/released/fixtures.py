"""format-1/ and format-2/ were written by releases, and stand for what users have stored. Never edit them."""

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
AGENT = Path(__file__).with_name("agent")


def public_key_pair(role):
    """Anyone can work these out, so that a test can add to the fixtures and no secret is kept."""
    return SigningKey(role, hashlib.sha256(f"released fixture {role}".encode()).digest())


def readings():
    """What release cf55275 printed in format-2/, by who ran the command and then by its words."""
    return json.loads(gzip.decompress((FORMAT_2 / "readings.json.gz").read_bytes()))


def restored(tmp_path, home, *, store=True):
    """The ledger as its author's machine held it: folder, keys and, unless it is lost, the store."""
    folder = _with_keys(FORMAT_1 / "lab", tmp_path, home)
    if store:
        for name, place in _store_files(folder, home).items():
            shutil.copy(FORMAT_1 / name, place)
    return folder


def restored_2(name, tmp_path, home):
    """The same, for a ledger of format-2/."""
    folder = _with_keys(FORMAT_2 / "events" / name, tmp_path, home)
    places = _store_files(folder, home)
    for kept in (FORMAT_2 / "stores" / name).iterdir():
        places[kept.stem].write_bytes(gzip.decompress(kept.read_bytes()))
    return folder


def _with_keys(ledger, tmp_path, home):
    for role in ("owner", "writer", "auditor"):
        HeldKeys(home).keep(public_key_pair(role))
    return shutil.copytree(ledger, tmp_path / "events" / ledger.name)


def _store_files(folder, home):
    origin = (folder / "checkpoint").read_text(encoding="utf-8").split()[0]
    ledger_home(home, origin).mkdir(parents=True)
    return {
        "lines.db": store_path(home, origin, folder),
        "private.db": ledger_home(home, origin) / "private.db",
    }
