"""What the screen advises where a baseline's floor, or replies that were cut off, stop a candidate."""

import pytest

from tests.defaults.lab import BETTER, FLOOR, QUALITY, RULE, arm

pytestmark = pytest.mark.slow

ALL = range(1, 41)
FLOORS = {"quality": QUALITY, "floor": [FLOOR, FLOOR | {"arm": "new"}]}
STAY = "Stay with old for now: the run cannot tell whether new would pass."
HELD = "new passed its own checks, but the baseline old scored under the floor, which prevents a pass"
SETTLE = 'To settle it, use a rule with claim = "better" and a floor on new alone.'
REMEDY = "cut off at the token limit. Raise that limit, or use a prompt that answers sooner."


def spoilt(**ways):
    """Each key is ARM_FINISH, and its numbers get a wrong reply that ends that way."""

    def bend(call):
        for key, numbers in ways.items():
            name, _, finish = key.partition("_")
            if call.arm == name and call.number in numbers:
                call.text, call.finish = "0", finish

    return bend


def told(lab, bend, **plan):
    """The advice, and new's line under the table."""
    lines = lab.run(bend, **plan).out.splitlines()
    claim = next(place for place, line in enumerate(lines) if line.startswith("The claim: "))
    return lines[claim + 1], next(line.strip() for line in lines if line.startswith("  new: "))


def test_the_rule_that_is_advised_settles_what_the_baselines_floor_left_open(lab):
    bend = spoilt(old_stop=range(30))
    assert told(lab, bend, rule=FLOORS)[0] == f"{HELD}. {SETTLE}"
    assert lab.show()["label"] == "UNINFORMATIVE"
    advised = BETTER | {"floor": FLOOR | {"arm": "new"}}
    assert lab.result(bend, name="better", repeats="study", rule=advised)["label"] == "SUPPORTED"


def test_the_other_candidates_are_still_told_of(lab):
    rule = {"quality": [QUALITY, QUALITY | {"arm": "other"}], "floor": FLOOR}
    bend, arms = spoilt(old_stop=range(22), other_stop=ALL), [arm("old"), arm("new"), arm("other")]
    assert told(lab, bend, arms=arms, rule=rule)[0] == f"{HELD}; other failed a check. {SETTLE}"


def test_a_candidate_under_its_own_floor_is_not_said_to_have_passed_and_its_clauses_come_first(lab):
    assert told(lab, spoilt(old_stop=range(25), new_stop=range(30)), rule=FLOORS) == (
        STAY,
        "new: may be over 15 points worse than old; scored under the floor of 50%; "
        "old itself scored under the floor of 50%.",
    )


def test_a_candidate_whose_every_reply_was_cut_off_is_told_the_remedy(lab):
    assert told(lab, spoilt(new_length=ALL), rule=FLOORS) == (
        STAY,
        "new: may be over 15 points worse than old; scored under the floor of 50%. "
        f"Missing answers keep it undecided: 40 of new's replies were {REMEDY}",
    )
    assert lab.command("report", "study", "--html", "report.html").status == 0
    assert lab.command("verify", "report.html").status == 0


def test_a_floor_that_was_missed_for_want_of_answers_asks_for_no_other_rule(lab):
    advice, line = told(lab, spoilt(old_length=range(30)))
    assert advice.startswith(f"{HELD}. Missing answers may be why") and "better" not in advice
    assert line.endswith(f"29 of old's replies were {REMEDY}")


@pytest.mark.parametrize(
    ("bend", "rule"),
    [
        (spoilt(new_length=[1], new_stop=range(2, 7)), RULE),
        (spoilt(new_length=range(1, 11), new_content_filter=range(11, 31)), RULE),
        (spoilt(new_length=[1]), RULE | {"cost": RULE["cost"] | {"pass_at_most": 0.3}}),
        (spoilt(new_length=[1], new_stop=range(2, 41)), RULE),
    ],
    ids=["undecided either way", "mostly blocked", "undecided on cost", "failed"],
)
def test_cut_replies_are_not_blamed_for_what_they_did_not_do(lab, bend, rule):
    assert "cut off" not in told(lab, bend, rule=rule)[1]
    assert any("cut off" in caution["text"] for caution in lab.show()["cautions"])
