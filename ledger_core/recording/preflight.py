"""The journal of a preflight: calls that test the server, charged to no arm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ledger_core.errors import LedgerError, Refused
from ledger_core.experiment.models.events import PreflightRecorded
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.journal import Call, Journal, public_cause
from ledger_core.recording.log import Log


class Preflight(Journal):
    def __init__(self, log: Log, plan: Plan) -> None:
        super().__init__(log, plan)
        self._proved: list[str] = []

    def start_call(self, request: str, *, salt: str | None = None, quotes: Sequence[str] = ()) -> Call:
        return self._start(None, request, None, "preflight", 0, salt, quotes, None)

    def proved(self, sentence: str) -> None:
        self._proved.append(sentence)

    @contextmanager
    def _recorded(self) -> Iterator["Preflight"]:
        try:
            yield self
        except LedgerError as error:
            self._close(str(error))
            raise Refused(f"{error}\nThe run has not started, so it can still be made.") from None
        except BaseException as error:
            self._close(public_cause(error))
            raise
        self._close(None)

    def _close(self, failure: str | None) -> None:
        self._abandon_open_calls("the preflight ended first")
        self._log.append(PreflightRecorded(proved=self._proved, failure=failure))
