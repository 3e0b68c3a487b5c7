"""Bytes and trust: lines, keys, the Merkle tree, checkpoints. Knows no experiment, git or server."""
