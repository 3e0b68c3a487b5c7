"""A run survives an outage, Ctrl-C, its budget, a mistake in set-up and a crash."""

import asyncio
import os
import signal
import threading
import time
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import httpx
import pytest

from ledger_core import BadInput, Ledger, Paused, Refused
from ledger_core.recording import schedule
from tests.support import processes
from tests.support.agents import QUESTIONS, Model, clean_plan, frozen, status
from tests.support.ledgers import MODEL, published, recorded, start_call, sums


def compare(model, sitting, how, width=3):
    if how == "threads":
        return model.compare(sitting, threads=width)

    async def inside_the_loop():
        with sitting as run:
            await run.compare_async(model.async_agents(run), concurrency=width)

    return asyncio.run(inside_the_loop())


def is_whole(done, model):
    """Every question was answered, and reached the model once."""
    totals = [(arm.calls, arm.correct, arm.unanswered) for arm in done["findings"].arms]
    return totals == [(len(set(model.asked)) // 2,) * 2 + (0,)] * 2


@pytest.mark.parametrize("how", ["threads", "async"])
def test_arms_take_turns_and_progress_is_told(ledger, conclude, how, monkeypatch, capsys):
    monkeypatch.setattr(schedule, "_SECONDS_BETWEEN_LINES", -1)
    compare(model := Model(), (experiment := frozen(ledger, sums(3))).run(), how, width=1)
    rounds = [sorted(model.asked[start : start + 2]) for start in (0, 2, 4)]
    assert sorted(rounds) == [[("base", number), ("lean", number)] for number in (1, 2, 3)]
    assert capsys.readouterr().err.splitlines()[-1] == "6 of 6 answers, 420 processed tokens, 0:00:00 left"
    assert is_whole(conclude(experiment), model)


def test_as_many_questions_are_open_as_the_plan_says(ledger):
    together = threading.Barrier(3, timeout=20)  # An arm may have no more open until it has answered.
    Model(lambda *_: together.wait() and None).compare(frozen(ledger, sums(3), run={"concurrency": 3}).run())
    assert [answer["score"] for answer in recorded(ledger.folder, "answer.recorded")] == ["1"] * 6


@pytest.mark.slow
def test_an_outage_is_waited_out_for_as_long_as_the_server_asks(ledger, conclude):
    mishaps, times = (
        [status(429, retry_after="0.3"), status(529), status(503), httpx.ConnectError("down")],
        [],
    )

    def trouble(*_):
        times.append(time.monotonic())
        if isinstance(mishap := mishaps and mishaps.pop(0), Exception):
            raise mishap
        return mishap or None

    (model := Model(trouble)).compare((experiment := frozen(ledger, sums(2))).run())
    done = conclude(experiment)
    assert times[1] - times[0] >= 0.3
    refused = {arm.name: arm.refused_calls for arm in done["findings"].arms}
    assert (is_whole(done, model), refused[model.asked[0][0]], done["cautions"]) == (True, 4, {})


@pytest.mark.parametrize("how", ["threads", "async"])
@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda: status(529), "HTTP 529, for longer than the 0.1 s"),
        (
            lambda: status(429, retry_after=format_datetime(datetime.now(UTC) + timedelta(hours=1), True)),
            "429",
        ),
        (lambda: status(401), "refused the key"),
    ],
    ids=["overloaded", "come back in an hour", "key"],
)
@pytest.mark.slow
def test_a_longer_outage_pauses_the_run_and_costs_nothing(ledger, conclude, response, cause, how):
    experiment = frozen(ledger, sums(4), run={"wait": 0.1})
    model = Model(lambda *_: response() if len(model.asked) > 4 else None)
    with pytest.raises(Paused, match=cause):
        compare(model, experiment.run(), how)
    with pytest.raises(Refused, match=r"is paused.*resume"), experiment.run():
        pass
    model.trouble = lambda *_: None
    compare(model, experiment.resume(), how)
    done = conclude(experiment)
    assert (is_whole(done, model), list(done["cautions"])) == (True, ["resumed"])


def test_a_server_that_loses_every_call_does_not_get_every_question(ledger):
    model = Model(lambda *_: status(504) if len(model.asked) > 2 else None)
    with pytest.raises(Paused, match=r"(?s)10 calls in a row were lost.*It has lost 10 answers"):
        model.compare(frozen(ledger).run())
    assert len(model.asked) == len(set(model.asked)) == 2 + 10


@pytest.mark.slow
def test_one_that_fails_every_call_outright_pauses_the_run_and_costs_no_answer(ledger, conclude):
    model = Model(lambda *_: status(502) if len(model.asked) > 2 else None)
    with pytest.raises(Paused, match=r"(?s)3 requests in a row.*502.*Every answer so far stands"):
        model.compare((experiment := frozen(ledger, sums(4))).run())
    assert len(model.asked) == 2 + 3 * 4
    model.trouble = lambda *_: None
    model.compare(experiment.resume())
    done = conclude(experiment)
    assert is_whole(done, model) and sum(arm.failed_calls for arm in done["findings"].arms) == 3 * 4


@pytest.mark.parametrize(("how", "width"), [("threads", 1), ("threads", 3), ("async", 3)])
@pytest.mark.slow
def test_ctrl_c_lets_the_open_questions_finish(ledger, conclude, how, width):
    requests = count(1)

    def trouble(*_):
        if (place := next(requests)) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2 if place >= 5 and experiment.stage == "running" and not was_paused else 0)

    experiment, model, was_paused = frozen(ledger, sums(8)), Model(trouble), False
    with pytest.raises(KeyboardInterrupt):
        compare(model, experiment.run(), how, width)
    assert (experiment.stage, signal.getsignal(signal.SIGINT)) == ("paused", signal.default_int_handler)
    assert len(recorded(ledger.folder, "answer.recorded")) == len(model.asked) < 16
    was_paused = True
    compare(model, experiment.resume(), how, width)
    done = conclude(experiment)
    assert is_whole(done, model) and "Ctrl-C" in done["cautions"]["resumed"]


