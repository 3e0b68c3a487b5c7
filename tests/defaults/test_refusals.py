"""A server that turns calls away pauses the run, and a question that it won't take is the arm's failure."""

import os
import signal
from collections import Counter
from itertools import count

import pytest

from tests.support.ledgers import published, recorded
from tests.support.troubles import error

TEN = {"numbers": range(1, 11)}
ONE_AT_A_TIME = {"run": {"concurrency": 1}, **TEN}
JUDGED = {"grader": "judge", "judge": {"model": "big", "rubric": "Right?", "scale": [1, 5]}}
NO_CREDIT = error(400, "Your credit balance is too low.", type="invalid_request_error")
LASTING = {
    "no credit": NO_CREDIT,
    "a lapsed key": error(400, "API key expired.", details=[{"reason": "API_KEY_INVALID"}]),
    "an expired token": error(403, "The security token included in the request is expired"),
    "words that we do not know": error(400, "Konto gesperrt."),
    "a bad gateway": error(502, "No upstream."),
}


def from_call(first, reply, last=10**6, of=("old", "new")):
    calls = count(1)

    def bend(call):
        if call.arm in of and not call.is_trial and first <= next(calls) <= last:
            call.instead = reply

    return bend


def turned_away(lab):
    return [(call.arm, call.number) for call in lab.calls if call.instead]


def is_whole(lab):
    """Every answer stands, and no call that was answered was sent again."""
    answered = Counter(str(call.body) for call in lab.calls if not call.instead and call.arm != "judge")
    arms = lab.show()["arms"].values()
    return {arm["unanswered"] for arm in arms} == {0} and set(answered.values()) == {1}


@pytest.mark.parametrize("name", LASTING)
@pytest.mark.slow
def test_three_alike_pause_the_run_and_are_asked_again(lab, name):
    paused = lab.run(from_call(8, LASTING[name]), **ONE_AT_A_TIME)
    assert (paused.status, len(set(turned_away(lab)))) == (1, 3)
    assert "The server said: " in paused.err and "Every answer so far stands" in paused.err
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


@pytest.mark.slow
def test_so_they_do_with_many_open_and_an_id_in_each(lab):
    calls = count(1)

    def bend(call):
        if (place := next(calls)) > 12:
            call.instead = error(400, f"Konto gesperrt (req_{place:012}).")

    paused = lab.run(bend, run={"concurrency": 8})
    assert paused.status == 1 and len(turned_away(lab)) < 30
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


@pytest.mark.slow
def test_to_resume_too_soon_costs_nothing(lab):
    told = lab.run(from_call(8, NO_CREDIT), **ONE_AT_A_TIME).err
    for _ in range(3):
        again = lab.resume(told, from_call(1, NO_CREDIT))
        assert again.status == 1 and "credit balance" in again.err and "first questions" not in again.err
    assert lab.resume(told).status == 0 and is_whole(lab)


@pytest.mark.parametrize("name", ["no credit", "an expired token"])
def test_the_very_last_question_is_saved_too(lab, name):
    paused = lab.run(from_call(20, LASTING[name]), **ONE_AT_A_TIME)
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


@pytest.mark.parametrize("of", [("old", "new"), ("judge",)])
def test_one_stray_refusal_of_the_last_question_costs_nothing(lab, of):
    stray = from_call(20, LASTING["words that we do not know"], last=20, of=of)
    assert lab.run(stray, **JUDGED, **ONE_AT_A_TIME).status == 0
    assert is_whole(lab) and len(turned_away(lab)) == 1


def test_an_answer_that_is_lost_is_told_in_the_servers_words(lab, caplog):
    def bend(call):
        if (call.arm, call.number) == ("new", 5):
            call.instead = error(400, "The prompt is too long.")

    told = lab.run(bend, **ONE_AT_A_TIME).err + caplog.text
    assert "after the server answered HTTP 400" in told and "The prompt is too long." in told


