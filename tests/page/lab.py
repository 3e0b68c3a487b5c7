"""Forty experiments on three ledgers, a few of which use all that a plan can say."""

import json
import re

import pytest

from ledger_core import Ledger, Paused, Question
from tests.support.ledgers import (
    MODEL,
    answer_everything,
    answer_with_one_call,
    record_answer,
    reply,
    rule_values,
    small_plan,
    start_call,
    sums,
)
from tests.support.providers import SimulatedProviders

PAIR = {"arm": "lean", "baseline": "base"}
PRICE = {"input": 10, "cached_input": 1, "output": 10}
ON_PRICE = rule_values(
    cost={**PAIR, "measure": "price", "pass_at_most": 0.8, "fail_above": 1},
    crossing={**PAIR, "measure": "price", "pass_by": 2},
)
WRONG = {("lean", 3), ("base", 12), ("lean", 14), ("base", 5), ("lean", 5)}
"""The arms disagree on 3, 12 and 14."""
QUESTIONS = [
    Question(text, expected, id=f"sum-{number}", tags=("odd" if number % 2 else "even",))
    for number, (text, expected) in enumerate(sums(24), 1)
]


def priced(ledger):
    """On a cheaper model, lean takes twice the tokens for a fifth of the price. Its texts are private."""
    plan = small_plan(
        name="priced",
        publish_texts=False,
        model={"name": MODEL, "others": ["small-model"]},
        prices=[PRICE, {"model": "small-model", "input": 1, "cached_input": 0.1, "output": 1}],
        rule=ON_PRICE,
    )
    experiment = ledger.preregister(plan)
    experiment.freeze(QUESTIONS)
    with experiment.run() as run:
        for number, question in enumerate(QUESTIONS, 1):
            for arm, model, prompt in (("base", MODEL, 95), ("lean", "small-model", 195)):
                text = "no idea" if (arm, number) in WRONG else question.expected
                request = json.dumps(
                    {"model": model, "messages": [{"role": "user", "content": question.text}]}
                )
                call = start_call(run, arm, request, question=number, model=model)
                call.finish(reply(text, prompt, model=model))
                record_answer(run, arm, number, text)
    experiment.conclude()
    return experiment


def judged(ledger):
    """Three prompts on Anthropic's format, two samples, a judge, an amendment, and no check on cost."""

    def answer(system, user):
        if "rubric" in system:
            return "Score: " + re.search(r"worth (\d+)", user)[1]
        return (
            f"An answer worth {9 if system == 'careful' else 4 if '+ 102' in user or system == 'rude' else 9}"
        )

    def plan(margin):
        return small_plan(
            name="judged",
            question="Does the careful prompt answer better?",
            grader="judge",
            samples=2,
            judge={"model": "judge-model", "rubric": "Is it right?", "scale": 10},
            server={"kind": "other", "wire": "anthropic"},
            arms=[
                {"name": name, "kind": "prompt", "system": name, "params": {"max_tokens": 99}}
                for name in ("plain", "careful", "rude")
            ],
            rule={"quality": {"arm": "careful", "baseline": "plain", "claim": "better", "margin": margin}},
        )

    experiment = ledger.preregister(plan(0.1))
    experiment.amend(plan(0.05), "A smaller gain would do.")
    with SimulatedProviders(answer) as server:
        experiment.freeze(sums(4, 100), server=server.url)
        with experiment.run() as run:
            run.compare()
    experiment.conclude()


def paused(ledger):
    experiment = ledger.preregister(small_plan(name="paused"))
    experiment.freeze(sums(4, 200))
    with pytest.raises(Paused), experiment.run() as run:
        for arm in ("base", "lean"):
            answer_with_one_call(run, arm, 1)
        run.pause("the budget is spent")


def repeat(ledger, original):
    """On the same questions and rule, where lean is the dearer and raises an error on the last."""
    citation = {"experiment": original.name, "ledger": "north", "hash": original.hash}
    experiment = ledger.preregister(
        small_plan(name="second-look", repeats=[citation], prices=[PRICE], rule=ON_PRICE)
    )
    experiment.freeze(QUESTIONS)
    with experiment.run() as run:
        answer_everything(run, {"base": 40})
        for number in range(1, len(QUESTIONS)):
            answer_with_one_call(run, "lean", number)
        record_answer(run, "lean", len(QUESTIONS), ValueError("gave up"))
    experiment.conclude()


def fill(events):
    with (
        Ledger(events / "north") as north,
        Ledger(events / "south") as south,
        Ledger(events / "west") as west,
    ):
        original = priced(north)
        judged(south)
        paused(west)
        for number in range(36):
            plan = small_plan(name=f"idea-{number}", model={"name": f"model-{number % 4}"})
            (north, south, west)[number % 3].preregister(plan)
        repeat(south, original)
        original.disclose()


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """Copy it before changing it."""
    events = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path_factory.mktemp("lab-home")))
        for name in ("SCIENCE_ENGINE_STORE", "SCIENCE_ENGINE_TSA_URL"):
            patch.delenv(name, raising=False)
        fill(events)
    return events
