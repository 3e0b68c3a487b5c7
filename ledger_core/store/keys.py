"""The private keys on this machine, one file each, and any that SCIENCE_ENGINE_KEY holds."""

import hmac
from collections.abc import Mapping
from pathlib import Path

from ledger_core.chain.event import Role
from ledger_core.chain.keyring import ROLES, Keyring
from ledger_core.chain.keys import SigningKey, verifier_key
from ledger_core.errors import BadInput, Refused
from ledger_core.store.exported_keys import keys_given
from ledger_core.store.paths import write_private
from ledger_core.subprocess import KEY_VARIABLE

KeySet = Mapping[Role, SigningKey]
"""One in each role."""


def new_keys() -> KeySet:
    return {role: SigningKey.generate(role) for role in ROLES}


def secret_of(key: SigningKey, purpose: str) -> bytes:
    """Follows from a private key, so it outlives any store."""
    return hmac.digest(key.secret().encode(), f"science-engine/{purpose}".encode(), "sha256")


class HeldKeys:
    def __init__(self, root: Path) -> None:
        self.folder = root / "keys"
        self._loaded = keys_given()

    def keep(self, key: SigningKey) -> str:
        write_private(self._path(key.verifier.text), key.secret().encode() + b"\n")
        return key.verifier.text

    def find(self, key: str) -> SigningKey | None:
        if key not in self._loaded:
            path = self._path(key)
            try:
                found = SigningKey.from_secret(path.read_text("utf-8-sig").strip())
            except (FileNotFoundError, NotADirectoryError):
                return None
            except (BadInput, UnicodeDecodeError):
                raise BadInput(f"{path} is damaged: it is not a private key") from None
            if found.verifier.text != key:
                raise BadInput(f"{path} does not hold the private key of {key}")
            self._loaded[key] = found
        return self._loaded[key]

    def secret(self, key: str, purpose: str) -> bytes | None:
        """None if that key is not here."""
        return secret_of(found, purpose) if (found := self.find(key)) else None

    def current(self, keys: Keyring, role: Role) -> SigningKey | None:
        """The newest of a ledger's keys in this role that is held here and not retired."""
        for record in reversed(keys.values()):
            if record.role == role and record.retired is None and (key := self.find(record.key)):
                return key
        return None

    def one_in_each_role(self, keys: Keyring) -> KeySet | None:
        found = {role: key for role in ROLES if (key := self.current(keys, role))}
        return found if len(found) == len(ROLES) else None

    def require(self, keys: Keyring, role: Role, ledger: Path) -> SigningKey:
        if key := self.current(keys, role):
            return key
        raise Refused(
            f"this step needs a current {role} key of {ledger}, and {self.folder} has none. "
            f"Set {KEY_VARIABLE} to the line that `science-engine key export` prints where its keys are. "
            "Or write to a ledger of your own, or run `science-engine key new` and have the owner run "
            f"`science-engine key add KEY --role {role}`."
        )

    def _path(self, key: str) -> Path:
        verifier = verifier_key(key)
        return self.folder / f"{verifier.id.hex()}-{verifier.public[:12].hex()}.key"
