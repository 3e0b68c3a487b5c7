"""What a run lends its arms: its data, its server, and the proxy in front of that."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import httpx

from ledger_core.designs.base import USUAL, Agent, CallDetails, CallError, Launch, SentCall
from ledger_core.errors import Refused
from ledger_core.recording.agents.launcher import Launcher
from ledger_core.recording.config import RunConfig
from ledger_core.recording.endpoint import Endpoint
from ledger_core.recording.exchange import without_secrets
from ledger_core.recording.policy import Pause
from ledger_core.recording.request import RecordedRequest
from ledger_core.recording.retry import through_outages
from ledger_core.recording.session import Session
from ledger_core.recording.surroundings import Surroundings
from ledger_core.recording.turn import CURRENT, Turn
from ledger_core.rules.data import Dataset
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.wire.base import Reply
from ledger_core.wire.turns import Asked

if TYPE_CHECKING:
    from ledger_core.recording.inspecting.arms import InspectArms
    from ledger_core.recording.proxy import Proxy

T = TypeVar("T")
_SHOWN_OF_AN_ERROR = 500


class RunContext:
    """An `ArmContext`, which says what each method is for."""

    def __init__(self, session: Session, data: Dataset, config: RunConfig) -> None:
        self.plan, self.data, self.folder = session.plan, data, config.folder
        self._session, self._config, self._starting = session, config, threading.Lock()
        self._proxy: Proxy | None = None
        self.inspect_arms: InspectArms | None = None
        self._tokens: dict[Turn | None, str] = {}
        assert config.taken is not None
        self.commits: Mapping[str, str] = config.taken.commits
        self._edits, self.launcher = config.taken.edits, Launcher(session, config.taken, data.questions)
        self.surroundings = Surroundings(session, self._edits, self.folder)

    @cached_property
    def endpoint(self) -> Endpoint:
        return self._config.endpoint(self.plan)

    @cached_property
    def judges_endpoint(self) -> Endpoint:
        if self.plan.judge_wire or self._config.judge_server:
            return Endpoint.of(self.plan.judge_wire or self.plan.server.wire, self._config.judge_server)
        return self.endpoint

    @cached_property
    def server_facts(self) -> dict[str, str]:
        items = self._config.monitor.identity() if self._config.monitor else ()
        return {item.name: item.value for item in items if item.subject == "server"}

    def question(self) -> int | None:
        return self._session.current_turn().question

    def chat(self, model: str, system: str | None, asked: Asked, params: dict[str, Any]) -> str:
        return chat(self._session.current_turn(), self.endpoint, model, system, asked, params).text

    def attempt(self, body: dict[str, Any], details: CallDetails) -> Reply:
        request = self.endpoint.request(body, details.timeout or float(self.plan.run.timeout))
        return _reply_to(self._session.current_turn(), self.endpoint, request, details)

    def through_outages(self, attempt: Callable[[], T]) -> T:
        return through_outages(self._session.current_turn(), attempt)

    def sent_calls(self, arm: str) -> list[SentCall]:
        log, sent = self._session.log, {}
        state = log.progress
        for event in log.events(state.rehearsal_seqs[-1] if self._session.is_rehearsal else state.run_seq):
            match data := parse(event):
                case e.CallStarted() if data.arm == arm and data.purpose not in ("warm", "judge"):
                    sent[event.seq] = SentCall(event.seq, data.slot, data.purpose, log.request_at(event.seq))
                case e.CallFinished() if data.call in sent:
                    sent[data.call] = sent[data.call]._replace(is_finished=True)
                case e.CallFailed(outcome="refused"):
                    sent.pop(data.call, None)
        return list(sent.values())

    def pause(self, cause: str) -> NoReturn:
        turn = self._session.current_turn()
        words = turn.last_failure.words if turn.last_failure else ""
        raise self._session.want_pause(Pause(cause, detail=words), turn)

    def stop(self, fault: str) -> NoReturn:
        self._session.stop(fault)

    def is_out_of_time(self) -> bool:
        return self._session.current_turn().is_out_of_time

    def launch(self, command: list[str]) -> AbstractContextManager[Launch]:
        turn, (proxy, token) = self._session.current_turn(), self._address()
        self._session.traffic.add_model(self.endpoint.url, *self.endpoint.other_urls)
        return self.launcher.launch(turn, command, proxy.environment(token), proxy.keep_replies(token))

    def inspect_agent(self) -> Agent:
        from ledger_core.recording.inspecting.arms import InspectArms  # Both are slow to import.
        from ledger_core.recording.inspecting.orders import prepare_for_inspect

        if (arms := self.inspect_arms) is None:
            assert self._config.taken is not None
            prepare_for_inspect()
            endpoints = self.endpoint, self.judges_endpoint
            arms = self.inspect_arms = InspectArms(
                self._session, self._config.taken, self.data.questions, endpoints
            )
        return lambda _: arms.answer(self._session.current_turn())

    def base_url(self) -> str:
        if not (turn.is_open if (turn := CURRENT.get()) else self._session.has_an_open_turn):
            raise Refused(
                "run.base_url() was asked for outside any answer, so its calls could be charged to no arm. "
                "Ask for it inside the agent that you give to run.compare, anew for each question. For a "
                'whole harness, use an arm of kind = "command", or science-engine init --inspect TASK'
            )
        proxy, token = self._address()
        return proxy.url(token, self.plan.server.wire)

    def close(self) -> None:
        self._edits.forget_late_imports()
        for each in (self.inspect_arms, self.launcher, self._proxy):
            if each:
                each.close()
        for name in vars(self).keys() & {"endpoint", "judges_endpoint"}:
            getattr(self, name).transport.close()

    def _address(self) -> tuple["Proxy", str]:
        """The current turn's own. In a thread with no context, one that serves the only open turn."""
        from ledger_core.recording.proxy import Proxy  # Its web server is slow to import.

        turn = CURRENT.get()
        with self._starting:
            proxy = self._proxy = self._proxy or Proxy(self.endpoint, float(self.plan.run.timeout))
            if turn not in self._tokens:
                self._tokens[turn] = proxy.open((lambda: turn) if turn else self._session.current_turn)
                if turn:
                    turn.endings.callback(lambda: proxy.shut(self._tokens.pop(turn)))
            return proxy, self._tokens[turn]


def chat(
    turn: Turn, endpoint: Endpoint, model: str, system: str | None, asked: Asked, params: dict[str, Any]
) -> Reply:
    """One recorded call, in the endpoint's own format. Raises CallError."""
    request = endpoint.chat_request(model, system, asked, params, float(turn.session.plan.run.timeout))
    return through_outages(turn, lambda: _reply_to(turn, endpoint, request, USUAL))


def _reply_to(turn: Turn, endpoint: Endpoint, request: httpx.Request, details: CallDetails) -> Reply:
    recorded = RecordedRequest(request, endpoint.send, details)
    try:
        response = recorded.attempt(turn)
        raw = response.read()
    except httpx.HTTPError as error:
        raise CallError(str(error), recorded.call.failure if recorded.call else None) from None
    assert recorded.call is not None
    if recorded.call.reply is None:
        said = without_secrets(raw.decode(errors="replace"), request, is_an_error=True)
        raise CallError(f"HTTP {response.status_code}: {said[:_SHOWN_OF_AN_ERROR]}", recorded.call.failure)
    return recorded.call.reply
