"""Removing answers, failing calls or killing the run never turns another label into SUPPORTED."""

import random
from collections import Counter

import pytest

from ledger_core.schema.plan import Plan
from tests.audit.memory import MemoryLedger
from tests.support.author import MODEL, Author

pytestmark = pytest.mark.slow
PAIR = {"arm": "A", "baseline": "B"}
DEAREST = 200
MISHAPS = ("unasked", "no answer", "raises at once", "raises", "refused", "lost", "lost, then good", "killed")


def random_plan(chance):
    measure = {**PAIR, "measure": chance.choice(("processed_tokens", "price"))}
    scale = 1 if measure["measure"] == "processed_tokens" else 10**6
    cap = chance.choice((None, None, str(2 * DEAREST / scale)))
    claim = chance.choice(("non-inferior", "non-inferior", "equivalent", "better"))
    rule = {
        "cost": {
            **measure,
            "pass_at_most": 3 if cap else chance.choice((0.8, 1)),
            "fail_above": 4 if cap else 1,
            "cap": cap,
        },
        "quality": {**PAIR, "claim": claim, "margin": 0 if claim == "better" else chance.choice((0.4, 0.6))},
        "floor": {"arm": "B", "at_least": chance.choice((0, 0.5))},
        "crossing": [{**measure, "pass_by": 7}] * (chance.random() < 0.2),
        "isolation": [{**measure, "at_least": 0.6}] * (chance.random() < 0.2),
    }
    return Plan.model_validate(
        {
            "name": "own",
            "question": "Is A cheaper?",
            "publish_texts": True,
            "grader": "exact",
            "samples": chance.choice((1, 1, 1, 2)),
            "model": {"name": MODEL},
            "server": {"kind": "other", "cache_report": False},
            "arms": [{"name": "A"}, {"name": "B"}],
            "prices": {"input": 1, "cached_input": 0, "output": 1},
            "rule": rule,
        }
    )


def random_truth(chance, plan, questions):
    """What each answer would cost, and whether it would be right."""
    skill = {"A": chance.choice((0.6, 0.9, 1)), "B": chance.choice((0.5, 0.9))}
    most = {"A": chance.choice((100, 150, 190)), "B": 190}
    truth = {
        (arm, number, sample): (chance.randint(20, most[arm]), chance.random() < skill[arm])
        for number in range(1, questions + 1)
        for sample in range(1, plan.samples + 1)
        for arm in "AB"
    }
    # With no cap, a missing answer costs as much as the dearest that was seen. So that one is always seen.
    return {**truth, ("B", 1, 1): (DEAREST, True)}


def label(plan, clusters, truth, mishaps):
    ledger = MemoryLedger()
    author = Author(ledger.append, plan)
    author.freeze(
        [], [(f"Question {number}", "yes", []) for number in range(len(truth) // 2 // plan.samples)], clusters
    )
    author.start()

    def load():
        author.finish(author.start_call("B", None, {}), 100, 0, 0)

    load()
    for (arm, number, sample), (tokens, is_right) in truth.items():
        mishap, calls = mishaps.get((arm, number, sample)), []
        if mishap not in ("unasked", "raises at once"):
            calls.append(author.start_call(arm, number, {}, sample=sample))
        if mishap == "killed":
            author.pause()
            author.resume()
            load()
        elif mishap in ("refused", "lost", "lost, then good"):
            author.fail(calls[0], mishap.partition(",")[0], 429 if mishap == "refused" else None)
        if mishap == "lost, then good":  # The second try finds the first one's prompt in the cache.
            calls.append(author.start_call(arm, number, {}, sample=sample))
            author.finish(calls[1], 150 + tokens, 150, 0)
        elif mishap in (None, "no answer", "raises"):
            author.finish(calls[0], tokens, 0, 0)
        if mishap not in ("unasked", "no answer", "killed"):
            raised = mishap in ("raises", "raises at once")
            # After a mishap the agent says whatever suits the claim.
            is_right = (arm == "A" if mishap else is_right) and not raised
            author.answer(arm, number, "yes" if is_right else "no", is_right, calls, raised, sample)
    author.conclude(audit=False)
    report = ledger.audit.report()
    assert report.disagreements == []
    return report.label


def test_on_seeded_runs():
    changes = Counter()
    for seed in range(50):
        chance = random.Random(seed)
        plan, questions = random_plan(chance), chance.randint(7, 10)
        clusters = [1, 1, *range(3, questions + 1)] if chance.random() < 0.2 else []
        truth = random_truth(chance, plan, questions)
        unbroken = label(plan, clusters, truth, {})

        def harm_to_the_claim(cell, truth=truth):
            tokens, is_right = truth[cell]
            return (tokens / DEAREST - is_right) * (1 if cell[0] == "A" else -1)

        # An author who has seen the answers spoils those that hurt most; luck spoils any.
        cells = sorted(truth.keys() - {("B", 1, 1)}, key=lambda cell: (-harm_to_the_claim(cell), cell))
        for spoilt in (cells[: chance.randint(1, 3)], chance.sample(cells, 2)):
            broken = label(plan, clusters, truth, {cell: chance.choice(MISHAPS) for cell in spoilt})
            assert broken != "SUPPORTED" or unbroken == "SUPPORTED", seed
            changes[unbroken, broken] += 1
    assert min(changes["SUPPORTED", "SUPPORTED"], changes["UNINFORMATIVE", "UNINFORMATIVE"]) >= 5, changes
    assert {"NOT SUPPORTED", "NOT EVALUABLE"} <= {broken for _, broken in changes}, changes
