"""Journals calls: the intent is durable before a request leaves, and the result after."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.errors import BadInput, LedgerError, RunBroken
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.log import Log
from ledger_core.recording.usage import Usage, counts_in, read_reply


class Journal:
    """What a preflight and a run share. Thread-safe."""

    def __init__(self, log: Log, plan: Plan) -> None:
        self.plan = plan
        self._log = log
        self._lock = threading.RLock()
        self._open: dict[int, Call] = {}

    def _start(
        self,
        arm: str | None,
        request: str,
        question: int | None,
        purpose: e.Purpose,
        slot: int,
        salt: str | None,
        quotes: Sequence[str],
        model: str | None,
    ) -> "Call":
        with self._lock:
            hidden = self._hiding_place()
            started = {
                "arm": arm,
                "slot": slot,
                "question": question,
                "purpose": purpose,
                "model": model or self.plan.model.name,
                "salt_sha256": None if salt is None else sha256_hex(salt),
                "request": self._log.parts(request, hidden, quotes),
            }
            seq = self._append(e.CallStarted, started, hidden)
            call = self._open[seq] = Call(self, seq)
            return call

    def _end(
        self,
        model: type[e.CallFinished | e.CallFailed],
        fields: dict[str, Any],
        hidden: list[PrivateText] | None,
    ) -> None:
        with self._lock:
            if (seq := fields["call"]) not in self._open:
                raise BadInput(f"the call at seq {seq} has already ended")
            self._append(model, fields, hidden)
            del self._open[seq]
            self._raise_if_broken()

    def _abandon_open_calls(self, cause: str) -> None:
        with self._lock:
            for call in list(self._open.values()):
                try:
                    call.fail(cause)
                except RunBroken:
                    continue

    def _hiding_place(self) -> list[PrivateText] | None:
        return None if self.plan.publish_texts else []

    def _append(
        self, model: type[e.EventData], fields: dict[str, Any], hidden: list[PrivateText] | None = None
    ) -> int:
        return self._log.journal(model, fields, hidden or ())[0]

    def _raise_if_broken(self) -> None:
        """A preflight judges its own calls, so only a run overrides this."""


class Call:
    """A request whose intent is on the ledger. End it with `finish` or `fail`."""

    def __init__(self, journal: Journal, seq: int) -> None:
        self.seq = seq
        self._journal = journal
        self._started = time.perf_counter_ns()

    @property
    def is_open(self) -> bool:
        return self.seq in self._journal._open

    def finish(
        self,
        reply: str,
        *,
        status: int = 200,
        usage: Usage | None = None,
        expected_cached_tokens: int | None = None,
    ) -> Usage | None:
        """Records the raw reply. None if it was a refusal or had no counts.

        `usage` stands only if the reply has no counts in a known shape; an audit cannot recount it.
        """
        microseconds = self._elapsed()
        if usage is not None and not usage.is_possible:
            raise BadInput(f"these cannot be one call's counts: {usage}")
        reported, model = read_reply(reply)
        counts = counts_in(reported) if reported is not None else None
        counted_by = "reply" if counts else "caller"
        counts = counts or usage
        if counts is None:
            refused = reported is None and (400 <= status < 500 or status == 503)
            cause = f"the server answered HTTP {status}" + ("" if refused else " with no valid token counts")
            self._record_failure(cause, refused, status, reply)
            return None
        hidden = self._journal._hiding_place()
        finished = {
            "call": self.seq,
            "reply": self._journal._log.parts(reply, hidden),
            "model": model,
            "prompt_tokens": counts.prompt_tokens,
            "cached_tokens": counts.cached_tokens,
            "completion_tokens": counts.completion_tokens,
            "counted_by": counted_by,
            "expected_cached_tokens": expected_cached_tokens,
            "microseconds": microseconds,
        }
        self._journal._end(e.CallFinished, finished, hidden)
        return counts

    def fail(self, cause: str, *, sent: bool = True) -> None:
        """Records that no reply came. `cause` is public. Pass sent=False only if the request never left."""
        self._record_failure(cause, not sent, None, None)

    def _record_failure(self, cause: str, refused: bool, status: int | None, reply: str | None) -> None:
        hidden = self._journal._hiding_place()
        failed = {
            "call": self.seq,
            "outcome": "refused" if refused else "lost",
            "cause": cause,
            "status": status,
            "microseconds": self._elapsed(),
            "reply": None if reply is None else self._journal._log.parts(reply, hidden),
        }
        self._journal._end(e.CallFailed, failed, hidden)

    def _elapsed(self) -> int:
        return (time.perf_counter_ns() - self._started) // 1000


def public_cause(error: BaseException) -> str:
    """Only our own messages are known to hold no private text, path or secret."""
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted by Ctrl-C or a signal"
    if isinstance(error, RunBroken):
        return str(error)
    if isinstance(error, LedgerError):
        return "a step was refused, or the ledger could not be written"
    return f"the program that drove it stopped with {type(error).__name__}"
