"""What a run lends its arms and its judge: the server, and the proxy in front of it."""

import json
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any

import httpx

from ledger_core.experiment.data import Question
from ledger_core.experiment.grading import judge
from ledger_core.recording.apparatus import Apparatus
from ledger_core.recording.endpoint import CallFailed, Endpoint
from ledger_core.recording.pausing import Pause
from ledger_core.recording.turns import CURRENT, Turn, Turns
from ledger_core.schema import events as e

if TYPE_CHECKING:
    from ledger_core.recording.proxy import Proxy


class RunBench:
    def __init__(self, turns: Turns, apparatus: Apparatus) -> None:
        self.plan, self.folder = turns.journal.plan, apparatus.folder
        self._turns, self._apparatus, self._starting = turns, apparatus, threading.Lock()
        self._proxy: Proxy | None = None
        self._tokens: dict[Turn | None, str] = {}

    @cached_property
    def _endpoint(self) -> Endpoint:
        return self._apparatus.endpoint(self.plan)

    @cached_property
    def _judges_endpoint(self) -> Endpoint:
        wire, url = self.plan.judge and self.plan.judge.wire, self._apparatus.judge_server
        return Endpoint.of(wire or self.plan.server.wire, url) if wire or url else self._endpoint

    def chat(self, model: str, system: str | None, user: str, params: dict[str, Any]) -> str:
        return self._endpoint.chat(self._turns.current(), model, system, user, params)[0]

    def environment(self) -> dict[str, str]:
        proxy, token = self._address()
        return proxy.environment(token)

    def base_url(self) -> str:
        proxy, token = self._address()
        return proxy.url(token, self.plan.server.wire)

    def is_out_of_time(self) -> bool:
        return self._turns.current().is_out_of_time

    def judge(self, arm: str, number: int, sample: int, question: Question, answer: str) -> None:
        """Asks once. A verdict that cannot be read is recorded as none, and filled against the claim."""
        journal, settings, score = self._turns.journal, self.plan.judge, None
        assert settings is not None
        system, user = judge.prompt(settings, question.text, question.expected, answer)
        turn = self._turns.begin(arm, number, sample, is_judging=True)
        try:
            verdict, is_cut = self._judges_endpoint.chat(
                turn, settings.model, system, user, json.loads(settings.params or "{}")
            )
            score = judge.score_in(settings, verdict, is_cut=is_cut)
        except CallFailed as failure:
            if turn.paused_by or failure.status in (403, 404):
                raise journal.want_pause(
                    Pause(f"the judge's server answered HTTP {failure.status}", detail=str(failure))
                ) from None
        except httpx.HTTPError:
            pass  # Journalled as lost.
        finally:
            self._turns.end(turn)
        with journal.lock:
            journal.recent_requests.forget((arm, number, sample))
            journal.append(e.AnswerJudged(arm=arm, question=number, sample=sample, score=score))

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()
        for endpoint in filter(None, map(vars(self).get, ("_endpoint", "_judges_endpoint"))):
            endpoint.connections.close()

    def _address(self) -> tuple["Proxy", str]:
        """The current turn's own. Outside a turn, one that serves whichever is the only one open."""
        from ledger_core.recording.proxy import Proxy  # Its web server is slow to import.

        turn = CURRENT.get()
        with self._starting:
            proxy = self._proxy = self._proxy or Proxy(self._endpoint, self.plan)
            if turn not in self._tokens:
                self._tokens[turn] = proxy.open((lambda: turn) if turn else self._turns.current)
                if turn:
                    turn.endings.callback(lambda: proxy.shut(self._tokens.pop(turn)))
            return proxy, self._tokens[turn]
