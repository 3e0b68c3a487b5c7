"""Puts the questions to the arms."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, NamedTuple

import httpx

from ledger_core import designs
from ledger_core.designs.base import Agent
from ledger_core.errors import BadInput, Paused, Refused
from ledger_core.experiment.data import Question
from ledger_core.recording.answers import Answers
from ledger_core.recording.bench import RunBench
from ledger_core.recording.exchange import off_the_loop
from ledger_core.recording.journal import Call, Intent, public_cause
from ledger_core.recording.pausing import Outage, Pause
from ledger_core.recording.schedule import Schedule, Task, interleaved
from ledger_core.recording.traffic import as_the_recorder
from ledger_core.recording.transport import AsyncTransport, Connections, Transport, client
from ledger_core.recording.turns import CURRENT, Turn, Turns, inside
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.findings import ArmTotals
from ledger_core.wire.documents import json_bytes

AsyncAgent = Callable[[str], Awaitable[str]]


class SentCall(NamedTuple):
    seq: int
    slot: int
    purpose: e.Purpose
    request: str
    is_finished: bool


class Run:
    """An agent takes a question's text and returns its answer. To raise counts against the claim."""

    def __init__(
        self, questions: Sequence[Question], turns: Turns, answers: Answers, bench: RunBench
    ) -> None:
        self.plan, self.questions = turns.journal.plan, questions
        self._journal, self._turns, self._answers, self._bench = turns.journal, turns, answers, bench

    @property
    def fault(self) -> str | None:
        """Why the run cannot carry its claim, as soon as that is certain."""
        return self._journal.fault

    def totals(self) -> list[ArmTotals]:
        with self._journal.lock:
            return self._journal.fold.totals()

    def left(self, arm: str) -> list[int]:
        """The questions that the arm has yet to be asked, each once for every sample that is left."""
        return [question for _, question, _ in self._left([arm])]

    def compare(self, agents: Mapping[str, Agent] | None = None, *, threads: int | None = None) -> None:
        """Puts whatever is left to these arms, interleaved, and to those that the plan itself describes."""
        self._put({**self._planned_agents(), **(agents or {})}, threads or self.plan.run.concurrency or 1)

    async def compare_async(
        self, agents: Mapping[str, AsyncAgent], *, concurrency: int | None = None, threads: int | None = None
    ) -> None:
        """`concurrency` is how many questions are open at once. `threads` is another name for it."""
        planned = {name: _in_a_thread(agent) for name, agent in self._planned_agents().items()}
        by_arm = {**planned, **agents}
        schedule = Schedule(
            self._journal, self._left(list(by_arm)), concurrency or threads or self.plan.run.concurrency or 1
        )
        answering: set[asyncio.Task[None]] = set()

        async def answer(task: Task) -> None:
            with schedule.doing(task):
                await self._answer_async(*task, by_arm[task[0]])

        async def feed() -> None:
            while task := await off_the_loop(schedule.take):
                answering.add(started := asyncio.create_task(answer(task)))
                started.add_done_callback(answering.discard)
            await asyncio.gather(*answering)

        with schedule.shown():
            feeding = asyncio.create_task(feed())
            try:
                await asyncio.shield(feeding)
            except asyncio.CancelledError:  # How asyncio passes Ctrl-C on. The open questions may finish.
                self._journal.want_pause(Pause(public_cause(KeyboardInterrupt())))
                await feeding
                raise

    def answer_all(self, arm: str, agent: Agent, *, threads: int = 1) -> None:
        """Puts whatever is left to one arm."""
        self._put({arm: agent}, threads)

    def answer(self, arm: str, question: int, agent: Agent) -> bool:
        """Puts one question, numbered from 1, as its next sample. Any thread may call it."""
        return self._answer(*self._next_sample(arm, question), agent)

    async def answer_async(self, arm: str, question: int, agent: AsyncAgent) -> bool:
        return await self._answer_async(*await off_the_loop(self._next_sample, arm, question), agent)

    @contextmanager
    def loading(self, arm: str) -> Iterator[None]:
        """Calls made inside are charged to the arm, before its first question."""
        turn = self._turns.begin(arm, None)
        try:
            with inside(turn):
                yield
        finally:
            self._turns.end(turn)
            if turn.paused_by:
                raise turn.paused_by

    def client(self, **options: Any) -> Any:
        """An HTTP client that any provider's SDK accepts. It takes httpx's options, `proxy` too."""
        return client(self._turns, options, is_async=False)

    def async_client(self, **options: Any) -> Any:
        return client(self._turns, options, is_async=True)

    def transport(self, inner: httpx.BaseTransport | None = None) -> Any:
        """For a `Client` of httpx or httpx2: journals each attempt, and sends it through `inner`."""
        return Transport(self._turns, inner or Connections())

    def async_transport(self, inner: httpx.AsyncBaseTransport | None = None) -> Any:
        return AsyncTransport(self._turns, inner or Connections())

    def base_url(self) -> str:
        """The recording proxy, for a client that takes no transport. Ask for it anew in each question."""
        return self._bench.base_url()

    def call(self, request: Mapping[str, Any]) -> Call:
        """Journals a request that the agent is about to send itself."""
        turn = self._turns.current()
        self._require_retries((turn.arm, turn.question, turn.sample))
        return turn.call(request, json_bytes(dict(request)).decode(), request.get("model"))

    def salt(self, arm: str | None = None, slot: int = 0) -> str:
        """The `cache_salt` of an arm, by default the current one. The transport adds it itself."""
        return self._turns.salt(arm or self._turns.current().arm, slot)

    def start_call(
        self,
        arm: str,
        request: str,
        *,
        question: int | None,
        purpose: e.Purpose = "question",
        slot: int = 0,
        salt: str | None = None,
        quotes: Sequence[str] = (),
        model: str | None = None,
        repeats: int | None = None,
    ) -> Call:
        """Durable on return. `quotes` are parts to record once and cite. `model` defaults to the plan's."""
        sample = self._open_sample(arm, question)
        if not designs.are_fixed(self.plan):  # The runner's arms wait an outage out.
            self._require_retries((arm, question, sample))
        return self._journal.start(
            Intent(arm, question, sample, purpose, slot, salt, model, None, repeats), request, quotes
        )

    def record_answer(self, arm: str, question: int, answer: str | Exception) -> bool:
        """Grades and records the answer to a question, numbered from 1. True if it is right."""
        return self._record(arm, question, self._open_sample(arm, question), answer)

    def read_counters(self) -> None:
        """Holds the calls since the last reading to the server's counters. No call may be open."""
        with as_the_recorder():
            self._journal.read_counters()

    def outage(self) -> Outage:
        """For requests sent by hand: `sit_out(cause)` waits as the transport would, or pauses the run."""
        return self._journal.outage()

    def pause(self, cause: str) -> None:
        """Stops for now. `cause` is public."""
        raise self._journal.want_pause(Pause(cause))

    def sent_calls(self, arm: str) -> list[SentCall]:
        """The arm's calls in this run that may have reached the model, for warming a cache again."""
        log, sent = self._journal.log, {}
        state = log.progress
        for event in log.events(state.rehearsal_seqs[-1] if self._journal.is_rehearsal else state.run_seq):
            match data := parse(event):
                case e.CallStarted() if data.arm == arm and data.purpose not in ("warm", "judge"):
                    sent[event.seq] = SentCall(
                        event.seq, data.slot, data.purpose, log.request_at(event.seq), False
                    )
                case e.CallFinished() if data.call in sent:
                    sent[data.call] = sent[data.call]._replace(is_finished=True)
                case e.CallFailed(outcome="refused"):
                    sent.pop(data.call, None)
        return list(sent.values())

    def _planned_agents(self) -> dict[str, Agent]:
        agents = {arm.name: designs.of(self.plan)[arm.name].agent(arm, self._bench) for arm in self.plan.arms}
        return {name: agent for name, agent in agents.items() if agent}

    def _left(self, arms: list[str]) -> list[Task]:
        if not arms:
            raise BadInput("give an agent for each arm, by its name")
        fold = self._journal.fold
        with self._journal.lock:
            for arm in arms:
                self._journal.require_left(arm, None, 1)
            tasks = interleaved(arms, len(self.questions), self.plan.samples)
            return [task for task in tasks if fold.task(*task).is_left and task not in self._answers.held]

    def _put(self, agents: Mapping[str, Agent], threads: int) -> None:
        tasks = self._left(list(agents))
        schedule = Schedule(self._journal, tasks, threads)

        def work() -> None:
            while task := schedule.take():
                with schedule.doing(task):
                    self._answer(*task, agents[task[0]])

        # Daemons, so that a second Ctrl-C need not wait for an agent that hangs.
        workers = [
            threading.Thread(target=copy_context().run, args=(work,), daemon=True) for _ in tasks[:threads]
        ]
        with schedule.shown():
            if threads == 1:
                return work()
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()

    def _samples_left(self, arm: str, question: int | None) -> list[int]:
        """Ends with one too many, which is refused with its reason."""
        self._journal.require_left(arm, None, 1)
        fold, samples = self._journal.fold, range(1, self.plan.samples + 1)
        known = samples if question is None or question in range(1, len(self.questions) + 1) else ()
        left = (each for each in known if fold.task(arm, question, each).is_left)
        return [*(each for each in left if (arm, question, each) not in self._answers.held), len(samples) + 1]

    def _next_sample(self, arm: str, question: int) -> Task:
        with self._journal.lock:
            left = self._samples_left(arm, question)
            task = next(
                task for each in left if (task := (arm, question, each)) not in self._journal.open_tasks
            )
            self._journal.begin(*task)
            return task

    def _open_sample(self, arm: str, question: int | None) -> int:
        turn = CURRENT.get()
        if turn and (turn.arm, turn.question) == (arm, question):
            return turn.sample
        with self._journal.lock:
            return self._samples_left(arm, question)[0]

    def _require_retries(self, task: tuple[str, int | None, int]) -> None:
        if self._journal.fold.retries_are_spent(task):
            raise Refused(f"the plan allows {self.plan.faults.retries} retries, and they are spent")

    def _answer(self, arm: str, question: int, sample: int, agent: Agent) -> bool:
        turn = self._turns.begin(arm, question, sample)
        try:
            with inside(turn):
                answer: str | Exception = agent(self.questions[question - 1].text)
        except Exception as error:
            answer = error
        finally:
            self._turns.end(turn)
        return self._record(arm, question, sample, answer, turn)

    async def _answer_async(self, arm: str, question: int, sample: int, agent: AsyncAgent) -> bool:
        turn = await off_the_loop(self._turns.begin, arm, question, sample)
        try:
            with inside(turn):
                answer: str | Exception = await agent(self.questions[question - 1].text)
        except Exception as error:
            answer = error
        finally:
            await off_the_loop(self._turns.end, turn)
        return await off_the_loop(self._record, arm, question, sample, answer, turn)

    def _record(
        self, arm: str, question: int, sample: int, answer: str | Exception, turn: Turn | None = None
    ) -> bool:
        if turn and (turn.paused_by or isinstance(answer, Paused)):
            self._journal.raise_if_pausing()
        with as_the_recorder():  # The grader and the counters may connect, on a thread that an arm started.
            standing = self._answers.record(
                arm, question, sample, answer, went_round=bool(turn and turn.went_round)
            )
        if self.plan.judge and standing is not None:
            self._bench.judge(arm, question, sample, self.questions[question - 1], standing)
        return self._journal.fold.task(arm, question, sample).score == 1


def _in_a_thread(agent: Agent) -> AsyncAgent:
    return lambda question: off_the_loop(agent, question)
