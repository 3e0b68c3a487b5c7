"""A ledger's witnesses: who they are, the one key that they know it by, and asking them."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import BaseModel

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import witness_key
from ledger_core.chain.folder import COSIGNED
from ledger_core.chain.keyring import CHECKPOINT_KEY_ADDED, checkpoint_key
from ledger_core.chain.keys import SigningKey, verifier_key
from ledger_core.errors import BadInput
from ledger_core.store.paths import ledger_home, write_private
from ledger_core.store.writer import Writer
from ledger_core.witness.remote import PATIENCE_S, NoAnswer, checked_url
from ledger_core.witness.tlog import Inconsistent, cosign

_SUBJECT = "witnesses"

_log = logging.getLogger(__name__)


class _Settings(BaseModel):
    """Private: on this machine and, for the other workers, in a shared store."""

    urls: dict[str, str] = {}
    """By each witness's key."""
    secret: str | None = None
    """The checkpoint key."""


class Witnesses:
    def __init__(self, writer: Writer[Any]) -> None:
        """The writer's lock is never held while a witness is asked."""
        self._writer, self._locator, self._replica = writer, writer.locator, writer.replica
        self.origin = writer.replica.store.origin
        self._path = ledger_home(writer.locator.root, self.origin) / "witnesses.json"

    def ledger_key(self) -> str | None:
        """What a witness knows the ledger by. One that was sealed with no such key has its last signer's."""
        chain = self._replica.chain
        return checkpoint_key(chain.keys) or (chain.last_signer if chain.sealed else None)

    def configured(self) -> list[str]:
        return list(self._settings().urls)

    def add(self, witness: str, url: str) -> None:
        """The first one needs an owner's key, since it gives the ledger its checkpoint key."""
        with self._writer.guarded():
            self._writer.publish()
            settings = self._settings()
            settings.urls[witness_key(witness).text] = checked_url(url)
            if self.ledger_key() is None:
                self._writer.signer("owner")
                key = SigningKey.generate(self.origin)
                self._writer.append(CHECKPOINT_KEY_ADDED, None, {"key": self._locator.keys.keep(key)})
            if (public := checkpoint_key(self._replica.chain.keys)) and (
                held := self._locator.keys.find(public)
            ):
                settings.secret = held.secret()
            self._save(settings)

    def remove(self, witness: str) -> None:
        settings = self._settings()
        if settings.urls.pop(witness_key(witness).text, None) is None:
            raise BadInput("that is not one of the ledger's witnesses; `witness list` shows them")
        self._save(settings)

    def ask(self) -> list[str]:
        """Has the current checkpoint cosigned and kept. Returns the keys of the witnesses that cosigned."""
        settings = self._settings()
        if not settings.urls or not (current := self._to_cosign(settings)):
            return []
        deadline = time.monotonic() + PATIENCE_S
        with ThreadPoolExecutor(len(settings.urls)) as pool:
            asked = {key: pool.submit(self._ask, key, settings, *current, deadline) for key in settings.urls}
        return [key for key, cosigned in asked.items() if cosigned.result()]

    def _ask(
        self, key: str, settings: _Settings, checkpoint: Checkpoint, leaves: list[bytes], deadline: float
    ) -> bool:
        witness, folder = witness_key(key), self._locator.mirror.path
        try:
            line = cosign(witness, settings.urls[key], checkpoint, leaves, deadline)
        except Inconsistent as refusal:
            # Another worker may have shown it more events meanwhile, which is no fork.
            if (later := self._to_cosign(settings)) and checkpoint.size < refusal.size <= later[0].size:
                return self._ask(key, settings, *later, deadline)
            _log.error(
                f"FORK: the witness {witness.name} REFUSED to cosign {folder}: {refusal}. This copy has "
                "forked, or is out of date. Go on from the copy that the witness saw: it cosigns no other."
            )
            return False
        except NoAnswer as fault:
            _log.warning(
                f"The witness {witness.name} did not cosign {folder}: {fault}. `witness ask` tries again."
            )
            return False
        self._writer.keep_witnessed(checkpoint.size - 1, leaves[-1].hex(), COSIGNED, checkpoint.text + line)
        return True

    def _to_cosign(self, settings: _Settings) -> tuple[Checkpoint, list[bytes]] | None:
        mirror = self._locator.mirror
        with self._writer.guarded():
            self._writer.publish()
            checkpoint, key = mirror.checkpoint(), self.ledger_key()
            if not (checkpoint and key):
                _log.warning(
                    "No witness was asked: %s has no checkpoint key. Run `witness add`.", mirror.path
                )
                return None
            if not checkpoint.is_signed_by(verifier_key(key)):
                shared = SigningKey.from_secret(settings.secret) if settings.secret else None
                if not (
                    held := shared if shared and shared.verifier.text == key else self._locator.keys.find(key)
                ):
                    _log.warning("No witness was asked: %s lacks the key %s.", self._locator.keys.folder, key)
                    return None
                checkpoint = checkpoint.also_signed(held)
            leaves = list(mirror.leaves())
        return checkpoint, leaves[: checkpoint.size]

    def _settings(self) -> _Settings:
        with self._writer.guarded():
            shared = self._replica.store.notes(_SUBJECT) if self._locator.url else []
            saved = shared[-1] if shared else self._path.read_bytes() if self._path.exists() else b"{}"
        try:
            return _Settings.model_validate_json(saved)
        except ValueError:
            raise BadInput(
                f"the list of witnesses in {'the store' if shared else self._path} is damaged"
            ) from None

    def _save(self, settings: _Settings) -> None:
        with self._writer.guarded():
            write_private(self._path, saved := settings.model_dump_json(indent=2).encode())
            if self._locator.url:
                self._replica.store.add_note(_SUBJECT, saved)
