"""All that is used of `cryptography` to sign and verify. In a browser, `browser/stand_ins/` replaces it."""

from collections.abc import Callable
from functools import partial

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from ledger_core.errors import BadInput


def ed25519(public: bytes) -> Callable[[bytes, bytes], bool]:
    """Says of a message and a signature whether this key made it."""
    return partial(_verifies, Ed25519PublicKey.from_public_bytes(public))


def ml_dsa_44(public: bytes) -> Callable[[bytes, bytes], bool]:
    try:
        return partial(_verifies, MLDSA44PublicKey.from_public_bytes(public))
    except UnsupportedAlgorithm:
        raise BadInput("it is an ML-DSA-44 key, which this build of `cryptography` cannot verify") from None


def private_key(seed: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(seed)


def _verifies(key: Ed25519PublicKey | MLDSA44PublicKey, message: bytes, signature: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True
