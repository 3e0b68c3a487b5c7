"""The label stands against what was tested."""

import html
import re
from itertools import accumulate

import pytest

from ledger_core import read_experiment, read_plan
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.wording.rule import RuleWording
from tests.defaults.lab import COST, FLOOR, PAIR, QUALITY, arm, plan_values

pytestmark = pytest.mark.slow

CLAIM = "new scores at most 15 points below old."
QUESTION = "Is new more accurate than old?"


def test_the_claim_comes_first_everywhere_and_the_authors_question_second(lab):
    def bend(call):
        call.text = "0" if call.arm == "new" and call.number <= 16 else call.text

    ran = lab.run(bend, numbers=range(1, 201), rule={"quality": QUALITY, "floor": FLOOR})
    assert f"SUPPORTED\nThe claim: {CLAIM}" in ran.out and QUESTION not in ran.out
    assert lab.show()["claim"] == read_experiment("study").claim == CLAIM
    assert CLAIM in lab.command("audit", "study").out

    lab.command("report", "study", "--html", "study.html")
    report = html.unescape((lab.folder / "study.html").read_text(encoding="utf-8"))
    assert re.search(r"SUPPORTED</span>\s+<span[^>]*>The claim:</span> (.*)</p>", report)[1] == CLAIM
    markdown = lab.command("report", "study", "--markdown").out
    assert markdown.startswith(f"**SUPPORTED**: {CLAIM}")
    for text in (lab.command("show", "study", "--details").out, markdown, report):
        assert text.index(CLAIM) < text.index(f"The author asked: {QUESTION}")


def test_an_interval_that_seems_to_fail_and_does_not_says_why(lab):
    def bend(call):
        call.text = "0" if call.arm == "new" and call.number <= 20 else call.text

    shown = lab.result(bend, numbers=range(1, 81))
    assert shown["label"] == "UNINFORMATIVE" and "−15.5 points, which is too near to fail" in shown["reason"]


def test_the_chart_follows_the_order_in_which_questions_were_asked(lab):
    lab.result(lambda call: setattr(call, "prompt", call.number), run={"concurrency": 1})
    costs = [call.number + 5 for call in lab.calls if call.arm == "new" and not call.is_trial]
    curve = LedgerSet("events").refresh().find("study").arms["new"].curves["tokens"]
    assert list(curve) == [0, *accumulate(costs)]


THIRD = {"arm": "newer", "baseline": "old"}
CLAIMS = {
    "new scores above old.": {"quality": {**PAIR, "claim": "better"}},
    "new scores over 5 points above old.": {"quality": {**PAIR, "claim": "better", "margin": 0.05}},
    "new scores within 15 points of old.": {"quality": QUALITY | {"claim": "equivalent"}},
    "new scores at most 15 points below old and takes at most 0.8 times old's tokens, "
    "leaving out questions dearer than any seen (fewer than 1 in 13).": {"quality": QUALITY, "cost": COST},
    "new takes at most 0.8 times old's time.": {
        "cost": COST | {"measure": "time", "cap": 9},
        "no_quality_check": "They answer alike.",
    },
    "new stays under old in cumulative tokens from question 5 on, on this stream of questions.": {
        "crossing": {**PAIR, "pass_by": 5},
        "no_quality_check": "They answer alike.",
    },
    "each of new and newer scores at most 15 points below old.": {"quality": [QUALITY, QUALITY | THIRD]},
    "at least one of new and newer scores at most 15 points below old.": {
        "quality": [QUALITY, QUALITY | THIRD],
        "any_of": ["new", "newer"],
    },
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_the_claim_is_made_from_the_rule(claim):
    values = plan_values(arms=[arm("old"), arm("new"), arm("newer")], rule={"floor": FLOOR, **CLAIMS[claim]})
    assert RuleWording(read_plan(values)).claim(40) == claim
