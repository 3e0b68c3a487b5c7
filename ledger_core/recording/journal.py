"""Writes a run's events. A call's intent is durable before its request leaves, and its result after."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.designs.base import USUAL, CallDetails
from ledger_core.errors import BadInput
from ledger_core.recording.answers import Graded
from ledger_core.recording.log import LONGEST_PART, Log, recordable
from ledger_core.recording.repeats import SHORTEST_REQUEST, RecentRequests
from ledger_core.rules.costs import Cell
from ledger_core.rules.question import Question
from ledger_core.schema import events as e
from ledger_core.schema.fields import Text
from ledger_core.schema.plan import Plan
from ledger_core.terminal import clean
from ledger_core.wire.base import Format, Reply, Usage, is_refusal
from ledger_core.wire.errors import ServerError, read_error
from ledger_core.wire.images import Image
from ledger_core.wire.registry import FORMATS, format_of_reply, token_limit_in
from ledger_core.wire.surcharges import surcharges

TOO_LONG = f"over the limit of {e.MOST_CHARACTERS_IN_A_CALL // 10**6} MB"
_MOST_QUOTED = 500
_USUAL_WIRE = FORMATS["openai-chat/1"]
Result = partial[e.CallFinished] | partial[e.CallFailed]
"""Makes the event that ends a call, given `reply` as the ledger is to hold it."""


@dataclass(frozen=True)
class Intent:
    """What a call is for, and what it asks."""

    arm: str | None
    question: int | None
    sample: int
    purpose: e.Purpose
    request: str
    body: dict[str, Any]
    """The same, as an object."""
    salt: str | None = None
    model: str | None = None
    wire: Format | None = None
    """None for a call that is journalled by hand, whose reply must show its format."""
    details: CallDetails = USUAL

    def __post_init__(self) -> None:
        if len(self.request) > e.MOST_CHARACTERS_IN_A_CALL:
            raise BadInput(f"the request is {TOO_LONG}")

    @property
    def cell(self) -> Cell:
        return self.arm or "", self.question, self.sample

    @cached_property
    def token_limit(self) -> int | None:
        return (self.wire.token_limit if self.wire else token_limit_in)(self.body)


class Stopwatch:
    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._started, self._stopped = time.perf_counter_ns(), 0

    def stop(self) -> int:
        """The microseconds until it was first stopped."""
        self._stopped = self._stopped or time.perf_counter_ns()
        return (self._stopped - self._started) // 1000


class Call:
    """A model call that you record by hand. Get it from `Run.call`, and end it with `finish` or `fail`.

    Example:
        from ledger_core import Ledger
        from openai import OpenAI

        def agent(question):
            request = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": question}]}
            call = run.call(request)
            try:
                response = OpenAI(max_retries=0).chat.completions.with_raw_response.create(**request)
            except Exception:
                call.fail("no reply came")
                raise
            call.finish(response.text)
            return response.parse().choices[0].message.content

        with Ledger() as ledger, ledger.rehearse("plan.toml", [("What is 3 + 4?", "7")]) as run:
            print(run.answer("direct", 1, agent))
    """

    def __init__(self, seq: int, intent: Intent, end: Callable[["Call", Result, str | None], None]) -> None:
        self.seq, self.intent, self.clock, self._end = seq, intent, Stopwatch(), end
        self.is_open = True
        self.reply: Reply | None = None
        self.failure: e.CallFailed | None = None
        self.headers: Mapping[str, str] = {}
        """Its reply's, which are never recorded."""
        self.error: ServerError | None = None
        self.words = ""
        """What the server or the system said of its failure, for the author's eyes alone."""

    def finish(self, reply: str, *, status: int = 200, usage: Usage | None = None) -> Usage | None:
        """Records the reply, and returns its token counts: None if it was an error or had none.

        Args:
            reply: The response's body, as it came.
            status: Its HTTP status.
            usage: The counts, for a reply of a shape that is not known. No audit can recount them.
        """
        microseconds = self.clock.stop()
        if usage is not None and not usage.is_possible:
            raise BadInput(f"these cannot be one call's counts: {usage}")
        if len(reply) > e.MOST_CHARACTERS_IN_A_CALL:
            self.fail(f"its reply was {TOO_LONG}")
            return None
        reply = recordable(reply)
        formats = [self.intent.wire] if self.intent.wire else [format_of_reply(reply), _USUAL_WIRE]
        readings = [(each, each.reply(reply)) for each in dict.fromkeys(formats)]
        wire, said = max(readings, key=lambda reading: reading[1].usage is not None)
        self.error = read_error(status, reply, self.headers)
        if self.error or (counts := said.usage or usage) is None:
            self._fail_with(reply, status, shows_work=any(each.shows_work for _, each in readings))
            return None
        expect = self.intent.details.expected_reuse
        finished = partial(
            e.CallFinished,
            call=self.seq,
            wire=wire.name,
            model=said.model,
            **vars(counts),
            counted_by="reply" if said.usage else "caller",
            expected_cached_tokens=expect(said.prompt_ids) if expect and said.prompt_ids else None,
            is_cut=said.is_cut,
            hindrance=said.hindrance,
            surcharges=surcharges(wire, self.intent.body, said),
            uses=said.uses,
            sequences=said.sequences,
            microseconds=microseconds,
        )
        self._end(self, finished, reply)
        self.reply = said
        return counts

    def fail(self, cause: str, *, sent: bool = True) -> None:
        """Records that no reply came. `cause` is public. Pass `sent=False` only if the request never left."""
        self._fail(cause, not sent, None, None)

    def _fail_with(self, reply: str, status: int, *, shows_work: bool) -> None:
        cause = f"the server answered HTTP {status}"
        if self.error:
            self.words = quoted("The server", self.error.words)
        if self.error and self.error.status != status and not shows_work:
            status = self.error.status
            cause += f" with an error that stands for {status}"
        elif status < 300:
            cause += " with an error" if self.error else " with no valid token counts"
        self._fail(cause, is_refusal(status) and not shows_work, status, reply)

    def _fail(self, cause: str, refused: bool, status: int | None, reply: str | None) -> None:
        failed = partial(
            e.CallFailed,
            call=self.seq,
            outcome="refused" if refused else "lost",
            cause=cause,
            status=status,
            microseconds=self.clock.stop(),
        )
        self._end(self, failed, reply)


