"""Completes each experiment's view with what only the whole library can tell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ledger_core.reading.attempts import other_attempts, rehearsed_in
from ledger_core.reading.cautions import cautions
from ledger_core.reading.evidence import evidence
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView, is_wanted
from ledger_core.reading.steps import Link

_INVERSES: dict[Literal["repeats", "extends"], Literal["repeated by", "extended by"]] = {
    "repeats": "repeated by",
    "extends": "extended by",
}


def linked(ledgers: Sequence[LedgerView], only: str | None) -> tuple[LedgerView, ...]:
    library = [view for ledger in ledgers for view in ledger.experiments]
    links = _citations(library)

    def completed(view: ExperimentView, ledger: LedgerView) -> ExperimentView:
        assert ledger.verification is not None  # A ledger that fails has no experiments.
        view = replace(view, links=tuple(links[view.id]))
        view = replace(
            view,
            other_attempts=tuple(other_attempts(view, library)),
            rehearsed_in=rehearsed_in(view, library),
        )
        return replace(view, cautions=cautions(view), evidence=evidence(view, ledger.verification))

    return tuple(
        replace(
            ledger,
            experiments=tuple(
                completed(view, ledger)
                for view in ledger.experiments
                if is_wanted(only, view.ledger, view.name)
            ),
        )
        for ledger in ledgers
    )


def _citations(library: Sequence[ExperimentView]) -> dict[str, list[Link]]:
    by_hash = {view.hash: view for view in reversed(library) if view.hash}
    by_id = {view.id: view for view in library}
    links: dict[str, list[Link]] = defaultdict(list)
    for view in library:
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
