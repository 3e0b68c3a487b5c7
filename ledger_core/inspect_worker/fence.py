"""Notices a task that reaches past its frozen copy.

Inspect takes the name of a file that is not there for the text itself, so a prompt that the copy lacks would
silently become its own path.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ledger_core.inspect_worker import internals
from ledger_core.inspect_worker.routing import PHASE

_originals: dict[str, str] = {}
lacking: list[str] = []
"""Why it cannot be used, for each file that was sought outside any sample."""
_code_run: list[str] = []


def put_up(originals: Mapping[str, str]) -> None:
    """For each copy's starting folder, the folder that it is a copy of."""
    _originals.update(originals)
    exists = internals.FileSystem.exists

    def noting(files: Any, path: str) -> bool:
        note_if_lacking(path)
        return exists(files, path)

    internals.FileSystem.exists = noting  # type: ignore[assignment]
    sys.addaudithook(_observe)


def note_if_lacking(path: str) -> None:
    if not path or "__pycache__" in path or os.path.lexists(path):
        return
    for copy, folder in _originals.items():
        if os.path.exists(original := os.path.normpath(f"{folder}/{os.path.relpath(path, copy)}")):  # noqa: PTH110
            why = (
                f"it reads {original}, which is not in its frozen copy. That has the plan's folder, less "
                "hidden files, *.log and plans: move the plan to a folder that holds the file, or rename it"
            )
            if phase := PHASE.get():
                phase.mistake = why
            else:
                lacking.append(why)


def code_run() -> Iterator[str]:
    """Each Python file of no installed package that has been run since this was last asked."""
    while _code_run:
        yield _code_run.pop()


def _observe(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if isinstance(path, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
            note_if_lacking(os.fsdecode(path))
    elif event == "exec":
        file = getattr(arguments[0], "co_filename", "<>")
        if not (file.startswith(("<", sys.base_prefix + os.sep + "lib")) or "site-packages" in file):
            _code_run.append(file)
