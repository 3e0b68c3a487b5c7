"""What a ledger's folder already holds of a plan that is about to run."""

from pathlib import Path
from typing import cast

from ledger_core.chain.folder import is_ledger
from ledger_core.reading.rehearsals import latest_rehearsal
from ledger_core.recording.neighbours import Neighbour, experiments_in
from ledger_core.recording.outlines import outline_of
from ledger_core.recording.own_ledger import place_of_own_ledger
from ledger_core.rules.power import Rehearsed
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.plan import Plan
from ledger_core.store.keys import HeldKeys
from ledger_core.store.paths import home


def own_rehearsal(plan: Plan, folder: Path | None = None) -> Rehearsed | None:
    """By default from the user's own ledger, which is also where a series is rehearsed, under its name."""
    folder = folder if folder and not plan.series else place_of_own_ledger()
    plan = plan.model_copy(update={"name": plan.series or plan.name})
    if (found := _experiment(folder, plan.name)) is None:
        return None
    # Most plans have had only a trial, and to read a rehearsal verifies the whole ledger.
    starts = (cast(e.RehearsalStarted, parse(found.event(seq))) for seq in found.state.rehearsal_seqs)
    return None if all(each.is_a_trial for each in starts) else latest_rehearsal(plan, folder)


def signed_attempt(folder: Path, name: str) -> int:
    """Which attempt a frozen experiment signed that it is."""
    if (found := _experiment(folder, name)) is None or (seq := found.state.freeze_seq) is None:
        return 1
    return 1 + len(found.signed_attempts or cast(e.Frozen, parse(found.event(seq))).earlier)


def _experiment(folder: Path, name: str) -> Neighbour | None:
    if not is_ledger(folder) or (outline := outline_of(folder, HeldKeys(home()))).failure:
        return None
    return next((each for each in experiments_in(outline) if each.name == name), None)
