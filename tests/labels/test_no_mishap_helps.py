"""No missing answer, failed or hindered call, or killed run turns another label into SUPPORTED."""

import random
from collections import Counter
from itertools import product
from typing import NamedTuple

import pytest

from ledger_core.schema.plan import Plan
from tests.audit.memory import MemoryLedger
from tests.oracle.doubts import lot
from tests.support.author import MODEL, Author

pytestmark = pytest.mark.slow
PAIR = {"arm": "A", "baseline": "B"}
DEAREST, RUNAWAY = 200, 900
"""In tokens: the dearest usual answer, and the token limit, to which the arm may run away."""
LOSSES = ("lost", "lost, then good", "killed", "failed")
HINDRANCES = ("cut", "blocked", "refused", "trimmed")
MISHAPS = (
    *("unasked", "no answer", "raises at once", "raises", "turned away", "failed, then good"),
    *LOSSES,
    *HINDRANCES,
)


class Answer(NamedTuple):
    tokens: int
    is_right: bool
    cached: int = 0
    model: str = MODEL


def plan_of(rule, *, samples=1, max_tokens=None, cache_write=None):
    return Plan.model_validate(
        {
            "name": "own",
            "question": "Is A cheaper?",
            "publish_texts": True,
            "grader": "exact",
            "samples": samples,
            "model": {"name": MODEL, "others": ["other"]},
            "server": {"kind": "other", "cache_report": False},
            "arms": [{"name": "A"}, {"name": "B"}],
            "prices": {"input": 1, "cached_input": 0, "output": 1, "cache_write": cache_write},
            "run": {"max_tokens": max_tokens},
            "rule": {"quality": {**PAIR, "margin": 0.6}, "floor": {"arm": "B", "at_least": 0}, **rule},
        }
    )


def cost_check(threshold, cap=None, measure="price"):
    cap = cap and (cap / 10**6 if measure == "price" else cap)
    return {**PAIR, "measure": measure, "pass_at_most": threshold, "fail_above": threshold, "cap": cap}


def random_plan(chance, bound):
    measure = chance.choice(("tokens", "processed_tokens", "price"))
    claim = chance.choice(("non-inferior", "non-inferior", "non-inferior", "equivalent", "better"))
    threshold, cap = (chance.choice((3, 4)), RUNAWAY) if bound == "cap" else (chance.choice((0.9, 1.3)), None)
    rule = {
        "cost": cost_check(threshold, cap, measure),
        "quality": {**PAIR, "claim": claim, "margin": 0 if claim == "better" else chance.choice((0.4, 0.6))},
        "floor": {"arm": "B", "at_least": chance.choice((0, 0.5))},
        "crossing": [{**PAIR, "measure": measure, "pass_by": 7}] * (chance.random() < 0.2),
        "isolation": [{**PAIR, "measure": measure, "at_least": 0.3}] * (chance.random() < 0.2),
    }
    limit = RUNAWAY if bound == "token limit" else None
    return plan_of(rule, samples=chance.choice((1, 1, 1, 2)), max_tokens=limit)


def random_truth(chance, plan, questions):
    """Each answer as it would be in an unbroken run. The baseline's dearest are those to question 1."""
    skill = {"A": chance.choice((0, 0.8, 1, 1)), "B": chance.choice((0.7, 0.9))}
    tokens = {"A": (20, chance.choice((60, 100, 190))), "B": (120, 190)}
    truth = {
        (arm, number, sample): Answer(chance.randint(*tokens[arm]), chance.random() < skill[arm])
        for number, sample, arm in product(range(1, questions + 1), range(1, plan.samples + 1), "AB")
    }
    truth |= {("B", 1, sample): Answer(DEAREST, True) for sample in range(1, plan.samples + 1)}
    if chance.random() < 0.3:
        truth["A", chance.randint(3, questions), 1] = Answer(RUNAWAY, True)
    return truth


def mishaps_open_to(cell, plan, truth, clusters):
    """With no cap, a claim leaves out what is dearer than all that was seen. The last tests show how."""
    if plan.rule.cost[0].cap and not (plan.rule.crossing or plan.rule.isolation):
        return MISHAPS
    if truth[cell].tokens == RUNAWAY:
        return LOSSES + HINDRANCES
    is_in_the_dearest_unit = cell[0] == "B" and cell[1] <= (2 if clusters else 1)
    return HINDRANCES if is_in_the_dearest_unit else MISHAPS


def label(plan, truth, mishaps, clusters=()):
    ledger = MemoryLedger()
    author = Author(ledger.append, plan)
    author.freeze([], [(f"Question {number}", "yes", []) for number in range(max(truth)[1])], clusters)
    author.start()
    _load(author)
    for cell in sorted(truth, key=lambda cell: (*cell[1:], lot(author.frozen.hash, *cell))):
        _ask(author, cell, truth[cell], mishaps.get(cell))
    author.conclude(audit=False)
    report = ledger.audit.report()
    assert report.disagreements == []
    return report.label


def _load(author):
    author.finish(author.start_call("B", None, {}), 100, 0, 0)


