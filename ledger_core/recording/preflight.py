"""Tests of a server before the run: on the ledger, and charged to no arm."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from ledger_core.errors import LedgerError, Refused
from ledger_core.recording.endpoint import Endpoint
from ledger_core.recording.exchange import exchange
from ledger_core.recording.journal import Call, Intent, Journal, Result, require_open
from ledger_core.recording.log import Log
from ledger_core.recording.policy import public_cause
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.wire.base import Reply
from ledger_core.wire.documents import json_object


class Preflight:
    """Tests of a server before the run, from `Experiment.preflight`. Its calls are charged to no arm.

    Attributes:
        plan: The experiment's `Plan`.
    """

    def __init__(self, plan: Plan, journal: Journal, proved: list[str]) -> None:
        self.plan, self._journal, self._proved = plan, journal, proved

    def start_call(self, request: str, *, salt: str | None = None) -> Call:
        """Records a request, as JSON, that you are about to send. `salt` is its `cache_salt`."""
        return self._journal.start(
            Intent(None, None, 1, "preflight", request, json_object(request) or {}, salt), self._end
        )

    def send(self, endpoint: Endpoint, body: dict[str, Any]) -> Reply:
        """Sends one chat completion and records it. Raises `Refused` unless its reply has token counts."""
        request = endpoint.request(body, float(self.plan.run.timeout))
        call = self.start_call(request.content.decode(), salt=body.get("cache_salt"))
        with suppress(httpx.HTTPError):  # The call says how it failed.
            exchange(call, request, endpoint.send, float(self.plan.run.timeout)).read()
        if call.reply is None:
            raise Refused(f"a call of the preflight failed: {call.failure and call.failure.cause}")
        return call.reply

    def proved(self, sentence: str) -> None:
        """Notes what the tests have shown, in a public sentence."""
        self._proved.append(sentence)

    def _end(self, call: Call, result: Result, reply: str | None) -> None:
        require_open(call)
        self._journal.end(call, result, reply)


@contextmanager
def preflight(log: Log, plan: Plan) -> Iterator[Preflight]:
    journal, failure = Journal(log, plan, lambda *_: None), None
    proved: list[str] = []
    try:
        yield Preflight(plan, journal, proved)
    except LedgerError as error:
        failure = str(error)
        raise Refused(f"{error}\nThe run has not started, so it can still be made.") from None
    except BaseException as error:
        failure = public_cause(error)
        raise
    finally:
        for call in list(journal.open_calls.values()):
            call.fail("the preflight ended first")
        log.append(e.PreflightRecorded(proved=proved, failure=failure))
