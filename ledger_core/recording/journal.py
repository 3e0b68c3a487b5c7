"""Journals calls: the intent is durable before a request leaves, and the result after."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.errors import BadInput, LedgerError, Refused, RunBroken, StorageFailed
from ledger_core.recording.log import LONGEST_PART, Log, recordable
from ledger_core.recording.repeats import SHORTEST_REQUEST, RecentRequests
from ledger_core.schema import events as e
from ledger_core.schema.fields import Text
from ledger_core.schema.plan import Plan
from ledger_core.wire import FORMATS, format_of_reply
from ledger_core.wire.base import Format, Usage, is_refusal

TOO_LONG = f"over the limit of {e.MOST_CHARACTERS_IN_A_CALL // 10**6} MB"
_USUAL_WIRE = FORMATS["openai-chat/1"]


@dataclass(frozen=True)
class Intent:
    """What a call is for."""

    arm: str | None
    question: int | None
    sample: int = 1
    purpose: e.Purpose = "question"
    slot: int = 0
    salt: str | None = None
    model: str | None = None
    wire: Format | None = None
    """None for a call that is journalled by hand, whose reply must show its format."""
    repeats: int | None = None

    @property
    def task(self) -> tuple[str, int | None, int]:
        return self.arm or "", self.question, self.sample


class Journal:
    """What a preflight and a run share. Thread-safe."""

    def __init__(self, log: Log, plan: Plan) -> None:
        self.plan, self.log, self.lock = plan, log, threading.RLock()
        self.open_calls: dict[int, Call] = {}
        self.recent_requests = RecentRequests()

    def start(self, intent: Intent, request: str, quotes: Sequence[str] = ()) -> "Call":
        if len(request) > e.MOST_CHARACTERS_IN_A_CALL:
            raise BadInput(f"the request is {TOO_LONG}")
        request, hidden = recordable(request), self.hiding_place()
        is_long = len(request) >= SHORTEST_REQUEST and not (quotes and hidden is None)
        stretches = self.recent_requests.shortened(request, intent.task) if is_long else [request]
        new = [each for each in stretches if isinstance(each, str)]
        if len(stretches) > 1 and sum(map(len, new)) > LONGEST_PART:
            quotes = new  # Together they might not fit a line.
        with self.lock:
            self.admit(intent)
            started = e.CallStarted(
                arm=intent.arm,
                slot=intent.slot,
                question=intent.question,
                sample=intent.sample,
                purpose=intent.purpose,
                model=intent.model or self.plan.model.name,
                salt_sha256=None if intent.salt is None else sha256_hex(intent.salt),
                wire=(intent.wire or _USUAL_WIRE).name,
                repeats=intent.repeats,
                request=[
                    part
                    for each in stretches
                    for part in (self.text(each, hidden, quotes) if isinstance(each, str) else [each])
                ],
            )
            seq = self.append(started, hidden)
            if is_long:
                self.recent_requests.add((seq, request), intent.task, new)
            call = self.open_calls[seq] = Call(self, seq, intent)
        call.start_clock()
        return call

    def end(self, data: e.CallFinished | e.CallFailed, hidden: list[PrivateText] | None) -> None:
        with self.lock:
            if data.call not in self.open_calls:
                raise BadInput(f"the call at seq {data.call} has already ended")
            self.append(data, hidden)
            del self.open_calls[data.call]
            self.raise_if_broken()

    def abandon_open_calls(self, cause: str) -> None:
        with self.lock:
            for call in list(self.open_calls.values()):
                with suppress(RunBroken):
                    call.fail(cause)

    def hiding_place(self) -> list[PrivateText] | None:
        return None if self.plan.publish_texts else []

    def text(self, text: str, hidden: list[PrivateText] | None, quotes: Sequence[str] = ()) -> Text:
        """A cited text that cannot be written is a hole in the journal, as any other event is."""

        def append(data: e.EventData) -> None:
            with self.lock:
                self.append(data)

        return self.log.text(text, hidden, quotes, append=append)

    def append(self, data: e.EventData, hidden: list[PrivateText] | None = None) -> int:
        return self.log.append(data, hidden or ()).seq

    def admit(self, intent: Intent) -> None:
        """Raises unless the call may be made now. Only a run has such rules."""

    def raise_if_broken(self) -> None:
        """A preflight judges its own calls, so only a run overrides this."""


class Call:
    """A request whose intent is on the ledger. End it with `finish` or `fail`."""

    def __init__(self, journal: Journal, seq: int, intent: Intent) -> None:
        self.seq, self.intent, self._journal = seq, intent, journal
        self.was_refused = False
        self.start_clock()

    @property
    def is_open(self) -> bool:
        return self.seq in self._journal.open_calls

    def start_clock(self) -> None:
        """Call it again as the request really leaves, to keep a wait of your own out of the call's time."""
        self._started, self._stopped = time.perf_counter_ns(), 0

    def stop_clock(self) -> None:
        self._stopped = self._stopped or time.perf_counter_ns()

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
        self.stop_clock()
        if usage is not None and not usage.is_possible:
            raise BadInput(f"these cannot be one call's counts: {usage}")
        if len(reply) > e.MOST_CHARACTERS_IN_A_CALL:
            self.fail(f"its reply was {TOO_LONG}")
            return None
        reply = recordable(reply)
        formats = [self.intent.wire] if self.intent.wire else [format_of_reply(reply), _USUAL_WIRE]
        readings = [(each, each.reply(reply)) for each in dict.fromkeys(formats)]
        wire, said = max(readings, key=lambda reading: reading[1].usage is not None)
        if (counts := said.usage or usage) is None:
            refused = is_refusal(status) and not any(each.shows_work for _, each in readings)
            cause = f"the server answered HTTP {status}" + ("" if refused else " with no valid token counts")
            self._record_failure(cause, refused, status, reply)
            return None
        hidden = self._journal.hiding_place()
        finished = e.CallFinished(
            call=self.seq,
            reply=self._journal.text(reply, hidden),
            wire=wire.name,
            model=said.model,
            **vars(counts),
            counted_by="reply" if said.usage else "caller",
            expected_cached_tokens=expected_cached_tokens,
            is_cut=said.is_cut,
            sequences=said.sequences,
            microseconds=(self._stopped - self._started) // 1000,
        )
        self._journal.end(finished, hidden)
        return counts

    def fail(self, cause: str, *, sent: bool = True) -> None:
        """Records that no reply came. `cause` is public. Pass sent=False only if the request never left."""
        self.stop_clock()
        self._record_failure(cause, not sent, None, None)

    def _record_failure(self, cause: str, refused: bool, status: int | None, reply: str | None) -> None:
        hidden = self._journal.hiding_place()
        failed = e.CallFailed(
            call=self.seq,
            outcome="refused" if refused else "lost",
            cause=cause,
            status=status,
            microseconds=(self._stopped - self._started) // 1000,
            reply=None if reply is None else self._journal.text(reply, hidden),
        )
        self._journal.end(failed, hidden)
        self.was_refused = refused


