"""A second implementation of the counts, graders, faults and rule in docs/events.md.

It shares only the chain and the event models with the code that records and analyses a run.
"""
