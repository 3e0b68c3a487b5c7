"""Specialists against a generalist: the data, the arms' calls and their prompts. No I/O."""
