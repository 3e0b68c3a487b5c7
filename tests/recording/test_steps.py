import subprocess
import sys

import pytest

from ledger_core import BadInput, DataFile, Dataset, Ledger, Paused, Question, Refused
from tests.support.ledgers import (
    ENOUGH,
    answer_everything,
    answer_with_one_call,
    published,
    recorded,
    small_plan,
    start_call,
    sums,
)


def frozen(ledger, questions=None, **changes):
    experiment = ledger.preregister(small_plan(**changes))
    experiment.freeze(questions or sums())
    return experiment


def test_the_five_steps_reach_an_audited_label(ledger):
    experiment = frozen(ledger, sums(ENOUGH))
    with experiment.run() as run:
        answer_everything(run)
    verdict = experiment.conclude()
    assert (experiment.stage, verdict.label, verdict.disagreements) == ("audited", "SUPPORTED", [])
    assert "lean took 0.43 times base's tokens" in str(verdict)
    assert "No isolation check" not in str(verdict)


def test_steps_out_of_order_are_refused_and_write_nothing(ledger):
    experiment = ledger.preregister(small_plan())
    before = published(ledger.folder)
    for step in (experiment.analyse, experiment.freeze, experiment.enqueue, experiment.run().__enter__):
        with pytest.raises(Refused):
            step()
    with pytest.raises(Refused, match="already preregistered"):
        ledger.preregister(small_plan())
    assert published(ledger.folder) == before


def test_a_second_run_points_to_repeat(ledger):
    experiment = frozen(ledger)
    with experiment.run() as run:
        answer_everything(run)
    for again in (experiment.run().__enter__, lambda: ledger.preregister(small_plan())):
        with pytest.raises(Refused, match="science-engine repeat mine/trial"):
            again()


def test_a_plan_is_amended_before_the_freeze_and_only_annotated_after(ledger):
    experiment = ledger.preregister(small_plan())
    experiment.amend(small_plan(question="Really?"), "sharper")
    experiment.freeze(sums())
    with pytest.raises(Refused, match="add a note instead"):
        experiment.amend(small_plan(), "second thoughts")
    with pytest.raises(Refused, match="frozen with other data"):
        experiment.record_data(sums(start=2))
    experiment.annotate("It rained.")
    assert experiment.plan.question == "Really?"
    assert recorded(ledger.folder, "experiment.preregistered")[0]["plan"]["question"] != "Really?"


def test_a_withdrawn_plan_stays_and_cannot_run(ledger):
    experiment = frozen(ledger)
    experiment.withdraw("No budget.")
    with pytest.raises(Refused, match="withdrawn"), experiment.run():
        pass
    assert [(found.name, found.stage) for found in ledger.experiments()] == [("trial", "withdrawn")]


@pytest.mark.parametrize("public", [True, False])
def test_the_same_arms_and_data_must_name_the_earlier_experiment(ledger, public):
    first = frozen(ledger, publish_texts=public)
    with pytest.raises(Refused, match='repeats = "trial"'):
        ledger.preregister(small_plan(name="again"), reversed(sums()))
    assert len(ledger.experiments()) == 1
    assert frozen(ledger, name="again", repeats="trial").plan.repeats[0].hash == first.hash
    assert frozen(ledger, sums(start=9), name="other").stage == "frozen"


def test_a_citation_of_nothing_is_refused(ledger):
    with pytest.raises(BadInput, match="no earlier experiment ghost"):
        ledger.preregister(small_plan(repeats="ghost"))


def test_changed_code_is_a_refusal_that_keeps_the_run(ledger, tmp_path):
    code = tmp_path / "agent.py"
    code.write_text("x = 1\n")
    experiment = ledger.preregister(small_plan())
    experiment.freeze(sums(), code=code)
    code.write_text("x = 2\n")
    with pytest.raises(Refused, match=r"agent\.py has changed"), experiment.run():
        pass
    code.write_bytes(b"x = 1\r\n")
    with pytest.raises(Paused, match=r"agent\.py was edited"), experiment.run() as run:
        answer_everything(run)
        code.write_text("x = 3\n")
    code.write_text("x = 1\n")
    with experiment.resume():
        pass
    assert experiment.analyse().faults == []


def test_a_demand_for_hashes_is_not_met_by_claims(ledger):
    with pytest.raises(Refused, match="requires a hashed model"):
        frozen(ledger, require_hashed="model")


@pytest.mark.parametrize(
    ("error", "cause"), [(KeyboardInterrupt(), "Ctrl-C"), (ValueError("s3cret"), "stopped with ValueError")]
)
def test_an_interrupted_run_keeps_its_calls_and_names_the_cause(ledger, error, cause):
    experiment = frozen(ledger)
    with pytest.raises(type(error)), experiment.run() as run:
        answer_with_one_call(run, "base", 1)
        start_call(run, "base", "{}", question=2)
        raise error
    findings = experiment.abandon()
    assert (findings.label, findings.arms[0].calls, findings.arms[0].lost_calls) == ("NOT EVALUABLE", 1, 1)
    assert cause in findings.faults[0]
    assert "s3cret" not in published(ledger.folder)


def test_an_unanswered_question_is_not_evaluable(ledger):
    experiment = frozen(ledger)
    with experiment.run() as run:
        answer_everything(run, {"base": 100})
    assert experiment.analyse().faults == ["lean answered 0 of the 4 questions"]


