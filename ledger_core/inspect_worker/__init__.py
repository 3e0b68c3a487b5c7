"""The process in which Inspect runs a task. It loads the author's code, and holds no key and no ledger."""