class Preflight:
    """Calls that test the server, charged to no arm."""

    def __init__(self, journal: Journal, proved: list[str]) -> None:
        self.plan, self._journal, self._proved = journal.plan, journal, proved

    def start_call(self, request: str, *, salt: str | None = None, quotes: Sequence[str] = ()) -> Call:
        return self._journal.start(Intent(None, None, purpose="preflight", salt=salt), request, quotes)

    def proved(self, sentence: str) -> None:
        self._proved.append(sentence)


@contextmanager
def preflight(log: Log, plan: Plan) -> Iterator[Preflight]:
    journal, failure = Journal(log, plan), None
    proved: list[str] = []
    try:
        yield Preflight(journal, proved)
    except LedgerError as error:
        failure = str(error)
        raise Refused(f"{error}\nThe run has not started, so it can still be made.") from None
    except BaseException as error:
        failure = public_cause(error)
        raise
    finally:
        journal.abandon_open_calls("the preflight ended first")
        log.append(e.PreflightRecorded(proved=proved, failure=failure))


def public_cause(error: BaseException) -> str:
    """Only our own messages are known to hold no private text, path or secret."""
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted by Ctrl-C or a signal"
    if isinstance(error, RunBroken):
        return str(error)
    if isinstance(error, StorageFailed):
        return error.public_cause
    if isinstance(error, LedgerError):
        return "a step was refused, or the ledger could not be written"
    return f"the program that drove it stopped with {type(error).__name__}"
