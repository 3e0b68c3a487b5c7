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
    """A run in progress, from `Experiment.run`, `Experiment.resume` or `Ledger.rehearse`.

    It puts the questions to your agents, and records their calls and answers. An agent is a function from
    a question's text to its answer. If it raises, the answer is missing, which counts against the claim.

    Attributes:
        plan: The frozen `Plan`.
        questions: The frozen `Question`s. The first has the number 1.
    """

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
        """None, or why the run will be NOT EVALUABLE, as soon as that is certain."""
        return self._session.fault

    def totals(self) -> list[ArmTotals]:
        """Each arm's calls, tokens and score so far."""
        return self._session.totals()

    def left(self, arm: str) -> list[int]:
        """The numbers of the questions that the arm has yet to answer, once for each sample that is left."""
        return [question for _, question, _ in self._left([arm]) if question]

    def compare(self, agents: Mapping[str, Agent] | None = None, *, threads: int | None = None) -> None:
        """Puts every question that is left to the arms, in the shuffled order that the freeze fixed.

        Args:
            agents: An agent for each of your own arms, by name. Prompt, command and Inspect arms run too.
            threads: How many answers may be open at once. By default the plan's `concurrency`, or 1.
        """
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
        """`compare`, for agents that are coroutines. `concurrency` is how many answers are open at once.

        Example:
            import asyncio
            from functools import partial

            from ledger_core import Ledger, read_questions
            from openai import AsyncOpenAI

            async def ask(client, manner, question):
                messages = [{"role": "user", "content": f"{question} {manner}"}]
                reply = await client.chat.completions.create(model="gpt-4o-mini", messages=messages)
                return reply.choices[0].message.content

            async def main(run):
                client = AsyncOpenAI(http_client=run.async_client())
                manners = {"two-step": "Answer, then check it.", "direct": "Be brief."}
                agents = {arm: partial(ask, client, manner) for arm, manner in manners.items()}
                await run.compare_async(agents, concurrency=8)

            with Ledger() as ledger:
                experiment = ledger.preregister("plan.toml")
                experiment.freeze(read_questions("questions.csv"))
                with experiment.run() as run:
                    asyncio.run(main(run))
                print(experiment.conclude())
        """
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
        """Puts every question that is left to one arm. A rule that compares times needs `compare`."""
        self._put({arm: agent}, threads)

    def answer(self, arm: str, question: int, agent: Agent) -> bool:
        """Puts one question to an arm, as its next sample, and returns whether the answer was right.

        Questions are numbered from 1. Any thread may call it.
        """
        self._require_fair_timing([arm])
        return self._answer(self._session.begin_next(arm, question), agent)

    async def answer_async(self, arm: str, question: int, agent: AsyncAgent) -> bool:
        """`answer`, for an agent that is a coroutine."""
        self._require_fair_timing([arm])
        return await self._answer_async(await off_the_loop(self._session.begin_next, arm, question), agent)

    @contextmanager
    def loading(self, arm: str) -> Iterator[None]:
        """Charges the calls made in the block to the arm, as set-up before its first question."""
        turn = self._session.begin((arm, None, 1))
        try:
            with turn.as_current():
                yield
        finally:
            self._session.leave(turn)
            if turn.paused_by:
                raise turn.paused_by

    def client(self, **options: Any) -> Any:
        """An HTTP client that records every call, for any provider's SDK: `OpenAI(http_client=…)`.

        It takes the options of `httpx.Client`, `proxy` too.
        """
        return client(self._session, options, is_async=False)

    def async_client(self, **options: Any) -> Any:
        """`client`, for an asynchronous SDK."""
        return client(self._session, options, is_async=True)

    def transport(self, inner: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None) -> Any:
        """For your own httpx or httpx2 client, async or not: records each call, and sends it by `inner`."""
        return Transport(self._session, inner or Connections())

    def base_url(self) -> str:
        """The recording proxy's URL, for a client that takes nothing else. Ask for it inside the agent."""
        return self._context.base_url()

    def call(self, request: Mapping[str, Any]) -> Call:
        """Records a request that the agent is about to send by other means. Call it inside the agent."""
        turn = self._session.current_turn()
        intent = turn.intent(request, json_bytes(dict(request)).decode(), request.get("model"))
        return turn.session.start_call(turn, intent)

    def folder(self) -> Path:
        """The current answer's fresh copy of its question's files. A grading script then runs there."""
        return self._context.launcher.folder_of(self._session.current_turn())

    def salt(self, arm: str | None = None, slot: int = 0) -> str:
        """The `cache_salt` to send vLLM in a call recorded by hand. `client` and `transport` add it for you.

        `arm` is by default the one that is answering. `slot` tells apart several caches of one arm.
        """
        return self._session.salt(arm or self._session.current_turn().arm, slot)

    def pause(self, cause: str) -> None:
        """Stops the run for now, by raising `Paused`. `cause` is public."""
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
