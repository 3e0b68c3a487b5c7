"""The RFC 6962 tree over a ledger's lines."""

from collections.abc import Iterable
from hashlib import sha256

_BATCH = 256


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\x00" + line).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """Keeps the roots of its complete subtrees, largest first, and the latest leaves.

    Leaves are hashed in batches: one at a time, between a run's calls, each costs several times as much.
    """

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)
        self._waiting: list[bytes] = []

    @property
    def peaks(self) -> list[bytes]:
        """One for each 1 bit of `size`."""
        self._hash_waiting()
        return self._peaks

    def copy(self) -> "Tree":
        return Tree(self.size, self.peaks)

    def add(self, leaf: bytes) -> None:
        self._waiting.append(leaf)
        self.size += 1
        if not self.size % _BATCH:
            self._hash_waiting()

    def root(self) -> bytes:
        *others, root = self.peaks
        for peak in reversed(others):
            root = _node_hash(peak, root)
        return root

    def _hash_waiting(self) -> None:
        peaks = self._peaks.copy()  # An interrupt must leave the tree as it was.
        for carry, node in enumerate(self._waiting, self.size - len(self._waiting)):
            while carry & 1:
                node = _node_hash(peaks.pop(), node)
                carry >>= 1
            peaks.append(node)
        self._peaks, self._waiting = peaks, []


def inclusion_path(leaves: list[bytes], index: int) -> list[bytes]:
    """The siblings of leaf `index`, from the leaf's own up to the root's child."""
    path = []
    for start, end in _sibling_spans(index, len(leaves)):
        sibling = Tree()
        for leaf in leaves[start:end]:
            sibling.add(leaf)
        path.append(sibling.root())
    return path


def is_included(leaf: bytes, index: int, path: list[bytes], size: int, root: bytes) -> bool:
    if not 0 <= index < size:
        return False
    spans = _sibling_spans(index, size)
    if len(spans) != len(path):
        return False
    for (start, _), sibling in zip(spans, path, strict=True):
        leaf = _node_hash(sibling, leaf) if start < index else _node_hash(leaf, sibling)
    return leaf == root


def _sibling_spans(index: int, size: int) -> list[tuple[int, int]]:
    spans = []
    start, end = 0, size
    while end - start > 1:
        split = start + (1 << (end - start - 1).bit_length() - 1)
        if index < split:
            spans.append((split, end))
            end = split
        else:
            spans.append((start, split))
            start = split
    return spans[::-1]
