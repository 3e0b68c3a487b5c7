"""Sigsum v1's texts: a tree head, and a proof of logging (version 2). A message is an event's leaf hash."""

import re
from hashlib import sha256
from pathlib import Path

from ledger_core.chain.folder import SIGSUM, WITNESSED, witnessed_files
from ledger_core.chain.merkle import is_included, leaf_hash

HASH, SIGNATURE, _NUMBER = "[0-9a-fA-F]{64}", "[0-9a-fA-F]{128}", "[0-9]{1,19}"
COSIGNATURE = re.compile(f"cosignature=({HASH}) ({_NUMBER}) ({SIGNATURE})\n")
HEAD = re.compile(
    f"size=({_NUMBER})\nroot_hash=({HASH})\nsignature=({SIGNATURE})\n(?:{COSIGNATURE.pattern})*"
)
LEAF_CONTEXT = b"sigsum.org/v1/tree-leaf\0"
_PROOF = re.compile(
    f"version=2\nlog=({HASH})\nleaf=({HASH}) ({SIGNATURE})\n\n((?:.+\n)+)"
    f"(?:\nleaf_index=({_NUMBER})\n((?:node_hash={HASH}\n)+))?"
)


def hash_of(raw: bytes) -> bytes:
    return sha256(raw).digest()


def checksum(event_hash: str) -> bytes:
    """All that a log shows of an event."""
    return hash_of(bytes.fromhex(event_hash))


def kept_proofs(folder: Path) -> dict[int, list[str]]:
    """Each proof's name within the folder, by the seq that it starts with; -1 if it starts with none."""
    found: dict[int, list[str]] = {}
    for path in witnessed_files(folder):
        if path.suffix == SIGSUM:
            seq = re.match("[0-9]+", path.name)
            found.setdefault(int(seq[0]) if seq else -1, []).append(f"{WITNESSED}/{path.name}")
    return found


def speaks_of(proof: str, event_hash: str) -> bool:
    """Whether the event is under the proof's own tree head. Checks no signature."""
    if not ((parts := proof_parts(proof)) and (head := HEAD.fullmatch(parts[3]))):
        return False
    _, key_hash, signature, _, index, nodes = parts
    leaf = leaf_hash(checksum(event_hash) + bytes.fromhex(signature + key_hash))
    path = [bytes.fromhex(node) for node in re.findall(HASH, nodes)]
    return is_included(leaf, int(index or 0), path, int(head[1]), bytes.fromhex(head[2]))


def proof_parts(proof: str) -> tuple[str, ...] | None:
    """The log, the author's key hash and signature, the tree head, the leaf's index and its path."""
    parts = _PROOF.fullmatch(proof.replace("\r\n", "\n").lower())
    return parts.groups("") if parts else None