def _ask(author, cell, answer, mishap):
    (arm, number, sample), calls, limit = cell, [], author.plan.run.max_tokens
    trouble, has_a_retry, _ = (mishap or "").partition(", then good")

    def start():
        request = {"max_tokens": limit} if limit else {}
        calls.append(author.start_call(arm, number, request, sample=sample, model=answer.model))
        return calls[-1]

    def finish(cached, hindrance=None):
        prompt = answer.cached + 20
        author.finish(start(), prompt, cached, answer.tokens - 20, model=answer.model, hindrance=hindrance)

    if trouble == "killed":
        start()
        author.pause()
        author.resume()
        _load(author)
    elif trouble in ("turned away", "failed", "lost"):
        ending = {"turned away": ("refused", 429), "failed": ("lost", 502), "lost": ("lost", 504)}[trouble]
        author.fail(start(), *ending)
    elif trouble not in ("unasked", "raises at once"):
        finish(answer.cached, trouble if trouble in HINDRANCES else None)
    if has_a_retry:
        finish(answer.cached + 20)  # It finds the first try's prompt in the cache.
    if trouble in ("unasked", "no answer", "killed"):
        return
    raised = trouble.startswith("raises")
    if mishap in (None, "failed, then good"):
        is_right = answer.is_right
    else:  # The agent says whatever suits the claim, though no hindrance makes a reply right.
        is_right = arm == "A" and not raised and (answer.is_right or trouble not in HINDRANCES)
    author.answer(arm, number, "yes" if is_right else "no", is_right, calls, raised, sample)


@pytest.mark.parametrize("bound", ["token limit", "cap", "neither"])
def test_on_seeded_runs(bound):
    changes, tried = Counter(), set()
    for seed in range(40):
        chance = random.Random(f"{bound} {seed}")
        plan, questions = random_plan(chance, bound), chance.randint(8, 11)
        clusters = [1, 1, *range(3, questions + 1)] if chance.random() < 0.2 else []
        truth = random_truth(chance, plan, questions)
        unbroken = label(plan, truth, {}, clusters)

        def harm_to_the_claim(cell, truth=truth):
            return (truth[cell].tokens / DEAREST - truth[cell].is_right) * (1 if cell[0] == "A" else -1)

        # An author who has seen the answers spoils those that hurt most, or the dearest. Luck spoils any.
        cells = sorted(truth, key=harm_to_the_claim, reverse=True)
        dearest = max(cells, key=lambda cell: truth[cell].tokens)
        for spoilt in (cells[: chance.randint(1, 3)], [dearest], chance.sample(cells, 2)):
            mishaps = {cell: chance.choice(mishaps_open_to(cell, plan, truth, clusters)) for cell in spoilt}
            broken = label(plan, truth, mishaps, clusters)
            assert broken != "SUPPORTED" or unbroken == "SUPPORTED", (seed, mishaps)
            changes[unbroken, broken] += 1
            tried.update(mishaps.values())
    assert tried == set(MISHAPS)
    assert min(changes["SUPPORTED", "SUPPORTED"], changes["UNINFORMATIVE", "UNINFORMATIVE"]) >= 5, changes
    assert {"NOT SUPPORTED", "NOT EVALUABLE"} <= {broken for _, broken in changes}, changes


def alike(questions, arms_answer, baselines_answer):
    answers = {"A": arms_answer, "B": baselines_answer}
    return {(arm, number, 1): answers[arm] for number in range(1, questions + 1) for arm in "AB"}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("spoilt", ["A", "B"])
def test_a_claim_that_one_answer_keeps_from_passing(spoilt, mishap):
    """On 12 questions a margin of 0.3 allows the arm no loss."""
    plan = plan_of({"quality": {**PAIR, "margin": 0.3}})
    truth = alike(12, Answer(50, True), Answer(50, True)) | {("A", 5, 1): Answer(50, False)}
    assert label(plan, truth | {("B", 5, 1): Answer(50, False)}, {}) == "SUPPORTED"
    assert label(plan, truth, {(spoilt, 5, 1): mishap}) != "SUPPORTED"


@pytest.mark.parametrize("mishap", LOSSES)
@pytest.mark.parametrize(("limit", "cap"), [(RUNAWAY, None), (None, RUNAWAY), (None, None)])
def test_to_lose_the_dearest_answer_of_all_does_not_hide_it(limit, cap, mishap):
    plan, truth = (
        plan_of({"cost": cost_check(1, cap)}, max_tokens=limit),
        alike(20, Answer(50, True), Answer(200, True)),
    )
    assert label(plan, truth, {}) == "SUPPORTED"
    truth["A", 5, 1] = Answer(RUNAWAY, True)
    assert label(plan, truth, {}) == label(plan, truth, {("A", 5, 1): mishap}) == "UNINFORMATIVE"


@pytest.mark.parametrize("model", [MODEL, "other"])
def test_a_failed_call_spares_an_arm_no_warming(model):
    """Its prefix was in the cache before it began, and a cache write costs twice as much as input."""
    plan = plan_of({"cost": cost_check(0.56, cap=9000)}, cache_write=2)
    truth = alike(20, Answer(50, True, cached=2000), Answer(3000, True))
    truth["A", 1, 1] = Answer(50, True, cached=2000, model=model)
    assert label(plan, truth, {}) == "UNINFORMATIVE"
    assert label(plan, truth, {("A", 1, 1): "failed, then good"}) == "UNINFORMATIVE"


@pytest.mark.parametrize(("arm", "mishap"), [("A", "turned away"), ("A", "raises at once"), ("B", "lost")])
def test_only_a_cap_covers_an_answer_dearer_than_any_seen(arm, mishap):
    """The known limit: these leave no sign of their cost, and a claim with no cap leaves such answers out."""
    truth = alike(20, Answer(50, True), Answer(200, True)) | {(arm, 5, 1): Answer(4 * RUNAWAY, True)}
    capped, uncapped = (plan_of({"cost": cost_check(1, cap)}) for cap in (4 * RUNAWAY, None))
    assert label(uncapped, truth, {}) == label(capped, truth, {(arm, 5, 1): mishap}) == "UNINFORMATIVE"
    assert label(uncapped, truth, {(arm, 5, 1): mishap}) == "SUPPORTED"