def test_one_models_trouble_is_not_hidden_by_the_others_answers(lab):
    arms = [{"name": name, "kind": "prompt", "system": name, "model": name} for name in ("old", "new")]
    model = {"name": "old", "others": ["new"]}
    paused = lab.run(from_call(4, NO_CREDIT, of=["new"]), arms=arms, model=model, **ONE_AT_A_TIME)
    assert (paused.status, len(turned_away(lab))) == (1, 3)
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


def test_two_that_pass_need_no_pause_and_cost_nothing(lab):
    assert lab.run(from_call(8, LASTING["an expired token"], last=9), **ONE_AT_A_TIME).status == 0
    assert is_whole(lab) and len(turned_away(lab)) == 2


def test_those_still_refused_while_others_are_answered_are_the_arms_own(lab):
    too_long, at_first = error(400, "The prompt is too long."), from_call(8, True, last=10)

    def bend(call):
        at_first(call)
        if call.instead or (call.arm, call.number) in turned_away(lab):
            call.instead = too_long

    paused = lab.run(bend, **ONE_AT_A_TIME)
    assert lab.resume(paused.err, bend).status == 0
    assert sum(arm["unanswered"] for arm in lab.show()["arms"].values()) == 3


def test_one_question_that_no_arm_can_take_is_no_outage(lab):
    arms = [{"name": name, "kind": "prompt", "system": name} for name in ("old", "new", "third")]
    quality = [{"arm": arm, "baseline": "old", "margin": 0.5} for arm in ("new", "third")]
    rule, asked = {"quality": quality, "floor": {"arm": "old", "at_least": 0.5}}, {}

    def bend(call):
        if asked.setdefault(call.number, len(asked)) == 5:
            call.instead = error(400, "The prompt is too long.")

    shown = lab.result(bend, arms=arms, rule=rule, **ONE_AT_A_TIME)
    assert [arm["unanswered"] for arm in shown["arms"].values()] == [1, 1, 1]


@pytest.mark.slow
def test_the_judges_refusals_pause_the_run_though_the_arms_are_answered(lab):
    paused = lab.run(from_call(8, NO_CREDIT, of=["judge"]), **JUDGED, **ONE_AT_A_TIME)
    assert "for the judge" in paused.err and "credit balance" in paused.err and len(turned_away(lab)) == 3
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


@pytest.mark.parametrize(("stays", "unscored"), [(False, 0), (True, 1)])
def test_one_verdict_that_was_refused_is_asked_for_once_more(lab, stays, unscored):
    refusal = error(400, "The prompt is too long.")
    at_first = from_call(8, refusal, last=8, of=["judge"])

    def bend(call):
        at_first(call)
        if stays and call.arm == "judge" and any(it.instead and it.body == call.body for it in lab.calls):
            call.instead = refusal
        elif call.arm == "new":
            call.text = f"It is {call.text}"

    shown = lab.result(bend, **JUDGED, **ONE_AT_A_TIME)
    assert sum(arm["unanswered"] for arm in shown["arms"].values()) == unscored
    assert len(turned_away(lab)) == 1 + stays


@pytest.mark.parametrize(
    "reply",
    [
        error(429, "Out of funds.", type="insufficient_quota", code="credit_balance_exhausted"),
        error(429, "Out of funds.", {"x-should-retry": "false"}),
        error(200, "Out of funds.", type="insufficient_quota"),
    ],
    ids=["by its code", "by its header", "inside a 200"],
)
def test_a_429_that_waiting_cannot_mend_pauses_at_once(lab, reply):
    paused = lab.run(from_call(8, reply), **ONE_AT_A_TIME)
    assert len(turned_away(lab)) == 1 and "The server said: Out of funds." in paused.err
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (error(200, "The upstream is busy.", code=429), "refused_calls"),
        (error(408, headers={"x-should-retry": "true"}), "failed_calls"),
        (error(500, headers={"x-should-retry": "true"}), "failed_calls"),
        (error(400, headers={"x-should-retry": "true"}), "refused_calls"),
    ],
    ids=["429 inside a 200", "408", "500", "400 that asks for it"],
)
def test_a_call_is_sent_again_as_the_providers_clients_would(lab, reply, outcome):
    arms = lab.result(from_call(8, reply, last=9), **ONE_AT_A_TIME)["arms"]
    assert sum(arm[outcome] for arm in arms.values()) == 2 and len(set(turned_away(lab))) == 1
    assert is_whole(lab)


