"""The one fold that both appending and verifying run. No I/O, no clock."""

from dataclasses import astuple
from typing import Generic, TypeVar

import orjson

from ledger_core.chain.checkpoint import ORIGIN_PREFIX, Checkpoint
from ledger_core.chain.event import Event, Role, Rules
from ledger_core.chain.keyring import (
    OPENED,
    OWN_PREFIXES,
    SEALED,
    KeyRecord,
    Keyring,
    check_authority,
    keys_after,
)
from ledger_core.chain.merkle import Tree
from ledger_core.errors import Refused

R = TypeVar("R", bound=Rules)


class Chain(Generic[R]):
    """What the lines so far add up to. Their signatures are checked before they come here."""

    def __init__(self, rules: R) -> None:
        self.rules = rules
        self.tree = Tree()
        self.keys: Keyring = {}
        self.head: str | None = None
        self.origin = ""
        self.owner = ""
        self.last_signer = ""
        self.sealed = False

    @property
    def size(self) -> int:
        return self.tree.size

    def role(self, event_type: str) -> Role:
        return "owner" if event_type.startswith(OWN_PREFIXES) else self.rules.role(event_type)

    def check(self, event: Event, prev: str | None) -> None:
        """Raises Refused unless `event` may come next. Changes nothing."""
        if event.seq != self.tree.size:
            raise Refused(
                f"expected event {self.size} and found event {event.seq}: "
                "a line was dropped, doubled or moved"
            )
        if prev != self.head:
            raise Refused("broken link: prev is not the hash of the line before")
        if self.sealed:
            raise Refused("the ledger was sealed before this event")
        if event.seq:
            check_authority(self.keys, event.signer)
        elif event.type != OPENED and not event.type.startswith("ledger.opened/"):
            raise Refused(f"event 0 must be {OPENED}")
        if event.type.startswith(OWN_PREFIXES):
            keys_after(self.keys, event)
        else:
            check_authority(self.keys, event.signer, self.rules.role(event.type))
            self.rules.check(event)

    def apply(self, event: Event) -> None:
        if event.type.startswith(OWN_PREFIXES):
            self.keys = keys_after(self.keys, event)
            self.sealed = event.type == SEALED
            if event.seq == 0:
                self.origin, self.owner = ORIGIN_PREFIX + event.hash, event.signer
        else:
            self.rules.apply(event)
        self.tree.add(bytes.fromhex(event.hash))
        self.head, self.last_signer = event.hash, event.signer

    def check_checkpoint(self, checkpoint: Checkpoint) -> None:
        """For a checkpoint of exactly the lines so far."""
        checkpoint.check(self.origin, self.tree, self.last_signer)

    def snapshot(self) -> bytes:
        peaks = [peak.hex() for peak in self.tree.peaks]
        keys = [astuple(record) for record in self.keys.values()]
        own = [self.size, peaks, keys, self.head, self.origin, self.owner, self.last_signer, self.sealed]
        return orjson.dumps(own) + b"\n" + self.rules.snapshot()

    def restore(self, snapshot: bytes) -> None:
        """Raises ValueError if the snapshot is not one that this release writes."""
        own, _, of_rules = snapshot.partition(b"\n")
        self.rules.restore(of_rules)
        size, peaks, keys, self.head, self.origin, self.owner, self.last_signer, self.sealed = orjson.loads(
            own
        )
        self.tree = Tree(size, map(bytes.fromhex, peaks))
        self.keys = {fields[0]: KeyRecord(*fields) for fields in keys}
