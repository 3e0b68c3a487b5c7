"""Which attempt a plan would be, from a ledger's folder alone. Nothing is written, locked or made."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from ledger_core.chain.folder import is_ledger, named
from ledger_core.errors import Refused
from ledger_core.reading.so_far import signed_attempt
from ledger_core.recording.attempts import number_of_the_attempt
from ledger_core.recording.links import twins
from ledger_core.recording.neighbours import Sight, experiments_in, ledgers_in
from ledger_core.recording.outlines import outline_of
from ledger_core.recording.own_ledger import FIRST, place_of_own_ledger
from ledger_core.rules.data import Dataset
from ledger_core.schema.plan import Plan
from ledger_core.store.keys import HeldKeys
from ledger_core.store.locator import StoreLocator
from ledger_core.store.private import open_private_texts

_NEXT_RUN = FIRST.with_name("(next run)")
"""Stands for the empty ledger that a series makes for each run."""


def foreseen_attempt(plan: Plan, data: Dataset, plan_folder: Path, ledger: Path | None) -> int:
    """In that ledger, or else the one that a run would open. It gives every reason to refuse it at once."""
    folder = ledger or (_NEXT_RUN if plan.series else place_of_own_ledger())
    reasons: list[str] = []
    with ExitStack() as store:
        sight = _sight_of(folder, plan.series, store)
        own = sight.own.get(plan.name)
        if own is None or own.state.stage == "rehearsed":
            hashes = {name: sight.own[name].state.hash for name in twins(sight, plan, data, plan_folder)}
            reasons += unnamed_twin(plan, hashes)
        elif own.state.stage != "preregistered":  # Its rule cannot have been eased since.
            return signed_attempt(folder, plan.name)
        try:
            number = number_of_the_attempt(sight, plan, data)
        except Refused as looser:
            reasons.append(str(looser))
    if reasons:
        raise Refused("\n".join(reasons))
    return number


def unnamed_twin(plan: Plan, hashes: Mapping[str, str | None]) -> Iterator[str]:
    """Why the plan is refused, if it cites none of its twins. `hashes` has theirs, by name."""
    cited = {citation.hash or citation.experiment for citation in plan.repeats}
    if hashes and cited.isdisjoint([*hashes, *hashes.values()]):
        *_, twin = hashes
        naming = f'add [[repeats]] with experiment = "{twin}"' if plan.repeats else f'say repeats = "{twin}"'
        yield f"{plan.name} has the same arms and data as {twin}, so its plan must {naming}"


def _sight_of(folder: Path, series: str | None, store: ExitStack) -> Sight:
    """A writer would make a store, and bring the folder level with it."""
    keys = StoreLocator(folder).keys
    if not is_ledger(folder):
        return Sight(folder, keys, _next_opener(folder.parent, series, keys), {})
    if (outline := outline_of(named(folder), keys)).failure:
        raise outline.failure
    lookup = store.enter_context(open_private_texts(folder))
    own = experiments_in(outline, lambda digest: found.text if (found := lookup(digest)) else None)
    return Sight(folder, keys, outline.events[0].signer, {each.name: each for each in own})


def _next_opener(parent: Path, series: str | None, keys: HeldKeys) -> str:
    """Of the series' earlier runs, whose key would open the next. Only a series is told by its key."""
    for folder in ledgers_in(parent) if series else ():
        for each in experiments_in(outline_of(folder, keys)):
            if each.plan and each.plan.series == series:
                return each.event(0).signer
    return ""
