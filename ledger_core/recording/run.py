"""Puts the questions to the user's own agents, and knows whose turn each call belongs to."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Self

import httpx

from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.apparatus import Apparatus
from ledger_core.recording.data import Dataset
from ledger_core.recording.journal import Call
from ledger_core.recording.log import Log
from ledger_core.recording.run_journal import RunJournal
from ledger_core.recording.transport import AsyncTransport, Transport
from ledger_core.recording.usage import json_bytes

_log = logging.getLogger(__name__)


class Turn:
    """One arm at one question, or loading. It closes the streams that its agent left open."""

    __slots__ = ("_token", "arm", "async_streams", "question", "run", "streams")

    def __init__(self, run: "Run", arm: str, question: int | None) -> None:
        self.run, self.arm, self.question = run, arm, question
        self.streams: list[Callable[[], None]] = []
        self.async_streams: list[Callable[[], Awaitable[None]]] = []

    def __enter__(self) -> Self:
        with self.run._lock:
            self.run._require_unanswered(self.arm, self.question)
            self.run._turns.add(self)
        self._token = _turn.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.streams:
                with ExitStack() as closing:
                    for close in self.streams:
                        closing.callback(close)
        finally:
            _turn.reset(self._token)
            with self.run._lock:
                self.run._turns.remove(self)

    async def close_async_streams(self) -> None:
        while self.async_streams:  # A task that the agent left behind may open another meanwhile.
            async with AsyncExitStack() as closing:
                while self.async_streams:
                    closing.push_async_callback(self.async_streams.pop(0))


_turn: ContextVar[Turn | None] = ContextVar("turn", default=None)


class Run(RunJournal):
    """An agent takes a question's text and returns its answer. If it raises, the answer is wrong."""

    def __init__(
        self, log: Log, plan: Plan, data: Dataset, apparatus: Apparatus, *, rehearsal: bool = False
    ) -> None:
        super().__init__(log, plan, data, apparatus, rehearsal=rehearsal)
        self._salts = {arm.name: secrets.token_hex(16) for arm in plan.arms if arm.cache != "nothing"}
        self._turns: set[Turn] = set()
        self._warned_of: set[tuple[str, str]] = set()

    def answer(self, arm: str, question: int, agent: Callable[[str], str]) -> bool:
        """Puts one question, numbered from 1. Call it from as many threads as you like."""
        with Turn(self, arm, question):
            try:
                answer: str | Exception = agent(self.questions[question - 1].text)
            except Exception as error:
                answer = self._noted(arm, question, error)
        return self.record_answer(arm, question, answer)

    async def answer_async(self, arm: str, question: int, agent: Callable[[str], Awaitable[str]]) -> bool:
        with Turn(self, arm, question) as turn:
            try:
                answer: str | Exception = await agent(self.questions[question - 1].text)
            except Exception as error:
                answer = self._noted(arm, question, error)
            finally:
                await turn.close_async_streams()
        return await asyncio.to_thread(self.record_answer, arm, question, answer)

    def answer_all(self, arm: str, agent: Callable[[str], str], *, threads: int = 1) -> None:
        """Puts every question to one arm, then reads the counters if no other arm is at work."""
        numbers = range(1, len(self.questions) + 1)
        if threads == 1:
            for number in numbers:
                self.answer(arm, number, agent)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(lambda number: self.answer(arm, number, agent), numbers))
        with self._lock:
            if not self._open:
                self.read_counters()

    @contextmanager
    def loading(self, arm: str) -> Iterator[None]:
        """Calls made inside are charged to the arm, before its first question."""
        with Turn(self, arm, None):
            yield

    def call(self, request: Mapping[str, Any]) -> Call:
        """Journals a request that the agent is about to send itself."""
        return self._call_in(self._current_turn(), request, json_bytes(dict(request)).decode())

    def salt(self) -> str:
        """The `cache_salt` that keeps the current arm to its cache policy. The transport adds it itself."""
        return self._salts.get(self._current_turn().arm) or secrets.token_hex(16)

    def transport(self, inner: httpx.BaseTransport | None = None) -> Transport:
        """For `httpx.Client(transport=...)`: journals each attempt, and sends it through `inner`."""
        return Transport(self, inner)

    def async_transport(self, inner: httpx.AsyncBaseTransport | None = None) -> AsyncTransport:
        return AsyncTransport(self, inner)

    def _noted(self, arm: str, question: int, error: Exception) -> Exception:
        """Warns once of each kind, so that a broken agent is seen. Its text may hold a secret."""
        kind = type(error).__name__
        if (arm, kind) not in self._warned_of and self.fault is None:
            self._warned_of.add((arm, kind))
            _log.warning(
                "%s raised %s at question %d; each such answer counts as wrong.", arm, kind, question
            )
        return error

    def _call_in(self, turn: Turn, request: Mapping[str, Any], text: str) -> Call:
        return turn.run.start_call(
            turn.arm,
            text,
            question=turn.question,
            purpose="load" if turn.question is None else "question",
            salt=request.get("cache_salt"),
            model=request.get("model"),
        )

    def _current_turn(self) -> Turn:
        with self._lock:
            if (turn := _turn.get()) and turn in turn.run._turns:
                return turn
            # A thread that the agent started has no context, but with one turn there is no doubt.
            if turn is None and len(self._turns) == 1:
                return next(iter(self._turns))
            self._stop(
                "a call was made outside run.answer and run.loading, so no arm could be charged "
                "(an agent's own threads need contextvars.copy_context().run)"
            )
