"""Commands that check a ledger, or one event of it, and the wiring of the key and store commands."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger_core.cli import keys, stores
from ledger_core.cli.common import EVENTS, JsonOption, PathArgument
from ledger_core.cli.ledgers import one_ledger, progress_of, read_small_file
from ledger_core.errors import BadInput, LedgerError
from ledger_core.terminal import emit_json, say

if TYPE_CHECKING:
    from ledger_core.chain.checkpoint import Checkpoint

KeyOption = Annotated[
    str | None, typer.Option(metavar="VKEY", help="The owner's verifier key, from a source that you trust.")
]


def register(app: typer.Typer) -> None:
    for command in (verify, prove, check_proof, keys.seal, stores.publish, stores.rebuild, stores.store):
        app.command()(command)
    app.add_typer(keys.app, name="key")


def verify(
    path: PathArgument = EVENTS,
    key: KeyOption = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A copy of the checkpoint that you kept earlier.")
    ] = None,
    tsa_root: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A timestamp authority's root certificate (PEM).")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check every line, signature and step, and say what that proves."""
    from ledger_core.chain.folder import find_ledgers
    from ledger_core.chain.keys import verifier_key
    from ledger_core.cli.timestamps import read_root

    if key is not None:
        verifier_key(key.strip())
    root = read_root(tsa_root) if tsa_root else None
    folders = find_ledgers(path)
    kept = _kept_checkpoints(checkpoint, folders) if checkpoint else {}
    reports = [_verify_one(folder, key, kept.get(folder), root) for folder in folders]
    failures = [report for report in reports if not report["ok"]]
    if json:
        error = {"error": failures[0]["error"]} if failures else {}
        emit_json({"ok": not failures, **error, "ledgers": reports})
    else:
        for report in reports:
            _print_report(report)
    if failures:
        raise typer.Exit(min(report["exit_status"] for report in failures))


def prove(
    seq: Annotated[int, typer.Argument(help="The event's number, from 0.")],
    path: PathArgument = EVENTS,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, in place of standard output.")
    ] = None,
) -> None:
    """Export one event with its inclusion proof."""
    from ledger_core.chain import proof
    from ledger_core.experiment.lifecycle import Lifecycle

    with progress_of("Verifying") as progress:
        exported = proof.prove(one_ledger(path), Lifecycle(), seq, progress).encode()
    if out is None:
        sys.stdout.buffer.write(exported)
        return
    with out.open("xb") as file:
        file.write(exported)
    say(f"Wrote {out}. To check it: python -m ledger_core check-proof {out} --key OWNER_KEY")


def check_proof(
    file: Annotated[Path, typer.Argument(help="What `prove` wrote.")],
    key: KeyOption = None,
    json: JsonOption = False,
) -> None:
    """Check an exported event without its ledger."""
    from ledger_core.chain import proof
    from ledger_core.chain.canonical import canonical
    from ledger_core.chain.keys import verifier_key
    from ledger_core.experiment.lifecycle import Lifecycle

    if key is not None:
        verifier_key(key.strip())
    exported = read_small_file(file, proof.MAX_PROOF_BYTES)
    try:
        found = proof.check_proof(exported, Lifecycle(), key)
    except LedgerError as error:
        raise type(error)(f"{file}: {error}") from None
    event, size, origin = found.event, found.checkpoint.size, found.checkpoint.origin
    proved = [
        f"This is event {event.seq} of the {size:,} under a signed checkpoint of {origin}.",
        "The owner gave its signer the role that it needs, and gave the checkpoint's signer a key.",
    ]
    not_proved = [
        "That the other events are valid, that no key's revocation was left out of this proof, "
        "or that the ledger still holds the event: `verify` shows those.",
        "When it happened: its time is the signer's word.",
    ]
    if key is None:
        not_proved.insert(0, "Whose ledger this is: pin its owner with --key.")
    else:
        proved.append("The ledger was opened by the owner key that you gave.")
    report = {
        "owner": found.owner,
        "origin": origin,
        "size": size,
        "proved": proved,
        "not_proved": not_proved,
    }
    if json:
        emit_json({"ok": True, "event": asdict(event), **report})
        return
    say(f"{file}: the proof holds")
    say(f"  Event: {canonical(asdict(event)).decode()}")
    _print_claims(report)


def _kept_checkpoints(file: Path, folders: list[Path]) -> dict[Path, "Checkpoint"]:
    """Among several ledgers it speaks for the one that it names. If it names none of them, all fail."""
    from ledger_core.chain.checkpoint import MAX_CHECKPOINT_BYTES, Checkpoint
    from ledger_core.chain.folder import read_checkpoint

    raw = read_small_file(file, MAX_CHECKPOINT_BYTES)
    try:
        kept = Checkpoint.parse(raw)
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None

    def is_named(folder: Path) -> bool:
        try:
            return read_checkpoint(folder).origin == kept.origin
        except LedgerError:
            return False

    return dict.fromkeys([folder for folder in folders if is_named(folder)] or folders, kept)


def _verify_one(
    folder: Path, key: str | None, kept: "Checkpoint | None", root: bytes | None
) -> dict[str, Any]:
    from ledger_core.chain.verify import LedgerReader, VerificationFailed
    from ledger_core.cli.timestamps import FreezeTimes
    from ledger_core.experiment.lifecycle import Lifecycle

    times = FreezeTimes(folder, root)
    try:
        with progress_of(f"Verifying {folder.name}") as progress:
            reader = LedgerReader(folder, Lifecycle(), key=key, kept_checkpoint=kept.text if kept else None)
            found = reader.advance(times.note, progress)
    except LedgerError as error:
        failure = {"ledger": str(folder), "ok": False, "error": str(error), "exit_status": error.exit_status}
        if isinstance(error, VerificationFailed):
            failure |= {"file": error.file, "line": error.line, "cause": error.cause}
        return failure
    return {
        "ledger": str(folder),
        "ok": True,
        "owner": found.owner,
        "origin": found.origin,
        "size": found.size,
        "covered": found.covered,
        "sealed": found.sealed,
        "in_progress": asdict(found.in_progress) if found.in_progress else None,
        "checkpoint": found.checkpoint,
        "keys": [asdict(record) for record in found.keys],
        "proved": [*found.proved, *times.proved()],
        "not_proved": [*found.not_proved, *times.not_proved()],
    }


def _print_report(report: dict[str, Any]) -> None:
    if not report["ok"]:
        say(f"{'FAILED' if report['exit_status'] == 1 else 'NOT CHECKED'} {report['error']}", error=True)
        return
    state = ", sealed" * report["sealed"] + ", with a write in progress" * bool(report["in_progress"])
    say(f"{report['ledger']}: verified, {report['size']:,} event{'s' * (report['size'] != 1)}{state}")
    _print_claims(report)


def _print_claims(report: dict[str, Any]) -> None:
    say(f"  Owner: {report['owner']}")
    for heading, claims in (("Proved", report["proved"]), ("Not proved", report["not_proved"])):
        say(f"  {heading}:")
        for claim in claims:
            say(f"    - {claim}")
