"""The sentences that Python words, not a template, and that a later release may word differently.

A report keeps those that it used. Once the wording has changed, it is drawn with them, their figures and
labels are held to today's, and the reader is told of each that differs. All else must match to the byte.
"""

import re
from collections import defaultdict
from typing import Any

from ledger_core.render.report.container import ReportFailed

Said = str | list[str] | None
Kept = dict[str, list[Said]]
"""By name, in the order used."""

_BESIDE_A_LABEL = ("caveats", "cautions.text")
_OF_THE_EXPERIMENT = (
    *("reason", "disagreements", "faults", "checked", "not_checked", "rule_sentences", "corrections"),
    *("follows", "uncounted_calls", "decision.claim", "decision.bill", "decision.table.note"),
    *("decision.obstacles.text", "decision.forest.title", "decision.categories.title"),
    *("decision.evidence.question", "decision.evidence.answer", "decision.cautions.text"),
    *("decision.series.title", "decision.series.note", "decision.series.runs.remark"),
    *("designs.does", "decision.table.rows.in_a_word"),
    *("checks.finding", "checks.thresholds", "predictions.predicted", "predictions.observed"),
    *(f"other_pilots.{path}" for path in (*_BESIDE_A_LABEL, "costs.baseline_in_a_word")),
)
_PATHS = [
    *(f"experiment.{path}" for path in _OF_THE_EXPERIMENT),
    *(f"carried.{path}" for path in ("claim", *_BESIDE_A_LABEL)),
    "contents",
]
"""Where the sentences are, in a report's facts."""
_FIGURE = re.compile(r"[-−]?\d+(?:[.,]\d+)*|(?:NOT\s+)?(?:SUPPORTED|EVALUABLE)|UNINFORMATIVE")


class Sentences:
    def __init__(self, earlier: Kept | None = None) -> None:
        self._earlier = {name: iter(values) for name, values in (earlier or {}).items()}
        self.used: Kept = defaultdict(list)
        self.reworded: dict[str, None] = {}
        """For the reader, in order and once each."""

    def reword(self, facts: dict[str, Any]) -> None:
        for path in _PATHS:
            *steps, key = path.split(".")
            owners = [facts]
            for step in steps:
                owners = [each for owner in owners for each in _listed(owner[step])]
            for owner in owners:
                owner[key] = self.say(path, owner[key])

    def say(self, name: str, today: Said) -> Said:
        if today is None:
            return None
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


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _may_differ(name: str, then: Said, today: Said) -> bool:
    """Whether the older words have today's figures and labels, sentence by sentence."""
    if type(then) is not type(today):
        return False
    old, new = ([_FIGURE.findall(each) for each in _listed(said)] for said in (then, today))
    if name.endswith("checked"):  # A later audit may check more.
        return all(each in new for each in old if each)
    return old == new
