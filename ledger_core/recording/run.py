"""Puts the questions to the arms."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from ledger_core import designs
from ledger_core.designs.base import Agent
from ledger_core.errors import BadInput, Paused, Refused, RunBroken
from ledger_core.recording.agents.script import ScriptGrader
from ledger_core.recording.answers import OwnGrader, as_score, graded
from ledger_core.recording.context import RunContext
from ledger_core.recording.endpoint import Connections
from ledger_core.recording.journal import Call
from ledger_core.recording.judge import Judge
from ledger_core.recording.policy import Pause, public_cause
from ledger_core.recording.relay import off_the_loop
from ledger_core.recording.schedule import Schedule
from ledger_core.recording.session import Session
from ledger_core.recording.traffic import as_the_recorder
from ledger_core.recording.transport import Transport, client
from ledger_core.recording.turn import Turn
from ledger_core.rules.costs import Cell
from ledger_core.rules.data import Question
from ledger_core.rules.graders import grade
from ledger_core.rules.order import shuffled
from ledger_core.rules.versions import TODAY
from ledger_core.schema.findings import ArmTotals
from ledger_core.terminal import say
from ledger_core.wire.documents import json_bytes

AsyncAgent = Callable[[str], Awaitable[str]]


class Run:
    """An agent takes a question's text and returns its answer. To raise counts against the claim."""

    def __init__(
        self, session: Session, context: RunContext, grader: OwnGrader | None, judge: Judge | None
    ) -> None:
        self.plan, self.questions = session.plan, context.data.questions
        self._session, self._context, self._grader, self._judge = session, context, grader, judge
        self._designs = designs.of(self.plan)
        self._templates = {arm.name: arm.template for arm in self.plan.arms}
        script = self.plan.script
        self._script = script and ScriptGrader(script.command, session, context.launcher)

    @property
    def fault(self) -> str | None:
        """Why the run cannot carry its claim, as soon as that is certain."""
        return self._session.fault

    def totals(self) -> list[ArmTotals]:
        return self._session.totals()

    def left(self, arm: str) -> list[int]:
        """The questions that the arm has yet to be asked, each once for every sample that is left."""
        return [question for _, question, _ in self._left([arm]) if question]

    def compare(self, agents: Mapping[str, Agent] | None = None, *, threads: int | None = None) -> None:
        """Puts whatever is left to these arms and to those that the plan describes, in the frozen order."""
        by_arm = {**self._planned_agents(), **(agents or {})}
        if not (in_turn := designs.in_turn(self.plan)):
            return self._put(by_arm, threads or self.plan.run.concurrency or 1)
        for arm in in_turn:
            if cells := self._left([arm.name]):
                self._put({arm.name: by_arm[arm.name]}, 1)
                grades = [(self._asked(cell), self._session.is_right(cell)) for cell in cells]
                say(self._designs[arm.name].how_it_did(arm, grades))

    async def compare_async(
        self, agents: Mapping[str, AsyncAgent], *, concurrency: int | None = None
    ) -> None:
        """`concurrency` is how many questions are open at once."""
        if designs.in_turn(self.plan):
            raise BadInput("these arms run in turn, one question at a time: call compare")
        by_arm = {**{name: _in_a_thread(agent) for name, agent in self._planned_agents().items()}, **agents}
        width = concurrency or self.plan.run.concurrency or 1
        self._require_fair_timing(by_arm)
        schedule = Schedule(self._session, self._left(list(by_arm)), width)
        answering: set[asyncio.Task[None]] = set()

        async def answer(turn: Turn) -> None:
            with schedule.doing(turn):
                await self._answer_async(turn, by_arm[turn.arm])

        async def feed() -> None:
            while turn := await off_the_loop(schedule.take):
                answering.add(started := asyncio.create_task(answer(turn)))
                started.add_done_callback(answering.discard)
            await asyncio.gather(*answering)

        with schedule.shown():
            feeding = asyncio.create_task(feed())
            try:
                await asyncio.shield(feeding)
            except asyncio.CancelledError:  # How asyncio passes Ctrl-C on. The open questions may finish.
                self._session.want_pause(Pause(public_cause(KeyboardInterrupt())))
                await feeding
                raise

    def answer_all(self, arm: str, agent: Agent, *, threads: int = 1) -> None:
        """Puts whatever is left to one arm."""
        self._put({arm: agent}, threads)

    def answer(self, arm: str, question: int, agent: Agent) -> bool:
        """Puts one question, numbered from 1, as its next sample. Any thread may call it."""
        self._require_fair_timing([arm])
        return self._answer(self._session.begin_next(arm, question), agent)

    async def answer_async(self, arm: str, question: int, agent: AsyncAgent) -> bool:
        self._require_fair_timing([arm])
        return await self._answer_async(await off_the_loop(self._session.begin_next, arm, question), agent)

    @contextmanager
    def loading(self, arm: str) -> Iterator[None]:
        """Calls made inside are charged to the arm, before its first question."""
        turn = self._session.begin((arm, None, 1))
        try:
            with turn.as_current():
                yield
        finally:
            self._session.leave(turn)
            if turn.paused_by:
                raise turn.paused_by

    def client(self, **options: Any) -> Any:
        """An HTTP client that any provider's SDK accepts. It takes httpx's options, `proxy` too."""
        return client(self._session, options, is_async=False)

    def async_client(self, **options: Any) -> Any:
        return client(self._session, options, is_async=True)

    def transport(self, inner: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None) -> Any:
        """For any client of httpx or httpx2: journals each attempt, and sends it through `inner`."""
        return Transport(self._session, inner or Connections())

    def base_url(self) -> str:
        """The recording proxy, for a client that takes no transport. Ask for it inside the agent."""
        return self._context.base_url()

    def call(self, request: Mapping[str, Any]) -> Call:
        """Journals a request that the agent is about to send itself."""
        turn = self._session.current_turn()
        intent = turn.intent(request, json_bytes(dict(request)).decode(), request.get("model"))
        return turn.session.start_call(turn, intent)

    def folder(self) -> Path:
        """The current answer's fresh copy of its question's files. A grading script then runs there."""
        return self._context.launcher.folder_of(self._session.current_turn())

    def salt(self, arm: str | None = None, slot: int = 0) -> str:
        """The `cache_salt` of an arm, by default the current one. The transport adds it itself."""
        return self._session.salt(arm or self._session.current_turn().arm, slot)

    def pause(self, cause: str) -> None:
        """Stops for now. `cause` is public."""
        raise self._session.want_pause(Pause(cause))

    def _planned_agents(self) -> dict[str, Agent]:
        agents = {arm.name: self._designs[arm.name].agent(arm, self._context) for arm in self.plan.arms}
        return {name: agent for name, agent in agents.items() if agent}

    def _left(self, arms: list[str]) -> list[Cell]:
        if not arms:
            raise BadInput("give an agent for each arm, by its name")
        for arm in arms:
            self._session.require_arm(arm)
        return self._session.left(shuffled(self.plan, self._session.fold.seed, arms, len(self.questions)))

    def _require_fair_timing(self, together: Collection[str]) -> None:
        if (
            self._session.is_rehearsal
            or self._session.fold.rule_version < TODAY
            or designs.in_turn(self.plan)
        ):
            return
        for check in self.plan.rule.savings:
            if check.measure == "time" and (check.arm in together) != (check.baseline in together):
                raise Refused(
                    f"the rule compares the times of {check.arm} and {check.baseline}, and a busy spell "
                    "could fall on one alone. Give both to one call of compare or compare_async"
                )

    def _put(self, agents: Mapping[str, Agent], threads: int) -> None:
        self._require_fair_timing(agents)
        schedule = Schedule(self._session, self._left(list(agents)), threads)

        def work() -> None:
            while turn := schedule.take():
                with schedule.doing(turn):
                    self._answer(turn, agents[turn.arm])

        with schedule.shown():
            if threads == 1:
                return work()
            # Daemons, so that a second Ctrl-C need not wait for an agent that hangs.
            workers = [
                threading.Thread(target=copy_context().run, args=(work,), daemon=True)
                for _ in range(min(threads, schedule.due))
            ]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()

    def _answer(self, turn: Turn, agent: Agent) -> bool:
        try:
            try:
                with turn.as_current():
                    self._context.surroundings.before_answer()
                    answer: object = agent(self._prompt(turn))
            except Exception as error:
                answer = error
            return self._record(turn, answer)
        finally:
            self._session.leave(turn)

    async def _answer_async(self, turn: Turn, agent: AsyncAgent) -> bool:
        try:
            try:
                with turn.as_current():
                    self._context.surroundings.before_answer()
                    answer: object = await agent(self._prompt(turn))
            except Exception as error:
                answer = error
            return await off_the_loop(self._record, turn, answer)
        finally:
            await off_the_loop(self._session.leave, turn)

    def _record(self, turn: Turn, returned: object) -> bool:
        session, question = self._session, self._asked(turn.cell)
        session.end(turn)
        if turn.paused_by or isinstance(returned, Paused):
            session.raise_if_pausing()
        session.raise_if_broken()
        self._context.surroundings.after_answer(returned)
        try:
            with as_the_recorder():  # A grader's connections are not the arm's.
                answer = graded(returned, partial(self._score, turn, question))
        except RunBroken as error:
            session.stop(str(error))
        if session.record_answer(turn, answer) and self._judge:
            self._judge.score(turn.cell, question, answer.text)
        return session.is_right(turn.cell)

    def _score(self, turn: Turn, question: Question, answer: str) -> str | None:
        if self._script:
            return self._script.score(turn, question, answer)
        if self._context.inspect_arms:
            return self._context.inspect_arms.score(turn)
        if self.plan.judge:
            return None
        grader = self._grader or partial(grade, self.plan.grader)
        return max((as_score(grader(answer, target)) for target in question.targets), key=Fraction)

    def _prompt(self, turn: Turn) -> str:
        return self._asked(turn.cell).for_an_agent(self._templates[turn.arm])

    def _asked(self, cell: Cell) -> Question:
        return self.questions[(cell[1] or 0) - 1]


def _in_a_thread(agent: Agent) -> AsyncAgent:
    return lambda question: off_the_loop(agent, question)
