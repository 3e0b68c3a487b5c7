"""The commands of `python -m ledger_core`."""
