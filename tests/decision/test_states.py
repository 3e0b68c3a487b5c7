"""An experiment with no label says where it really is."""

from datetime import UTC, datetime, timedelta

from ledger_core import Ledger
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from ledger_core.render.markup import render
from tests.support.ledgers import answer_with_one_call, small_plan, sums


def test_a_run_that_has_recorded_nothing_for_days_is_not_called_running(tmp_path):
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums(4))
        with experiment.run() as run:
            answer_with_one_call(run, "base", 1)
            experiment.annotate("A step, which publishes the call before it.")
            view = LedgerSet(tmp_path).refresh().find("trial")
    now = datetime.now(UTC)
    live, lost = (facts.listed(view, now + wait) for wait in (timedelta(minutes=9), timedelta(days=3)))
    assert (live["state"], lost["state"]) == ("running", "silent")
    told = render("parts.status", lost) + render("parts.standing", lost)
    assert "running" not in told and "has recorded nothing for 3 days" in told


def test_a_trial_that_failed_is_not_called_a_rehearsal(lab):
    lab.refusal(lambda call: setattr(call, "status", 400))
    shown = lab.command("list").out + lab.command("show", "study", "--details").out
    assert "tried" in shown and "trial call" in shown and "ehears" not in shown
