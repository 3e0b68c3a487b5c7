"""The command that checks whole ledgers."""

from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from ledger_core.chain.checkpoint import MAX_CHECKPOINT_BYTES, Checkpoint
from ledger_core.chain.cosignature import Cosignature, witness_key
from ledger_core.chain.event import Event
from ledger_core.chain.folder import (
    CHECKPOINT,
    Place,
    VerificationFailed,
    failure_at,
    find_ledgers,
    read_checkpoint,
)
from ledger_core.chain.keys import from_base64, verifier_key
from ledger_core.chain.timestamp import check_token, load_roots
from ledger_core.chain.verify import UNAUDITED
from ledger_core.errors import BadInput, LedgerError
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.codec import parse
from ledger_core.schema.events import Frozen, Timestamped
from ledger_core.store.reader import LedgerReader
from ledger_core.terminal import emit_json, say
from runner.cli.ledgers import checked_report, exit_status, progress_of, read_small_file, say_claims
from runner.cli.options import EVENTS, JsonOption, KeyOption, ReadArgument

_MAX_ROOT_BYTES = 1 << 22


def verify(
    path: ReadArgument = EVENTS,
    key: KeyOption = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A copy of the checkpoint that you kept earlier.")
    ] = None,
    tsa_root: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A timestamp authority's root certificate (PEM).")
    ] = None,
    json: JsonOption = False,
    witness: Annotated[
        list[str] | None, typer.Option(metavar="VKEY", help="Require this witness's cosignature. Repeatable.")
    ] = None,
) -> None:
    """Check every line, signature and step, and say what that proves."""
    if key is not None:
        verifier_key(key.strip())
    witnesses = [witness_key(each).text for each in witness or ()]
    root = _read_root(tsa_root) if tsa_root else None
    if path.is_file():
        reports = _verify_file(path, key, checkpoint, root, witnesses)
    else:
        folders = find_ledgers(path)
        kept = _kept_checkpoints(checkpoint, folders) if checkpoint else {}
        reports = [_verify_one(folder, key, kept.get(folder), root, witnesses) for folder in folders]
    failures = [report for report in reports if not report["ok"]]
    if json:
        error = {"error": failures[0]["error"]} if failures else {}
        emit_json({"ok": not failures, **error, "ledgers": reports})
    else:
        for report in reports:
            _print_report(report)
    raise typer.Exit(exit_status(report["exit_status"] for report in failures))


def _kept_checkpoints(file: Path, folders: list[Path]) -> dict[Path, Checkpoint]:
    """Among several ledgers it speaks for the one that it names. If it names none of them, all fail."""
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
    folder: Path,
    key: str | None,
    kept: Checkpoint | None,
    root: bytes | None,
    witnesses: list[str],
    *,
    is_excerpt: bool = False,
) -> dict[str, Any]:
    times = _FreezeTimes(folder, root)
    try:
        with progress_of(f"Verifying {folder.name}") as progress:
            reader = LedgerReader(
                folder, Lifecycle(), key=key, kept_checkpoint=kept, witnesses=witnesses, is_excerpt=is_excerpt
            )
            found = reader.advance(times.note, progress)
        if missing := [each for each in witnesses if each not in found.witnessed]:
            cause = f"neither it nor a kept one has a valid cosignature by {', '.join(missing)}"
            raise VerificationFailed(folder, CHECKPOINT, None, cause)
    except LedgerError as error:
        return _failure(folder, error)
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
        "witnesses": [_as_json(each) for each in found.witnessed.values()],
        "cosignatures": [_as_json(each) for each in found.cosignatures],
        "proved": [*found.proved, *times.proved()],
        "not_proved": [*found.not_proved, *times.not_proved()],
    }


