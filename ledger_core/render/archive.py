"""The ZIP of signed ledgers, from which a reader gets what the page shows of one experiment."""

import io
import zipfile
from collections.abc import Sequence

from ledger_core.chain.folder import open_file, signed_files
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView


def bearing_on(view: ExperimentView, ledgers: Sequence[LedgerView]) -> list[LedgerView]:
    """Its own first; then its forks, and all to which attempts, rehearsals and citations lead from it."""
    by_id = {each.id: each for ledger in ledgers for each in ledger.experiments}
    reached, waiting = {view.id}, [view]
    while waiting:
        near = waiting.pop()
        attempts, cited = (each.id for each in near.other_attempts), (link.target for link in near.links)
        for other in {*attempts, *near.rehearsed_in, *cited} - reached:
            if other in by_id:
                reached.add(other)
                waiting.append(by_id[other])
    origins = {ledger.origin for ledger in ledgers if any(each.id in reached for each in ledger.experiments)}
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
