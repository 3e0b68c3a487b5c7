"""What `run` and `freeze` refuse before they load a model. `check` asks for some of it too."""

from pathlib import Path

from ledger_core import Dataset, Experiment, Ledger, Plan, Refused
from ledger_core.reading.so_far import signed_attempt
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
    elif unnamed := _unnamed_twin(ledger, plan, ledger.twins(plan, data)):
        raise Refused(unnamed)


def attempt(ledger: Ledger, plan: Plan, data: Dataset, plan_file: Path) -> int:
    """Says so if it is not the first. It writes nothing, and gives every reason to refuse it at once."""
    experiment = registered(ledger, plan)
    if experiment and experiment.stage != "preregistered":  # Its rule cannot have been eased since.
        number = signed_attempt(ledger.folder, plan.name)
    else:
        unnamed = None if experiment else _unnamed_twin(ledger, plan, ledger.twins(plan_file, data))
        try:
            number = ledger.attempt(plan, data)
        except Refused as looser:
            if unnamed:
                raise Refused(f"{unnamed}\n{looser}") from None
            raise
        if unnamed:
            raise Refused(unnamed)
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


def _unnamed_twin(ledger: Ledger, plan: Plan, twins: list[str]) -> str | None:
    cited = {citation.hash or citation.experiment for citation in plan.repeats}
    if twins and cited.isdisjoint([*twins, *(ledger.experiment(twin).hash for twin in twins)]):
        twin = twins[-1]
        naming = f'add [[repeats]] with experiment = "{twin}"' if plan.repeats else f'say repeats = "{twin}"'
        return f"{plan.name} has the same arms and data as {twin}, so its plan must {naming}"
    return None
