import pytest

from ledger_core.chain.merkle import Tree, consistency_path, inclusion_path, is_included, leaf_hash
from tests.support.chains import tree_root
from tests.support.witnesses import is_consistent

LINES = [b"line %d" % number for number in range(70)]
LEAVES = [leaf_hash(line) for line in LINES]


def test_the_root_at_every_size_is_that_of_rfc_6962():
    tree = Tree()
    for size, leaf in enumerate(LEAVES, 1):
        tree.add(leaf)
        assert tree.root() == tree_root(LINES[:size])


@pytest.mark.parametrize("read_at", [1, 3, 255, 256, 257])
def test_a_tree_goes_on_from_its_peaks_and_leaves_its_copy_alone(read_at):
    lines, tree = [b"line %d" % number for number in range(777)], Tree()
    for line in lines[:read_at]:
        tree.add(leaf_hash(line))
    earlier, resumed = tree.copy(), Tree(tree.size, tree.peaks)
    for line in lines[read_at:]:
        tree.add(leaf_hash(line))
        resumed.add(leaf_hash(line))
    assert tree.root() == resumed.root() == tree_root(lines)
    assert earlier.root() == tree_root(lines[:read_at])


def test_every_path_holds_and_no_damaged_one_does():
    for size in range(1, 36):
        root = tree_root(LINES[:size])
        for index in range(size):
            leaf, path = LEAVES[index], inclusion_path(LEAVES[:size], index)
            assert is_included(leaf, index, path, size, root)
            assert not is_included(leaf, index + 1, path, size, root)
            assert not is_included(leaf, index, [*path, root], size, root)
            for step in range(len(path)):
                assert not is_included(leaf, index, [*path[:step], bytes(32), *path[step + 1 :]], size, root)


def test_every_consistency_proof_holds_and_none_holds_for_a_fork():
    for size in range(2, 36):
        assert consistency_path(LEAVES[:size], 0) == consistency_path(LEAVES[:size], size) == []
        for old in range(1, size):
            roots = tree_root(LINES[:old]), tree_root(LINES[:size])
            assert is_consistent(old, size, *roots, consistency_path(LEAVES[:size], old))
            fork = [*LINES[: old - 1], b"other", *LINES[old:size]]
            path = consistency_path([leaf_hash(line) for line in fork], old)
            assert not is_consistent(old, size, roots[0], tree_root(fork), path)
