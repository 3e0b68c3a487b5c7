"""The public page. It draws the ledgers and the estimator's figures, holds no key, and writes nothing."""
