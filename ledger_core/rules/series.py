"""How a series' runs are named, and which attempts its passes have settled."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ledger_core.schema.events import EarlierAttempt
from ledger_core.schema.plan import Plan

_LONGEST_STEM = 48
_ENDING = "-[0-9a-f]{8}-[0-9a-f]{6}"


class SeriesId(NamedTuple):
    """Anyone can choose a name, so a series is known by its ledgers' owner too."""

    name: str
    owner: str


def series_id(plan: Plan, owner: str) -> SeriesId | None:
    return SeriesId(plan.series, owner) if plan.series else None


def run_name(series: str, contents: str, random: str = "") -> str:
    """From two texts in hex. Without `random`, how every run of those contents begins."""
    return f"{series[:_LONGEST_STEM]}-{contents[:8]}-{random[:6]}"


def is_run_name(name: str, series: str | None = None) -> bool:
    return bool(re.fullmatch((re.escape(series[:_LONGEST_STEM]) if series else ".+") + _ENDING, name))


def short_id(id: str) -> str:
    """For a reader's eyes. A run's ledger has the run's own name, which need not be said twice."""
    ledger, _, name = id.rpartition("/")
    return name if ledger == name and is_run_name(name) else id


class Settled:
    """A run that passed has paid for the attempts that it signed, and for none that it never saw."""

    def __init__(self, passes: Iterable[tuple[SeriesId | None, Iterable[EarlierAttempt]]]) -> None:
        self._by_series: dict[SeriesId | None, set[str]] = defaultdict(set)
        for series, signed in passes:
            if series:
                self._by_series[series].update(each.hash for each in signed)

    def covers(self, attempt: str, *series: SeriesId | None) -> bool:
        """By a pass in one of these: the attempt's own series, or that of the plan which counts it."""
        return any(attempt in self._by_series[each] for each in series)
