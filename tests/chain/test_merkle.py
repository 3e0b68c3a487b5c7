from ledger_core.chain.merkle import Tree, inclusion_path, is_included, leaf_hash
from tests.support.chains import tree_root

LINES = [b"line %d" % number for number in range(70)]
LEAVES = [leaf_hash(line) for line in LINES]


def test_the_root_at_every_size_is_that_of_rfc_6962():
    tree = Tree()
    for size, leaf in enumerate(LEAVES, 1):
        tree.add(leaf)
        assert tree.root() == tree_root(LINES[:size])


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
