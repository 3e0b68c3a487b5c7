"""No run spends more than its budget, whatever its calls turn out to cost."""

import re
import sys
import threading

import pytest

from tests.defaults.lab import PRICES, arm

JUDGED = {"grader": "judge", "judge": {"model": "big", "rubric": "Right?", "scale": [1, 5]}}


def spent(lab, rates=(1, 1)):
    return sum(call.prompt * rates[0] + call.completion * rates[1] for call in lab.calls)


def runs_away_after(lab, calls):
    def bend(call):
        if len(lab.calls) >= calls:
            call.completion = call.body["max_tokens"]

    return bend


@pytest.mark.parametrize("plan", [{}, JUDGED], ids=["graded", "judged"])
@pytest.mark.parametrize("concurrency", [1, 4, 16])
def test_calls_that_turn_dear_while_many_are_open_do_not_pass_it(lab, plan, concurrency):
    run = {"budget": 12_000, "max_tokens": 2000, "concurrency": concurrency}
    paused = lab.run(runs_away_after(lab, 12), numbers=range(1, 13), run=run, **plan)
    assert "tokens, of 12,000." in paused.err and "Every answer so far stands" in paused.err
    assert 12_000 - 2 * 3000 < spent(lab) <= 12_000  # The trial's and the judge's calls are among them.
    assert lab.resume(paused.err, budget=100_000).status == 0
    assert [each["unanswered"] for each in lab.show()["arms"].values()] == [0, 0]


def test_nor_do_they_in_money(lab):
    paused = lab.run(runs_away_after(lab, 6), prices=PRICES, run={"budget": 0.03, "max_tokens": 2000})
    assert paused.status == 1 and 30_000 - 8200 < spent(lab, (1, 4)) <= 30_000


def test_a_call_that_cannot_fit_is_not_sent_even_in_the_trial(lab):
    refusal = lab.refusal(run={"budget": 2000, "max_tokens": 30_000})
    assert "or lower max_tokens" in refusal and "could take 30," in refusal and not lab.calls


FORGETS_ITS_LIMIT = """
import json, os, sys, urllib.request
question = sys.stdin.read()
messages = [{"role": "system", "content": "new"}, {"role": "user", "content": question}]
body = {"model": "big", "messages": messages} | ({"max_tokens": 50} if "1717" in question else {})
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode()))
print(json.load(reply)["choices"][0]["message"]["content"])
"""


@pytest.mark.slow
def test_a_call_with_no_limit_that_the_trial_did_not_see_waits_for_the_authors_word(lab):
    (lab.folder / "agent.py").write_text(FORGETS_ITS_LIMIT)
    command = {"name": "new", "kind": "command", "command": [sys.executable, "-S", "agent.py"]}
    lab.write(range(1, 11), run={"budget": 9000}, arms=[arm("old", params={"max_tokens": 50}), command])
    paused = lab.command("run", "plan.toml", "--server", lab.url, "--allow-commands")
    assert "can pass the budget" in paused.err and "Every answer so far stands" in paused.err
    assert all("max_tokens" in call.body for call in lab.calls)
    assert lab.resume(paused.err).status == 0
    assert [each["unanswered"] for each in lab.show()["arms"].values()] == [0, 0]


@pytest.mark.slow
def test_calls_wait_for_those_that_are_open_where_that_frees_enough(lab):
    """Only one worst case fits at a time, and all that is really spent does."""
    alone = threading.Lock()

    def bend(call):
        assert alone.acquire(blocking=False)
        threading.Event().wait(0.005)
        alone.release()

    run = {"budget": 39_000, "max_tokens": 20_000, "concurrency": 8}
    shown = lab.result(bend, numbers=range(1, 11), run=run, **JUDGED)
    assert [each["unanswered"] for each in shown["arms"].values()] == [0, 0]


def test_a_lost_call_counts_at_its_worst(lab):
    def bend(call):
        call.status = 504 if len(lab.calls) >= 6 else 200

    lab.run(bend, run={"budget": 8000, "max_tokens": 2000})
    assert sum(call.status == 504 for call in lab.calls) == 3


@pytest.mark.parametrize(("plan", "whose"), [({}, "(old|new)"), (JUDGED, "the judge")])
def test_with_no_token_limit_the_trial_says_so_and_sends_no_such_call(lab, plan, whose):
    limit = {"params": {"max_tokens": 50}} if plan else {}
    refusal = lab.refusal(run={"budget": 9000}, arms=[arm("old", **limit), arm("new", **limit)], **plan)
    assert re.search(f"a call of {whose} has no token limit.* Set max_tokens under", refusal)
    assert all("max_tokens" in call.body for call in lab.calls)
