"""Finds a run to calibrate on: under the user's path, or else in the ledger that ships with the package."""

from pathlib import Path
from typing import Self

from ledger_core.chain.verify import Progress
from ledger_core.errors import Refused
from ledger_core.estimator.calibration import Calibration, calibrate, unfit_reason
from ledger_core.estimator.costs import CallTokens
from ledger_core.estimator.pasted import FileSize
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.ledger import LedgerView
from ledger_core.projections.library import Library, find_in
from ledger_core.projections.shipped import REFERENCE, shipped_ledger

PILOT = "pilot-010"


class Shelf:
    """The ledgers under a path, and the shipped one: always at hand, but shown only if there is no other."""

    def __init__(self, path: Path | str = "events") -> None:
        self.own = Library(path)
        self._shipped = Library(folder) if (folder := shipped_ledger()) else None
        self.ledgers: tuple[LedgerView, ...] = ()
        self.at_hand: tuple[LedgerView, ...] = ()

    @property
    def experiments(self) -> list[ExperimentView]:
        return [view for ledger in self.ledgers for view in ledger.experiments]

    def refresh(self, progress: Progress | None = None) -> Self:
        own = self.own.refresh(progress).ledgers
        # A broken copy of the shipped ledger must be seen to fail, not be replaced by a sound one.
        has_copy = any(ledger.name == REFERENCE for ledger in own)
        shipped = self._shipped.refresh(progress).ledgers if self._shipped and not has_copy else ()
        self.ledgers, self.at_hand = own or shipped, own + shipped
        return self

    def find(self, name: str) -> ExperimentView:
        is_shown = any(name in (view.name, view.id) for view in self.experiments)
        return find_in(self.ledgers if is_shown else self.at_hand, name, self.own.path)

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
            "To make one: python -m runner demo"
        )


def find_calibration(path: Path | str = "events", experiment: str | None = None) -> Calibration:
    """From the named run, or pilot 010, or else the newest that fits. Raises Refused if none does."""
    shelf = Shelf(path).refresh()
    if experiment is not None:
        return calibration_of(shelf.find(experiment))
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
        },
        block=view.freeze.block_size or 1,
        keeps_all=not view.freeze.keeps_only_previous,
    )


def _unfit(view: ExperimentView) -> str | None:
    if view.label is None or view.freeze is None:
        return "it is not audited"
    if view.label == "NOT EVALUABLE":
        return "it is NOT EVALUABLE"
    if not view.plan.uses_runner:
        return "its arms are the author's own agents"
    if not all(1 <= file.rows <= file.bytes for file in view.freeze.data.files):
        return "it has an empty file"
    return unfit_reason(view.plan, [tuple(question.files) for question in view.freeze.data.questions])
