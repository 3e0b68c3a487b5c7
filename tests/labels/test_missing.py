"""Whatever is missing counts against the claim."""

from contextlib import suppress
from fractions import Fraction

import httpx
import pytest

from ledger_core import Paused
from tests.support.agents import QUESTIONS, Model, frozen, number_in, status
from tests.support.claims import audited, by_rule_2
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


@pytest.mark.parametrize("mishap", ["raises", 429, 502, 504])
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
                run.call({"model": MODEL}).finish("{}", status=mishap)
                return "Sorry."
            raise RuntimeError

        run.answer_all("base", base)  # A shuffle could put three failures first, which pauses the run.
        run.answer_all("lean", agents["lean"])
    done = conclude(experiment)
    # Clopper and Pearson's limit for 3 losses in 20, with no win.
    assert (done["label"], done["findings"].checks[1].interval.lower) == ("UNINFORMATIVE", "-0.3437")
    assert "base lacks 6 of 20 answers" in done["cautions"]["unanswered"]
    assert "base 70.0% (with 6 missing answers as wrong, and 100.0% as right)" in done["reason"]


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
    assert "1.00 times base's tokens with what is missing or failed filled against" in done["reason"]


def test_an_arm_with_nothing_but_refusals_has_no_score_and_no_saving(ledger, conclude):
    experiment = frozen(ledger)
    with experiment.run() as run:
        lean = by_hand(run, lambda call, _: call.finish("{}", status=429))
        run.compare({**Model().agents(run), "lean": lean})
    done = conclude(experiment)
    lean = done["findings"].arms[1]
    assert (done["label"], lean.correct, lean.unanswered) == ("UNINFORMATIVE", 0, QUESTIONS)
    assert done["findings"].checks[0].figure == "1"


def test_a_lost_call_costs_at_least_the_arms_dearest_finished_one(ledger, conclude):
    experiment = frozen(ledger, rule=COST_ALONE)

    def outcome(call, number):
        call.finish(reply("ok", 95 + number)) if number % 2 else call.fail("it timed out")

    with experiment.run() as run:
        run.compare({**Model(tokens=lambda *_: 150).agents(run), "lean": by_hand(run, outcome)})
    done = conclude(experiment)
    finished = range(101, 100 + QUESTIONS, 2)
    assert (done["label"], done["findings"].arms[1].tokens) == ("UNINFORMATIVE", sum(finished) + 10 * 119)
    assert "lean lost 10 calls" in done["cautions"]["unanswered"]


@pytest.mark.parametrize(("faults", "label"), [({}, "SUPPORTED"), ({"timeouts": 1}, "NOT EVALUABLE")])
@pytest.mark.slow
def test_a_lost_call_costs_only_its_question_unless_the_plan_sets_a_limit(ledger, conclude, faults, label):
    def trouble(*asked):
        if asked == ("base", 9):
            raise httpx.ReadTimeout("slow")
        return status(504) if asked == ("base", 5) else None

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
    assert conclude(experiment)["label"] == by_rule_2(audited(ledger.folder)).label == "UNINFORMATIVE"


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
