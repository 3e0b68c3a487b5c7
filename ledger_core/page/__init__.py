"""The public page. It draws the ledgers and the estimator, holds no key, and writes only its cache."""
