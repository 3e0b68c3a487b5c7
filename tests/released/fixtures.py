"""format-1/ was written by release 219b0d1, and stands for what users have stored. Never write it again."""

import hashlib
import shutil
from pathlib import Path

from ledger_core.chain.keys import SigningKey
from ledger_core.store.home import HeldKeys, ledger_home
from ledger_core.store.sqlite import store_path

FORMAT_1 = Path(__file__).with_name("format-1")
AGENT = Path(__file__).with_name("agent")


def public_key_pair(role):
    """Anyone can work these out, so that a test can add to the fixtures and no secret is kept."""
    return SigningKey(role, hashlib.sha256(f"released fixture {role}".encode()).digest())


def restored(tmp_path, home, *, store=True):
    """The ledger as its author's machine held it: folder, keys and, unless it is lost, the store."""
    folder = shutil.copytree(FORMAT_1 / "lab", tmp_path / "events" / "lab")
    for role in ("owner", "writer", "auditor"):
        HeldKeys(home).keep(public_key_pair(role))
    if store:
        origin = (folder / "checkpoint").read_text(encoding="utf-8").split()[0]
        ledger_home(home, origin).mkdir(parents=True)
        shutil.copy(FORMAT_1 / "lines.db", store_path(home, origin, folder))
        shutil.copy(FORMAT_1 / "private.db", ledger_home(home, origin))
    return folder
