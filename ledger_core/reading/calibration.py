"""Finds a run to calibrate on: under the user's path, or else in a ledger that ships with the package."""

from itertools import count
from pathlib import Path
from typing import Self

from ledger_core.chain.folder import is_ledger
from ledger_core.chain.verify import Progress
from ledger_core.designs.specialists.estimator.calibration import Calibration, calibrate, unfit_reason
from ledger_core.designs.specialists.estimator.costs import CallTokens
from ledger_core.designs.specialists.pasted import FileSize
from ledger_core.errors import Refused
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet, find_in
from ledger_core.reading.shipped import REFERENCE, shipped_beside

PILOT = "pilot-010"


class _ShippedBeside(LedgerSet):
    """One library, so that an experiment in one shipped ledger is linked to those in another."""

    def _folders(self) -> list[Path]:
        return shipped_beside(self.path)


class Shelf:
    """The ledgers under a path, and the shipped ones: always at hand, but shown only if there is no other."""

    def __init__(self, path: Path | str = "events", *, only: str | None = None) -> None:
        self.own = LedgerSet(path, only=only)
        self._shipped = _ShippedBeside(path, only=only)
        self.ledgers: tuple[LedgerView, ...] = ()
        self.at_hand: tuple[LedgerView, ...] = ()

    @property
    def experiments(self) -> list[ExperimentView]:
        return [view for ledger in self.ledgers for view in ledger.experiments]

    def refresh(self, progress: Progress | None = None) -> Self:
        own, shipped = (library.refresh(progress).ledgers for library in (self.own, self._shipped))
        self.ledgers, self.at_hand = own or shipped, own + shipped
        return self

    def find(self, name: str) -> ExperimentView:
        is_shown = any(name in (view.name, view.id) for view in self.experiments)
        return find_in(self.ledgers if is_shown else self.at_hand, name, self.own.path)

    def place_for_a_run(self) -> Path | None:
        """A ledger's folder in which a new run would be shown. None if the path is one that takes no more."""
        path = self.own.path
        closed = [
            each.folder for each in self.own.ledgers if not each.verification or each.verification.sealed
        ]
        if is_ledger(path):
            return None if closed else path
        names = ("mine" if number == 1 else f"mine-{number}" for number in count(1))
        return next(path / name for name in names if path / name not in closed)

    def calibration_runs(self) -> list[ExperimentView]:
        """The default first."""
        return sorted(
            (view for ledger in self.at_hand for view in ledger.experiments if _unfit(view) is None),
            key=lambda view: (view.id == f"{REFERENCE}/{PILOT}", view.name == PILOT, view.ended),
            reverse=True,
        )

    def why_no_calibration(self) -> str:
        broken = "".join(
            f" The ledger {ledger.name} fails verification." for ledger in self.ledgers if ledger.failure
        )
        return (
            f"There is nothing to estimate from: {self.own.path} holds no audited run of a generalist "
            f"against persistent specialists, and every cost must come from one.{broken} "
            "To make one: science-engine demo"
        )


def find_calibration(path: Path | str = "events", experiment: str | None = None) -> Calibration:
    """From the named run, or pilot 010, or else the newest that fits. Raises Refused if none does."""
    if experiment is not None:
        return calibration_of(Shelf(path, only=experiment).refresh().find(experiment))
    for only in (PILOT, None):  # The usual case audits one experiment, and not every one.
        shelf = Shelf(path, only=only).refresh()
        if runs := shelf.calibration_runs():
            return calibration_of(runs[0])
    raise Refused(shelf.why_no_calibration())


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
    if not view.freeze.is_fixed:
        return "its arms are the author's own agents"
    if view.conduct and view.conduct.resumptions:
        return "it was paused and resumed"
    if not all(1 <= file.rows <= file.bytes for file in view.freeze.data.files):
        return "it has an empty file"
    return unfit_reason(view.plan, [tuple(question.files) for question in view.freeze.data.questions])
