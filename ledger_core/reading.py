"""Reading anyone's ledgers from Python. Each call verifies the chain and redoes the audit."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ledger_core.audit.texts import AtHand
from ledger_core.chain.texts import hmac_hex
from ledger_core.errors import LedgerError
from ledger_core.experiment.models.fields import Label
from ledger_core.experiment.models.plan import Plan
from ledger_core.projections import tables
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.library import Library
from ledger_core.projections.shipped import REFERENCE, shipped_ledger
from ledger_core.store.private import Lookup, open_private_texts

if TYPE_CHECKING:
    import pandas as pd

    from ledger_core.recording.data import Dataset

_DTYPES = {int: "Int64", bool: "boolean", str: "string"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishedExperiment:
    ledger: str
    name: str
    hash: str | None
    """What a plan's `repeats` or `extends` cites."""
    stage: str
    label: Label | None
    reason: str | None
    plan: Plan
    data: "Dataset | None"
    """None if none is recorded, or if it is private and not at hand."""


def read_experiment(name: str, path: Path | str = "events", *, private: bool = False) -> PublishedExperiment:
    """`name` is EXPERIMENT or LEDGER/EXPERIMENT. With `private`, the private texts at hand are read too."""
    if name.startswith(f"{REFERENCE}/") and REFERENCE not in (Path(path).resolve().name, *_names_in(path)):
        path = shipped_ledger() or path
    with open_library(path, only=name, private=private) as library:
        view = library.refresh().find(name)
        return PublishedExperiment(
            view.ledger, view.name, view.hash, view.stage, view.label, view.reason, view.plan, _dataset(view)
        )


def calls_frame(
    path: Path | str = "events", experiment: str | None = None, *, texts: bool = False, private: bool = False
) -> "pd.DataFrame":
    """A row for each call of a run. `texts` adds the raw request and reply."""
    return _frame(lambda views: tables.calls(views, texts=texts), path, experiment, private)


def answers_frame(
    path: Path | str = "events", experiment: str | None = None, *, private: bool = False
) -> "pd.DataFrame":
    """A row for each answer of a run. Private texts are missing unless `private` is set."""
    return _frame(tables.answers, path, experiment, private)


def experiments_frame(path: Path | str = "events") -> "pd.DataFrame":
    return _frame(tables.experiments, path, None, False)


@contextmanager
def open_library(path: Path | str, *, only: str | None = None, private: bool = False) -> Iterator[Library]:
    with ExitStack() as stack:
        yield Library(path, only=only, at_hand=(lambda folder: _at_hand(folder, stack)) if private else None)


def chosen(library: Library, experiment: str | None) -> list[ExperimentView]:
    """One experiment, or all of them: a table with a ledger missing would mislead."""
    if experiment is not None:
        return [library.find(experiment)]
    for failure in library.failures:
        raise failure
    return library.experiments


def _names_in(path: Path | str) -> list[str]:
    return [entry.name for entry in Path(path).glob("*")]


def _at_hand(folder: Path, stack: ExitStack) -> AtHand:
    """Opens the store at the first private text. A reader needs only the folder, so the store may fail."""
    lookup: Lookup | None = None
    failed = False

    @lru_cache(maxsize=128)
    def at_hand(digest: str) -> str | None:
        nonlocal lookup, failed
        if failed:
            return None
        try:
            lookup = lookup or stack.enter_context(open_private_texts(folder))
            found = lookup(digest)
        except LedgerError as error:
            failed = True
            _log.warning("Going on without the private texts: %s", error)
            return None
        return found.text if found and hmac_hex(found.key, found.text) == digest else None

    return at_hand


def _frame(
    make: Callable[[list[ExperimentView]], tables.Table],
    path: Path | str,
    experiment: str | None,
    private: bool,
) -> "pd.DataFrame":
    import pandas as pd

    with open_library(path, only=experiment, private=private) as library:
        table = make(chosen(library.refresh(), experiment))
        frame = pd.DataFrame(list(table.rows), columns=list(table.columns), dtype=object)
    return frame.astype({column: _DTYPES[kind] for column, kind in table.columns.items()})


def _dataset(view: ExperimentView) -> "Dataset | None":
    from ledger_core.recording.data import DataFile, Dataset, Question

    if view.data is None:
        return None
    files, questions, read = [], [], view.texts.read
    for file in view.data.files:
        name, content = read(file.name), read(file.content)
        if name is None or content is None:
            return None
        files.append(DataFile(name, content, file.rows))
    for question in view.data.questions:
        text, expected = read(question.text), read(question.expected)
        if text is None or expected is None:
            return None
        questions.append(Question(text, expected, tuple(question.files)))
    seed = read(view.data.seed or []) or ""
    return Dataset(questions, files, int(seed) if seed.isdecimal() and len(seed) < 100 else None)
