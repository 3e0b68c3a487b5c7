"""Runs the specialists experiment on a real model, through ledger_core's public API."""