def _verify_file(
    file: Path, key: str | None, checkpoint: Path | None, root: bytes | None, witnesses: list[str]
) -> list[dict[str, Any]]:
    """What the reader pins is asked of the experiment's own ledger. The others may be other people's."""
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(checked_report(file, quiet=True))
        except LedgerError as error:
            return [_failure(file, error)]
        own = opened.ledgers.folder_of(opened.view)
        kept = _kept_checkpoints(checkpoint, [own])[own] if checkpoint else None
        first = _verify_one(own, key, kept, root, witnesses, is_excerpt=True)
        if first["ok"]:
            first["report"] = {
                "experiment": opened.view.id,
                "label": opened.view.label,
                "release": opened.release,
            }
            first["proved"] = [*opened.proved, *first["proved"]]
            first["not_proved"] = [
                *opened.not_proved,
                *(gap for gap in first["not_proved"] if gap != UNAUDITED),
            ]
        others = [each.folder for each in opened.ledgers.ledgers if each.folder != own]
        reports = [first, *(_verify_one(folder, None, None, None, [], is_excerpt=True) for folder in others)]
        series = opened.view.series
        runs = {run.ledger for run in series.runs if run.view} if series else set()
        for folder, report in zip(others, reports[1:], strict=True):
            report |= {"series": series.name} if series and folder.name in runs else {}
    return [
        each | {name: opened.named(each[name]) for name in {"ledger", "error"} & each.keys()}
        for each in reports
    ]


def _failure(path: Path, error: LedgerError) -> dict[str, Any]:
    failure = {"ledger": str(path), "ok": False, "error": str(error), "exit_status": error.exit_status}
    if isinstance(error, VerificationFailed):
        failure |= {"file": error.file, "line": error.line, "cause": error.cause}
    return failure


def _as_json(cosignature: Cosignature) -> dict[str, Any]:
    return {**asdict(cosignature), "time": f"{cosignature.time:%Y-%m-%dT%H:%M:%SZ}"}


def _print_report(report: dict[str, Any]) -> None:
    if not report["ok"]:
        say(f"{'FAILED' if report['exit_status'] == 1 else 'NOT CHECKED'} {report['error']}", error=True)
        return
    state = ", sealed" * report["sealed"] + ", with a write in progress" * bool(report["in_progress"])
    state += ", an earlier run of that series by the same owner" * ("series" in report)
    say(f"{report['ledger']}: verified, {report['size']:,} event{'s' * (report['size'] != 1)}{state}")
    if "series" not in report:
        say_claims(report)


def _read_root(file: Path) -> bytes:
    root = read_small_file(file, _MAX_ROOT_BYTES)
    try:
        load_roots(root)
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    return root


class _FreezeTimes:
    """Checks each freeze's RFC 3161 token as the reader meets it."""

    def __init__(self, folder: Path, root: bytes | None) -> None:
        self._folder, self._root = folder, root
        self._freezes: dict[str, str] = {}
        self._stamped: dict[str, datetime | None] = {}
        """For each experiment whose last freeze has a token, its time, if it was checked."""

    def note(self, event: Event, place: Place) -> None:
        data = event.experiment and event.has_data and parse(event)
        if isinstance(data, Frozen):
            self._freezes[str(event.experiment)] = event.hash
            self._stamped.pop(str(event.experiment), None)
        elif isinstance(data, Timestamped):
            name = str(event.experiment)
            self._stamped[name] = None
            if self._root is not None:
                try:
                    token = from_base64(data.token, "the token")
                    self._stamped[name] = check_token(token, bytes.fromhex(self._freezes[name]), self._root)
                except LedgerError as error:
                    raise failure_at(self._folder, place.file, place.line, error) from None

    def proved(self) -> list[str]:
        return [
            f"{name} was frozen by {time:%Y-%m-%d %H:%M:%S} UTC, says an authority under your root."
            for name, time in self._stamped.items()
            if time
        ]

    def not_proved(self) -> list[str]:
        gaps = []
        if unchecked := [name for name, time in self._stamped.items() if time is None]:
            gaps.append(f"The timestamps of {', '.join(unchecked)}: give the authority's root to --tsa-root.")
        if self._root is not None and (bare := [name for name in self._freezes if name not in self._stamped]):
            gaps.append(f"When these were frozen, since they have no timestamp: {', '.join(bare)}.")
        return gaps
