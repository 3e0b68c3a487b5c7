"""Keeps each tampered or forged record that any test makes, so that the checker can be given them all."""

import hashlib
import json
import shutil
import zipfile
from contextlib import suppress

import pytest

from ledger_core.errors import LedgerError
from ledger_core.reading.ledger import Follower
from ledger_core.render.report import checking
from ledger_core.store.reader import LedgerReader
from tests.audit.memory import MemoryLedger
from tests.support.chains import Notes

FOLDER = "spoilt"
"""In pytest's cache. A file's name ends with its kind: .html, .zip, .notes.zip or .json."""
_MOST_BYTES = 20_000_000
_MOST_RANDOM_RUNS = 3
"""Of one test's runs in memory that the audit does not dispute."""


class _Keeper:
    def __init__(self):
        self.stem, self.seen, self.in_memory = None, set(), []

    def place(self, ending):
        """The next run of the same test writes over it."""
        return self.stem.with_name(f"{self.stem.name}-{len(self.seen)}{ending}")

    def is_new(self, files):
        states = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        is_new = self.stem and states not in self.seen and sum(state[1] for state in states) < _MOST_BYTES
        self.seen.add(states)
        return is_new

    def ledger(self, folder, ending=".zip"):
        with suppress(OSError, ValueError):  # Some tests make files that cannot be read, or named in a ZIP.
            files = sorted(each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
            if files and self.is_new(files):
                with zipfile.ZipFile(self.place(ending), "w", strict_timestamps=False) as packed:
                    for file in files:
                        packed.write(file, f"events/kept/{file.relative_to(folder)}")

    def report(self, file):
        if file.is_file() and self.is_new([file]):
            shutil.copyfile(file, self.place(".html"))

    def runs_in_memory(self):
        for number, ledger in enumerate(each for each in self.in_memory if each.audit.analysis):
            if number < _MOST_RANDOM_RUNS or ledger.audit.report().disagreements:
                self.seen.add(number)
                events = [(each.type, each.experiment, each.data) for each in ledger.events]
                self.place(".json").write_text(json.dumps(events))


@pytest.fixture(scope="session")
def _keeper():
    keeper = _Keeper()
    read, follow, check, start = (
        LedgerReader.advance,
        Follower.advance,
        checking._check,
        MemoryLedger.__init__,
    )

    def reading(reader, *arguments, **options):
        try:
            return read(reader, *arguments, **options)
        except LedgerError:
            if not reader._is_excerpt:
                keeper.ledger(
                    reader.folder, ".notes.zip" if isinstance(reader._chain.rules, Notes) else ".zip"
                )
            raise

    def following(follower, *arguments):
        found = follow(follower, *arguments)
        if not follower._reader._is_excerpt and any(view.disagreements for view in found.experiments):
            keeper.ledger(found.folder)
        return found

    def checking_a_report(file, *arguments):
        keeper.report(file)  # One that passes may be a forgery that no check can catch.
        return check(file, *arguments)

    def starting(ledger):
        start(ledger)
        keeper.in_memory.append(ledger)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LedgerReader, "advance", reading)
        patch.setattr(Follower, "advance", following)
        patch.setattr(checking, "_check", checking_a_report)
        patch.setattr(MemoryLedger, "__init__", starting)
        yield keeper


@pytest.fixture(autouse=True)
def keep_what_is_spoilt(request, _keeper):
    if request.node.get_closest_marker("real") or not hasattr(request.config, "cache"):
        yield
        return
    name = f"{request.node.originalname[:60]}-{hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:8]}"
    _keeper.stem = request.config.cache.mkdir(FOLDER) / name
    yield
    _keeper.runs_in_memory()
    _keeper.__init__()
