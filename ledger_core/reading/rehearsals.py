"""What a plan's rehearsal says of the run to come."""

from pathlib import Path

from ledger_core import designs
from ledger_core.reading.experiment import ExperimentView, Rehearsal
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.rules.power import Rehearsed
from ledger_core.rules.run import RunFold
from ledger_core.schema import events
from ledger_core.schema.codec import parse
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import unveiled


def latest_rehearsal(plan: Plan, folder: Path) -> Rehearsed | None:
    """The last in which the rule's arms all answered two questions or more, so never a trial call."""
    with LedgerSet(folder, only=plan.name, private=True) as ledgers:
        if all(view.name != plan.name for view in ledgers.refresh().chosen(None)):
            return None
        view = ledgers.find(plan.name)
        compared = {*plan.rule.candidates, *(check.baseline for check in plan.rule.comparisons)}
        newest_first = (
            _rehearsed(view, each, plan) for each in reversed(view.rehearsals) if not each.start.is_a_trial
        )
        return next((each for each in newest_first if len(each.answered_by(compared)) > 1), None)


def _rehearsed(view: ExperimentView, rehearsal: Rehearsal, today: Plan) -> Rehearsed:
    journal = ((seq, parse(view.fetch(seq))) for seq in view.seqs if seq > rehearsal.seq)
    plan = unveiled(rehearsal.start.plan, view.texts.read).model_copy(update={"prices": today.prices})
    fold = RunFold(plan, designs.of(plan), rehearsal.start.questions)
    preflight_calls = set()
    for seq, data in journal:
        if isinstance(data, events.RehearsalEnded):
            break
        if isinstance(data, events.CallStarted) and data.purpose == "preflight":
            preflight_calls.add(seq)
        elif getattr(data, "call", None) not in preflight_calls:
            fold.apply(seq, data)
    return Rehearsed(fold)
