"""C2SP tlog-cosignature: a witness's Ed25519 signature over a time and a checkpoint's body."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.keys import VerifierKey, named_key, verifier_key
from ledger_core.errors import BadInput

_COSIGNING = b"\x04"
_LAST_SECOND = 253_402_300_799  # Of the year 9999.


@dataclass(frozen=True, slots=True)
class Cosignature:
    witness: str
    """A name, which anyone can choose."""
    size: int
    time: datetime
    is_checked: bool
    """Whether it verifies under a key that the reader named. If not, it is no evidence."""
    key: str | None = None
    """That key, as `witness_key` writes it."""


def witness_key(text: str) -> VerifierKey:
    """Takes a cosigning key (type 0x04) or the plain note key (0x01), and gives the first."""
    text = text.strip()
    try:
        is_cosigning = text.split("+", 2)[-1].startswith("B")  # As 0x04 starts in base64.
        key = verifier_key(text, _COSIGNING) if is_cosigning else verifier_key(text)
    except BadInput as error:
        raise BadInput(f"not a witness's key: {error}") from None
    return named_key(key.name, key.public, _COSIGNING)


def cosignatures(checkpoint: Checkpoint, keys: Sequence[VerifierKey]) -> list[Cosignature]:
    found = []
    for name, raw in checkpoint.signatures:
        key_id, seconds, signature = raw[:4], int.from_bytes(raw[4:12]), raw[12:]
        if len(signature) == 64 and (time := time_of(seconds)):
            named = (key for key in keys if (key.name, key.id) == (name, key_id))
            key = next(
                (key.text for key in named if has_cosigned(key, checkpoint.body, seconds, signature)), None
            )
            found.append(Cosignature(name, checkpoint.size, time, key is not None, key))
    return found


def has_cosigned(key: VerifierKey, body: bytes, seconds: int, signature: bytes) -> bool:
    return key.signed(b"cosignature/v1\ntime %d\n%b" % (seconds, body), signature)


def time_of(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds) if seconds <= _LAST_SECOND else None
