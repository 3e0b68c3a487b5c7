"""A ledger with no files or signatures, for tests that need hundreds of runs."""

from ledger_core import designs
from ledger_core.audit.experiment import ExperimentAudit
from ledger_core.chain.event import Event
from ledger_core.rules.lifecycle import Lifecycle, digest
from ledger_core.schema.codec import parse


class MemoryLedger:
    def __init__(self):
        self.events, self.lifecycle = [], Lifecycle()
        self.audit = ExperimentAudit(self.events.__getitem__, designs.of)

    def append(self, kind, experiment, data, private=()):
        seq = len(self.events)
        event = Event(seq, "2030-01-01T00:00:00Z", kind, experiment, "author", data, digest(seq))
        self.lifecycle.check(event)
        self.lifecycle.apply(event)
        self.events.append(event)
        self.audit.apply(event, parse(event))
        return event
