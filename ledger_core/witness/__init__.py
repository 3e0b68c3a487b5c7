"""Asking others to vouch for a ledger: witnesses, Sigsum logs and timestamp authorities. Also proofs."""
