"""Steps 2 and 3 of "Verifying" in docs/formats/ledger.md, and what passing them does and does not prove.

The verifier is fed lines and checkpoints, and does no I/O.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import Cosignature, cosignatures, witness_key
from ledger_core.chain.event import Event, Form, Rules
from ledger_core.chain.fold import Chain
from ledger_core.chain.keyring import ROLES, KeyRecord
from ledger_core.chain.keys import verifier_key
from ledger_core.chain.line import Linked, check_line
from ledger_core.chain.merkle import Tree
from ledger_core.errors import Refused

UNAUDITED = "That the recorded figures and labels are right: `audit` recomputes them."

OnProgress = Callable[[int, int], object]
"""Called with the events read so far and the events expected."""
CheckLines = Callable[[Sequence[bytes]], Iterable[Linked]]
"""`check_line` on each, in order."""

_ONE_BY_ONE: CheckLines = partial(map, check_line)
_HASH_BYTES = 32


class Verifier:
    """Keeps 40 bytes of each line, so that it can check a checkpoint of any earlier size."""

    def __init__(self, rules: Rules, owner: str | None = None, witnesses: Sequence[str] = ()) -> None:
        """`owner` must have signed event 0. The cosignatures of `witnesses` are checked, and not required."""
        self._witnesses = [witness_key(each) for each in witnesses]
        self.owner = None if owner is None else verifier_key(owner.strip())
        self.chain = Chain(rules)
        self.headline: str | None = None
        self.forms: Counter[Form] = Counter()
        self._last_peaks = bytearray()
        """For each size from 1, the last peak that the tree had then."""
        self._signers: list[str] = []
        self._checked: dict[Checkpoint, list[Cosignature]] = {}

    def feed(self, lines: Sequence[bytes], check_lines: CheckLines = _ONE_BY_ONE) -> Iterator[Event]:
        """Yields each line's event once it has passed. Raises at the first that does not."""
        chain = self.chain
        for event, prev in check_lines(lines):
            chain.check(event, prev)
            if event.seq == 0:
                self._check_opening(event)
            chain.apply(event)
            self.forms[event.form] += 1
            self._last_peaks += chain.tree.peaks[-1]
            self._signers.append(sys.intern(event.signer))
            yield event

    def check_checkpoint(self, checkpoint: Checkpoint) -> list[Cosignature]:
        """For one that covers no more lines than were fed. Raises Refused unless it matches them."""
        if checkpoint not in self._checked:
            size = checkpoint.size
            signer = self._signers[size - 1] or self._likely_signer(checkpoint)
            checkpoint.check(self.chain.origin, self._tree_at(size), signer)
            self._checked[checkpoint] = cosignatures(checkpoint, self._witnesses)
        return self._checked[checkpoint]

    def _likely_signer(self, checkpoint: Checkpoint) -> str:
        """A hash names no signer, so any key that could have signed that line will do."""
        last = checkpoint.size - 1
        for record in self.chain.keys.values():
            was_current = record.added < last < (record.retired or checkpoint.size)
            if was_current and record.role in ROLES and checkpoint.is_signed_by(verifier_key(record.key)):
                return record.key
        raise Refused("the checkpoint has no valid signature by a key that the ledger had then")

    def _check_opening(self, event: Event) -> None:
        if self.owner and verifier_key(event.signer).public != self.owner.public:
            raise Refused(f"the ledger's owner is {event.signer}, not the key given, {self.owner.text}")
        self.headline = event.data.get("headline")

    def _tree_at(self, size: int) -> Tree:
        """Each of its peaks was the last peak at the size where that subtree ends."""
        peaks, end = [], size
        while end:
            peaks.append(bytes(self._last_peaks[(end - 1) * _HASH_BYTES : end * _HASH_BYTES]))
            end &= end - 1
        return Tree(size, reversed(peaks))


@dataclass(frozen=True, slots=True)
class WriteInProgress:
    lines: int
    """Validly signed lines past the checkpoint."""
    torn_bytes: int
    """The length of a half-written last line."""

    def __str__(self) -> str:
        parts = []
        if self.lines:
            parts.append(f"{self.lines:,} validly signed line{'s' * (self.lines != 1)}")
        if self.torn_bytes:
            parts.append(f"a half-written last line of {self.torn_bytes:,} bytes")
        return f"a write in progress that the checkpoint does not cover: {' and '.join(parts)}"


