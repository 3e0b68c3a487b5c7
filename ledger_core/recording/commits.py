"""Which commit a checkout stands on, for a series' history. Only its contents are frozen."""

import os
from pathlib import Path

from ledger_core.errors import Refused
from ledger_core.git import git, work_tree_of
from ledger_core.schema.events import Commit


def commit_of(folder: Path, ledgers: Path) -> list[Commit]:
    """None outside git, or before the first commit. What is new among the `ledgers` is no edit."""
    if (top := work_tree_of(folder)) is None:
        return []
    try:
        head = git(top, "rev-parse", "--verify", "HEAD").decode().strip()
        status = git(top, "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
    except Refused:
        return []
    edited = (top / entry[3:] for entry in os.fsdecode(status).split("\0")[:-1])
    return [Commit(arm=None, id=head, has_edits=any(not each.is_relative_to(ledgers) for each in edited))]
