"""What a fault is, and the moments at which one can be found."""

from typing import Any, NamedTuple

from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.state import RunState
from ledger_core.schema import events as e


class Fault(NamedTuple):
    kind: str
    """Names its sentences in `wording.faults`."""
    facts: dict[str, Any]
    group: str
    """An audit tells the first of a group, and counts the rest."""
    is_a_sequel: bool = False
    """It only follows from another, so the author is not told to look into it."""


class Watch:
    """Each method is called before the run's state takes the event in. None may take long but `ended`."""

    def __init__(self, run: RunState, faults: list[Fault]) -> None:
        self.run, self.faults = run, faults
        self.prepare()

    def found(self, kind: str, *, group: str = "", is_a_sequel: bool = False, **facts: Any) -> None:
        self.faults.append(Fault(kind, facts, group or kind, is_a_sequel))

    def prepare(self) -> None:
        """Sets up what the watch must remember."""

    def started(self, data: e.RunStarted) -> None: ...

    def call_started(self, call: ChargedCall, data: e.CallStarted) -> None: ...

    def call_finished(self, call: ChargedCall, data: e.CallFinished) -> None: ...

    def call_failed(self, call: ChargedCall, data: e.CallFailed) -> None: ...

    def answered(self, seq: int, data: e.AnswerRecorded) -> None: ...

    def judged(self, seq: int, data: e.AnswerJudged) -> None: ...

    def counters_read(self, seq: int, data: e.CountersRead) -> None: ...

    def paused(self) -> None: ...

    def resumed(self, data: e.RunResumed) -> None: ...

    def ended(self, data: e.RunEnded) -> None: ...
