"""The shapes of recorded data, with no arithmetic, so that the audit may share them."""
