"""A second implementation of docs/formats/events.md: its sums, intervals, faults, rule and first graders.

It shares no arithmetic with `ledger_core.rules`, and the differential tests hold the two to each other.
"""
