"""The sentences that Python words, not a template, and that a later release may word differently.

A report keeps those that it used. A later release draws it with them, holds their figures and labels to its
own, and tells the reader of each that differs. Everything else in a report must match to the byte.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from ledger_core.audit.experiment import Report
from ledger_core.designs.base import Design
from ledger_core.experiment import wording
from ledger_core.experiment.checks import Check
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.steps import Caution, EvidenceLine
from ledger_core.render.report.container import ReportFailed
from ledger_core.schema.findings import Findings

Said = str | list[str] | None
Kept = dict[str, list[Said]]
"""By the name that the templates read, in the order read."""

_WORDED: dict[type, set[str]] = {
    ExperimentView: {"reason", "caveats", "disagreements"},
    Report: {"checked", "not_checked"},
    Caution: {"text"},
    EvidenceLine: {"question", "answer"},
    Findings: {"faults"},
    Design: {"describe", "in_a_word"},
    Check: {"thresholds"},
}
_OF_ANY_LENGTH = {"checked", "not_checked"}
"""A later audit may check more."""
_FIGURE = re.compile(r"[-−]?\d+(?:[.,]\d+)*|(?:NOT\s+)?(?:SUPPORTED|EVALUABLE)|UNINFORMATIVE")


class Sentences:
    def __init__(self, earlier: Kept | None = None) -> None:
        self._earlier = {name: iter(values) for name, values in (earlier or {}).items()}
        self.used: Kept = defaultdict(list)
        self.reworded: dict[str, None] = {}
        """For the reader, in order and once each."""

    def read(self, owner: object, name: str, value: Any) -> Any:
        """What a template gets for `owner.name`, which today is `value`."""
        if not _is_worded(owner, name):
            return value
        return partial(self._call, name, value) if callable(value) else self._choose(name, value)

    def _call(self, name: str, function: Callable[..., Any], *values: object, **named: object) -> Any:
        return self._choose(name, function(*values, **named))

    def _choose(self, name: str, today: Any) -> Any:
        if not _is_said(today):
            return today
        self.used[name].append(today)
        then = next(self._earlier.get(name, iter(())), today)
        if then != today:
            old, new = _listed(then), _listed(today)
            only_old, only_new = (
                " ".join(each for each in ours if each not in theirs)
                for ours, theirs in ((old, new), (new, old))
            )
            both = f"it says “{only_old}” where this release says “{only_new}”"
            if not _may_differ(name, then, today):
                raise ReportFailed(f"what it shows does not follow from its events: {both}")
            self.reworded[both] = None
        return then


def _is_worded(owner: object, name: str) -> bool:
    if owner is wording:
        return name != "outcome"  # Passed or Failed is a result, and no matter of wording.
    return any(isinstance(owner, kind) and name in names for kind, names in _WORDED.items())


def _is_said(value: object) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list) and all(isinstance(each, str) for each in value)
    )


def _listed(said: Said) -> list[str]:
    return said if isinstance(said, list) else [said] if said else []


def _may_differ(name: str, then: Said, today: Said) -> bool:
    """Whether the older words have today's figures and labels, sentence by sentence."""
    old, new = ([_FIGURE.findall(each) for each in _listed(said)] for said in (then, today))
    if type(then) is not type(today):
        return False
    return all(each in new for each in old if each) if name in _OF_ANY_LENGTH else old == new
