"""Every attempt is counted and signed, and no rule is eased once its questions have been seen."""

import shutil

import pytest

from ledger_core import Ledger, Refused
from ledger_core.recording.attempts import Past
from tests.defaults.lab import BETTER, COST, FLOOR, PAIR, QUALITY, RULE, arm, cautions_of, check_of
from tests.support.ledgers import recorded

pytestmark = pytest.mark.slow

FRESH = range(101, 141)


def new_errs_on(count):
    def bend(call):
        if call.arm == "new" and call.number % 100 <= count:
            call.text = "0"

    return bend


def fail(lab, **plan):
    shown = lab.result(new_errs_on(4), **plan)
    assert shown["label"] == "UNINFORMATIVE"
    return shown


def citing(shown):
    return [{"ledger": shown["ledger"], "experiment": shown["experiment"], "hash": shown["hash"]}]


def test_the_same_arms_and_rule_on_fresh_questions_is_attempt_2_at_half_the_alpha(lab):
    fail(lab)
    printed = lab.run(name="again", numbers=FRESH).out
    shown = lab.show("again")
    assert "attempt 2 of 2" in printed and "attempt 2 of 2" in shown["evidence"][1]["answer"]
    assert (shown["attempt"], shown["label"]) == (2, "SUPPORTED")
    assert check_of(shown, "quality")["interval"]["lower"] == "-0.0881"  # 1 - 0.025^(1/40)
    assert all("the 95% interval" in check_of(shown, kind)["sentence"] for kind in ("cost", "quality"))
    assert "mine/study (UNINFORMATIVE)" in cautions_of(shown)["attempts"]
    assert "attempt 1 of 2" in cautions_of(lab.show())["attempts"]
    fail(lab, name="third", numbers=range(201, 241))
    assert fail(lab, name="fourth", numbers=range(301, 341))["attempt"] == 3  # "again" passed.


def test_to_rename_the_arms_changes_nothing(lab):
    fail(lab)
    pair = {"arm": "b", "baseline": "a"}
    rule = {"cost": COST | pair, "quality": QUALITY | pair, "floor": FLOOR | {"arm": "a"}}
    arms = [arm("a", system="old"), arm("b", system="new", description="Quite new.")]
    assert lab.result(name="again", numbers=FRESH, arms=arms, rule=rule)["attempt"] == 2


def test_other_arms_on_fresh_questions_are_a_first_attempt(lab):
    fail(lab)
    shown = lab.result(name="other", numbers=FRESH, arms=[arm("old"), arm("new", params={"seed": 1})])
    assert (shown["attempt"], shown["cautions"]) == (1, [])


@pytest.mark.parametrize("is_public", [True, False])
def test_the_same_questions_in_a_sibling_ledger_count_for_a_stranger_who_sees_one(
    lab, is_public, monkeypatch
):
    fail(lab, publish_texts=is_public)
    arms = [arm("old"), arm("new", params={"seed": 1})]
    assert "attempt 2 of 2" in lab.run(name="again", ledger="other", arms=arms, publish_texts=is_public).out
    shutil.rmtree("events/mine")
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(lab.folder / "stranger"))
    shown = lab.show("again")
    assert shown["attempt"] == 2 and "mine/study (UNINFORMATIVE)" in cautions_of(shown)["attempts"]


def test_the_count_outlives_a_break_in_the_other_ledger(lab):
    fail(lab)
    lab.result(name="again", ledger="other")
    lines = lab.folder / "events/mine/000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b"UNINFORMATIVE", b"UNINFORMATIVe"))
    assert "attempt 2 of 2" in cautions_of(lab.show("again"))["attempts"]
    assert lab.result(name="third", ledger="third")["attempt"] == 2  # It verifies as far as its run.


def test_a_cited_attempt_counts_though_its_ledger_is_gone(lab):
    first = fail(lab)
    shutil.rmtree("events/mine")
    assert "attempt 2 of 2" in lab.run(name="again", ledger="other", repeats=citing(first)).out
    assert "mine/study (not seen)" in cautions_of(lab.show("again"))["attempts"]


def test_a_cited_attempt_that_is_in_sight_counts_once(lab):
    assert lab.result(name="again", ledger="other", repeats=citing(fail(lab)))["attempt"] == 2


def test_an_attempt_that_an_earlier_one_signed_counts_though_its_ledger_is_gone(lab):
    fail(lab)
    fail(lab, name="again", ledger="other")
    shutil.rmtree("events/mine")
    assert lab.result(name="third", ledger="third")["attempt"] == 3


