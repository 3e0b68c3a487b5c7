"""Commands that read ledgers. Each verifies the chain and redoes the audit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger_core.cli.common import EVENTS, ExperimentArgument, JsonOption, PathArgument
from ledger_core.cli.ledgers import finish
from ledger_core.errors import BadInput, Refused
from ledger_core.terminal import clean, emit_json, progress_bar, say

if TYPE_CHECKING:
    from ledger_core.projections.experiment import ExperimentView
    from ledger_core.projections.library import Library


class TableName(StrEnum):
    calls = "calls"
    answers = "answers"
    experiments = "experiments"


def register(app: typer.Typer) -> None:
    app.command("list")(list_experiments)
    for command in (show, audit, export):
        app.command()(command)


def list_experiments(path: PathArgument = EVENTS, as_json: JsonOption = False) -> None:
    """List every experiment, with its stage and its recomputed label."""
    from ledger_core.cli import reports
    from ledger_core.projections.summary import brief

    with _read(path) as library:
        if library.absence:
            raise library.absence
    if as_json:
        emit_json([brief(view) for view in library.experiments])
    elif library.experiments or not library.failures:
        reports.say_lines(reports.listing(library.experiments))
    finish(library.failures)


def show(experiment: ExperimentArgument, path: PathArgument = EVENTS, as_json: JsonOption = False) -> None:
    """Show one experiment: its label, arms, checks, predictions and history."""
    from ledger_core.cli import reports
    from ledger_core.projections.summary import full

    with _read(path) as library:
        view = library.find(experiment)
    if as_json:
        emit_json(full(view))
    else:
        reports.say_lines(reports.experiment(view))


def audit(
    experiment: Annotated[
        str | None, typer.Argument(help="Its name, or LEDGER/EXPERIMENT. Leave it out with --all.")
    ] = None,
    path: Annotated[
        Path | None,
        typer.Argument(help="A ledger's folder, or a folder of ledgers.", show_default=str(EVENTS)),
    ] = None,
    sign: Annotated[bool, typer.Option("--sign", help="Append the receipt, under an auditor's key.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Audit every analysed experiment under PATH.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Recompute an experiment's counts, grades and label. Exits 1 if the record disagrees."""
    if every and (sign or path):
        raise BadInput("--all takes a PATH alone: name no experiment, and sign one experiment at a time")
    if every:
        _audit_all(Path(experiment or EVENTS), as_json)
    elif experiment is None:
        raise BadInput("name the EXPERIMENT to audit, or give --all")
    else:
        _audit_one(experiment, path or EVENTS, sign, as_json)


def export(
    table: Annotated[TableName, typer.Argument(help="What each row is.")],
    path: PathArgument = EVENTS,
    experiment: Annotated[
        str | None, typer.Option(help="Only this one: its name, or LEDGER/EXPERIMENT.")
    ] = None,
    texts: Annotated[bool, typer.Option("--texts", help="Add each call's raw request and reply.")] = False,
    private: Annotated[bool, typer.Option("--private", help="Include the private texts at hand.")] = False,
    as_json: Annotated[bool, typer.Option("--json/--csv", help="The format.", show_default="csv")] = False,
) -> None:
    """Print calls, answers or experiments as CSV or JSON."""
    from ledger_core.projections import tables
    from ledger_core.reading import chosen

    with _read(path, only=None if table is TableName.experiments else experiment, private=private) as library:
        views = chosen(library, experiment)
        if table is TableName.calls:
            rows = tables.calls(views, texts=texts)
        else:
            rows = tables.answers(views) if table is TableName.answers else tables.experiments(views)
        if as_json:
            emit_json(rows.records())
        elif sys.stdout.isatty():
            print(clean(rows.csv().replace("\r\n", "\n")), end="")
        else:
            sys.stdout.buffer.write(rows.csv().encode())


@contextmanager
def _read(path: Path, *, only: str | None = None, private: bool = True) -> Iterator["Library"]:
    from ledger_core.reading import open_library

    with open_library(path, only=only, private=private) as library:
        with progress_bar() as bar:
            task = bar.add_task("Verifying and auditing", total=None)
            library.refresh(lambda done, total: bar.update(task, completed=done, total=total))
        yield library


def _audit_one(name: str, path: Path, sign: bool, as_json: bool) -> None:
    from ledger_core.cli import reports
    from ledger_core.projections.summary import receipt

    with _read(path, only=name) as library:
        view = library.find(name)
    if view.report is None:
        if view.stage == "analysed":
            raise Refused(f"{view.id}: no checkpoint covers its analysis yet, so it cannot be audited")
        raise Refused(f"{view.id} is {view.stage}: an audit needs a run that has been analysed")
    signed = _sign(view, library) if sign else None
    if as_json:
        emit_json({**receipt(view), "signed": signed})
    else:
        reports.say_lines(reports.receipt(view))
        say("\nNothing was written." if signed is None else f"\nSigned as event {signed}.")
    if view.report.disagreements:
        raise typer.Exit(1)


def _sign(view: "ExperimentView", library: "Library") -> int:
    from dataclasses import asdict

    from ledger_core.experiment.lifecycle import Lifecycle
    from ledger_core.experiment.models.events import Audited
    from ledger_core.store.writer import Writer

    assert view.report is not None
    folder = library.folder_of(view)
    last_read = view.fetch(view.seqs[-1])
    with Writer(folder, Lifecycle) as writer:
        if writer.event(last_read.seq).hash != last_read.hash:
            raise Refused(f"{folder} was replaced during the audit, so nothing was signed: audit it again")
        return writer.append(Audited.TYPE, view.name, asdict(view.report)).seq


def _audit_all(path: Path, as_json: bool) -> None:
    from ledger_core.cli import reports
    from ledger_core.projections.summary import receipt

    with _read(path) as library:
        if library.absence:
            raise library.absence
    audited = [view for view in library.experiments if view.report]
    if as_json:
        emit_json([receipt(view) for view in audited])
    else:
        reports.say_lines(reports.audits(library.experiments))
    finish(library.failures, int(any(view.report and view.report.disagreements for view in audited)))
