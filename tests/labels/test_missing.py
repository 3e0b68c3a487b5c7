"""Whatever is missing counts against the claim."""

from contextlib import suppress
from fractions import Fraction

import httpx
import pytest

from ledger_core import Paused
from tests.support.agents import QUESTIONS, Model, frozen, number_in, status
from tests.support.ledgers import MODEL, reply, sums

COST_ALONE = {"quality": None, "floor": None, "no_quality_check": "Only the cost is of interest."}
A_THIRD = range(3, QUESTIONS, 3)


def by_hand(run, outcome):
    """An agent that journals its own call, and knows the answer whatever becomes of it."""

    def agent(question):
        outcome(run.call({"model": MODEL}), number := number_in(question))
        return str(2 * number)

    return agent


def raising_on(numbers, agent):
    return lambda question: 1 / 0 if number_in(question) in numbers else agent(question)


@pytest.mark.parametrize("mishap", ["refused", "raises", "lost"])
@pytest.mark.slow
def test_a_worse_arm_cannot_win_because_the_baseline_failed(ledger, conclude, mishap):
    experiment = frozen(ledger)
    model = Model(wrong=[("lean", number) for number in (1, 2, 4)])
    with experiment.run() as run:
        agents = model.agents(run)

        def base(question):
            if number_in(question) not in A_THIRD:
                return agents["base"](question)
            if mishap != "raises":
                run.call({"model": MODEL}).finish("{}", status=429 if mishap == "refused" else 502)
                return "Sorry."
            raise RuntimeError

        run.compare({**agents, "base": base})
    done = conclude(experiment)
    table = done["findings"].checks[1].paired
    assert (done["label"], table.only_arm, table.only_baseline) == ("UNINFORMATIVE", 0, 3)
    assert "base lacks 6 of 20 answers" in done["cautions"]["unanswered"]
    assert "base 70.0% (with 6 missing answers as wrong)" in done["reason"]


@pytest.mark.slow
def test_identical_arms_score_alike_in_a_storm_of_refusals(ledger, conclude):
    model = Model(lambda *asked: status(429) if len(model.asked) % 7 < 2 else None, tokens=lambda *_: 100)
    model.compare((experiment := frozen(ledger)).run(), threads=4)
    done = conclude(experiment)
    base, lean = done["findings"].arms
    assert base.refused_calls + lean.refused_calls >= 10
    assert (base.correct, lean.correct, done["findings"].checks[0].figure) == (20, 20, "1")
    assert (done["label"], done["cautions"]) == ("UNINFORMATIVE", {})


def test_to_raise_on_the_dearest_questions_saves_nothing(ledger, conclude):
    experiment, dearest = frozen(ledger, rule=COST_ALONE), (7, 9)
    with experiment.run() as run:
        agents = Model(tokens=lambda arm, number: 6000 if number in dearest else 100).agents(run)
        run.compare({**agents, "lean": raising_on(dearest, agents["lean"])})
    done = conclude(experiment)
    assert (done["label"], done["findings"].checks[0].figure) == ("UNINFORMATIVE", "1")
    assert "1.00 times base's processed tokens with what is missing filled against" in done["reason"]


def test_an_arm_with_nothing_but_refusals_has_no_score_and_no_saving(ledger, conclude):
    experiment = frozen(ledger)
    with experiment.run() as run:
        lean = by_hand(run, lambda call, _: call.finish("{}", status=429))
        run.compare({**Model().agents(run), "lean": lean})
    done = conclude(experiment)
    lean = done["findings"].arms[1]
    assert (done["label"], lean.correct, lean.unanswered) == ("UNINFORMATIVE", 0, QUESTIONS)
    assert done["findings"].checks[0].figure == "1"


def test_a_lost_call_costs_at_least_the_dearest_finished_one(ledger, conclude):
    faults = {"timeouts": 40, "worst_case": {"prompt_tokens": 1, "completion_tokens": 1}}
    experiment = frozen(ledger, faults=faults, rule=COST_ALONE)
    with experiment.run() as run:
        agents = Model(tokens=lambda arm, number: 100 + number).agents(run)
        run.compare({**agents, "lean": by_hand(run, lambda call, _: call.fail("it timed out"))})
    done = conclude(experiment)
    assert (done["label"], done["findings"].arms[1].processed_tokens) == ("UNINFORMATIVE", QUESTIONS * 120)
    assert "lean lost 20 calls" in done["cautions"]["unanswered"]


@pytest.mark.parametrize(("faults", "label"), [({}, "SUPPORTED"), ({"timeouts": 1}, "NOT EVALUABLE")])
@pytest.mark.slow
def test_a_lost_call_costs_only_its_question_unless_the_plan_sets_a_limit(ledger, conclude, faults, label):
    def trouble(*asked):
        if asked == ("base", 9):
            raise httpx.ReadTimeout("slow")
        return status(502) if asked == ("base", 5) else None

    experiment, model = frozen(ledger, faults=faults), Model(trouble)
    model.compare(experiment.run())
    done = conclude(experiment)
    assert (done["label"], done["findings"].arms[0].lost_calls) == (label, 2)
    assert len(set(model.asked)) == len(model.asked)


def test_to_pause_and_load_again_does_not_make_the_baseline_dearer(ledger, conclude):
    experiment, model = frozen(ledger), Model(tokens=lambda *_: 100)
    for sitting in (experiment.run, experiment.resume):
        with suppress(Paused), sitting() as run:
            with run.loading("base"):
                run.call({"model": MODEL}).finish(reply("ok", 395))
            if sitting == experiment.run:
                run.pause("for tea")
            run.compare(model.agents(run))
    done = conclude(experiment)
    assert (done["label"], Fraction(done["findings"].checks[0].figure)) == (
        "UNINFORMATIVE",
        Fraction(2000, 2400),
    )


@pytest.mark.parametrize("is_missing", [False, True])
@pytest.mark.slow
def test_to_lose_the_only_partial_score_does_not_bring_an_easier_interval(ledger, conclude, is_missing):
    def grader(answer, expected):
        return 0.99 if answer == "partly" else answer == expected

    rule = {"quality": {"arm": "lean", "baseline": "base", "margin": 0.13}}
    experiment = frozen(ledger, rule=rule, grader=grader)
    with experiment.run() as run:
        agents = Model(
            lambda *asked: httpx.Response(200, text=reply("partly")) if asked == ("base", 5) else None
        ).agents(run)
        run.compare({**agents, "base": raising_on([5] * is_missing, agents["base"])})
    assert conclude(experiment)["label"] == "UNINFORMATIVE"


@pytest.mark.parametrize(
    ("tokens", "asked", "label"),
    [(40, 19, "NOT EVALUABLE"), (900, 19, "NOT SUPPORTED"), (900, 1, "NOT EVALUABLE")],
)
@pytest.mark.slow
def test_an_abandoned_run_can_refute_its_claim_and_never_support_it(ledger, conclude, tokens, asked, label):
    experiment = frozen(ledger, rule={"quality": {"arm": "lean", "baseline": "base", "margin": 0.5}})
    with pytest.raises(Paused), experiment.run() as run:
        for arm, agent in Model(tokens=lambda arm, _: tokens if arm == "lean" else 100).agents(run).items():
            for number in range(1, asked + 1):
                run.answer(arm, number, agent)
        run.pause("it looks bad")
    assert conclude(experiment, abandon=True)["label"] == label
    Model().compare((again := frozen(ledger, sums(QUESTIONS - 1), name="again")).run())
    assert (
        f"attempt 2 of 2 on these questions. The others, as recorded: lab/trial ({label})"
        in conclude(again)["cautions"]["attempts"]
    )
