"""What one append costs, and whether it depends on the ledger's length."""

import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bare_store import BareStore
from benchmarks.measure import Row, interleaved, timed
from benchmarks.workload import ledger_of, lines_of
from ledger_core import Ledger
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.events import RehearsalEnded, RehearsalStarted
from ledger_core.store.writer import Writer

APPENDS = 2000


def rows(scratch: Path) -> Iterator[Row]:
    folder = scratch / "appends"
    sample = json.loads(next(line for line in lines_of(ledger_of(scratch, 2000)) if b"call.started" in line))
    plan = json.loads(next(line for line in lines_of(ledger_of(scratch, 2000)) if b"preregistered" in line))
    body, line = sample["body"], json.dumps(sample, separators=(",", ":"))
    store = BareStore(scratch / "bare.db")

    def bare() -> float:
        start = time.process_time()
        for _ in range(APPENDS):
            store.sign_and_save(line)
        return (time.process_time() - start) / APPENDS

    def ours() -> float:
        with Writer(folder, Lifecycle, create=True) as writer:
            writer.append(
                RehearsalStarted.TYPE, "filler", {**plan["body"]["data"], "questions": 1, "asked": []}
            )
            start = time.process_time()
            for _ in range(APPENDS):
                writer.append(body["type"], "filler", body["data"], checkpoint=False)
            writer.append(RehearsalEnded.TYPE, "filler", {"fault": None})  # Publishes what trails.
            return (time.process_time() - start) / APPENDS

    mine, theirs = interleaved(7, ours, bare)
    yield Row("One durable signed append (CPU)", mine, "an eventsourcing save and a signature", theirs, 1.5)


def opening_rows(scratch: Path) -> Iterator[Row]:
    def open_and_append(folder: Path) -> None:
        with Ledger(folder) as ledger:
            ledger.experiment("filler").annotate("One more event.")

    trials = [partial(timed, partial(open_and_append, ledger_of(scratch, size))) for size in (200_000, 2000)]
    long, short = interleaved(15, *trials)
    yield Row("Opening 200,000 events and appending one", long, "the same at 2,000", short, 2)
