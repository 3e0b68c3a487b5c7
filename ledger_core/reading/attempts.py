"""Which experiments cite one, and which runs and rehearsals asked its questions, whatever they are called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from ledger_core.reading.experiment import Attempt, ExperimentView, Link
from ledger_core.rules.retrying import has_the_same_name_or_rule
from ledger_core.rules.series import SeriesId, Settled, series_id
from ledger_core.schema.events import Overlap

_INVERSES: dict[Literal["repeats", "extends"], Literal["repeated by", "extended by"]] = {
    "repeats": "repeated by",
    "extends": "extended by",
}


def citations(every: Sequence[ExperimentView]) -> dict[str, list[Link]]:
    by_hash = {view.hash: view for view in reversed(every) if view.hash}
    by_id = {view.id: view for view in every}
    links: dict[str, list[Link]] = defaultdict(list)
    for view in every:
        for relation, inverse in _INVERSES.items():
            for cited in getattr(view.plan, relation):
                # A name alone means nothing in another ledger: anyone can choose it.
                local = None if cited.ledger else by_id.get(f"{view.ledger}/{cited.experiment}")
                other = by_hash.get(cited.hash) if cited.hash else local
                name = f"{cited.ledger}/{cited.experiment}" if cited.ledger else cited.experiment
                links[view.id].append(Link(relation, name, other.id if other else None))
                if other:
                    links[other.id].append(Link(inverse, view.name, view.id))
    return links


def joined_to(ids: Iterable[str], links: Mapping[str, Sequence[Link]]) -> set[str]:
    """These, and those among `links` that a chain of citations in either direction leads to."""
    reached = set(ids)
    waiting = list(reached)
    while waiting:
        for link in links.get(waiting.pop(), ()):
            if link.target and link.target in links and link.target not in reached:
                reached.add(link.target)
                waiting.append(link.target)
    return reached


def other_attempts(view: ExperimentView, every: Sequence[ExperimentView]) -> list[Attempt]:
    """Runs that share half their questions with it or half of its own, and any that a freeze counted."""
    if view.start is None:
        return []
    # A copy of a ledger, or the other side of a fork, holds the same run again.
    runs = {other.start.hash: other for other in reversed(every) if other.start}
    runs.pop(view.start.hash, None)
    in_sight = {*runs, *(other.hash for other in runs.values())}
    found = [
        Attempt(
            f"{each.ledger}/{each.experiment}",
            each.outcome,
            is_earlier=True,
            is_certain=True,
            shares_questions=each.outcome == "rehearsal",
            counts=True,
        )
        for each in view.signed_attempts
        if each.hash not in in_sight
    ]
    oldest_first = sorted(runs.values(), key=lambda other: other.started or "")
    settled = _settled_before(view, every)
    found += filter(None, (_as_an_attempt(view, other, settled) for other in oldest_first))
    if view.plan.series:  # It is meant to ask its questions again.
        found = [each for each in found if each.counts]
    return sorted(found, key=lambda attempt: not attempt.is_earlier)


def declared_attempts(view: ExperimentView) -> Iterator[Attempt]:
    """Where a report withholds them: the runs that its recorder found to have asked its questions."""
    named = {each.id for each in view.other_attempts}
    at_its_start = {each.experiment for each in view.start.data.overlaps} if view.start else set()
    for name, shared in {each.experiment: each.shared for each in _declared(view, "run")}.items():
        if (id := f"{view.ledger}/{name}") not in named and (
            shared is None or 2 * shared >= view.asked.distinct
        ):
            yield Attempt(id, "outcome withheld", name in at_its_start, is_certain=shared is not None)


def _as_an_attempt(view: ExperimentView, other: ExperimentView, settled: Settled) -> Attempt | None:
    is_signed, is_later = _signed(view, other), _signed(other, view)
    asks_the_same = _asks_the_same(view, other)
    series = _series_of(view)
    is_of_the_series = series is not None and series == _series_of(other)
    if asks_the_same is None and not (is_signed or is_later or is_of_the_series):
        return None
    is_earlier = is_signed or (not is_later and _came_first(other, view))
    is_like = is_of_the_series or 2 * view.asked.shared_with(other.asked) >= view.asked.distinct
    is_settled = other.start is not None and settled.covers(other.start.hash, series, _series_of(other))
    return Attempt(
        other.id,
        other.recorded_outcome,
        is_earlier,
        is_certain=asks_the_same is not False,
        shares_questions=asks_the_same is not None,
        counts=is_signed
        or (is_earlier and is_like and other.recorded_outcome != "SUPPORTED" and not is_settled),
    )


def _series_of(view: ExperimentView) -> SeriesId | None:
    return series_id(view.plan, view.owner)


def _settled_before(view: ExperimentView, every: Sequence[ExperimentView]) -> Settled:
    passes = (each for each in every if each.plan.series and each.recorded_outcome == "SUPPORTED")
    return Settled(
        (_series_of(each), each.signed_attempts)
        for each in passes
        if not view.start or _came_first(each, view)
    )


def _signed(view: ExperimentView, other: ExperimentView) -> bool:
    """Whether the first counted the second as an earlier attempt."""
    return any(each.hash in (other.hash, other.start and other.start.hash) for each in view.signed_attempts)


def rehearsed_in(view: ExperimentView, every: Sequence[ExperimentView]) -> dict[str, int]:
    """How many of its questions each experiment's rehearsals asked, before its run had ended."""
    found = {f"{view.ledger}/{each.experiment}": each.shared or 0 for each in _declared(view, "rehearsal")}
    settled, series = _settled_before(view, every), _series_of(view)
    for other in every if view.asked.by_text else ():
        asked: set[str] = set()
        for rehearsal in other.rehearsals:
            is_here, end = other.ledger == view.ledger, view.end
            is_late = end and (rehearsal.seq > end.seq if is_here else rehearsal.time > end.time)
            if not (is_late or other.plan.series or settled.covers(other.fetch(rehearsal.seq).hash, series)):
                asked.update((other.texts.read(rehearsal.start.asked) or "").split())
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
    return False if None in declared or _may_be_the_same(view, other) else None


def _may_be_the_same(view: ExperimentView, other: ExperimentView) -> bool:
    """Private questions in two ledgers cannot be compared. Earlier rules took them for different."""
    is_unknown = view.ledger != other.ledger and not (view.asked.by_text and other.asked.by_text)
    return is_unknown and view.rule_version >= 3 and has_the_same_name_or_rule(view.plan, other.plan)


def _declared(view: ExperimentView, asked_in: str) -> Iterator[Overlap]:
    return (overlap for overlap in view.overlaps if overlap.asked_in == asked_in)


def _came_first(other: ExperimentView, view: ExperimentView) -> bool:
    assert other.start and view.start
    is_here = other.ledger == view.ledger
    return other.start.seq < view.start.seq if is_here else other.start.time < view.start.time
