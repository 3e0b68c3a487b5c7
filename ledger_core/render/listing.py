"""The list of experiments: each repeat beside its original, and the search."""

from collections.abc import Sequence

from ledger_core.reading.experiment import ExperimentView
from ledger_core.render.choices import newest_first

NO_LABEL = "No label yet"

Family = list[ExperimentView]
"""An original, then its repeats and theirs, on whichever ledger."""


def families(experiments: Sequence[ExperimentView]) -> list[Family]:
    """The one with the newest member first."""
    unplaced = {view.id: view for view in newest_first(experiments)}
    found = []
    while unplaced:
        family = [unplaced.pop(next(iter(unplaced)))]
        for member in family:
            kin = (link.target for link in member.links if link.relation in ("repeats", "repeated by"))
            family.extend(unplaced.pop(other) for other in kin if other in unplaced)
        found.append(sorted(family, key=lambda view: (_is_repeat(view), view.started or view.last_time)))
    return found


def _is_repeat(view: ExperimentView) -> bool:
    return any(link.relation == "repeats" and link.target for link in view.links)


def matching(
    experiments: Sequence[ExperimentView], words: str, label: str | None, model: str | None
) -> set[str]:
    """The ids of those that have every word in their id, question, label or models."""

    def has_words(view: ExperimentView) -> bool:
        text = " ".join([view.id, view.plan.question, view.label or "", *view.plan.models]).casefold()
        return all(word in text for word in words.casefold().split())

    return {
        view.id
        for view in experiments
        if label in (None, view.label or NO_LABEL) and model in (None, *view.plan.models) and has_words(view)
    }
