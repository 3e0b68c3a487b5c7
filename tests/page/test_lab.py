"""What a plan can say, as the page draws it."""

import threading
from concurrent.futures import wait
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ledger_core.page.app import Watch
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import facts
from ledger_core.render.advice import what_follows
from ledger_core.render.choices import NO_LABEL, Search, disagreeing, families
from tests.page.drawn import ROOT, Drawn
from tests.support.ledgers import finished_experiment, rule_values, small_plan


@pytest.fixture(scope="module")
def views(lab):
    return {view.name: view for view in LedgerSet(lab).refresh().experiments}


@pytest.mark.slow
def test_scores_samples_and_a_rule_with_no_cost(lab, monkeypatch):
    page = Drawn(monkeypatch, lab, "south/judged")
    for words in (
        "careful scores over 5 points above plain",
        "The lines add up each question’s 2 samples. The rule has no check on tokens",
        "Mean score 77.5% 90.0% 40.0%",
        "What is 102 + 102? plain 40.0% careful 90.0% rude 40.0%",
        "careful Sample 1: scored 90.0%An answer worth 9 Sample 2: scored 90.0%",
        "rude is judged, sample 2 (charged to no arm)",
        "Reply Score: 9",
    ):
        assert words in page.text
    assert "goes under" not in page.text


@pytest.mark.slow
def test_a_paused_run_says_why_and_claims_nothing(lab, monkeypatch):
    page = Drawn(monkeypatch, lab, "west/paused")
    assert "2 of 8 answers so far. It is paused, because the budget is spent" in page.text
    assert "not yet audited" in page.text
    assert "base No answer yet" in page.text


@pytest.mark.slow
def test_missing_answers_are_shown_as_missing_and_leave_the_crossing_to_the_rule(lab, views, monkeypatch):
    page = Drawn(monkeypatch, lab, "south/second-look", disagree="true")
    for words in ("Right 24 of 24 23 of 24 Answers missing 0 1", "go by its checks", "raised an error"):
        assert words in page.text
    assert [disagreeing(views[name]) for name in ("second-look", "priced", "paused")] == [
        [24],
        [3, 12, 14],
        [],
    ]


@pytest.mark.slow
def test_each_measure_that_the_rule_checks_has_its_chart(tmp_path, monkeypatch):
    crossing = {"arm": "lean", "baseline": "base", "measure": "time", "pass_by": 4}
    finished_experiment(tmp_path / "lab", small_plan(rule=rule_values(crossing=crossing)))
    view = LedgerSet(tmp_path).refresh().find("trial")
    time, tokens = facts.experiment(view, [])["charts"]
    assert time["curves"]["lean"][-1] == view.arms["lean"].totals.microseconds / 1e6
    assert (tokens["curves"]["lean"], tokens["crossing"]) == ([0, 45, 90, 135, 180], 1)
    result = next(result for check, result in view.checks if check == view.plan.rule.crossing[0])
    assert result.figure == (time["crossing"] and str(time["crossing"]))
    assert "Seconds in calls" in Drawn(monkeypatch, tmp_path, "trial").between(
        "Time, question by", "Every question"
    )


@pytest.mark.parametrize(
    "address", [{}, {"experiment": "north/priced"}, {"experiment": "priced", "question": "3"}]
)
@pytest.mark.slow
def test_cautions_stand_beside_the_label(lab, views, monkeypatch, address):
    view = views["priced"]
    beside = Drawn(monkeypatch, lab, **address).text.partition(what_follows(view))[2][:2500]
    assert [caution.kind for caution in view.cautions] == ["attempts", "weak-rule", "prices"]
    assert all(caution.text in beside for caution in view.cautions)


@pytest.mark.parametrize("question", ["0", "25", "-1", "x", "9" * 5000])
@pytest.mark.slow
def test_a_question_that_is_not_there(lab, monkeypatch, question):
    assert "north/priced has no question" in Drawn(monkeypatch, lab, "priced", question=question).text


def test_the_list_and_its_search(views):
    every = list(views.values())
    listed = [[view.name for view in family] for family in families(every)]
    assert (len(listed), listed.count(["priced", "second-look"])) == (39, 1)
    now = datetime.now(UTC)
    assert Search(" CAREFUL south").among(every, now) == {"south/judged"}
    assert Search(label="SUPPORTED", model="small-model").among(every, now) == {"north/priced"}
    assert len(Search("idea", NO_LABEL, model="model-1").among(every, now)) == 9


@pytest.mark.slow
def test_a_new_run_goes_where_the_page_would_show_it(lab, tmp_path, monkeypatch):
    def place(path):
        return ShownLedgers(path).refresh().place_for_a_run()

    monkeypatch.chdir(tmp_path)
    assert place(tmp_path) == Path("mine")
    monkeypatch.chdir(lab)
    assert place(lab / "west") == Path("west")
    assert place(ROOT / "events/reference") is None


def test_visitors_share_one_reading_and_a_failed_one_is_tried_again(tmp_path, monkeypatch):
    may_end, readings = threading.Event(), []

    def refresh(shown, progress, only):
        readings.append(shown)
        may_end.wait()
        if len(readings) == 1:
            raise OSError("the disk is away")

    monkeypatch.setattr(ShownLedgers, "refresh", refresh)
    watch = Watch(str(tmp_path))
    first = watch.look()
    assert watch.look() is first
    may_end.set()
    wait([first])
    assert isinstance(first.exception(), OSError) and not watch.has_loaded
    assert [watch.look().result()] * 2 == readings and watch.has_loaded
