"""Sigsum v1: a policy, a proof of logging (version 2), and a log's API. A message is an event's leaf hash."""

import re
import time
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from ledger_core.chain.cosignature import has_cosigned, time_of
from ledger_core.chain.folder import SIGSUM, WITNESSED, evidence_files
from ledger_core.chain.keys import SigningKey, VerifierKey, named_key, to_base64
from ledger_core.chain.merkle import Tree, is_included, leaf_hash
from ledger_core.chain.remote import NoAnswer, checked_url, request
from ledger_core.errors import BadInput, Refused

_HASH, _SIGNATURE, _NUMBER = "[0-9a-fA-F]{64}", "[0-9a-fA-F]{128}", "[0-9]{1,19}"
_COSIGNATURE = re.compile(f"cosignature=({_HASH}) ({_NUMBER}) ({_SIGNATURE})\n")
_HEAD = re.compile(
    f"size=({_NUMBER})\nroot_hash=({_HASH})\nsignature=({_SIGNATURE})\n(?:{_COSIGNATURE.pattern})*"
)
_PROOF = re.compile(
    f"version=2\nlog=({_HASH})\nleaf=({_HASH}) ({_SIGNATURE})\n\n((?:.+\n)+)"
    f"(?:\nleaf_index=({_NUMBER})\n((?:node_hash={_HASH}\n)+))?"
)
_LEAF = re.compile(f"leaf=({_HASH}) ({_SIGNATURE}) ({_HASH})\n")
_LEAF_CONTEXT = b"sigsum.org/v1/tree-leaf\0"
_POLL_S = 0.25
_READER_PATIENCE_S = 30


@dataclass(frozen=True, slots=True)
class Head:
    log: str
    """The hash of the log's key, in hex."""
    size: int
    root: bytes
    times: list[datetime]
    """When the policy's witnesses cosigned it."""


class Policy:
    """The logs and witnesses that someone trusts, in Sigsum's own file format."""

    def __init__(self, text: str) -> None:
        self.urls: dict[str, str | None] = {}
        """By the hash of each log's key."""
        self._keys: dict[str, VerifierKey] = {}
        self._witnesses: dict[str, str] = {}
        self._groups: dict[str, tuple[int, list[str]]] = {"none": (0, [])}
        self._quorum = ""
        for number, line in enumerate(text.split("\n"), 1):
            try:
                self._take(line.partition("#")[0].split())
            except BadInput as error:
                raise BadInput(f"line {number} of the Sigsum policy: {error}") from None
        if not (self.urls and self._quorum):
            raise BadInput("a Sigsum policy needs a `log` line and a `quorum` line")

    def _take(self, words: list[str]) -> None:
        known = {*self._witnesses.values(), *self._groups}
        match words:
            case ["log", key, *url] if len(url) < 2:
                self.urls[self._add_key(key)] = checked_url(url[0]) if url else None
            case ["witness", name, key, *url] if len(url) < 2 and name not in known:
                self._witnesses[self._add_key(key)] = name
            case ["group", name, least, *members] if name not in known:
                least = {"any": "1", "all": str(len(members))}.get(least, least)
                free = known.difference(["none"], *(taken for _, taken in self._groups.values()))
                if len(free.intersection(members)) < len(members):
                    raise BadInput("a member must be defined above, and be listed once in the whole policy")
                if least not in map(str, range(1, len(members) + 1)):
                    raise BadInput("a group's threshold is any, all, or from 1 to its number of members")
                self._groups[name] = int(least), members
            case ["quorum", name] if name in known and not self._quorum:
                self._quorum = name
            case [_, *_]:
                raise BadInput("expected a log, a new witness or group, or one quorum that is defined above")

    def _add_key(self, text: str) -> str:
        if not re.fullmatch(_HASH, text) or (hashed := _hash(bytes.fromhex(text)).hex()) in self._keys:
            raise BadInput("a key is 64 hex digits, and is listed once")
        self._keys[hashed] = named_key("sigsum", bytes.fromhex(text))
        return hashed

    def check_head(self, log: str, text: str) -> Head:
        """Raises Refused unless one of the logs signed it, and the quorum cosigned it."""
        if log not in self.urls:
            raise Refused(f"the policy has no log whose key's hash is {log}")
        if not (head := _HEAD.fullmatch(text)):
            raise Refused("the tree head is malformed")
        size, root = int(head[1]), bytes.fromhex(head[2])
        body = f"sigsum.org/v1/tree/{log}\n{size}\n{to_base64(root)}\n".encode()
        if not self._keys[log].signed(body, bytes.fromhex(head[3])):
            raise Refused("the tree head has no valid signature by the log")
        times = {
            self._witnesses[witness]: when
            for witness, seconds, signature in _COSIGNATURE.findall(text.lower())
            if witness in self._witnesses
            and has_cosigned(self._keys[witness], body, int(seconds), bytes.fromhex(signature))
            and (when := time_of(int(seconds)))
        }
        met = set(times)
        for name, (least, members) in self._groups.items():
            if len(met.intersection(members)) >= least:
                met.add(name)
        if self._quorum not in met:
            raise Refused("the tree head lacks the cosignatures that the policy's quorum needs")
        return Head(log, size, root, sorted(times.values()))


