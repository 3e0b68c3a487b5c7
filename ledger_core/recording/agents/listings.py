"""Which files a frozen digest is of. Their names are the user's text, so no ledger shows them."""

import json
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from ledger_core.chain.texts import sha256_hex
from ledger_core.store.paths import home, write_private

_MOST_NAMED = 5


@dataclass(frozen=True)
class Listing:
    files: dict[str, str]
    """Each one's digest, by its name."""
    subfolders: list[str] = field(default_factory=list)
    levels_up: int = 0
    """How far above the plan's folder the names start."""

    @property
    def digest(self) -> str:
        return sha256_hex("../" * self.levels_up + json.dumps(self.files, sort_keys=True))

    def note(self, digest: str) -> None:
        if noted(digest) != self:
            write_private(_place(digest), json.dumps(asdict(self)).encode())

    def changes_in(self, now: dict[str, str]) -> list[str]:
        found = [
            f"{name} {'is new' if name not in self.files else 'has changed' if name in now else 'is gone'}"
            for name in sorted(self.files | now)
            if self.files.get(name) != now.get(name)
        ]
        more = len(found) - _MOST_NAMED
        return found if more <= 0 else [*found[:_MOST_NAMED], f"{more:,} more differ"]


def noted(digest: str | None) -> Listing | None:
    with suppress(OSError, ValueError, TypeError):
        return Listing(**json.loads(_place(digest).read_bytes())) if digest else None
    return None


def sealed(digests: Iterable[str], secret: bytes | None) -> str | None:
    """The notes of these, for another machine that has the secret."""
    listings = {digest: asdict(listing) for digest in digests if (listing := noted(digest))}
    if not (listings and secret):
        return None
    return Fernet(urlsafe_b64encode(secret)).encrypt(zlib.compress(json.dumps(listings).encode())).decode()


def unsealed(token: str | None, secret: bytes | None) -> dict[str, Listing]:
    """By their digests."""
    with suppress(InvalidToken):
        if token and secret:
            listings = json.loads(zlib.decompress(Fernet(urlsafe_b64encode(secret)).decrypt(token)))
            return {digest: Listing(**each) for digest, each in listings.items()}
    return {}


def _place(digest: str) -> Path:
    # The digest comes from a ledger, so it may be any text.
    return home() / "listings" / sha256_hex(digest)
