"""Which runs are one series, and in what order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from ledger_core.chain.folder import is_kept_side
from ledger_core.reading.broken import opening_in_a_series
from ledger_core.reading.experiment import ExperimentView, Gap, Series, SeriesEntry
from ledger_core.reading.ledger import Followed, LedgerView

_Held = tuple[LedgerView, ExperimentView]
_LAST = "~"
"""Sorts after any time."""


class _Node(NamedTuple):
    run: SeriesEntry
    time: str
    follows: set[str]


def series_by_run(ledgers: Sequence[LedgerView]) -> dict[str, Series]:
    """By the id of each experiment that is in one. Anyone can choose a name, so the owner must agree too."""
    members: dict[tuple[str, str], list[_Held]] = defaultdict(list)
    for ledger in ledgers:
        for view in ledger.experiments:
            if ledger.verification and view.plan.series:
                members[view.plan.series, ledger.verification.owner].append((ledger, view))
    found: dict[str, Series] = {}
    for (name, owner), held in members.items():
        runs = tuple(_in_order(_nodes(name, owner, _each_once(held), ledgers)))
        series = Series(name, owner, runs, runs[-1].id)
        found |= {view.id: series for _, view in held}
    return found


def _each_once(held: list[_Held]) -> list[_Held]:
    """Of a run that a copy or a fork holds again, the one that goes furthest stands for both."""
    kept: list[_Held] = []
    by_name: dict[str, list[_Held]] = defaultdict(list)
    for ledger, view in sorted(held, key=lambda each: (-len(each[1].seqs), is_kept_side(each[0].folder))):
        telling = view.end.seq if view.end else view.seqs[-1]
        if not any(other.shares(ledger, telling) for other, _ in by_name[view.name]):
            by_name[view.name].append((ledger, view))
            kept.append((ledger, view))
    return sorted(kept, key=lambda each: each[1].seqs[0])


def _nodes(name: str, owner: str, held: list[_Held], ledgers: Sequence[LedgerView]) -> dict[str, _Node]:
    nodes: dict[str, _Node] = {}
    last_in: dict[LedgerView, str] = {}
    for ledger, view in held:
        run = SeriesEntry(view.ledger, view.name, view)
        before = {last_in[ledger]} if ledger in last_in else set()
        if ledger.hashed and any(seq in view.span_of_run for seq in ledger.hashed):  # They could hide calls.
            run = SeriesEntry(view.ledger, view.name, gap="missing")
        nodes[view.id], last_in[ledger] = _Node(run, view.started or view.last_time, before), view.id
    by_origin: dict[str | None, list[LedgerView]] = defaultdict(list)
    for ledger in ledgers:
        by_origin[ledger.origin].append(ledger)
    broken = {ledger.name: ledger for ledger in by_origin[None]}
    for ledger in broken.values():
        if (opened := opening_in_a_series(ledger.folder, name, owner)) is not None:
            run = SeriesEntry(ledger.name, ledger.name, gap="broken")
            nodes[run.id] = _Node(run, opened or _LAST, set())

    def cited(followed: Followed, time: str) -> Iterator[str]:
        whole = [each for each in by_origin[followed.origin] if each.has(followed.head)]
        if whole and not any(each.is_in_part for each in whole if each not in last_in):
            yield from (last_in[each] for each in whole if each in last_in)
            return
        # A ledger that lacks the cited line has lost what came next, so nothing in it is the run's result.
        shortened = next((last_in[each] for each in by_origin[followed.origin] if each in last_in), None)
        gap: Gap = "cut short" if shortened else "broken" if followed.ledger in broken else "missing"
        if shortened:
            nodes[shortened] = nodes[shortened]._replace(
                run=nodes[shortened].run._replace(view=None, gap=gap)
            )
            yield shortened
            return
        run = SeriesEntry(followed.ledger, followed.ledger, gap=gap)
        # Another ledger may have taken its name.
        key = run.id if gap == "broken" else followed.origin
        nodes.setdefault(key, _Node(run, time, set()))
        yield key

    for ledger, view in held:
        node = nodes[view.id]
        node.follows.update(key for followed in ledger.follows for key in cited(followed, node.time))
    return nodes


def _in_order(nodes: dict[str, _Node]) -> Iterator[SeriesEntry]:
    """Each after those that it follows, and otherwise by its signer's clock."""
    sorter = TopologicalSorter({key: node.follows for key, node in nodes.items()})
    sorter.prepare()
    ready: list[tuple[str, str]] = []
    last = None
    while sorter.is_active():
        for key in sorter.get_ready():
            heappush(ready, (nodes[key].time, key))
        _, key = heappop(ready)
        run, _, follows = nodes[key]
        is_beside = last is not None and last not in follows and not run.gap and not nodes[last].run.gap
        yield run._replace(is_beside_the_last=is_beside)
        sorter.done(last := key)
