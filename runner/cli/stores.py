"""Commands that keep a ledger's folder and its store in step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ledger_core.chain.folder import find_ledgers, is_kept_side
from ledger_core.errors import BadInput, LedgerError
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store import forks
from ledger_core.store.git import unmerged_files
from ledger_core.store.locator import StoreLocator
from ledger_core.store.private import copy_private_texts, merge_private_texts
from ledger_core.store.writer import Writer
from ledger_core.terminal import emit_json, say
from ledger_core.wording.figures import counted
from runner.cli.ledgers import finish, one_ledger, progress_of
from runner.cli.options import EVENTS, JsonOption, PathArgument


def publish(path: PathArgument = EVENTS) -> None:
    """Bring folder and store level, restoring either one from the other. Needs no key."""
    failures = []
    for folder in _folders(path):
        if is_kept_side(folder) and folder != path:
            say(f"{folder}: the kept side of a fork, which has no store")
            continue
        try:
            with writing(folder, restore=True) as writer:
                say(f"{folder}: folder and store are level, at {writer.publish():,} events")
        except LedgerError as failure:
            failures.append(failure)
    finish(failures)


def rebuild(path: Annotated[Path, typer.Argument(help="The ledger's folder.")]) -> None:
    """Go on from the folder after a fork, a merge conflict or a damaged store. Keeps the other side."""
    folder = one_ledger(path)
    with progress_of(f"Rebuilding {folder.name}") as progress:
        rebuilt = forks.rebuild(folder, Lifecycle, progress)
    if rebuilt.old_store:
        say(f"Rebuilt the store of {folder}, with its private texts. The old one is {rebuilt.old_store}")
    else:
        say(f"The store of {folder} is sound and level with it. Nothing was set aside.")
    for kept in rebuilt.kept:
        say(f"Signed events that {folder} lacks are kept as the ledger {kept}. Commit it too.")
    if unmerged_files(folder):
        say(f"To end the conflict, run `git add {folder.parent}`, and then finish the merge.")


def store(
    path: PathArgument = EVENTS,
    copy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this machine's private texts to a new file.")
    ] = None,
    merge: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the texts in such a file, or in a private.db.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Print where a ledger's store, private texts and keys are. Or copy or merge its private texts."""
    if merge:
        added = merge_private_texts(one_ledger(path), merge)
        say(f"Added {counted(added, 'private text')} that this machine lacked.", error=json)
    if copy:
        copied = copy_private_texts(one_ledger(path), copy)
        say(f"Copied {counted(copied, 'private text')} to {copy}. Keep it out of git.", error=json)
    if (copy or merge) and not json:
        return
    rows = [{"ledger": str(folder), **StoreLocator(folder).locations()} for folder in _folders(path)]
    if json:
        emit_json(rows)
        return
    for row in rows:
        say(str(row.pop("ledger")))
        for name, place in row.items():
            say(f"  {name.replace('_', ' ')}: {place or 'none on this machine'}")


def _folders(path: Path) -> list[Path]:
    try:
        return find_ledgers(path)
    except BadInput:  # The folder may be gone while its store is not.
        return [path]


@contextmanager
def writing(folder: Path, *, restore: bool = False) -> Iterator[Writer[Lifecycle]]:
    with progress_of(f"Opening {folder.name}") as progress:
        writer = Writer(folder, Lifecycle, progress=progress, restore=restore)
    with writer:
        yield writer
