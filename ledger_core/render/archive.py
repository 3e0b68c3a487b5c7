"""The ZIP of signed ledgers, from which a reader gets what the page shows of one experiment."""

import io
import zipfile
from collections.abc import Sequence

from ledger_core.chain.folder import open_file, signed_files
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView


def bearing_on(view: ExperimentView, ledgers: Sequence[LedgerView]) -> list[LedgerView]:
    """Its own first; then any with an attempt, a rehearsal, a citation or a run of its series; and forks."""
    attempts, cited = (each.id for each in view.other_attempts), (link.target for link in view.links)
    names = {id.rpartition("/")[0] for id in (view.id, *attempts, *view.rehearsed_in, *cited) if id}
    names |= {run.ledger for run in view.series.runs} if view.series else set()
    origins = {ledger.origin for ledger in ledgers if ledger.name in names and ledger.verification}
    found = [ledger for ledger in ledgers if ledger.origin in origins]
    return sorted(found, key=lambda ledger: ledger.name != view.ledger)


def zipped(ledgers: Sequence[LedgerView], folder: str) -> bytes:
    """They unpack side by side in `folder`."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for ledger in ledgers:
            for name in signed_files(ledger.folder):
                with open_file(ledger.folder, name) as file:
                    packed.writestr(f"{folder}/{ledger.name}/{name}", file.read())
    return archive.getvalue()
