"""Commands that read ledgers. Each verifies the chain and redoes the audit."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from ledger_core.errors import BadInput, Refused
from ledger_core.reading import tables
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import LedgerSet, Runs
from ledger_core.reading.summary import brief, full, receipt
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.series import short_id
from ledger_core.schema.fields import Label
from ledger_core.terminal import clean, emit_json, say
from runner.cli import printouts
from runner.cli.ledgers import checked_report, finish, progress_of, refuse_to_sign
from runner.cli.options import EVENTS, READ_HELP, JsonOption, ReadArgument, ReadExperiment, WitnessOption


def list_(path: ReadArgument = EVENTS, as_json: JsonOption = False) -> None:
    """List every experiment, with its stage and its recomputed label."""
    with _read(path) as ledgers:
        views, failures = ledgers.experiments, ledgers.failures
    if as_json:
        emit_json([brief(view) for view in views])
    elif views or not failures:
        say(*printouts.listing(views))
    finish(failures)


def show(
    experiment: ReadExperiment,
    path: ReadArgument = EVENTS,
    as_json: JsonOption = False,
    details: Annotated[
        bool,
        typer.Option(
            "--details", help="Add the method, totals, disagreements, history and a series' every run."
        ),
    ] = False,
    witness: WitnessOption = None,
) -> None:
    """Show what one experiment decided, what it cost, and how far to believe it."""
    runs: Runs = "all" if as_json or details else "latest"
    with _read(path, only=experiment, runs=runs, witnesses=witness or ()) as ledgers:
        view = ledgers.find(experiment)
    if as_json:
        emit_json(full(view))
    else:
        say(*printouts.experiment(view, runs))
        say(*printouts.details(view) if details else ["For the method and the receipts, add --details."])


def audit(
    experiment: Annotated[
        str | None, typer.Argument(help="Its name, or LEDGER/EXPERIMENT. Leave it out with --all.")
    ] = None,
    path: Annotated[Path | None, typer.Argument(help=READ_HELP, show_default=str(EVENTS))] = None,
    sign: Annotated[bool, typer.Option("--sign", help="Append the receipt, under an auditor's key.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Audit every analysed experiment under PATH.")] = False,
    as_json: JsonOption = False,
    require: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Exit 1 on any other label, such as for CI.")
    ] = None,
    witness: WitnessOption = None,
) -> None:
    """Recompute an experiment's counts, grades and label. Exits 1 if the record disagrees."""
    if every and (sign or path):
        raise BadInput("--all takes a PATH alone: name no experiment, and sign one experiment at a time")
    required = None if require is None else label_named(require)
    if every:
        _audit_all(Path(experiment or EVENTS), as_json, required, witness or ())
    elif experiment is None:
        raise BadInput("name the EXPERIMENT to audit, or give --all")
    else:
        _audit_one(experiment, path or EVENTS, sign, as_json, required, witness or ())


def export(
    table: Annotated[Literal["calls", "answers", "experiments"], typer.Argument(help="What each row is.")],
    path: ReadArgument = EVENTS,
    experiment: Annotated[
        str | None, typer.Option(help="Only this one: its name, or LEDGER/EXPERIMENT.")
    ] = None,
    texts: Annotated[bool, typer.Option("--texts", help="Add each call's raw request and reply.")] = False,
    private: Annotated[bool, typer.Option("--private", help="Include the private texts at hand.")] = False,
    as_json: Annotated[bool, typer.Option("--json/--csv", help="The format.", show_default="csv")] = False,
) -> None:
    """Print calls, answers or experiments as CSV or JSON."""
    with _read(path, only=None if table == "experiments" else experiment, private=private) as ledgers:
        views = ledgers.chosen(experiment)
        if table == "calls":
            rows = tables.calls(views, texts=texts)
        else:
            rows = tables.answers(views) if table == "answers" else tables.experiments(views)
        if as_json:
            emit_json(rows.records())
        elif sys.stdout.isatty():
            print(clean(rows.csv().replace("\r\n", "\n")), end="")
        else:
            sys.stdout.buffer.write(rows.csv().encode())


@contextmanager
def _read(
    path: Path,
    *,
    only: str | None = None,
    runs: Runs | None = None,
    private: bool = True,
    witnesses: Sequence[str] = (),
) -> Iterator[LedgerSet]:
    if path.is_file():
        with checked_report(path) as report:
            yield report.trusting(witnesses)
        return
    with LedgerSet(path, only=only, runs=runs, private=private, witnesses=witnesses) as ledgers:
        with progress_of("Verifying and auditing") as progress:
            ledgers.refresh(progress)
        if ledgers.absence:
            raise ledgers.absence
        yield ledgers


def label_named(written: str) -> str:
    label, known = " ".join(written.upper().replace("_", " ").replace("-", " ").split()), get_args(Label)
    if label not in known:
        raise BadInput(f"--require: {written!r} is no label; the labels are {', '.join(known)}")
    return label


def misses(label: str, views: Sequence[ExperimentView]) -> bool:
    """Says where the label is another, and whether it anywhere is."""
    missed = [] if views else [f"No experiment has run, so none is {label}."]
    for view in views:
        if not view.report or view.report.label != label:
            found = view.report.label if view.report else view.stage
            missed.append(f"{short_id(view.id)} is {found}, and --require asks for {label}.")
        elif label == "SUPPORTED" and view.label_today:
            remedy = " `run --again` makes the next attempt." if view.plan.series else ""
            missed.append(
                f"{short_id(view.id)} is recorded as {label}, but by today's rule, with every attempt in "
                f"sight, it is {view.label_today}.{remedy}"
            )
    for miss in missed:
        say(miss, error=True)
    return bool(missed)


def _audit_one(
    name: str, path: Path, sign: bool, as_json: bool, required: str | None, witnesses: Sequence[str]
) -> None:
    refuse_to_sign(path, sign)
    with _read(path, only=name, witnesses=witnesses) as ledgers:
        view = ledgers.find(name)
    if view.report is None:
        if view.stage == "analysed":
            raise Refused(f"{view.id}: no checkpoint covers its analysis yet, so it cannot be audited")
        raise Refused(f"{view.id} is {view.stage}: an audit needs a run that has been analysed")
    signed = _sign(view, ledgers) if sign else None
    if as_json:
        emit_json({**receipt(view), "signed": signed})
    else:
        say(*printouts.receipt(view))
        say("", "Nothing was written." if signed is None else f"Signed as event {signed}.")
    if (required and misses(required, [view])) or view.report.disagreements:
        raise typer.Exit(1)


def _sign(view: ExperimentView, ledgers: LedgerSet) -> int:
    from ledger_core.recording.log import Log
    from ledger_core.recording.verdict import LastRead, sign_audit
    from ledger_core.store.writer import Writer

    last = view.fetch(view.seqs[-1])
    with Writer(ledgers.folder_of(view), Lifecycle) as writer:
        return sign_audit(Log(writer, view.name), receipt(view), LastRead(last.seq, last.hash))


def _audit_all(path: Path, as_json: bool, required: str | None, witnesses: Sequence[str]) -> None:
    with _read(path, witnesses=witnesses) as ledgers:
        views, failures = ledgers.experiments, ledgers.failures
    audited = [view for view in views if view.report]
    if as_json:
        emit_json([receipt(view) for view in audited])
    else:
        say(*printouts.audits(views))
    is_disputed = any(view.report and view.report.disagreements for view in audited)
    is_missed = required is not None and misses(required, [view for view in views if view.start])
    finish(failures, int(is_disputed or is_missed))
