"""The RFC 6962 tree over a ledger's lines."""

from collections.abc import Iterable
from hashlib import sha256


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\x00" + line).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """Keeps only the roots of its complete subtrees, largest first: one for each 1 bit of `size`."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size, self.peaks = size, list(peaks)

    def copy(self) -> "Tree":
        return Tree(self.size, self.peaks)

    def add(self, leaf: bytes) -> None:
        node, carry = leaf, self.size
        while carry & 1:
            node = _node_hash(self.peaks.pop(), node)
            carry >>= 1
        self.peaks.append(node)
        self.size += 1

    def root(self) -> bytes:
        *others, root = self.peaks
        for peak in reversed(others):
            root = _node_hash(peak, root)
        return root


def inclusion_path(leaves: list[bytes], index: int) -> list[bytes]:
    """The siblings of leaf `index`, from the leaf's own up to the root's child."""
    return [_root(leaves[start:end]) for start, end in _sibling_spans(index, len(leaves))]


def consistency_path(leaves: list[bytes], old: int) -> list[bytes]:
    """RFC 6962's proof that the first `old` leaves are a prefix. Empty for none of them, or all."""
    if old in (0, len(leaves)):
        return []
    # The old tree's last complete subtree, unless that is the whole old tree; then that subtree's siblings.
    first = old & (old - 1)
    siblings = [
        (start, end) for start, end in _sibling_spans(old - 1, len(leaves)) if not first <= start < old
    ]
    return [_root(leaves[start:end]) for start, end in [(first, old)] * (first > 0) + siblings]


def is_included(leaf: bytes, index: int, path: list[bytes], size: int, root: bytes) -> bool:
    if not 0 <= index < size:
        return False
    spans = _sibling_spans(index, size)
    if len(spans) != len(path):
        return False
    for (start, _), sibling in zip(spans, path, strict=True):
        leaf = _node_hash(sibling, leaf) if start < index else _node_hash(leaf, sibling)
    return leaf == root


def _root(leaves: list[bytes]) -> bytes:
    tree = Tree()
    for leaf in leaves:
        tree.add(leaf)
    return tree.root()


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
