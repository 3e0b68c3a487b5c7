"""Which other runs and rehearsals asked an experiment's questions, whatever they are called."""

from collections.abc import Iterator, Sequence

from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.steps import Attempt
from ledger_core.schema.events import Overlap


def other_attempts(view: ExperimentView, library: Sequence[ExperimentView]) -> list[Attempt]:
    """The runs that share half their questions with this one, or half of its own. Oldest first."""
    if view.start is None:
        return []
    # A copy of a ledger, or the other side of a fork, holds the same run again.
    runs = {other.start.hash: other for other in reversed(library) if other.start}
    runs.pop(view.start.hash, None)
    found = [
        Attempt(other.id, other.recorded_outcome, _came_first(other, view), is_certain)
        for other in sorted(runs.values(), key=lambda other: other.started or "")
        if (is_certain := _asks_the_same(view, other)) is not None
    ]
    return sorted(found, key=lambda attempt: not attempt.is_earlier)


def rehearsed_in(view: ExperimentView, library: Sequence[ExperimentView]) -> dict[str, int]:
    """How many of its questions each experiment's rehearsals asked, before its run had ended."""
    found = {f"{view.ledger}/{each.experiment}": each.shared or 0 for each in _declared(view, "rehearsal")}
    for other in library if view.asked.by_text else ():
        asked: set[str] = set()
        for rehearsal in other.rehearsals:
            is_here, end = other.ledger == view.ledger, view.end
            is_late = end and (rehearsal.seq > end.seq if is_here else rehearsal.time > end.time)
            asked.update(() if is_late else (other.texts.read(rehearsal.asked) or "").split())
        if shared := view.asked.count_among(asked) if asked else 0:
            found[other.id] = max(shared, found.get(other.id, 0))
    return found


def _asks_the_same(view: ExperimentView, other: ExperimentView) -> bool | None:
    """True if so, False if it may, and None if nothing suggests it."""
    declared = [
        overlap.shared
        for ours, theirs in ((view, other), (other, view))
        if ours.ledger == theirs.ledger
        for overlap in _declared(ours, "run")
        if overlap.experiment == theirs.name
    ]
    shared = max([view.asked.shared_with(other.asked), *filter(None, declared)])
    is_a_repeat = any(link.target == other.id and "repeat" in link.relation for link in view.links)
    if 2 * shared >= min(view.asked.distinct, other.asked.distinct):
        return True
    if is_a_repeat and not (view.asked.by_text and other.asked.by_text):
        return True
    return False if None in declared else None


def _declared(view: ExperimentView, asked_in: str) -> Iterator[Overlap]:
    return (overlap for overlap in view.overlaps if overlap.asked_in == asked_in)


def _came_first(other: ExperimentView, view: ExperimentView) -> bool:
    assert other.start and view.start
    return (
        other.start.seq < view.start.seq
        if other.ledger == view.ledger
        else other.start.time < view.start.time
    )
