"""Reading anyone's ledgers from Python. Each call verifies the chain and redoes the audit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ledger_core.audit.texts import OutOfReach
from ledger_core.designs.prompts import system_file_in
from ledger_core.reading import tables
from ledger_core.reading.experiment import Caution, ExperimentView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import shipped_beside
from ledger_core.rules.data import Dataset, dataset_of
from ledger_core.schema.codec import parse
from ledger_core.schema.contract import code_items
from ledger_core.schema.events import CallStarted
from ledger_core.schema.fields import Label
from ledger_core.schema.plan import Plan
from ledger_core.wire.documents import json_object

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {int: "Int64", float: "Float64", bool: "boolean", str: "string"}


@dataclass(frozen=True)
class PublishedExperiment:
    """An experiment as an audit finds it now, from `read_experiment`."""

    ledger: str
    name: str
    hash: str | None
    """What a plan's `repeats` or `extends` cites."""
    stage: str
    label: Label | None
    """None until its run has a result."""
    reason: str | None
    plan: Plan
    data: Dataset | None
    """Its questions. None if none are recorded, or if they are private and not at hand."""
    cautions: tuple[Caution, ...]
    """What a reader should know besides the label. Each has a `kind` and a `text`."""
    claim: str
    """The sentence that was tested, made from the rule."""
    system_files: dict[str, str]
    """What each arm's `system_file` held, by arm, where a request that can be read shows it."""


def read_experiment(name: str, path: Path | str = "events", *, private: bool = False) -> PublishedExperiment:
    """Reads one experiment's result and plan.

    Args:
        name: `EXPERIMENT`, `LEDGER/EXPERIMENT`, or a series' name for its latest run.
        path: A ledger's folder, or a folder of ledgers.
        private: Also reads the private texts that this machine's store holds.

    Raises:
        BadInput: There is no such experiment.

    Example:
        from ledger_core import read_experiment

        experiment = read_experiment("direct-answer")
        print(experiment.label, experiment.reason)
        for caution in experiment.cautions:
            print(caution.kind, caution.text)
    """
    path = next((each for each in shipped_beside(Path(path)) if name.startswith(f"{each.name}/")), path)
    with LedgerSet(path, only=name, private=private) as ledgers:
        view = ledgers.refresh().find(name)
        data, system_files = _dataset(view), _system_files(view)
    return PublishedExperiment(
        view.ledger,
        view.name,
        view.hash,
        view.stage,
        view.label,
        view.reason,
        view.plan,
        data,
        view.cautions,
        view.claim,
        system_files,
    )


def calls_frame(
    path: Path | str = "events", experiment: str | None = None, *, texts: bool = False, private: bool = False
) -> "pd.DataFrame":
    """A row for each model call of a run: of one experiment, or of all under `path`.

    A lost or failed call carries what it was charged. A judge's call has no arm.

    Columns:
        ledger, experiment, seq: Where the call is recorded.
        arm, question, sample, purpose, model: Who asked, and for what.
        slot: Which cache of the arm it used, if the arm has several.
        outcome, cut: How it ended, and whether a token limit cut the reply short.
        prompt_tokens, completion_tokens: What it read and wrote.
        cached_tokens, cache_write_tokens: Parts of `prompt_tokens`.
        processed_tokens: What it read and wrote, less the cached.
        microseconds, price, currency: Its time and cost.
        request, reply: The raw texts, with `texts`. Private ones need `private` too.

    Example:
        from ledger_core import calls_frame

        calls = calls_frame(experiment="direct-answer")
        print(calls.groupby("arm")["microseconds"].quantile(0.95) / 1e6)
    """
    return _frame(lambda views: tables.calls(views, texts=texts), path, experiment, private)


def answers_frame(
    path: Path | str = "events", experiment: str | None = None, *, private: bool = False
) -> "pd.DataFrame":
    """A row for each answer of a run: of one experiment, or of all under `path`.

    Columns:
        ledger, experiment, seq: Where the answer is recorded.
        arm, question, sample: Who answered what. Questions and samples count from 1.
        id, tags, files: The question's id and tags, and how many data files it needs.
        score, correct: Its score from 0 to 1, and whether that is 1.
        unanswered, raised: Whether it has no score, and whether the agent raised an exception.
        text, expected, answer: The texts. Private ones are missing without `private`.

    Example:
        from ledger_core import answers_frame

        answers = answers_frame(experiment="direct-answer", private=True)
        print(answers.pivot_table(index="text", columns="arm", values="score"))
    """
    return _frame(tables.answers, path, experiment, private)


def experiments_frame(path: Path | str = "events") -> "pd.DataFrame":
    """A row for each experiment under `path`, with its `stage`, `label`, `claim`, `reason` and `cautions`."""
    return _frame(tables.experiments, path, None, False)


def _frame(
    make: Callable[[list[ExperimentView]], tables.Table],
    path: Path | str,
    experiment: str | None,
    private: bool,
) -> "pd.DataFrame":
    import pandas as pd

    with LedgerSet(path, only=experiment, private=private) as ledgers:
        table = make(ledgers.refresh().chosen(experiment))
        frame = pd.DataFrame(list(table.rows), columns=list(table.columns), dtype=object)
    return frame.astype({column: _DTYPES[kind] for column, kind in table.columns.items()})


def _system_files(view: ExperimentView) -> dict[str, str]:
    frozen = code_items(view.freeze.frozen.identity) if view.freeze else {}
    lacking, found = {arm.name: arm for arm in view.plan.arms if arm.system_file and frozen}, {}
    for event in takewhile(lambda _: lacking, view.read_events()):
        if isinstance(call := parse(event), CallStarted) and call.arm in lacking:
            request = json_object(view.text(event.seq, "request") or "")
            text = system_file_in(request, view.plan, lacking[call.arm], frozen) if request else None
            if text is not None:
                found[lacking.pop(call.arm).name] = text
    return found


def _dataset(view: ExperimentView) -> Dataset | None:
    try:
        return dataset_of(view.data, view.texts.required) if view.data else None
    except OutOfReach:
        return None
