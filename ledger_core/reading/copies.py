"""What several ledgers hold twice: a copy of one, or what the sides of a fork share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ledger_core.chain.folder import is_kept_side
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView


def copies_among(ledgers: Sequence[LedgerView]) -> dict[LedgerView, LedgerView]:
    """For each ledger whose every line is in another, the one that stands for it."""
    copies = {}
    ranked = sorted(ledgers, key=_rank)
    for place, ledger in enumerate(ranked):
        if ledger.verification:
            last = ledger.verification.size - 1
            if original := next((each for each in ranked[:place] if each.shares(ledger, last)), None):
                copies[ledger] = original
    return copies


def each_experiment_once(ledgers: Sequence[LedgerView]) -> tuple[LedgerView, ...]:
    """An experiment that two sides of a fork hold stays on one of them, and links lead there."""
    moved = _held_twice(ledgers)

    def relinked(view: ExperimentView) -> ExperimentView:
        links = (replace(link, target=moved.get(link.target or "", link.target)) for link in view.links)
        return replace(view, links=tuple(dict.fromkeys(links))) if moved else view

    return tuple(
        replace(each, experiments=tuple(relinked(view) for view in each.experiments if view.id not in moved))
        for each in ledgers
    )


def _held_twice(ledgers: Sequence[LedgerView]) -> dict[str, str]:
    """The id of each, and that of the one which stays, on the side that holds more of it."""
    held = [(ledger, view) for ledger in ledgers for view in ledger.experiments]
    held.sort(key=lambda pair: (pair[1].label is None, -len(pair[1].seqs), is_kept_side(pair[0].folder)))
    kept: dict[str, list[tuple[LedgerView, ExperimentView]]] = defaultdict(list)
    moved = {}
    for ledger, view in held:
        for side, other in kept[view.name]:
            if side.shares(ledger, view.seqs[-1]) or _is_one_result(view, other):
                moved[view.id] = other.id
                break
        else:
            kept[view.name].append((ledger, view))
    return moved


def _is_one_result(view: ExperimentView, other: ExperimentView) -> bool:
    """The run ended before the fork, and nothing that either side has added tells a reader otherwise."""
    is_one_run = bool(view.end and other.end and view.end.hash == other.end.hash)
    return is_one_run and (view.label, view.replays) == (other.label, other.replays)


def _rank(ledger: LedgerView) -> tuple[object, ...]:
    """The one with more that is signed comes first. Of equals, a copy tends to have the longer name."""
    found = ledger.verification
    signed = (-found.covered, -found.size, -len(found.cosignatures)) if found else ()
    return is_kept_side(ledger.folder), signed, len(ledger.name), ledger.name
