"""What is not the arm's fault costs no answer, at whichever call of a three-call agent it comes."""

import random
import threading
import time
from functools import partialmethod
from itertools import chain, count

import httpx
import pytest

from ledger_core import Experiment, Paused
from tests.support.agents import Model, frozen, request, status
from tests.support.doubling import chat_request
from tests.support.ledgers import published, recorded, sums
from tests.support.troubles import CALLS, STEPS, ByCommand, InThisProcess, Study, Trouble, error

pytestmark = pytest.mark.slow
UNTIL_A_PAUSE = 6
"""An answer under way cannot pause at no cost, so for it the trouble ends after so many tries."""
TROUBLES = {
    "no credit, as Anthropic says it": Trouble(
        error(400, "Your credit balance is too low.", {"x-should-retry": "false"}), UNTIL_A_PAUSE
    ),
    "a lapsed key, as Gemini says it": Trouble(
        error(400, "API key expired. Please renew the API key."), UNTIL_A_PAUSE
    ),
    "an expired token": Trouble(error(403, "Forbidden"), UNTIL_A_PAUSE),
    "a token that is soon renewed": Trouble(error(403, "Forbidden"), tries=1),
    "no quota": Trouble(error(429, type="insufficient_quota"), UNTIL_A_PAUSE),
    "a refused key": Trouble(error(401), UNTIL_A_PAUSE),
    "a moment of 502": Trouble(error(502), tries=2),
    "a long spell of 502": Trouble(error(502), UNTIL_A_PAUSE),
    "overloaded": Trouble(error(503)),
    "a 429 inside a 200": Trouble(error(200, code=429)),
    "a 502 inside a 200": Trouble(error(200, code=502), tries=2),
}


@pytest.fixture(scope="module")
def outcomes():
    return {}


@pytest.fixture
def undisturbed(outcomes, tmp_path):
    if not outcomes:
        outcomes["undisturbed"] = Study(tmp_path / "calm").carry_out(InThisProcess)
    assert outcomes["undisturbed"].label == "SUPPORTED"
    return outcomes["undisturbed"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TROUBLES)
def test_a_trouble_at_a_random_call(tmp_path, undisturbed, name, seed):
    chance = random.Random(f"{name} {seed}")
    at, concurrency = chance.randint(1, CALLS), chance.choice((1, 3, 6))
    study = Study(tmp_path / "troubled", TROUBLES[name], at, concurrency=concurrency)
    assert study.carry_out(InThisProcess) == undisturbed
    assert study.turned_away and not study.sent_twice


@pytest.mark.parametrize("left", [1, 2])
def test_a_spell_of_502_over_the_last_questions_pauses_and_loses_none(tmp_path, undisturbed, left):
    at = CALLS - left * STEPS + 1
    study = Study(tmp_path / "troubled", TROUBLES["a long spell of 502"], at, concurrency=1)
    assert study.carry_out(InThisProcess) == undisturbed
    assert "Every answer so far stands" in study.pauses[0]


def test_the_same_through_the_command_and_the_proxy(tmp_path, undisturbed):
    study = Study(tmp_path / "troubled", TROUBLES["a refused key"], 14)
    assert study.carry_out(ByCommand) == undisturbed
    assert study.turned_away and not study.sent_twice


@pytest.mark.parametrize("code", [401, 503])
def test_an_answer_that_is_lost_all_the_same_is_told(tmp_path, code):
    study = Study(tmp_path, Trouble(error(code, "Not now."), tries=10**6), 8, concurrency=1, wait=0.2)
    outcome = study.carry_out(InThisProcess)
    (told,) = study.pauses
    assert "The server said: Not now." in told and "It has lost 1 answer " in told
    assert "Every answer" not in told and max(study.turned_away.values()) > 1
    assert sum(unanswered for *_, unanswered in outcome.totals) == 1 and not study.sent_twice


def test_a_pause_for_one_question_lets_an_answer_under_way_go_on_trying(ledger):
    """Its second call is refused until the other question's first has paused the run."""
    is_under_way, tries = threading.Event(), []

    def trouble(arm, number):
        if number == 2:
            return status(401) if is_under_way.wait(20) else None
        if len(model.asked) > 1 and model.asked.count((arm, 1)) > 1:
            is_under_way.set()
            tries.append(run._session.pause)
            return status(401) if sum(map(bool, tries)) < 3 else None
        return None

    model = Model(trouble)
    with pytest.raises(Paused, match="Every answer so far stands"), frozen(ledger, sums(2)).run() as run:
        ask = model.agents(run)["lean"]
        run.answer_all("lean", lambda question: ask(question) and ask(question), threads=2)
    assert run.totals()[1].correct == 1


