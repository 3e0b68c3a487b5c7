"""`report`."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ledger_core.chain.folder import find_ledgers, named
from ledger_core.errors import BadInput
from ledger_core.reading.ledgers import LedgerSet, ledgers_beside, stored_texts
from ledger_core.render.report.container import is_report
from ledger_core.render.report.markdown import markdown as as_markdown
from ledger_core.render.report.writing import drafted, texts_to_carry
from ledger_core.terminal import say
from runner.cli.ledgers import as_folder, progress_of
from runner.cli.options import EVENTS, ReadArgument, ReadExperiment


def report(
    experiment: ReadExperiment,
    path: ReadArgument = EVENTS,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one file to read, send and check.")
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the decision, for a pull request.")
    ] = False,
    with_texts: Annotated[
        bool, typer.Option("--with-texts", help="Put this experiment's private texts in the file.")
    ] = False,
    whole: Annotated[
        bool, typer.Option("--whole", help="Carry whole ledgers, with all that other experiments publish.")
    ] = False,
) -> None:
    """Write an experiment up as one file, which carries the signed events that check it."""
    if html is None and not markdown:
        raise BadInput("give --html FILE for the report, or --markdown for the decision")
    if html is None and (with_texts or whole):
        raise BadInput("--with-texts and --whole say what goes into the file, so give --html FILE")
    if html is not None:
        _require_replaceable(html)
    with ExitStack() as stack:
        folder, carried = stack.enter_context(as_folder(path))
        with progress_of("Verifying and auditing") as progress:
            ledgers = LedgerSet(folder, only=experiment, carried=carried).refresh(progress)
        view = ledgers.find(experiment)
        if html and with_texts:
            _require_outside(html, [EVENTS, *(each for _, each in _in_and_beside(folder))])
        draft = stack.enter_context(drafted(view, _in_and_beside(folder)))
        for failure in draft.unsearched:
            say(
                f"Not searched for other attempts, since it fails verification: {failure}. "
                "What can be read of it shows no sign of one.",
                error=True,
            )
        lookup = stored_texts(ledgers.folder_of(view), stack) if carried is None else carried.get
        tags = texts_to_carry(draft.view, lookup, every=False) if markdown else {}
        lines = as_markdown(draft.reading(tags)).split("\n") if markdown else []
        if tags:
            say("The Markdown names the experiment's tags, and holds no other private text.", error=True)
        if html is not None:
            written = draft.write(texts_to_carry(draft.view, lookup, every=with_texts), whole=whole)
            html.write_bytes(written.html)
            # With --markdown, standard output is the Markdown alone.
            say(f"Wrote {html} ({len(written.html) / 10**6:.1f} MB).", *written.contents, error=markdown)
            say(
                f"To check it: science-engine verify {shlex.quote(str(html))}",
                "A reader with nothing installed drops it on the page that `science-engine checker` writes.",
                error=markdown,
            )
    if markdown:
        say(*lines)


def _in_and_beside(path: Path) -> Iterator[tuple[str, Path]]:
    """Naming one ledger's folder must not hide the attempts in the ledgers next to it."""
    folders = find_ledgers(path)
    if folders[0] == path:
        yield from ((sibling.name, sibling) for sibling in ledgers_beside(path))
    for folder in folders:
        yield named(folder).name, folder


def _require_outside(file: Path, published: list[Path]) -> None:
    for folder in published:
        if file.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"{file} would hold private texts, and {folder} is for publishing: name another")


def _require_replaceable(file: Path) -> None:
    if file.is_file() and file.stat().st_size and not is_report(file):
        raise BadInput(f"{file} exists and is no report, so it is left alone: name another file")
