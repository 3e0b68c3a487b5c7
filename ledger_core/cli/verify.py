"""The command that checks whole ledgers."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger_core.cli.common import EVENTS, JsonOption, KeyOption, PathArgument
from ledger_core.cli.ledgers import exit_status, progress_of, read_small_file, say_claims
from ledger_core.errors import BadInput, LedgerError
from ledger_core.terminal import emit_json, say

if TYPE_CHECKING:
    from ledger_core.chain.checkpoint import Checkpoint


def register(app: typer.Typer) -> None:
    app.command()(verify)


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
    raise typer.Exit(exit_status(report["exit_status"] for report in failures))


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
    from ledger_core.chain.folder import VerificationFailed
    from ledger_core.chain.verify import LedgerReader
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
    say_claims(report)
