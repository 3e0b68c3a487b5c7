"""Has Inspect run one sample for each answer, with every call charged to that answer."""

import concurrent.futures
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from ledger_core.errors import Refused
from ledger_core.inspect_worker.messages import CheckoutsCopy, Done, Stop, Waited
from ledger_core.recording.agents.code import Code
from ledger_core.recording.agents.copies import Copy
from ledger_core.recording.agents.strays import Strays
from ledger_core.recording.answers import as_score
from ledger_core.recording.endpoint import Endpoint
from ledger_core.recording.inspecting.orders import orders_for, source_of, task_in, wire_in_inspect
from ledger_core.recording.inspecting.worker import Worker, WorkerStopped
from ledger_core.recording.policy import Pause
from ledger_core.recording.proxy import Proxy
from ledger_core.recording.session import Session
from ledger_core.recording.traffic import plain_address
from ledger_core.recording.turn import Turn
from ledger_core.recording.ungraded import Ungraded
from ledger_core.rules.question import Question
from ledger_core.schema.plan import Wire
from ledger_core.store.paths import ledger_home, make_private_folder
from ledger_core.terminal import say

_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_STOP = 0.25, 5
_BLOCKED = "It has stopped answering. Some code of the task's blocks, and holds up every arm's samples."


class SampleFailed(Exception):
    """Its text may quote anything, so it stays private."""


class InspectArms:
    """Thread-safe. Close it."""

    def __init__(
        self,
        session: Session,
        code: Code,
        questions: Sequence[Question],
        endpoints: tuple[Endpoint, Endpoint],
    ) -> None:
        """`endpoints` are the arms' and the scorers'. Raises Refused if the dataset is not as it was read."""
        self._session, self._questions, self._ungraded = session, questions, Ungraded(session)
        self._is_a_trial = session.is_rehearsal and len(questions) == 1
        self._strays = Strays(session, code)
        self._workers: dict[str, Worker] = {}
        self._done: dict[Turn, Done] = {}
        session.traffic.add_model(endpoints[0].url, *endpoints[0].other_urls)
        make_private_folder(logs := _logs_of(session))
        with ExitStack() as stack:
            timeout = float(session.plan.run.timeout)
            self._proxy = self._scorers_proxy = stack.enter_context(closing(Proxy(endpoints[0], timeout)))
            if endpoints[1] is not endpoints[0]:
                self._scorers_proxy = stack.enter_context(closing(Proxy(endpoints[1], timeout)))
            self._start_workers(stack, code, endpoints, logs)
            self._require_the_frozen_samples()
            if not self._is_a_trial:
                say(f"Inspect's own logs, which are private: inspect view --log-dir {shlex.quote(str(logs))}")
            self.close = stack.pop_all().close

    def answer(self, turn: Turn) -> str:
        plan, scoring = self._session.plan, Turn(self._session, turn.cell, "judge")
        turn.endings.callback(scoring.close)
        routes = (
            _route(self._proxy, turn, plan.server.wire),
            _route(self._scorers_proxy, scoring, plan.judge_wire or plan.server.wire),
        )
        try:
            done = self._run(turn, scoring, routes)
        except WorkerStopped as failure:
            raise self._session.want_pause(Pause("Inspect stopped", detail=str(failure)), turn) from None
        for ip, port in done.connections:
            if not self._session.traffic.may_be_reached(plain_address(ip), port):
                self._session.note_a_connection(turn, f"{ip}:{port}")
        self._strays.look_among(turn, done.code_run)
        if done.error or not turn.calls:
            raise SampleFailed(done.error or "its solvers made no call through the recorder")
        if (call := scoring.last_failure) and call.failure:  # Inspect's own error says less.
            done = done.model_copy(update={"why_no_score": f"{call.failure.cause}. {call.words}".strip()})
        self._done[turn] = done
        turn.after_grading.callback(self._done.pop, turn)
        return done.output

    def score(self, turn: Turn) -> str | None:
        """None if the scorer gave none. That answer is then missing, and not wrong."""
        if (done := self._done[turn]).score is None:
            self._ungraded.note(turn, done.why_no_score)
            return None
        self._ungraded.clear()
        return as_score(done.score)

    def _run(self, turn: Turn, scoring: Turn, routes: tuple[dict[str, str], ...]) -> Done:
        question, worker = self._questions[(turn.question or 0) - 1], self._workers[turn.arm]
        number, done = worker.ask(
            arm=turn.arm,
            id=question.id,
            epoch=turn.sample,
            made_up=question.text if self._is_a_trial else None,
            routes=routes,
        )
        told = 0.0
        while not concurrent.futures.wait([done], _SECONDS_BETWEEN_LOOKS).done:
            if (waited := turn.waited + scoring.waited) > told:
                worker.tell(Waited(number=number, seconds=waited - told))
                told = waited
            if turn.is_out_of_time and scoring.is_out_of_time:
                worker.tell(Stop(number=number))
                if not concurrent.futures.wait([done], _SECONDS_TO_STOP).done:
                    raise WorkerStopped(_BLOCKED)
        return done.result()

    def _start_workers(
        self, stack: ExitStack, code: Code, endpoints: tuple[Endpoint, Endpoint], logs: Path
    ) -> None:
        """One for the checkout's arms, and one for each commit's: their modules have the same names."""
        plan, copies = self._session.plan, dict[str | None, Copy]()
        for arm in plan.arms:
            if arm.git_ref not in copies:
                copies[arm.git_ref] = copy = Copy(code.folder_of(arm.name).project)
                stack.callback(copy.remove)
                copy.restore()
        ours = copies[None]
        for ref, copy in copies.items():
            arms = [arm for arm in plan.arms if arm.git_ref == ref]
            checkout = CheckoutsCopy(
                top=str(ours.folder), start=str(ours.start), commits_top=str(copy.folder)
            )
            orders = orders_for(plan, arms, task_in(self._questions[0].source or ""), endpoints).model_copy(
                update={"logs": str(logs), "checkout": checkout if ref else None}
            )
            worker = stack.enter_context(closing(Worker(orders, copy, code.moves.folder, endpoints)))
            self._workers |= dict.fromkeys((arm.name for arm in arms), worker)

    def _require_the_frozen_samples(self) -> None:
        digests: dict[str | None, list[str]] = defaultdict(list)
        for worker in dict.fromkeys(self._workers.values()):
            for name, some in worker.loaded().digests.items():
                digests[name] += some
        for question in self._questions:
            task = task_in(question.source or "")
            if source_of(task, digests[question.id]) != question.source:
                raise Refused(
                    f"the sample {question.id} of {task} is not as it was when the questions were read. "
                    "Its dataset must come out the same at every load: pin its revision, and seed any draw"
                )


def _logs_of(session: Session) -> Path:
    """Beside the ledger's private texts."""
    writer, kind = session.log.writer, "inspect-rehearsals" if session.is_rehearsal else "inspect"
    return ledger_home(writer.locator.root, writer.replica.chain.origin) / kind / session.log.name


def _route(proxy: Proxy, turn: Turn, wire: Wire) -> dict[str, str]:
    token = proxy.open(lambda: turn)
    turn.endings.callback(proxy.shut, token)
    return {wire_in_inspect(wire): proxy.url(token, wire_in_inspect(wire))}
