"""Finding the store that belongs to a folder, and starting a new ledger."""

import re
from pathlib import Path
from typing import Any

from ledger_core.chain.checkpoint import ORIGIN_PREFIX, Checkpoint
from ledger_core.chain.folder import is_kept_side, is_ledger
from ledger_core.chain.keyring import OPENED, keys_after
from ledger_core.chain.line import FORMAT, sign_line
from ledger_core.chain.merkle import Tree
from ledger_core.errors import BadInput, Refused
from ledger_core.store.base import Store
from ledger_core.store.keys import HeldKeys, KeySet, new_keys
from ledger_core.store.mirror import Mirror
from ledger_core.store.moves import note_place, take_over_store
from ledger_core.store.paths import folder_home, home, ledger_home, note_move, store_url, write_private
from ledger_core.store.private_file import PrivateFile
from ledger_core.store.sqlite import SQLiteStore, store_path

_ORIGIN = "origin"


class StoreLocator:
    """One folder, and where this machine keeps its store. The settings are read once."""

    def __init__(self, folder: Path) -> None:
        self.mirror = Mirror(folder.resolve())
        self.root = home()
        self.url = store_url()
        self.keys = HeldKeys(self.root)
        self.notes = folder_home(self.root, folder)
        if self.root.is_relative_to(self.mirror.path):
            raise BadInput(
                f"SCIENCE_ENGINE_HOME holds private keys, so it cannot be inside the ledger {folder}"
            )

    def origin(self) -> str | None:
        """Of the ledger in the folder; or, if that is gone, of the one that the store holds for it."""
        if first := self.mirror.first_event():
            return ORIGIN_PREFIX + first.hash
        if self.url:
            from ledger_core.store.postgres import origin_named

            return origin_named(self.url, self.mirror.path.name)
        return self.last_origin()

    def last_origin(self) -> str | None:
        """Of the ledger that was last opened at this path, if its SQLite store is still here."""
        noted = None if self.url else self._noted_origin()
        return noted if noted and store_path(self.root, noted, self.mirror.path).exists() else None

    def require_not_kept(self) -> None:
        if is_kept_side(self.mirror.path):
            raise Refused(
                f"{self.mirror.path} is named as the kept side of a fork, which is read and never written. "
                "Write to the ledger that it was kept beside."
            )

    def locations(self) -> dict[str, str | None]:
        """Where to look for a backup. None stands for something that does not exist."""
        origin = self.origin()
        if origin is None:
            raise BadInput(f"no ledger at {self.mirror.path}")
        paths = {
            "store": store_path(self.root, origin, self.mirror.path),
            "private_texts": PrivateFile(self.root, origin).path,
            "keys": self.keys.folder,
        }
        found = {name: str(path) if path.exists() else None for name, path in paths.items()}
        if (logs := ledger_home(self.root, origin) / "inspect").exists():
            found["inspect_logs"] = str(logs)
        if self.url:
            from ledger_core.store.postgres import address

            found |= {"store": address(self.url), "private_texts": address(self.url)}
        return found

    def open_store(self, *, create: bool, headline: str | None, keys: KeySet | None = None) -> Store:
        """The caller holds the folder's lock. A new ledger gets these `keys`, which are held, or new ones."""
        origin = self.origin()
        if origin is None:
            if is_ledger(self.mirror.path):
                raise Refused(f"{self.mirror.path} has lost its first line, and no store here holds it")
            if not create:
                raise BadInput(f"no ledger at {self.mirror.path}")
            origin = self._create(headline, keys)
        if not self.url:
            take_over_store(self.root, origin, self.mirror)
            self.notes = folder_home(self.root, self.mirror.path)
        store = self.connect(origin)
        try:
            note_place(self.root, self.mirror.path)
            if self.url:
                self.claim_name(self.url, origin)
            elif origin != self._noted_origin():
                write_private(self.notes / _ORIGIN, origin.encode())
        except BaseException:
            store.close()
            raise
        return store

    def follow(self, moved_to: Path) -> None:
        """The folder has been moved while its store was open."""
        if folder_home(self.root, self.mirror.path) == self.notes:  # Or another process saw it first.
            note_move(self.root, self.mirror.path, moved_to)
        note_place(self.root, moved_to)
        self.mirror.path = moved_to

    def connect(self, origin: str) -> Store:
        if self.url is None:
            return SQLiteStore(self.root, origin, self.mirror.path)
        from ledger_core.store.postgres import PostgresStore

        return PostgresStore(self.url, self.root, origin)

    def _create(self, headline: str | None, held: KeySet | None) -> str:
        if any(is_ledger(child) for child in self.mirror.path.iterdir()):
            raise BadInput(f"{self.mirror.path} is a folder of ledgers: name a ledger's own folder inside it")
        if others := sorted(p.name for p in self.mirror.path.iterdir() if not p.name.startswith(".")):
            raise BadInput(f"a new ledger needs an empty folder, and {self.mirror.path} holds {others[0]!r}")
        keys = held or new_keys()
        data: dict[str, Any] = {
            "format": FORMAT,
            "keys": [{"key": key.verifier.text, "role": role} for role, key in keys.items()],
        }
        if headline is not None:
            data["headline"] = headline
        line, event = sign_line(keys["owner"], 0, None, OPENED, None, data)
        keys_after({}, event)
        origin = ORIGIN_PREFIX + event.hash
        for key in () if held else keys.values():
            self.keys.keep(key)
        store = self.connect(origin)
        try:
            store.save(
                0, [line], Checkpoint.sign(keys["owner"], origin, Tree(1, [bytes.fromhex(event.hash)]))
            )
        finally:
            store.close()
        if self.url:
            from ledger_core.store.postgres import claim_name

            # Of machines that start one ledger at the same moment, one wins and the rest join it.
            return claim_name(self.url, self.mirror.path.name, origin)
        return origin

    def claim_name(self, url: str, origin: str) -> None:
        from ledger_core.store.postgres import claim_name

        name = self.mirror.path.name
        if (holder := claim_name(url, name, origin)) != origin:
            raise Refused(
                f"the PostgreSQL store already holds another ledger named {name!r} ({holder}). "
                f"Rename {self.mirror.path} to keep both, or move it away to join the stored one."
            )

    def _noted_origin(self) -> str | None:
        try:
            noted = (self.notes / _ORIGIN).read_text("ascii", "replace")
        except FileNotFoundError:
            return None
        return noted if re.fullmatch(f"{ORIGIN_PREFIX}[0-9a-f]{{64}}", noted) else None
