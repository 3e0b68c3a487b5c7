"""A Sigsum policy, and checking tree heads and proofs against it. Asks no server."""

import re
from dataclasses import dataclass
from datetime import datetime

from ledger_core.chain.cosignature import has_cosigned, time_of
from ledger_core.chain.keys import VerifierKey, named_key, to_base64
from ledger_core.chain.sigsum import (
    COSIGNATURE,
    HASH,
    HEAD,
    LEAF_CONTEXT,
    checksum,
    hash_of,
    proof_parts,
    speaks_of,
)
from ledger_core.errors import BadInput, Refused
from ledger_core.witness.remote import checked_url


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
        if not re.fullmatch(HASH, text) or (hashed := hash_of(bytes.fromhex(text)).hex()) in self._keys:
            raise BadInput("a key is 64 hex digits, and is listed once")
        self._keys[hashed] = named_key("sigsum", bytes.fromhex(text))
        return hashed

    def check_head(self, log: str, text: str) -> Head:
        """Raises Refused unless one of the logs signed it, and the quorum cosigned it."""
        if log not in self.urls:
            raise Refused(f"the policy has no log whose key's hash is {log}")
        if not (head := HEAD.fullmatch(text)):
            raise Refused("the tree head is malformed")
        size, root = int(head[1]), bytes.fromhex(head[2])
        body = f"sigsum.org/v1/tree/{log}\n{size}\n{to_base64(root)}\n".encode()
        if not self._keys[log].signed(body, bytes.fromhex(head[3])):
            raise Refused("the tree head has no valid signature by the log")
        times = {
            self._witnesses[witness]: when
            for witness, seconds, signature in COSIGNATURE.findall(text.lower())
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


def check_proof(proof: str, event_hash: str, author: VerifierKey, policy: Policy) -> Head:
    """Offline. Raises Refused unless `author` signed the event, and a log's cosigned head has that."""
    if not (parts := proof_parts(proof)):
        raise Refused("not a Sigsum proof of version 2")
    log, key_hash, signature, head_text, _, _ = parts
    if key_hash != hash_of(author.public).hex():
        raise Refused("it was logged under another author key")
    if not author.signed(LEAF_CONTEXT + checksum(event_hash), bytes.fromhex(signature)):
        raise Refused("the author's signature is not of this freeze")
    head = policy.check_head(log, head_text)
    if not speaks_of(proof, event_hash):
        raise Refused("the entry is not under the log's tree head")
    return head
