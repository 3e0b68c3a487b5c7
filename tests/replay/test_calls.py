"""Which of a run's calls are replayed: samples, judges, other models, pauses, and requests stored once."""

import json
import shutil

import pytest

from ledger_core import Ledger, Paused
from tests.released.fixtures import FORMAT_1
from tests.replay.runs import END, toy_call, write_run
from tests.support.ledgers import MODEL, record_answer, recorded, small_plan, start_call, sums
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.usefixtures("scoring")

SERVER = {"kind": "other", "cache_report": False}


def run_prompts(folder, *, lean=(), padding="", forged=(), **plan):
    """Two prompt arms on a server that speaks as the toy. `forged` holds the places of calls that lie."""
    asked = []

    def respond(path, body):
        if body["model"] == "judge":
            return None
        call = toy_call(body["messages"][-1]["content"])
        call.reply["model"] = body["model"]
        if len(asked) in forged:
            call.say([ord("5"), END])
        asked.append(body)
        return 200, {"content-type": "application/json"}, json.dumps(call.reply).encode()

    arm = {"kind": "prompt", "params": {"temperature": 0, "max_tokens": 20}}
    arms = [{"name": "base", **arm}, {"name": "lean", **arm, **dict(lean)}]
    questions = [(f"{question} {padding}", expected) for question, expected in sums()]
    with SimulatedProviders(lambda *_: "Score: 1", respond) as server, Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(arms=arms, server=SERVER, **plan))
        experiment.freeze(questions, server=server.url)
        with experiment.run(server=server.url) as run:
            run.compare()


def counts(done):
    result = done.json()
    return done.status, result["calls"], result["replayable"], result["checked"]


def test_every_sample_is_a_reply_of_its_own(folder, replay):
    run_prompts(folder, samples=3, forged={23})
    done = replay("--json")
    assert counts(done) == (1, 24, 24, 24) and len(done.json()["flagged"]) == 1


def test_the_judges_calls_are_left_out_and_said_to_be(folder, replay):
    run_prompts(folder, grader="judge", judge={"model": "judge", "rubric": "Is it right?", "scale": 1})
    done = replay("--json")
    assert counts(done) == (0, 8, 8, 8)
    assert "judged an answer or warmed a cache, and are left out: 8." in done.json()["notes"][0]


def test_an_arm_on_another_model_leaves_the_replay_incomplete(folder, replay):
    run_prompts(folder, lean={"model": "another"})
    done = replay("--json")
    assert counts(done) == (2, 8, 4, 4)
    assert done.json()["unreplayable"] == {"the call went to another model than the frozen one": 4}


def test_a_request_that_copies_from_an_earlier_one_is_read_whole(folder, replay):
    run_prompts(folder, padding=" ".join(map(str, range(900))))
    parts = [part for call in recorded(folder, "call.started") for part in call["request"]]
    assert any(isinstance(part, dict) and "call" in part for part in parts)
    assert counts(replay("--json")) == (0, 8, 8, 8)


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "ollama"])
def test_another_providers_format_never_passes(folder, replay, wire):
    arms = [{"name": name, "kind": "prompt", "params": {"max_tokens": 9}} for name in ("base", "lean")]
    with SimulatedProviders() as server, Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(arms=arms, server=SERVER | {"wire": wire}))
        experiment.freeze(sums(), server=server.url)
        with experiment.run(server=server.url) as run:
            run.compare()
    done = replay()
    assert (
        done.status == 2 and "not in OpenAI's chat format, the only one that replay reads (8 of 8" in done.err
    )


@pytest.mark.slow
def test_a_paused_run_is_replayed_once_it_has_ended(folder, replay):
    def answer(run, arm, number):
        toy_call(run.questions[number - 1].text).record(run, arm, number)
        record_answer(run, arm, number, run.questions[number - 1].expected)

    with Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(server=SERVER))
        experiment.freeze(sums())
        with pytest.raises(Paused), experiment.run() as run:
            answer(run, "base", 1)
            start_call(run, "base", json.dumps({"model": MODEL}), question=2)
            run.pause("the server went down")
        done = replay()
        assert done.status == 2 and "it is paused" in done.err
        with experiment.resume() as run:
            for arm in ("base", "lean"):
                for number in run.left(arm):
                    answer(run, arm, number)
    done = replay("--json")
    assert counts(done) == (0, 7, 7, 7) and done.json()["notes"][0].endswith("are left out: 1.")


def test_a_lost_call_is_left_out_since_its_answer_does_not_count(folder, replay):
    write_run(folder, {2: lambda call: setattr(call, "is_lost", True)})
    done = replay("--json")
    assert counts(done) == (0, 7, 7, 7) and done.json()["notes"][1].endswith("nothing to check: 1.")
    with Ledger(folder) as ledger:
        assert [arm.correct for arm in ledger.experiment("trial").analyse().arms] == [4, 3]


def test_under_the_first_rule_a_lost_call_cannot_be_replayed(folder, replay):
    shutil.copytree(FORMAT_1 / "lab", folder)
    done = replay(experiment="amended")
    assert done.status == 2 and "no whole reply was recorded (1 of" in done.err