@pytest.mark.parametrize("threads", [1, 8])
def test_the_run_pauses_before_its_budget_is_passed(ledger, conclude, threads):
    experiment, model = frozen(ledger, sums(8), run={"budget": 500}), Model()
    for sitting in (experiment.run, experiment.resume):
        with pytest.raises(Paused, match=r"(?s)budget has no room.*--budget"):
            model.compare(sitting(), threads=threads)
        assert 400 < sum(model.tokens(*each) for each in model.asked) <= 500
    model.compare(experiment.resume(budget=2000), threads=threads)
    assert is_whole(conclude(experiment), model)


async def asynchronous(question):
    return "2"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (
            lambda run: {"lean": lambda: "s3cret"},
            "lean's first questions all failed in the same way: it raised TypeError",
        ),
        (
            lambda run: Model(lambda *_: status(404)).agents(run),
            "raised HTTPStatusError after the server answered HTTP 404",
        ),
        (lambda run: {"base": Model().agents(run, {"base": "typo"})["base"]}, "asked for the model typo"),
        (lambda run: {"lean": lambda question: "2"}, "made no call through the recorder"),
        (lambda run: {"lean": asynchronous}, "give it to compare_async"),
        (lambda run: {"lena": str}, "no arm is named lena"),
    ],
    ids=["TypeError", "unknown model", "unplanned model", "no call", "async", "arm's name"],
)
@pytest.mark.slow
def test_a_mistake_in_set_up_is_named_and_can_be_mended(ledger, conclude, tmp_path, mistake, cause):
    (code := tmp_path / "agent.py").write_text("broken = True")
    experiment, model = frozen(ledger, sums(6), code=code), Model()
    with pytest.raises((Paused, BadInput), match=cause), experiment.run() as run:
        run.compare({**model.agents(run), **mistake(run)}, threads=4)
    code.write_text("broken = False")
    model.compare(experiment.resume())
    done = conclude(experiment)
    assert is_whole(done, model) and "code was changed after the freeze" in done["cautions"]["resumed"]
    assert "TypeError:" not in published(ledger.folder)


def test_a_server_that_gives_no_token_counts_is_named_at_once(ledger):
    model = Model(lambda *_: httpx.Response(200, json={"choices": [{"message": {"content": "2"}}]}))
    with pytest.raises(Paused, match=r"failed in the same way: .* no valid token counts"):
        model.compare(frozen(ledger).run())
    assert len(model.asked) == 5


def test_code_cannot_be_changed_once_the_arms_have_answered(ledger, tmp_path):
    (code := tmp_path / "agent.py").write_text("x = 1")
    experiment = frozen(ledger, code=code)
    model = Model(lambda *_: status(401) if len(model.asked) > 2 else None)
    with pytest.raises(Paused, match="refused the key"):
        model.compare(experiment.run())
    code.write_text("x = 2")
    with pytest.raises(Refused, match="not as it was frozen"), experiment.resume():
        pass
    assert experiment.stage == "paused"


def test_an_arm_that_really_fails_at_first_can_go_on(ledger, conclude):
    def trouble(*asked):
        its_first_four = list(dict.fromkeys(each for each in model.asked if each[0] == "lean"))[:4]
        return status(400) if asked in its_first_four else None

    experiment, model = frozen(ledger, sums(6)), Model(trouble)
    for sitting, ending in ((experiment.run, pytest.raises(Paused)), (experiment.resume, nullcontext())):
        with ending:
            model.compare(sitting())
    assert [arm.unanswered for arm in conclude(experiment)["findings"].arms] == [0, 4]


def test_a_pause_from_inside_an_agent_is_no_answer(ledger):
    experiment = frozen(ledger)
    with pytest.raises(Paused), experiment.run() as run:
        run.answer("lean", 1, Model().agents(run)["lean"])
        run.answer_all("lean", lambda question: run.pause("the tool is down"))
    with experiment.resume() as run:
        assert run.left("lean") == list(range(2, QUESTIONS + 1))


def killed_in_question_5(report, folder):
    def trouble(*asked):
        report(asked)
        if asked == ("base", 5):
            os.kill(os.getpid(), signal.SIGKILL)

    with Ledger(folder) as ledger:
        Model(trouble).compare(ledger.experiment("trial").run(code=()))


@pytest.mark.slow
def test_a_killed_run_goes_on_in_another_process_with_the_same_salts(ledger, conclude):
    experiment = ledger.preregister(clean_plan(server={"kind": "other", "salts": True}))
    experiment.freeze(sums(QUESTIONS), code=())
    process, reports = processes.start(killed_in_question_5, ledger.folder)
    before = processes.all_reports(process, reports)
    assert (process.exitcode, experiment.stage) == (-signal.SIGKILL, "running")
    with experiment.resume() as run:
        with pytest.raises(Refused, match="was asked it before a pause"):
            start_call(run, "base", f'{{"model": "{MODEL}"}}', question=5)
        run.compare((model := Model()).agents(run))
    done = conclude(experiment)
    assert list(Counter(before + model.asked).values()) == [1] * 2 * QUESTIONS
    assert [arm.unanswered for arm in done["findings"].arms] == [1, 0]
    assert "its process died" in done["cautions"]["resumed"] and done["label"] == "SUPPORTED"
    salts = {(call["arm"], call["salt_sha256"]) for call in recorded(ledger.folder, "call.started")}
    assert len(salts) == len({salt for _, salt in salts}) == 2
