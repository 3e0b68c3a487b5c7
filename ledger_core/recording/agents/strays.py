"""Notices an arm that uses its repository's files from outside its frozen copy, as after `pip install -e`.

A change to such a file would pass a gate unseen, and an arm with a `git_ref` would run the checkout's.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NoReturn

from ledger_core.git import git, work_tree_of
from ledger_core.inputs.project import is_no_part
from ledger_core.recording.agents.code import Code
from ledger_core.recording.policy import Pause
from ledger_core.recording.session import Session
from ledger_core.recording.turn import Turn

_OURS = Path(__file__).resolve().parents[2]
_REMEDY = (
    "Move the plan to a folder that holds it, and have the program find it by a relative path, as in "
    '["env", "PYTHONPATH=src", "python3", "-m", "bot"].'
)
_REMEDY_FOR_A_READ = (
    "Open it by a relative path, and either move the plan to a folder that holds it, or name it in the "
    'command, as in ["python3", "agent.py", "../prompts/system.txt"].'
)


class Strays:
    def __init__(self, session: Session, code: Code) -> None:
        self._session, self._code = session, code
        self.repository = work_tree_of(code.moves.folder)
        self._of_commits = {arm.name for arm in session.plan.arms if arm.git_ref}
        self.gated = self.repository if session.plan.series or self._of_commits else None
        """The repository, if the plan is there to follow its changes. Other plans may read any file."""
        self._is_tracked = cache(_is_tracked)

    def look_among(self, turn: Turn, files_run: Iterable[str], files_read: Iterable[str] = ()) -> None:
        """Raises Paused if it finds one."""
        for file in self._among(files_run, turn.arm):
            self._pause(turn, "ran code", file, _REMEDY)
        # What git does not track, such as a large data set, is no part of a pull request.
        for file in self._among(files_read, turn.arm):
            if file.is_file() and self._is_tracked(file):
                self._pause(turn, "read a file", file, _REMEDY_FOR_A_READ)

    def _among(self, paths: Iterable[str], arm: str) -> list[Path]:
        files = (Path(each).resolve() for each in sorted(paths))
        return [file for file in files if self._is_a_stray(file, arm)]

    def _pause(self, turn: Turn, deed: str, file: Path, remedy: str) -> NoReturn:
        cause = f"{turn.arm} {deed} of the repository from outside its frozen copy"
        detail = f"{file} is not frozen, so a change to it would go unseen. {remedy}"
        raise self._session.want_pause(Pause(cause, turn.arm, detail), turn)

    def _is_a_stray(self, file: Path, arm: str) -> bool:
        if not (self.repository and file.is_relative_to(self.repository)) or file.is_relative_to(_OURS):
            return False
        is_frozen_in_place = file in self._code.edits and arm not in self._of_commits
        return not (is_frozen_in_place or is_no_part(file, self.repository))


def _is_tracked(file: Path) -> bool:
    return bool(git(file.parent, "--literal-pathspecs", "ls-files", "--", file.name))
