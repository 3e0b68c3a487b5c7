"""Whatever befalls a run, its screen can be drawn, and agrees with its label."""

import random
from collections import Counter

import pytest

from ledger_core.reading.history import History
from ledger_core.render.decision import decision
from ledger_core.render.screen import screen
from ledger_core.schema.codec import parse
from tests.audit import random_runs as runs
from tests.audit.memory import MemoryLedger
from tests.support.author import Author


def viewed(ledger):
    name = ledger.events[-1].experiment
    history = History("lab", name, ledger.events.__getitem__, None, True)
    for event in ledger.events:
        history.apply(event, parse(event))
    return history.view(ledger.lifecycle.experiments[name], None, len(ledger.events), "owner")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("author_type", "make_plan", "run"),
    [(Author, runs.savings, runs.run_savings), (runs.TaggingAuthor, runs.limits, runs.run_limits)],
)
def test_each_candidate_that_did_not_pass_is_told_why_and_only_a_pass_is_advised(author_type, make_plan, run):
    seen = Counter()
    for seed in range(120):
        chance, ledger = random.Random(seed), MemoryLedger()
        author = author_type(ledger.append, make_plan(chance))
        run(author, chance)
        author.conclude()
        told = decision(view := viewed(ledger))
        seen[view.label] += 1
        assert "None" not in "\n".join(screen(told)), seed
        assert view.label == "SUPPORTED" or "can replace" not in told["follows"], seed
        stopped = {arm for each in told["obstacles"] for arm in each["arms"].replace(",", "").split()} - {
            "and"
        }
        assert stopped == {
            each.arm for each in view.candidates if each.label in ("NOT SUPPORTED", "UNINFORMATIVE")
        }, seed
        for row in told["forest"]["rows"] if told["forest"] else ():
            assert 0 < row["lower"] <= row["estimate"] <= row["upper"] < 100, seed
    assert min(seen[label] for label in ("SUPPORTED", "NOT SUPPORTED", "UNINFORMATIVE")) >= 2, seen