def test_to_freeze_two_copies_before_running_either_gains_nothing(lab):
    assert lab.run(name="spare", ledger="other", verb="freeze").status == 0
    fail(lab)
    assert lab.result(name="spare", ledger="other")["attempt"] == 2
    assert recorded(lab.folder / "events/other", "experiment.frozen")[0]["earlier"] == []


def test_a_freeze_that_hides_an_attempt_does_not_pass_the_gate(lab, monkeypatch):
    fail(lab)
    with monkeypatch.context() as patch:
        patch.setattr(Past, "attempts", lambda *_, **__: [])
        shown = lab.result(new_errs_on(2), name="again", ledger="other")
    assert shown["label"] == "SUPPORTED"
    assert "With them counted, it would be UNINFORMATIVE" in cautions_of(shown)["attempts"]
    assert lab.command("audit", "again", "--require", "SUPPORTED").status == 1


def look_at(lab, numbers):
    """Rehearses another plan on these questions."""
    lab.write(numbers)
    shutil.copy("questions.csv", "seen.csv")
    lab.write(range(901, 905), name="look")
    words = ("--rehearse", "--questions", "seen.csv", "--server", lab.url, "--ledger", "events/mine")
    assert lab.command("run", "plan.toml", *words).status == 0


@pytest.mark.parametrize(("seen", "attempt"), [(20, 2), (19, 1)])
def test_a_rehearsal_on_half_of_the_questions_is_an_attempt(lab, seen, attempt):
    look_at(lab, range(1, seen + 1))
    assert lab.result()["attempt"] == attempt


LOOSER = {
    "margin of 0.7, where it was non-inferior with 0.15": {"quality": QUALITY | {"margin": 0.7}},
    "confidence is 0.8, where it was 0.9": {"quality": QUALITY | {"confidence": 0.8}},
    "pass_at_most is 0.9, where it was 0.8": {"cost": COST | {"pass_at_most": 0.9}},
    "at_least is 0.1, where it was 0.5": {"floor": FLOOR | {"at_least": 0.1}},
    "it has no cost on tokens check of new": {"cost": []},
    "no cost on tokens check": {"cost": COST | {"measure": "time"}},
}


@pytest.mark.parametrize("said", LOOSER)
def test_a_looser_rule_is_refused_after_a_look(lab, said):
    look_at(lab, range(1, 41))
    refusal = lab.refusal(rule=RULE | LOOSER[said])
    assert "looser rule than a rehearsal of mine/look" in refusal and said in refusal


def test_and_after_a_run_in_a_sibling_ledger_with_other_arms(lab):
    fail(lab)
    pair = {"arm": "newer", "baseline": "old"}
    rule = {"quality": {**pair, "margin": 0.7}, "floor": FLOOR}
    refusal = lab.refusal(name="again", ledger="other", arms=[arm("old"), arm("newer")], rule=rule)
    assert "looser rule than mine/study" in refusal


def test_a_run_that_passed_binds_only_its_own_arms(lab):
    assert lab.result()["label"] == "SUPPORTED"
    wide = {"margin": 0.7}
    assert "looser rule" in lab.refusal(
        name="again", repeats="study", rule=RULE | {"quality": QUALITY | wide}
    )
    rule = {"quality": {"arm": "newer", "baseline": "old", **wide}, "floor": FLOOR}
    assert lab.result(name="other", arms=[arm("old"), arm("newer")], rule=rule)["attempt"] == 1


def test_a_grader_that_takes_one_answer_cannot_give_way_to_contains(lab):
    fail(lab)
    assert "contains/3 passes hedged replies" in lab.refusal(name="again", repeats="study", grader="contains")


def test_better_cannot_become_no_worse(lab):
    lab.result(rule=BETTER)
    assert "where it was better with 0" in lab.refusal(name="again", repeats="study")


def test_nor_can_an_amendment_ease_it(lab):
    look_at(lab, range(1, 41))
    lab.write()
    with Ledger("events/mine") as ledger:
        ledger.preregister("plan.toml")
        lab.write(rule=RULE | {"quality": QUALITY | {"margin": 0.7}})
        ledger.experiment("study").amend("plan.toml", "Second thoughts.")
        with pytest.raises(Refused, match="looser rule"):
            ledger.experiment("study").freeze()


def test_a_stricter_rule_or_fresh_questions_are_welcome(lab):
    look_at(lab, range(1, 41))
    assert lab.result(rule=RULE | {"quality": {**PAIR, "margin": 0.1}})["label"] == "SUPPORTED"
    wide = RULE | {"quality": {**PAIR, "margin": 0.7}}
    assert lab.result(name="fresh", numbers=FRESH, rule=wide)["attempt"] == 1
