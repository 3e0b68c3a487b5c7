"""The author's own code in a run: what is frozen of it, where a command runs, and what it reaches."""
