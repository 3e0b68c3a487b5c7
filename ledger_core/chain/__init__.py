"""Bytes and trust: lines, keys, the Merkle tree, checkpoints, proofs. Knows no experiment."""
