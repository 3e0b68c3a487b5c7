"""The command: a file for each group of verbs, which `app.py` lists."""
