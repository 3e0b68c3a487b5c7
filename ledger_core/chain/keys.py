"""Ed25519 keys, written as C2SP signed-note keys: `name+keyid+base64(0x01 ‖ key)`."""

import binascii
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from ledger_core.chain import signatures
from ledger_core.errors import BadInput

ML_DSA_44 = b"\x06"
"""Only for witnesses."""
_ED25519 = b"\x01"
_PRIVATE = "PRIVATE+KEY+"
_MAX_NAME = 128
_FIELD = 2**255 - 19
_GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
_ORDER_8_Y = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
_SMALL_ORDER_Y = frozenset({0, 1, _FIELD - 1, _ORDER_8_Y, _FIELD - _ORDER_8_Y})


def to_base64(raw: bytes) -> str:
    return binascii.b2a_base64(raw, newline=False).decode()


def from_base64(text: object, what: str, length: int | None = None) -> bytes:
    """Takes only the one canonical spelling, so that no second encoding is also valid."""
    if isinstance(text, str):
        with suppress(ValueError):
            raw = binascii.a2b_base64(text)
            if to_base64(raw) == text and length in (None, len(raw)):
                return raw
    size = f" of {length} bytes" if length else ""
    raise BadInput(f"{what} is not canonical base64{size}")


@dataclass(frozen=True, slots=True)
class VerifierKey:
    text: str
    name: str
    id: bytes
    public: bytes
    _verifies: Callable[[bytes, bytes], bool] = field(repr=False, compare=False)

    def signed(self, message: bytes, signature: bytes) -> bool:
        return self._verifies(message, signature)


@lru_cache(maxsize=1024)
def verifier_key(text: str, kind: bytes = _ED25519) -> VerifierKey:
    """Raises BadInput for a malformed or weak key. Never echoes it: it may be a private one."""
    if text.startswith(_PRIVATE):
        raise BadInput("that is a private key; give its verifier key, and keep this one secret")
    parts = text.split("+", 2)
    if len(parts) != 3:
        raise BadInput("a verifier key has the form name+keyid+base64")
    name, key_id, encoded = parts
    _check_name(name)
    raw = from_base64(encoded, "the verifier key's last part", 1313 if kind == ML_DSA_44 else 33)
    if raw[:1] != kind:
        raise BadInput("the verifier key is not an Ed25519 key")
    if key_id != _key_id(name, raw).hex():
        raise BadInput("the verifier key's id does not match its name and public key")
    load = signatures.ml_dsa_44 if kind == ML_DSA_44 else _ed25519
    return VerifierKey(text, name, bytes.fromhex(key_id), raw[1:], load(raw[1:]))


def _ed25519(public: bytes) -> Callable[[bytes, bytes], bool]:
    """Libraries differ on unusual points and on a large S, so those are refused before any is asked."""
    if _is_weak(public):
        raise BadInput("the key is of small order or not canonically encoded: anyone could sign for it")
    verifies = signatures.ed25519(public)

    def strictly(message: bytes, signature: bytes) -> bool:
        r, s = signature[:32], int.from_bytes(signature[32:], "little")
        return len(signature) == 64 and s < _GROUP_ORDER and not _is_weak(r) and verifies(message, signature)

    return strictly


def _is_weak(point: bytes) -> bool:
    y = int.from_bytes(point, "little") % 2**255
    return y >= _FIELD or y in _SMALL_ORDER_Y


def named_key(name: str, public: bytes, kind: bytes = _ED25519) -> VerifierKey:
    return verifier_key(f"{name}+{_key_id(name, kind + public).hex()}+{to_base64(kind + public)}", kind)


class SigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        _check_name(name)
        self._key = signatures.private_key(seed)
        self.verifier = named_key(name, self._key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, name: str) -> "SigningKey":
        return cls(name, os.urandom(32))

    @classmethod
    def from_secret(cls, secret: str) -> "SigningKey":
        parts = secret.removeprefix(_PRIVATE).split("+", 2)
        if not secret.startswith(_PRIVATE) or len(parts) != 3:
            raise BadInput("not a private key")
        return cls(parts[0], from_base64(parts[2], "the private key", 33)[1:])

    def secret(self) -> str:
        seed = to_base64(_ED25519 + self._key.private_bytes_raw())
        return f"{_PRIVATE}{self.verifier.name}+{self.verifier.id.hex()}+{seed}"

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


def _check_name(name: str) -> None:
    if not (0 < len(name) <= _MAX_NAME and name.isprintable()) or " " in name or "+" in name:
        raise BadInput(f"a key's name is 1 to {_MAX_NAME} printable characters, with no space and no +")


def _key_id(name: str, raw: bytes) -> bytes:
    return hashlib.sha256(name.encode() + b"\n" + raw).digest()[:4]
