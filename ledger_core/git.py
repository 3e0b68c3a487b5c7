"""How git is asked anything. It only reads: it fetches nothing, and runs no program of a repository's."""

import os
import subprocess
from pathlib import Path
from typing import IO

from ledger_core.errors import Refused
from ledger_core.subprocess import environment_for_others

_PATIENCE_S = 60
# Of what a repository can configure, our commands could run a file monitor, or a partial clone's fetch.
_GIT = ("git", "-c", "core.fsmonitor=")
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
# A hook is given these for its own repository and folder, which need not be the one that we ask about.
_OF_A_HOOK = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def work_tree_of(folder: Path) -> Path | None:
    folder = Path(os.path.realpath(folder))
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def git(folder: Path, *words: str, given: bytes = b"", out: IO[bytes] | int = subprocess.PIPE) -> bytes:
    """`given` is its standard input. Raises Refused if it fails."""
    variables = {name: value for name, value in environment_for_others().items() if name not in _OF_A_HOOK}
    try:
        return subprocess.run(
            [*_GIT, "-C", folder, *words],
            env=variables | _NO_FETCH,
            input=given,
            stdout=out,
            stderr=subprocess.PIPE,
            timeout=_PATIENCE_S,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        cause = " ".join(os.fsdecode(error.stderr).split()) or f"it ended with status {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"it gave no answer in {_PATIENCE_S} seconds"
    except OSError as error:
        cause = f"git cannot be run ({error.strerror})"
    raise Refused(f"cannot ask git about {folder}: {cause}")
