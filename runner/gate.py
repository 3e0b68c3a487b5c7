"""Finds the run that speaks for a checkout as it stands, and makes it if there is none."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ledger_core import BadInput, Checkout, Experiment, Ledger, Plan, Refused, Series
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.terminal import say
from runner import drive, steps
from runner.steps import Setting


@contextmanager
def run_of(checkout: Checkout, *, again: bool = False) -> Iterator[tuple[Ledger, Plan]]:
    """The ledger of a series' run for these contents, which may be yet to come, and the plan in its name."""
    series = Series(checkout)
    if found := series.run_of_the_checkout():
        folder, name = found
        with Ledger(folder, create=False) as ledger:
            if not (again and ledger.experiment(name).stage == "audited"):
                yield ledger, checkout.plan.model_copy(update={"name": name})
                return
    with series.next_ledger() as ledger:
        yield ledger, checkout.plan.model_copy(update={"name": ledger.folder.name})


def run_unless_done(ledger: Ledger, plan: Plan, checkout: Checkout, setting: Setting) -> None:
    """Ends on the decision, if the run is of the checkout."""
    if experiment := steps.registered(ledger, plan):
        if experiment.stage != "preregistered":
            _require_unchanged(experiment, checkout)
        if experiment.stage == "audited":
            say(f"Nothing has changed since {plan.name} ran, so no call was made.")
            return drive.show(ledger, plan.name)
    drive.run(ledger, plan, checkout.file, replace(setting, questions=checkout.questions))
    _require_unchanged(ledger.experiment(plan.name), checkout.afresh())


def require_not_anothers(plan: Plan) -> None:
    """A machine that lacks the secret would run the plan afresh, in a ledger of its own."""
    with suppress(BadInput), Ledger(create=False) as own:
        if steps.registered(own, plan):
            return
    ledgers = LedgerSet(only=plan.name).refresh()
    for view in ledgers.experiments:
        if (view.hash and view.name == plan.name) or (
            view.plan.series == plan.name and not _is_writable(ledgers.folder_of(view))
        ):
            raise Refused(
                f"{plan.name} is in the ledger {view.ledger}, which is not this machine's own. Set "
                "SCIENCE_ENGINE_KEY to the line that `science-engine key export` prints where its keys are, "
                "or name it with --ledger"
            )


def with_every_attempt(ledger: Ledger, name: str) -> ExperimentView:
    """Verified and audited now, beside the ledgers that may hold other attempts."""
    folders = ledger.with_those_that_bear_on(name)
    wanted = f"{folders[0].name}/{name}"
    with LedgerSet(folders[0].parent, only=wanted, private=True, find=lambda _: folders) as ledgers:
        return ledgers.refresh().find(wanted)


def _is_writable(folder: Path) -> bool:
    with suppress(Refused), Ledger(folder, create=False) as ledger:
        ledger.require_writable()
        return True
    return False


def _require_unchanged(experiment: Experiment, checkout: Checkout) -> None:
    if changes := experiment.changes_in(checkout):
        remedy = (
            "Run it again"
            if checkout.plan.series
            else "Restore that, or say series = true in the plan, which gives each change a run of its own"
        )
        raise Refused(f"{experiment.name} does not speak for this checkout: {'; '.join(changes)}.\n{remedy}.")