@pytest.mark.slow
def test_only_a_dead_run_is_closed(ledger):
    experiment = frozen(ledger, sums(ENOUGH))
    with experiment.run() as run, Ledger(ledger.folder) as other:
        assert other.recover() == []
        answer_everything(run)
    assert experiment.analyse().label == "SUPPORTED"

    ledger.preregister(small_plan(name="killed"), sums(start=90))
    script = (
        "import os, sys, ledger_core\n"
        "experiment = ledger_core.Ledger(sys.argv[1]).experiment('killed')\n"
        "experiment.freeze()\n"
        "with experiment.run(): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, ledger.folder]).returncode == 9
    assert "its process died" in ledger.experiment("killed").abandon().faults[0]


def test_a_rehearsal_is_counted_and_charged_to_no_run(ledger):
    with ledger.rehearse(small_plan(), sums(2, start=50)) as rehearsal:
        answer_everything(rehearsal)
    experiment = frozen(ledger)
    with experiment.run() as run:
        answer_everything(run)
    assert [arm.calls for arm in experiment.analyse().arms] == [4, 4]
    assert recorded(ledger.folder, "rehearsal.ended") == [{"fault": None}]


def test_a_failed_preflight_bars_the_freeze_until_one_passes(ledger):
    experiment = ledger.preregister(small_plan(), sums())
    with pytest.raises(Refused, match="add a flag"), experiment.preflight():
        raise Refused("add a flag")
    with pytest.raises(Refused, match="preflight failed"):
        experiment.freeze()
    with experiment.preflight() as preflight:
        preflight.proved("It works.")
    experiment.freeze()
    assert experiment.stage == "frozen"


def test_a_claim_that_starts_no_run_returns_to_the_queue(ledger):
    experiment = ledger.preregister(small_plan(), sums())
    experiment.enqueue()
    with experiment.claim() as mine, ledger.experiment("trial").claim() as theirs:
        assert (mine, theirs, ledger.queue()) == (True, False, [])
        experiment.freeze()
    assert [waiting.stage for waiting in ledger.queue()] == ["preregistered"]
    with pytest.raises(Refused, match="fixed once frozen"):
        experiment.amend(small_plan(question="Easier?"), "having seen the server")


def test_private_texts_stay_out_of_the_folder_until_disclosed(ledger):
    experiment = frozen(ledger, [("Where is MARKER?", "7")], publish_texts=False)
    with experiment.run() as run:
        answer_everything(run)
    assert "MARKER" not in published(ledger.folder)
    assert experiment.disclose() > 0
    assert "Where is MARKER?" in published(ledger.folder)
    assert experiment.disclose() == 0


@pytest.mark.parametrize("public", [True, False])
@pytest.mark.slow
def test_a_text_longer_than_a_line_is_kept_whole(ledger, public):
    questions = [("".join(f"{n}\u2028" for n in range(1_100_000)), "1")]
    experiment = ledger.preregister(small_plan(publish_texts=public), questions)
    assert ledger.experiment(experiment.name).data.questions[0].text == questions[0][0]


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([], "1 to 40,000 questions"),
        ([("Sum?", 4.5)], "question 1: its expected answer must be a str"),
        ([("Sum?", "4"), "Sum?"], "question 2 must be a Question"),
        ([("\ud800", "4")], "lone surrogate"),
        ([("Capital?", "Paris")], "could never match"),
    ],
)
def test_bad_questions_are_refused_before_anything_is_written(ledger, questions, message):
    with pytest.raises(BadInput, match=message):
        ledger.preregister(small_plan(), questions)
    assert ledger.experiments() == []


@pytest.mark.parametrize("public", [True, False])
def test_rehearsing_the_real_questions_is_refused_or_else_noted(ledger, public):
    plan = small_plan(publish_texts=public)
    with ledger.rehearse(plan, sums(3, start=3)):
        pass
    frozen(ledger, publish_texts=public)
    notes = recorded(ledger.folder, "experiment.frozen")[0]["notes"]
    assert notes == ["2 of the 4 questions were asked in a rehearsal."]
    with pytest.raises(Refused, match="1 of these questions are trial's own"), ledger.rehearse(plan, sums(1)):
        pass


def test_data_follows_an_amendment_that_makes_it_public(ledger):
    experiment = ledger.preregister(small_plan(publish_texts=False), sums())
    experiment.amend(small_plan(), "Nothing to hide")
    experiment.freeze()
    assert "What is 1 + 1?" in published(ledger.folder)


def test_a_long_private_file_and_a_name_in_any_script_reach_their_label(ledger):
    data = Dataset([Question("Sum?", "2")], [DataFile("long", "a, 1\n" * 120_000, 120_000)])
    experiment = frozen(ledger, data, name="परीक्षण", publish_texts=False)
    with experiment.run() as run:
        answer_everything(run)
    assert experiment.conclude().disagreements == []


def test_an_event_cannot_use_a_plans_shorthand_or_spell_a_design_two_ways(ledger):
    with pytest.raises(Refused, match="not in its full form"):
        ledger._writer.append(
            "experiment.preregistered/3",
            "trial",
            {"plan": {**small_plan().model_dump(), "grader": "numbers"}},
        )
    frozen(ledger)
    freeze = recorded(ledger.folder, "experiment.frozen")[0]
    with pytest.raises(Refused, match="design"):
        ledger._writer.append("experiment.frozen/3", "trial", {**freeze, "design": [*freeze["design"], ""]})
