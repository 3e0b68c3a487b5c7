"""Which runs are one series, and in what order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ledger_core.chain.folder import is_kept_side
from ledger_core.reading.broken import opening_in_a_series
from ledger_core.reading.experiment import ExperimentView, SeriesEntry, SeriesView
from ledger_core.reading.ledger import Followed, LedgerView
from ledger_core.rules.series import SeriesId, series_id

_Held = tuple[LedgerView, ExperimentView]
_AFTER_ANY_TIME = "~"


def series_by_run(ledgers: Sequence[LedgerView], unlisted: Collection[Path]) -> dict[str, SeriesView]:
    """By the id of each experiment that is in one. Anyone can choose a name, so the owner must agree too."""
    members: dict[SeriesId, list[_Held]] = defaultdict(list)
    for ledger in ledgers:
        for view in ledger.experiments:
            if series := series_id(view.plan, view.owner):
                members[series].append((ledger, view))
    found: dict[str, SeriesView] = {}
    hidden = {folder.name for folder in unlisted}
    for (name, owner), held in members.items():
        runs = tuple(_Citations(name, owner, _each_once(held), ledgers).in_order())
        latest = next((run for run in reversed(runs) if run.ledger not in hidden), runs[-1])
        found |= dict.fromkeys((view.id for _, view in held), SeriesView(name, owner, runs, latest.id))
    return found


def _each_once(held: list[_Held]) -> list[_Held]:
    """Of a run that a copy or a fork holds again, the one that goes furthest stands for both."""

    def rank(each: _Held) -> tuple[int, bool, int]:
        ledger, view = each
        return -len(view.seqs), is_kept_side(ledger.folder), len(ledger.name)

    kept: dict[str, list[_Held]] = defaultdict(list)
    for ledger, view in sorted(held, key=rank):
        telling = view.end.seq if view.end else view.seqs[-1]
        if not any(other.shares(ledger, telling) for other, _ in kept[view.name]):
            kept[view.name].append((ledger, view))
    return [each for alike in kept.values() for each in alike]


@dataclass(eq=False)
class _Node:
    entry: SeriesEntry
    time: str
    follows: list["_Node"] = field(default_factory=list)


class _Citations:
    """A series' runs, and a stand-in for each that they cite and that cannot be read."""

    def __init__(self, name: str, owner: str, held: list[_Held], ledgers: Sequence[LedgerView]) -> None:
        self._nodes: list[_Node] = []
        self._by_origin: dict[str | None, list[LedgerView]] = defaultdict(list)
        for ledger in ledgers:
            self._by_origin[ledger.origin].append(ledger)
        self._read: dict[LedgerView, _Node] = {}
        self._unread: dict[str, _Node] = {}
        """A broken one by its name, and a missing one by its origin."""
        for ledger, view in held:
            hides_calls = any(seq in view.span_of_run for seq in ledger.hashed)
            entry = SeriesEntry(view.ledger, view.name, *((None, "missing") if hides_calls else (view, None)))
            self._read[ledger] = self._add(entry, view.started or view.last_time)
        for ledger in self._by_origin[None]:
            if (opened := opening_in_a_series(ledger.folder, name, owner)) is not None:
                entry = SeriesEntry(ledger.name, ledger.name, gap="broken")
                self._unread[ledger.name] = self._add(entry, opened or _AFTER_ANY_TIME)
        for ledger, node in self._read.items():
            node.follows = [each for cited in ledger.follows for each in self._cited(cited, node.time)]

    def in_order(self) -> Iterator[SeriesEntry]:
        """Each after those that it follows, and otherwise by its signer's clock, as a circle of them is."""
        waiting = dict.fromkeys(sorted(self._nodes, key=lambda node: (node.time, node.entry.id)))
        last: _Node | None = None
        while waiting:
            ready = (node for node in waiting if waiting.keys().isdisjoint(node.follows))
            node = next(ready, next(iter(waiting)))
            is_beside = (
                last is not None and last not in node.follows and not (node.entry.gap or last.entry.gap)
            )
            yield node.entry._replace(is_beside_the_last=is_beside)
            del waiting[last := node]

    def _add(self, entry: SeriesEntry, time: str) -> _Node:
        self._nodes.append(node := _Node(entry, time))
        return node

    def _cited(self, cited: Followed, time: str) -> list[_Node]:
        """Nothing if that ledger is here, and is no run of this series."""
        sides = self._by_origin[cited.origin]
        holders = [each for each in sides if each.has(cited.head)]
        if runs := [self._read[each] for each in holders if each in self._read]:
            return runs
        if holders and not any(each.is_in_part for each in holders):
            return []
        if runs := [self._read[each] for each in sides if each in self._read]:
            for node in runs:  # What was cut off could have changed its result.
                node.entry = node.entry._replace(view=None, gap="cut short")
            return runs
        is_broken = any(each.name == cited.ledger for each in self._by_origin[None])
        key = cited.ledger if is_broken else cited.origin
        if key not in self._unread:
            entry = SeriesEntry(cited.ledger, cited.ledger, gap="broken" if is_broken else "missing")
            self._unread[key] = self._add(entry, time)
        self._unread[key].time = min(time, self._unread[key].time)
        return [self._unread[key]]
