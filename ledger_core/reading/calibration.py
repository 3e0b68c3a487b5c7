"""Finds a run to calibrate on: under the user's path, or else in a ledger that ships with the package."""

from pathlib import Path

from ledger_core.designs.specialists.estimator.calibration import Calibration, calibrate, unfit_reason
from ledger_core.designs.specialists.estimator.costs import CallTokens
from ledger_core.designs.specialists.pasted import FileSize
from ledger_core.errors import Refused
from ledger_core.extras import INSTALL_THE_MODEL, lacks_for_the_embedded_model
from ledger_core.reading.copies import each_experiment_once
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import REFERENCE, ShownLedgers

PILOT = "pilot-010"


def calibration_runs(shown: ShownLedgers, only: str | None = None) -> list[ExperimentView]:
    """The default first. The shipped runs are read now, so that nothing before the estimator waits."""
    ledgers = (*each_experiment_once(shown.own.ledgers), *shown.reference.read(only).ledgers)
    return sorted(
        (view for ledger in ledgers for view in ledger.experiments if _unfit(view) is None),
        key=lambda view: (view.id == f"{REFERENCE}/{PILOT}", view.name == PILOT, view.ended),
        reverse=True,
    )


def why_no_calibration(shown: ShownLedgers) -> str:
    ledgers = (*shown.own.ledgers, *shown.reference.ledgers)
    broken = "".join(f" The ledger {each.name} fails verification." for each in ledgers if each.failure)
    first = f"{INSTALL_THE_MODEL}, and then " if lacks_for_the_embedded_model() else ""
    return (
        "There is nothing to estimate from: these ledgers hold no audited run of a generalist "
        f"against persistent specialists, and every cost must come from one.{broken} "
        f"To make one: {first}science-engine demo"
    )


def find_calibration(path: Path | str = "events", experiment: str | None = None) -> Calibration:
    """Measures a run of the specialists under `path`, for `estimate`.

    It takes the named run, or pilot 010, or else the newest that fits. Raises `Refused` if none does.
    """
    shown = ShownLedgers(path)
    if experiment is not None:
        return calibration_of(shown.refresh(only=experiment).find(experiment))
    for only in (PILOT, None):  # The usual case audits the pilots, and not every experiment.
        shown.own.read(only)
        if runs := calibration_runs(shown, only):
            return calibration_of(runs[0])
    raise Refused(why_no_calibration(shown))


def calibration_of(view: ExperimentView) -> Calibration:
    if (reason := _unfit(view)) or view.freeze is None:
        raise Refused(f"{view.id} cannot calibrate the estimator: {reason}")
    return calibrate(
        view.id,
        view.plan,
        [FileSize(file.rows, file.bytes) for file in view.freeze.data.files],
        [tuple(question.files) for question in view.freeze.data.questions],
        {
            (call.arm, call.purpose, call.question or call.slot): CallTokens(
                call.prompt_tokens, call.cached_tokens, call.completion_tokens
            )
            for call in view.calls
            if call.is_the_arms and call.outcome == "finished"
        },
        block=view.freeze.block_size or 1,
        keeps_all=not view.freeze.keeps_only_previous,
    )


def _unfit(view: ExperimentView) -> str | None:
    if view.label is None or view.freeze is None:
        return "it is not audited"
    if view.label == "NOT EVALUABLE":
        return "it is NOT EVALUABLE"
    if not all(each.predicts_reuse for each in view.freeze.contracts.values()):
        return "its arms are the author's own agents"
    if view.resumptions:
        return "it was paused and resumed"
    if not all(1 <= file.rows <= file.bytes for file in view.freeze.data.files):
        return "it has an empty file"
    return unfit_reason(view.plan, [tuple(question.files) for question in view.freeze.data.questions])
