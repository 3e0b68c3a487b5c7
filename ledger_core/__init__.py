"""Preregistered experiments on a signed, hash-chained ledger. These names are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported on first use, so that `verify` does not pay for the rest.
_EXPORTS = {
    "errors": ("BadInput", "LedgerError", "NeedsNewerRelease", "Refused", "RunBroken"),
    "estimator.arms": ("Prices",),
    "estimator.calibration": ("Calibration",),
    "estimator.estimate": ("Estimate", "estimate"),
    "estimator.pasted": ("FileSize", "PastedFile", "read_files", "read_pasted"),
    "estimator.sources": ("find_calibration",),
    "experiment.models.events": ("Counters", "IdentityItem"),
    "experiment.models.findings": ("ArmTotals", "Findings"),
    "experiment.models.plan": ("Agents", "Arm", "Corpus", "Plan"),
    "experiment.statistics": ("paired_interval",),
    "reading": (
        "PublishedExperiment",
        "answers_frame",
        "calls_frame",
        "experiments_frame",
        "read_experiment",
    ),
    "recording.apparatus": ("hash_files",),
    "recording.data": ("DataFile", "Dataset", "Question"),
    "recording.experiment": ("Experiment",),
    "recording.journal": ("Call",),
    "recording.ledger": ("Ledger",),
    "recording.monitor": ("Monitor", "VllmMonitor"),
    "recording.plans": ("plan_toml", "read_plan"),
    "recording.preflight": ("Preflight",),
    "recording.run": ("Run",),
    "recording.usage": ("Usage",),
    "recording.verdict": ("Verdict",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from ledger_core.errors import BadInput as BadInput
    from ledger_core.errors import LedgerError as LedgerError
    from ledger_core.errors import NeedsNewerRelease as NeedsNewerRelease
    from ledger_core.errors import Refused as Refused
    from ledger_core.errors import RunBroken as RunBroken
    from ledger_core.estimator.arms import Prices as Prices
    from ledger_core.estimator.calibration import Calibration as Calibration
    from ledger_core.estimator.estimate import Estimate as Estimate
    from ledger_core.estimator.estimate import estimate as estimate
    from ledger_core.estimator.pasted import FileSize as FileSize
    from ledger_core.estimator.pasted import PastedFile as PastedFile
    from ledger_core.estimator.pasted import read_files as read_files
    from ledger_core.estimator.pasted import read_pasted as read_pasted
    from ledger_core.estimator.sources import find_calibration as find_calibration
    from ledger_core.experiment.models.events import Counters as Counters
    from ledger_core.experiment.models.events import IdentityItem as IdentityItem
    from ledger_core.experiment.models.findings import ArmTotals as ArmTotals
    from ledger_core.experiment.models.findings import Findings as Findings
    from ledger_core.experiment.models.plan import Agents as Agents
    from ledger_core.experiment.models.plan import Arm as Arm
    from ledger_core.experiment.models.plan import Corpus as Corpus
    from ledger_core.experiment.models.plan import Plan as Plan
    from ledger_core.experiment.statistics import paired_interval as paired_interval
    from ledger_core.reading import PublishedExperiment as PublishedExperiment
    from ledger_core.reading import answers_frame as answers_frame
    from ledger_core.reading import calls_frame as calls_frame
    from ledger_core.reading import experiments_frame as experiments_frame
    from ledger_core.reading import read_experiment as read_experiment
    from ledger_core.recording.apparatus import hash_files as hash_files
    from ledger_core.recording.data import DataFile as DataFile
    from ledger_core.recording.data import Dataset as Dataset
    from ledger_core.recording.data import Question as Question
    from ledger_core.recording.experiment import Experiment as Experiment
    from ledger_core.recording.journal import Call as Call
    from ledger_core.recording.ledger import Ledger as Ledger
    from ledger_core.recording.monitor import Monitor as Monitor
    from ledger_core.recording.monitor import VllmMonitor as VllmMonitor
    from ledger_core.recording.plans import plan_toml as plan_toml
    from ledger_core.recording.plans import read_plan as read_plan
    from ledger_core.recording.preflight import Preflight as Preflight
    from ledger_core.recording.run import Run as Run
    from ledger_core.recording.usage import Usage as Usage
    from ledger_core.recording.verdict import Verdict as Verdict
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]