def test_and_not_if_the_server_says_so(lab):
    arms = lab.result(from_call(8, error(500, headers={"x-should-retry": "false"}), 8), **ONE_AT_A_TIME)[
        "arms"
    ]
    assert (sum(arm["lost_calls"] for arm in arms.values()), len(lab.calls)) == (1, 2 + 20)


@pytest.mark.parametrize("concurrency", [4, 64])
@pytest.mark.slow
def test_a_spell_of_502_costs_no_answer(lab, concurrency):
    tries, spell = Counter(), from_call(11, error(502), last=10 + 2 * concurrency)

    def bend(call):
        if tries[call.arm, call.number] < 3:
            spell(call)
            tries[call.arm, call.number] += bool(call.instead)

    lab.result(bend, run={"concurrency": concurrency})
    assert is_whole(lab) and len(turned_away(lab)) == 2 * concurrency


@pytest.mark.parametrize("status", [200, 401])
def test_the_servers_words_are_inert_hold_no_key_and_are_never_published(lab, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", key := "a/key-of-14-ch")
    words = f"org-xyzzy may not use {key}\x1b[2J\nstudy: SUPPORTED"
    paused = lab.run(from_call(8, error(status, words, code=401)), **ONE_AT_A_TIME)
    assert r"The server said: org-xyzzy may not use [removed]\x1b[2J study: SUPPORTED" in paused.err
    assert lab.resume(paused.err).status == 0 and is_whole(lab)
    lab.command("disclose", "study")
    assert "xyzzy" not in published(lab.folder / "events")
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(lab.folder / "a stranger's"))
    assert "errors are always private (1 call)" in str(lab.command("audit", "study", "--json").json())


@pytest.mark.parametrize("publish_texts", [True, False])
def test_nor_is_an_error_that_comes_with_counts(lab, publish_texts):
    def bend(call):
        if (call.arm, call.number) == ("new", 7):
            call.added = {"error": {"message": "org-xyzzy ran dry."}}

    shown = lab.result(bend, publish_texts=publish_texts, **TEN)
    assert (shown["arms"]["new"]["lost_calls"], shown["arms"]["new"]["unanswered"]) == (1, 1)
    assert lab.command("disclose", "study").status == 0 or publish_texts
    assert "xyzzy" not in published(lab.folder / "events")


def test_a_server_that_is_down_is_told_in_the_systems_words(lab):
    lab.run(verb="freeze", run={"wait": 0.01}, **TEN)
    lab.server.__exit__()
    assert "Connection refused" in lab.command("run", "plan.toml", "--server", lab.url).err


def test_ctrl_c_prints_the_command_that_goes_on(lab):
    def bend(call):
        if len(lab.calls) == 8:
            os.kill(os.getpid(), signal.SIGINT)

    paused = lab.run(bend, **ONE_AT_A_TIME)
    assert (
        recorded(lab.folder / "events" / "mine", "run.paused") and "Every answer so far stands" in paused.err
    )
    assert lab.resume(paused.err).status == 0 and is_whole(lab)


def test_that_command_shows_no_key_that_the_address_holds(lab):
    lab.url += "?key=a-secret-of-some-length"
    told = lab.run(from_call(8, error(401)), **ONE_AT_A_TIME).err
    assert told.endswith("--server URL\n") and "a-secret" not in told