def checksum(event_hash: str) -> bytes:
    """All that a log shows of an event."""
    return _hash(bytes.fromhex(event_hash))


def kept_proofs(folder: Path) -> dict[int, list[str]]:
    """Each proof's name within the folder, by the seq that it starts with; -1 if it starts with none."""
    found: dict[int, list[str]] = {}
    for path in evidence_files(folder):
        if path.suffix == SIGSUM:
            seq = re.match("[0-9]+", path.name)
            found.setdefault(int(seq[0]) if seq else -1, []).append(f"{WITNESSED}/{path.name}")
    return found


def check_proof(proof: str, event_hash: str, author: VerifierKey, policy: Policy) -> Head:
    """Offline. Raises Refused unless `author` signed the event, and a log's cosigned head has that."""
    if not (parts := _parts(proof)):
        raise Refused("not a Sigsum proof of version 2")
    log, key_hash, signature, head_text, _, _ = parts
    if key_hash != _hash(author.public).hex():
        raise Refused("it was logged under another author key")
    if not author.signed(_LEAF_CONTEXT + checksum(event_hash), bytes.fromhex(signature)):
        raise Refused("the author's signature is not of this freeze")
    head = policy.check_head(log, head_text)
    if not speaks_of(proof, event_hash):
        raise Refused("the entry is not under the log's tree head")
    return head


def speaks_of(proof: str, event_hash: str) -> bool:
    """Whether the event is under the proof's own tree head. Checks no signature."""
    if not ((parts := _parts(proof)) and (head := _HEAD.fullmatch(parts[3]))):
        return False
    _, key_hash, signature, _, index, nodes = parts
    leaf = leaf_hash(checksum(event_hash) + bytes.fromhex(signature + key_hash))
    path = [bytes.fromhex(node) for node in re.findall(_HASH, nodes)]
    return is_included(leaf, int(index or 0), path, int(head[1]), bytes.fromhex(head[2]))


def _parts(proof: str) -> tuple[str, ...] | None:
    parts = _PROOF.fullmatch(proof.replace("\r\n", "\n").lower())
    return parts.groups("") if parts else None


def submit(
    event_hash: str, author: SigningKey, policy: Policy, log: str, token: str | None, deadline: float
) -> str:
    """Returns the checked proof. A log holds a leaf once, however often it is sent. Raises NoAnswer."""
    url, public = str(policy.urls[log]), author.verifier.public
    signature = author.sign(_LEAF_CONTEXT + checksum(event_hash))
    leaf = leaf_hash(checksum(event_hash) + signature + _hash(public)).hex()
    entry = f"message={event_hash}\nsignature={signature.hex()}\npublic_key={public.hex()}\n"
    start = f"version=2\nlog={log}\nleaf={_hash(public).hex()} {signature.hex()}\n\n"
    while True:
        status, _ = request(url, "add-leaf", deadline, entry, {"Sigsum-Token": token} if token else None)
        if status not in (200, 202):
            raise NoAnswer(f"it answered HTTP {status}" + ": see its rate limit" * (status in (403, 429)))
        try:
            proof = start + (head := _get(url, "get-tree-head", deadline))
            if (size := policy.check_head(log, head).size) > 1:
                proof += "\n" + request(url, f"get-inclusion-proof/{size}/{leaf}", deadline)[1]
            check_proof(proof, event_hash, author.verifier, policy)
            return proof
        except Refused:  # Until its next tree head is out.
            if time.monotonic() + 2 * _POLL_S > deadline:
                raise NoAnswer(
                    "it took the entry, but no tree head that the policy accepts holds it yet"
                ) from None
            time.sleep(_POLL_S)


def read_head(policy: Policy, log: str) -> Head:
    return policy.check_head(log, _read(policy, log, "get-tree-head"))


def entries(policy: Policy, head: Head, author: VerifierKey) -> set[bytes]:
    """The checksums that `author` signed. Reads every leaf, and raises Refused unless they give the root."""
    tree, found, key_hash = Tree(), set(), _hash(author.public)
    while tree.size < head.size:
        if not (leaves := _LEAF.findall(_read(policy, head.log, f"get-leaves/{tree.size}/{head.size}"))):
            raise NoAnswer(f"it sent no leaves from {tree.size:,} on")
        for fields in leaves:
            signed, signature, signer = map(bytes.fromhex, fields)
            tree.add(leaf_hash(signed + signature + signer))
            if signer == key_hash and author.signed(_LEAF_CONTEXT + signed, signature):
                found.add(signed)
    if tree.size and (tree.size, tree.root()) != (head.size, head.root):
        raise Refused("the leaves that it sent are not those under its signed tree head")
    return found


def _read(policy: Policy, log: str, path: str) -> str:
    if (url := policy.urls[log]) is None:
        raise NoAnswer("the policy gives no URL for it")
    return _get(url, path, time.monotonic() + _READER_PATIENCE_S)


def _get(url: str, path: str, deadline: float) -> str:
    status, reply = request(url, path, deadline)
    if status != 200:
        raise NoAnswer(f"it answered HTTP {status}")
    return reply


def _hash(raw: bytes) -> bytes:
    return sha256(raw).digest()
