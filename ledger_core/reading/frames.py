"""Reading anyone's ledgers from Python. Each call verifies the chain and redoes the audit."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ledger_core.audit.texts import AtHand
from ledger_core.chain.texts import hmac_hex
from ledger_core.errors import LedgerError
from ledger_core.experiment.data import Dataset, dataset_of
from ledger_core.reading import tables
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import shipped_beside
from ledger_core.reading.steps import Caution
from ledger_core.schema.fields import Label, Text
from ledger_core.schema.plan import Plan
from ledger_core.store.private import Lookup, open_private_texts

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {int: "Int64", float: "Float64", bool: "boolean", str: "string"}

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
    data: Dataset | None
    """None if none is recorded, or if it is private and not at hand."""
    cautions: tuple[Caution, ...]


def read_experiment(name: str, path: Path | str = "events", *, private: bool = False) -> PublishedExperiment:
    """`name` is EXPERIMENT or LEDGER/EXPERIMENT. With `private`, the private texts at hand are read too."""
    path = next((each for each in shipped_beside(Path(path)) if name.startswith(f"{each.name}/")), path)
    with open_ledgers(path, only=name, private=private) as library:
        view = library.refresh().find(name)
        data = _dataset(view)
    return PublishedExperiment(
        view.ledger, view.name, view.hash, view.stage, view.label, view.reason, view.plan, data, view.cautions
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
def open_ledgers(
    path: Path | str, *, only: str | None = None, private: bool = False, witnesses: Sequence[str] = ()
) -> Iterator[LedgerSet]:
    with ExitStack() as stack:
        at_hand = (lambda folder: _at_hand(folder, stack)) if private else None
        yield LedgerSet(path, only=only, at_hand=at_hand, witnesses=witnesses)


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

    with open_ledgers(path, only=experiment, private=private) as library:
        table = make(library.refresh().chosen(experiment))
        frame = pd.DataFrame(list(table.rows), columns=list(table.columns), dtype=object)
    return frame.astype({column: _DTYPES[kind] for column, kind in table.columns.items()})


def _dataset(view: ExperimentView) -> Dataset | None:
    def read(text: Text) -> str:
        if (found := view.texts.read(text)) is None:
            raise LookupError
        return found

    try:
        return dataset_of(view.data, read) if view.data else None
    except LookupError:
        return None
