"""What the reader of a report cannot know of an experiment, since the file withholds the other ones."""

from collections.abc import Sequence
from dataclasses import replace

from ledger_core.reading.attempts import declared_attempts, other_attempts, rehearsed_in
from ledger_core.reading.experiment import ExperimentView, Unseen
from ledger_core.reading.ledger import LedgerView

_THE_CHAIN_IN_PART = (
    "The chain: the form, link and signature of every line but those that are only hashes, "
    "the place of this experiment's lines in the lifecycle, and the checkpoint."
)
_THE_OTHERS = (
    "The other experiments' events, which are withheld: so whether one of them asked these questions."
)


def as_carried(view: ExperimentView, ledgers: Sequence[LedgerView]) -> ExperimentView:
    """For a view that was read from a report. It claims no check that the file does not allow."""
    if view.series:
        runs = (
            run._replace(gap="not in this file") if run.gap == "missing" else run for run in view.series.runs
        )
        view = replace(view, series=replace(view.series, runs=tuple(runs)).up_to(view))
    if not any(ledger.is_in_part for ledger in ledgers):
        return replace(view, unseen=Unseen())
    view = replace(view, other_attempts=(*declared_attempts(view), *view.other_attempts))
    report = view.report and replace(
        view.report,
        checked=[
            _THE_CHAIN_IN_PART if each.startswith("The chain:") else each for each in view.report.checked
        ],
        not_checked=[_THE_OTHERS, *view.report.not_checked],
    )
    own = next(ledger for ledger in ledgers if ledger.name == view.ledger)
    named = {each.id.partition("/")[0] for each in view.other_attempts}
    unseen = Unseen(
        runs=_unnamed_runs(view, ledgers),
        ledgers=tuple(
            each.name
            for each in ledgers
            if each.is_in_part and each.origin != own.origin and each.name not in named
        ),
        older=sum(len(ledger.hashed) for ledger in ledgers),
        may_be_its_own=bool(own.hashed) and view.fetch(view.seqs[0]).form == "plain",
    )
    return replace(view, report=report, unseen=unseen)


def why_not_alone(view: ExperimentView) -> str | None:
    """Why a report that withholds the other experiments could not be trusted for its label."""
    if _has_older_lines_of_others_in_its_run(view):
        return (
            "another experiment's older lines lie within its run, and their hashes could hide its own calls"
        )
    alone = replace(
        view, other_attempts=tuple(other_attempts(view, [view])), rehearsed_in=rehearsed_in(view, [view])
    )
    if view.label_today not in (None, alone.label_today):
        return f"it is recorded as {view.label}, but with every attempt counted it is {view.label_today}"
    return None


def _has_older_lines_of_others_in_its_run(view: ExperimentView) -> bool:
    if view.start is None or view.fetch(view.start.seq).form != "plain":
        return False
    others = map(view.fetch, sorted(set(view.span_of_run) - set(view.seqs)))
    return any(each.experiment and each.form == "plain" for each in others)


def _unnamed_runs(view: ExperimentView, ledgers: Sequence[LedgerView]) -> tuple[str, ...]:
    """A fork holds the same runs again, and this experiment's too."""
    own = [step.seq for step in (*view.rehearsals, view.start) if step]
    named = {*(view.fetch(seq).hash for seq in own), *(each.hash for each in view.signed_attempts)}
    by_start: dict[str, str] = {}
    for ledger in sorted(ledgers, key=lambda ledger: ledger.name != view.ledger):
        for name, other in ledger.withheld.items():
            if other.start and other.start not in named:
                by_start.setdefault(other.start, f"{ledger.name}/{name}")
    return tuple(by_start.values())
