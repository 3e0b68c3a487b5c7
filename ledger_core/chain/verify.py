"""Steps 2 and 3 of "Verifying" in docs/format.md. It is fed lines and checkpoints, and does no I/O."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import Cosignature, cosignatures, witness_key
from ledger_core.chain.event import Event, Rules
from ledger_core.chain.fold import Chain
from ledger_core.chain.keys import verifier_key
from ledger_core.chain.line import Linked, check_line
from ledger_core.chain.merkle import Tree
from ledger_core.errors import Refused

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
            self._last_peaks += chain.tree.peaks[-1]
            self._signers.append(sys.intern(event.signer))
            yield event

    def check_checkpoint(self, checkpoint: Checkpoint) -> list[Cosignature]:
        """For one that covers no more lines than were fed. Raises Refused unless it matches them."""
        if checkpoint not in self._checked:
            size = checkpoint.size
            checkpoint.check(self.chain.origin, self._tree_at(size), self._signers[size - 1])
            self._checked[checkpoint] = cosignatures(checkpoint, self._witnesses)
        return self._checked[checkpoint]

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