class Journal:
    """It has no lock and refuses no call: both are its owner's business."""

    def __init__(
        self,
        log: Log,
        plan: Plan,
        observe: Callable[[int, e.EventData], object],
        questions: Sequence[Question] = (),
    ) -> None:
        self.open_calls: dict[int, Call] = {}
        self._log, self._plan, self._observe = log, plan, observe
        self._questions, self._recent = questions, RecentRequests()

    def write(self, data: e.EventData, hidden: list[PrivateText] | None = None) -> int:
        seq = self._log.append(data, hidden or ()).seq
        self._observe(seq, data)
        return seq

    def start(self, intent: Intent, end: Callable[[Call, Result, str | None], None]) -> Call:
        request, hidden, quotes = recordable(intent.request), self._hiding_place(), intent.details.quotes
        is_long = len(request) >= SHORTEST_REQUEST and not (quotes and hidden is None)
        images, stretches = self._images_of(intent), list[str | e.Copied]()
        for piece in _cut_round(images, request):
            may_repeat = is_long and piece not in images
            stretches += self._recent.shortened(piece, intent.cell) if may_repeat else [piece]
        new = [each for each in stretches if isinstance(each, str) and each not in images]
        if len(stretches) > 1 and sum(map(len, new)) > LONGEST_PART:
            quotes = new  # Together they might not fit a line.

        def recorded(stretch: str | e.Copied) -> Text | list[e.Copied]:
            if isinstance(stretch, e.Copied):
                return [stretch]
            return (
                self._log.blob(stretch, hidden)
                if stretch in images
                else self._log.text(stretch, hidden, quotes)
            )

        started = e.CallStarted(
            arm=intent.arm,
            slot=intent.details.slot,
            question=intent.question,
            sample=intent.sample,
            purpose=intent.purpose,
            model=intent.model or self._plan.model.name,
            salt_sha256=None if intent.salt is None else sha256_hex(intent.salt),
            wire=(intent.wire or _USUAL_WIRE).name,
            repeats=intent.details.repeats,
            characters=len(request),
            token_limit=intent.token_limit,
            request=[part for each in stretches for part in recorded(each)],
        )
        seq = self.write(started, hidden)
        if is_long:
            self._recent.add((seq, request), intent.cell, new)
        call = self.open_calls[seq] = Call(seq, intent, end)
        return call

    def end(self, call: Call, result: Result, reply: str | None) -> None:
        # An error may quote an account, an address or a key, so it is private whatever the plan says.
        hidden = [] if result.func is e.CallFailed else self._hiding_place()
        ended = result(reply=None if reply is None else self._log.text(reply, hidden))
        self.write(ended, hidden)
        del self.open_calls[call.seq]
        call.is_open, call.failure = False, ended if isinstance(ended, e.CallFailed) else None

    def answer(self, cell: Cell, answer: Graded, calls: list[int]) -> None:
        # An exception may quote a secret or an address, so it is private whatever the plan says.
        hidden = [] if answer.raised else self._hiding_place()
        arm, question, sample = cell
        recorded = e.AnswerRecorded(
            arm=arm,
            question=question or 0,
            sample=sample,
            answer=self._log.text(answer.text, hidden),
            raised=bool(answer.raised),
            score=answer.score,
            calls=calls,
        )
        self.write(recorded, hidden)

    def forget(self, cell: Cell) -> None:
        """No later request will repeat this question's."""
        self._recent.forget(cell)

    def _images_of(self, intent: Intent) -> list[str]:
        """Its question's, in base64, longest first."""
        images = self._questions[intent.question - 1].images if intent.question and self._questions else ()
        return sorted({Image.of(each).base64 for each in images}, key=len, reverse=True)

    def _hiding_place(self) -> list[PrivateText] | None:
        return None if self._plan.publish_texts else []


def _cut_round(images: Sequence[str], request: str) -> list[str]:
    """Each image that the request holds is a piece of its own."""
    if not images:
        return [request]
    first, *rest = (_cut_round(images[1:], part) for part in request.split(images[0]))
    return [*first, *(piece for pieces in rest for piece in (images[0], *pieces))]


def quoted(speaker: str, words: str) -> str:
    """On one line, so that it can neither redraw a terminal nor pass for a line of ours."""
    line = " ".join(words.split())
    return line and f"{speaker} said: {clean(line[:_MOST_QUOTED])}{'…' * (len(line) > _MOST_QUOTED)}"


def require_open(call: Call) -> None:
    if not call.is_open:
        raise BadInput(f"the call at seq {call.seq} has already ended")