def test_a_request_that_is_too_long_goes_to_its_agent_at_once_and_its_own_retry_stands(ledger):
    refusals = [None, status(400)]
    model = Model(lambda *_: refusals.pop(0) if refusals else None)
    with frozen(ledger, sums(1)).run() as run:
        ask = model.agents(run)["lean"]

        def agent(question):
            ask(question)
            with pytest.raises(httpx.HTTPStatusError):
                ask(question * 9)
            return ask(question)

        run.answer_all("lean", agent)
    assert (run.totals()[1].correct, len(model.asked)) == (1, 3)


def test_an_agents_own_retry_after_ours_are_spent_leaves_its_answer_standing(ledger):
    model = Model(lambda *_: status(502) if len(model.asked) <= 4 else None)
    with frozen(ledger, sums(1)).run() as run:
        ask = model.agents(run)["lean"]

        def agent(question):
            with pytest.raises(httpx.HTTPStatusError):
                ask(question)
            return ask(question)

        run.answer_all("lean", agent)
    lean = run.totals()[1]
    assert (lean.correct, lean.failed_calls, lean.lost_calls) == (1, 4, 0)


@pytest.mark.parametrize("budget", [1050, 1120])
def test_a_budgets_pause_cuts_no_answer_short(tmp_path, undisturbed, monkeypatch, budget):
    monkeypatch.setattr(Experiment, "resume", partialmethod(Experiment.resume, budget=10**6))
    study = Study(tmp_path / "frugal", budget=budget, max_tokens=200, concurrency=6)
    assert study.carry_out(InThisProcess) == undisturbed
    assert "budget" in study.pauses[0] and not study.sent_twice


def test_an_error_that_an_agent_returns_as_its_answer_stays_private(ledger):
    refusal = httpx.MockTransport(lambda _: httpx.Response(400, json={"error": "org-xyzzy may not ask that"}))
    with (experiment := frozen(ledger, sums(1))).run() as run:
        http = httpx.Client(transport=run.transport(refusal))
        run.answer_all("lean", lambda question: f"Sorry: {http.post(**request('lean', question)).text}")
    experiment.disclose()
    assert len(recorded(ledger.folder, "answer.recorded")) == 1 and "xyzzy" not in published(ledger.folder)


def stream(*events):
    return 200, {"content-type": "text/event-stream"}, events


@pytest.mark.parametrize("by_proxy", [False, True])
def test_a_stream_that_begins_with_an_error_is_sent_again_unseen(ledger, server, by_proxy):
    opening = b'data: {"choices": [{"delta": {"role": "assistant", "content": ""}}]}\n\n'
    errors = [stream(b": busy\n\n", opening, b'data: {"error": {"code": 429, "message": "Busy."}}\n\n')]
    server.intercept = lambda *_: errors and errors.pop()
    with frozen(ledger).run(server=server.url) as run, run.loading("base"):
        http, url = (httpx.Client(verify=False), run.base_url()) if by_proxy else (run.client(), server.url)
        reply = http.post(f"{url}/chat/completions", json=chat_request("What is 1") | {"stream": True})
    assert "Busy" not in reply.text and reply.text.endswith("[DONE]\n\n")
    assert (run.totals()[0].calls, run.totals()[0].refused_calls) == (1, 1)


@pytest.mark.parametrize(
    ("kind", "opening", "drop"),
    [
        ("text/event-stream", b": wait\n\n", b": wait\n\n"),
        ("text/event-stream", b'data: {"choices": [{"delta": {"content": "2"}}]}\n\n', b": wait\n\n"),
        ("application/json", b" ", b"\n"),
    ],
)
def test_a_reply_that_drips_for_ever_times_out(ledger, server, kind, opening, drop):
    drops = (time.sleep(0.01) or drop for _ in count())
    server.intercept = lambda *_: (200, {"content-type": kind}, chain([opening], drops))
    timing_out = pytest.raises(Exception, match=r"no end to the reply in 0\.2 s")
    with frozen(ledger, run={"timeout": 0.2}).run() as run, run.loading("base"), timing_out:
        run.client(timeout=60).post(f"{server.url}/chat/completions", json=chat_request("What is 1"))
    (failed,) = recorded(ledger.folder, "call.failed")
    assert (failed["outcome"], failed["cause"]) == ("lost", "it timed out (ReadTimeout)")


def test_the_delay_that_geminis_body_asks_for_is_kept(ledger):
    """It is longer than the run may wait, so no second call is made."""
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "31s"}]
    model = Model(lambda *_: httpx.Response(429, json={"error": {"code": 429, "details": details}}))
    with pytest.raises(Paused, match="for longer than the 30 s"):
        model.compare(frozen(ledger, run={"wait": 30}).run())
    assert len(model.asked) == 1
