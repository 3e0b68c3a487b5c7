"""`init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import Refused
from ledger_core.terminal import say

STARTER = Path(__file__).parent.parent / "starter"


def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
    """Write a plan and a question file that run as they are, on the embedded model."""
    files = {source: folder / source.name for source in sorted(STARTER.iterdir())}
    for target in files.values():
        if target.exists():
            raise Refused(f"{target} exists, so nothing was written: name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in files.items():
        shutil.copyfile(source, target)
    say(f"Wrote {' and '.join(map(str, files.values()))}. Edit them, or run them as they are:")
    say(f"  science-engine run {shlex.quote(str(folder / 'plan.toml'))}")
