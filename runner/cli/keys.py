"""Commands for a ledger's keys, and its seal. All but `key new`, `list` and `export` need an owner's key."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ledger_core.chain.event import Role
from ledger_core.chain.folder import find_ledgers, is_ledger
from ledger_core.chain.keys import SigningKey
from ledger_core.errors import LedgerError, Refused
from ledger_core.recording.own_ledger import FIRST, own_ledger
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.exported_keys import exported
from ledger_core.store.keys import HeldKeys
from ledger_core.store.mirror import Mirror
from ledger_core.store.paths import home
from ledger_core.store.project_keys import ProjectKeys
from ledger_core.store.reader import LedgerReader
from ledger_core.terminal import emit_json, say
from ledger_core.witness.witnesses import Witnesses
from runner.cli.ledgers import finish, one_ledger, progress_of
from runner.cli.options import EVENTS, JsonOption, LedgerFolder, PathArgument
from runner.cli.stores import writing

key = typer.Typer(help="Make, list, export, add, rotate and revoke keys.", no_args_is_help=True)

KeyArgument = Annotated[str, typer.Argument(metavar="VKEY", help="A verifier key: name+keyid+base64.")]


@key.command()
def new(
    name: Annotated[str, typer.Argument(help="It appears in every line that the key signs.")] = "key",
) -> None:
    """Make a key on this machine, and print its verifier key for a ledger's owner to add."""
    say(HeldKeys(home()).keep(SigningKey.generate(name)))


@key.command("list")
def list_keys(path: PathArgument = EVENTS, json: JsonOption = False) -> None:
    """List a ledger's keys, and which of them this machine holds."""
    held = HeldKeys(home())
    rows: list[dict[str, Any]] = []
    failures = []
    for folder in find_ledgers(path):
        try:
            with progress_of(f"Verifying {folder.name}") as progress:
                records = LedgerReader(folder, Lifecycle()).advance(progress=progress).keys
        except LedgerError as failure:
            failures.append(failure)
            continue
        rows += [{"ledger": str(folder), **asdict(r), "held": held.find(r.key) is not None} for r in records]
    if json:
        emit_json(rows)
    else:
        for row in rows:
            state = "current" if row["retired"] is None else f"retired at event {row['retired']}"
            say(f"{row['ledger']}  {row['role']:<7}  {row['key']}  {state}{', held here' * row['held']}")
    finish(failures)


@key.command()
def export(folder: LedgerFolder = None) -> None:
    """Print the project's private keys as one line, which SCIENCE_ENGINE_KEY takes. Keep it secret."""
    print(exported(_keys_of(one_ledger(folder)) if folder else _keys_of_the_project()))


def _keys_of(folder: Path) -> list[SigningKey]:
    held = HeldKeys(home())
    # Retired ones too, since the digests of earlier private texts follow from them.
    if not (keys := [*filter(None, map(held.find, Mirror(folder).keys()))]):
        raise Refused(f"{held.folder} holds none of the keys of {folder}")
    return keys


def _keys_of_the_project() -> list[SigningKey]:
    """People set the secret up before the first run, so a project that has no ledger yet is given keys."""
    own, project = own_ledger(), ProjectKeys(FIRST)
    if os.environ.get("SCIENCE_ENGINE_LEDGER"):
        return _keys_of(one_ledger(own))
    if keys := [*(_keys_of(own) if own != FIRST and is_ledger(own) else ()), *project.held()]:
        return keys
    if anothers := project.ledgers():
        raise Refused(f"{HeldKeys(home()).folder} holds none of the keys of {anothers[0]}")
    say(f"{Path.cwd() / EVENTS} has no ledger yet. These keys are new, and will sign its runs.", error=True)
    return [*project.make().values()]


@key.command()
def add(
    key: KeyArgument,
    role: Annotated[Role, typer.Option(help="The key's one role, for ever.")],
    path: PathArgument = EVENTS,
) -> None:
    """Let a key sign in a role."""
    with writing(one_ledger(path)) as writer:
        event = writer.add_key(key.strip(), role)
    say(f"Event {event.seq}: added {event.data['key']} as {role}.")


@key.command()
def rotate(
    key: KeyArgument,
    path: PathArgument = EVENTS,
    to: Annotated[
        str | None, typer.Option(metavar="VKEY", help="Its successor.", show_default="a new key, kept here")
    ] = None,
) -> None:
    """Retire a key, and give its role to another."""
    with writing(one_ledger(path)) as writer:
        event = writer.rotate_key(key.strip(), to and to.strip())
    say(f"Event {event.seq}: {event.data['new']} replaces {event.data['old']}.")


@key.command()
def revoke(key: KeyArgument, path: PathArgument = EVENTS) -> None:
    """Retire a key. What it has already signed stands."""
    with writing(one_ledger(path)) as writer:
        event = writer.revoke_key(key.strip())
    say(f"Event {event.seq}: revoked {event.data['key']}.")


def seal(path: Annotated[Path, typer.Argument(help="The ledger's folder.")]) -> None:
    """Close a ledger for good: nothing can be added after this."""
    with writing(one_ledger(path)) as writer:
        event = writer.seal()
        Witnesses(writer).ask()
    say(f"Event {event.seq}: sealed {writer.folder}.")
