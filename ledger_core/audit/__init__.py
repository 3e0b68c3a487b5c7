"""A second implementation of the sums, intervals, faults and rule in docs/events.md.

It shares with the analysis only the chain, the schema, the wire formats and the graders of version 2.
"""
