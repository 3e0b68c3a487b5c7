"""Notices an arm that runs code of its repository from outside its frozen copy, as after `pip install -e`.

A change to that code would pass a gate unseen, and an arm with a `git_ref` would run the checkout's.
"""

from collections.abc import Iterable
from pathlib import Path

from ledger_core.git import work_tree_of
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


class Strays:
    def __init__(self, session: Session, code: Code) -> None:
        self._session, self._code = session, code
        self.repository = work_tree_of(code.moves.folder)
        self._of_commits = {arm.name for arm in session.plan.arms if arm.git_ref}

    def look_among(self, turn: Turn, files_run: Iterable[str]) -> None:
        """Raises Paused if it finds one."""
        files = (Path(each).resolve() for each in sorted(files_run))
        if (stray := next((file for file in files if self._is_a_stray(file, turn.arm)), None)) is None:
            return
        cause = f"{turn.arm} ran code of the repository from outside its frozen copy"
        detail = f"{stray} is not frozen, so a change to it would go unseen. {_REMEDY}"
        raise self._session.want_pause(Pause(cause, turn.arm, detail), turn)

    def _is_a_stray(self, file: Path, arm: str) -> bool:
        if not (self.repository and file.is_relative_to(self.repository)) or file.is_relative_to(_OURS):
            return False
        is_frozen_in_place = file in self._code.edits and arm not in self._of_commits
        return not (is_frozen_in_place or is_no_part(file, self.repository))