@dataclass(frozen=True, slots=True)
class Verification:
    ledger: Path
    owner: str
    """The key that signed event 0."""
    origin: str
    size: int
    covered: int
    """How many of the `size` events the checkpoint covers."""
    checkpoint: str
    sealed: bool
    keys: tuple[KeyRecord, ...]
    headline: str | None
    in_progress: WriteInProgress | None
    owner_pinned: bool
    kept_size: int | None
    """The size of the reader's own earlier checkpoint, if one was given."""
    cosignatures: tuple[Cosignature, ...] = ()
    """On `checkpoint`, on those in `witnessed/`, and on the reader's own. By size, then time."""
    withheld: int = 0
    """How many lines lack their data, as a report's may."""
    hashed: int = 0
    """How many are mere hashes."""

    @property
    def witnessed(self) -> dict[str, Cosignature]:
        """For each witness key that the reader named, its checked cosignature over the most events."""
        return {each.key: each for each in self.cosignatures if each.key}

    @property
    def proved(self) -> list[str]:
        lines = "the lines that are more than hashes" if self.hashed else f"{self.size:,} lines"
        whose = "The steps that are shown" if self.withheld or self.hashed else "Every experiment's steps"
        claims = [
            f"All {lines} are canonical, linked in order, and signed by a key "
            "that had the authority at that point.",
            f"{whose} come in the order that the lifecycle allows.",
            f"The signed checkpoint covers the first {self.covered:,} lines, and matches them.",
        ]
        if self.withheld:
            claims.append(
                f"Each of the {self.withheld:,} lines that lack their data is another experiment's."
            )
        if self.owner_pinned:
            claims.append("The ledger was opened by the owner key that you gave.")
        if self.kept_size is not None:
            claims.append(
                f"None of the {self.kept_size:,} lines under your kept checkpoint was dropped or rewritten, "
                "even by the keys' holder."
            )
        claims += [
            f"The witness {each.witness} cosigned the first {each.size:,} of {self.size:,} events, at "
            f"{each.time:%Y-%m-%d %H:%M:%S} UTC by its clock. If honest, it cosigns no other version of them."
            for each in self.witnessed.values()
        ]
        if self.sealed:
            claims.append("The ledger is sealed: no line can follow its last.")
        return claims

    @property
    def not_proved(self) -> list[str]:
        gaps = []
        if self.withheld:
            gaps.append(
                "What the other experiments asked or found: only their names and types of event show."
            )
        if self.hashed:
            gaps.append(
                f"Anything about the older lines that are only hashes ({self.hashed:,}). They are unchecked, "
                "and may be any experiment's calls or attempts, or a key's revocation."
            )
        if not self.owner_pinned:
            gaps.append(
                "Whose ledger this is. Alone, a ledger is only self-consistent: pin its owner with --key."
            )
        if self.kept_size is None:
            gaps.append(
                "That the keys' holder never rewrote or shortened it: keep a copy of its checkpoint, "
                "and give that to --checkpoint later."
            )
        elif self.kept_size < self.size:
            gaps.append("That the keys' holder never rewrote the lines after your kept checkpoint.")
        gaps += [
            f"That {each.witness} saw any event after the first {each.size:,}."
            for each in self.witnessed.values()
            if each.size < self.size
        ]
        if self.witnessed:
            gaps.append("That no witness has seen a longer version: ask its operator for the ledger's size.")
        if unchecked := {each.witness: None for each in self.cosignatures if not each.is_checked}:
            gaps.append(
                f"The cosignatures in the name of {', '.join(unchecked)} are unchecked: "
                "one counts only if it verifies under a key that you give to --witness."
            )
        if self.in_progress:
            gaps.append(f"That the tail will stay. There is {self.in_progress}.")
        return [
            *gaps,
            "When anything happened: a time with no checked timestamp is the signer's word.",
            UNAUDITED,
            "That every run was logged, that replies came from the model, or that no ledger was discarded.",
        ]
