"""What `run` and `freeze` refuse before they load a model. `check` asks for some of it too."""

from pathlib import Path

from ledger_core import Dataset, Experiment, Ledger, Plan, Refused
from ledger_core.reading.preview import foreseen_attempt, unnamed_twin
from ledger_core.terminal import say
from runner.steps import registered


def require_unrun(ledger: Ledger, experiment: Experiment) -> None:
    name, stage = experiment.name, experiment.stage
    if stage not in ("preregistered", "frozen", "paused"):
        state = "was withdrawn" if stage == "withdrawn" else f"has had its one run, and is {stage}"
        if experiment.plan.series:
            raise Refused(f"{name} {state}. For the series' next run: science-engine run PLAN --again")
        raise Refused(
            f"{name} {state}. To try again, make a linked repeat: "
            f"science-engine repeat {(ledger.folder / name).as_posix().removeprefix('events/')}"
        )


def require_same_plan(ledger: Ledger, experiment: Experiment, plan: Plan, plan_file: Path) -> None:
    if experiment.matches(plan):
        return experiment.restore(plan)
    amend = f'science-engine amend {plan_file} --reason "..." --ledger {ledger.folder}'
    remedy = (
        f"Record the change: {amend}"
        if experiment.stage == "preregistered"
        else "It is frozen, and too late to amend: restore the file, or give the new plan a new name."
    )
    differences = experiment.differences(plan)
    raise Refused(f"{plan_file} differs from the preregistered {plan.name} in {differences}. {remedy}")


def require_fit_data(ledger: Ledger, plan: Plan, data: Dataset) -> None:
    if experiment := registered(ledger, plan):
        require_same_data(experiment, data)
        return
    hashes = {name: ledger.experiment(name).hash for name in ledger.twins(plan, data)}
    for reason in unnamed_twin(plan, hashes):
        raise Refused(reason)


def attempt(ledger: Path | None, plan: Plan, data: Dataset, plan_file: Path) -> int:
    """Says so if it is not the first."""
    number = foreseen_attempt(plan, data, plan_file.resolve().parent, ledger)
    if number > 1:
        say(f"This is attempt {number}, so its intervals are wider, and it needs more questions.")
    return number


def data_at_hand(experiment: Experiment) -> Dataset | None:
    """None also if its private texts were lost with the store."""
    try:
        return experiment.data
    except Refused:
        return None


def require_same_data(experiment: Experiment, data: Dataset) -> None:
    if experiment.stage == "preregistered":
        return
    if (frozen := data_at_hand(experiment)) is None:
        experiment.record_data(data)  # It takes them back only if they match the frozen digests.
    elif frozen != data:
        changed = [f'the file "{file.name}"' for file in data.files if file not in frozen.files]
        what = changed[0] if changed else "its questions_file, or the list of files,"
        what = "its task's dataset" if experiment.plan.inspect_task else what
        raise Refused(
            f"{experiment.name} was frozen with other data: {what} changed. "
            "Restore it and run again: the one run is not used up."
        )
