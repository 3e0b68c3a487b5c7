"""`checker` and `site`."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from ledger_core.browser import runtime
from ledger_core.browser.checker import checker_page, is_checker
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import BadInput
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.site.addresses import FRONT
from ledger_core.site.folder import SiteFolder
from ledger_core.site.pages import File, Site
from ledger_core.terminal import say
from ledger_core.wording.figures import counted
from runner.cli.ledgers import finish, progress_of
from runner.cli.options import EVENTS, PathArgument


def checker(file: Annotated[Path, typer.Argument(help="The page to write, such as check.html.")]) -> None:
    """Write one page that checks a report or a ZIP of ledgers in a browser, offline."""
    if file.is_file() and file.stat().st_size and not is_checker(file):
        raise BadInput(f"{file} exists and is no checker, so it is left alone: name another file")
    page = checker_page(runtime.script())
    file.write_bytes(page)
    say(
        f"Wrote {file} ({len(page) / 10**6:.1f} MB). Open it in a browser, and drop a report on it.",
        f"SHA-256: {hashlib.sha256(page).hexdigest()}",
    )


def site(
    folder: Annotated[Path, typer.Argument(help="Where to write it. Other files there are left alone.")],
    path: PathArgument = EVENTS,
) -> None:
    """Write the page as static files, for any host. They hold public texts only."""
    target = SiteFolder(folder)
    target.require_free(FRONT)
    with progress_of("Verifying and auditing") as progress:
        shown = ShownLedgers(path)
        if absence := shown.own.read(None, progress).absence:
            raise absence
    if shown.own.is_blank:
        raise BadInput(f"{path} holds no experiment yet, so there is nothing to publish")
    pages, experiments = Site(shown.refresh(), datetime.now(UTC)), shown.experiments

    def files(progress: OnProgress) -> Iterator[File]:
        yield from pages.files(runtime.script())
        for done, view in enumerate(experiments):
            progress(done, len(experiments))
            yield from pages.files_of(view)

    with progress_of("Drawing the experiments") as progress:
        count, size = target.replace_site(files(progress))
    say(
        f"Wrote {counted(len(experiments), 'experiment')} to {folder}: {count} files, {size / 10**6:.1f} MB.",
        f"Open {folder / FRONT}, or copy the folder to any static host. It holds public texts only.",
    )
    finish(shown.own.failures)
