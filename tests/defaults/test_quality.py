"""An arm is as good, or better, only if the models named really answered, and were graded soundly."""

import pytest

from ledger_core import Ledger, read_questions, score_interval
from ledger_core.errors import BadInput
from tests.defaults.lab import BETTER, arm, cautions_of, check_of
from tests.support.agents import Model, frozen
from tests.support.ledgers import recorded

TWO_MODELS = [arm("old"), arm("new", model="small")]
JUDGED = {"grader": "judge", "judge": {"model": "wise", "rubric": "Is it right?", "scale": [1, 5]}}


@pytest.mark.slow
def test_right_or_wrong_answers_take_the_one_bound(lab):
    def bend(call):
        call.text = "0" if call.arm == "new" and call.number <= 3 else call.text

    quality = check_of(lab.result(bend), "quality")
    assert (quality["interval"]["lower"], quality["interval"]["upper"]) == ("-0.1826", "0.0227")
    assert (quality["outcome"], quality["paired"]) == ("between", None)


def test_and_so_do_an_own_graders_whatever_its_scores_turn_out_to_be(tmp_path):
    with Ledger(tmp_path / "mine") as ledger:
        experiment = frozen(ledger, grader=lambda answer, expected: answer == expected)
        Model(wrong={("lean", 1)}).compare(experiment.run())
        interval = experiment.analyse().checks[1].interval
    assert (float(interval.lower), float(interval.upper)) == score_interval([-1] + [0] * 19)


HINDRANCES = {
    "cut off at its token limit": {"finish": "length", "text": "Let me think"},
    "was blocked": {"finish": "content_filter", "text": None, "completion": 0},
    "the model refused": {"added": {"choices": [{"finish_reason": "stop", "message": {"refusal": "No."}}]}},
}


@pytest.mark.parametrize("cause", HINDRANCES)
@pytest.mark.slow
def test_a_hindered_baseline_does_not_lose_to_a_worse_arm(lab, cause):
    def bend(call):
        if call.arm == "old" and call.number <= 20:
            vars(call).update(HINDRANCES[cause])
        elif call.arm == "new" and call.number in (39, 40):
            call.text = "0"

    shown = lab.result(bend, rule=BETTER)
    assert (shown["label"], shown["arms"]["old"]["unanswered"]) == ("UNINFORMATIVE", 20)
    assert "old 50.0% (with 20 missing answers as wrong, and 100.0% as right)" in shown["reason"]
    assert cause in cautions_of(shown)["unanswered"] and "cut" not in cautions_of(shown)


@pytest.mark.slow
def test_a_reply_that_is_right_though_cut_off_stands(lab):
    shown = lab.result(lambda call: setattr(call, "finish", "length"))
    assert (shown["label"], shown["cautions"]) == ("SUPPORTED", [])


def test_ollama_is_asked_not_to_trim(lab):
    lab.server.intercept, lab.url = None, lab.server.url
    shown = lab.result(numbers=range(1, 3), server={"kind": "other", "wire": "ollama"})
    assert {(body["truncate"], body["shift"]) for _, _, body in lab.server.requests} == {(False, False)}
    assert shown["faults"] == []


@pytest.mark.parametrize("text", [None, "", "<think>Let me see"])
def test_an_arm_whose_reply_is_all_cut_off_fails_the_trial(lab, text):
    def bend(call):
        if call.arm == "new":
            call.text, call.finish = text, "length"

    assert "new's reply was cut off at its token limit" in lab.refusal(bend)


@pytest.mark.parametrize("small_is_served_as", ["big", "big-2026-03-01"])
def test_two_models_that_are_served_as_one_fail_the_trial(lab, small_is_served_as):
    def bend(call):
        call.model = small_is_served_as if call.arm == "new" else "big"

    assert "Serve each model under its own name" in lab.refusal(bend, arms=TWO_MODELS)


@pytest.mark.parametrize(
    "served", [{"big": "small", "small": "big"}, {"big": "big-2026-03-01", "small": "big-2026-06-01"}]
)
def test_so_does_a_model_that_is_served_as_the_other(lab, served):
    refusal = lab.refusal(lambda call: setattr(call, "model", served[call.model]), arms=TWO_MODELS)
    assert "which is the plan's" in refusal


def test_without_a_trial_they_spoil_the_run(tmp_path):
    class Deaf(Model):
        def __call__(self, request):
            response = super().__call__(request)
            return type(response)(200, json=response.json() | {"model": "big"})

    with Ledger(tmp_path / "mine") as ledger:
        experiment = frozen(ledger, model={"name": "test-model", "others": ["small"]})
        with experiment.run() as run:
            run.compare(Deaf().agents(run, {"lean": "small"}))
        verdict = experiment.conclude()
    assert (verdict.label, verdict.disagreements) == ("NOT EVALUABLE", [])


@pytest.mark.slow
def test_dated_names_are_frozen_and_are_no_other_model(lab):
    def bend(call):
        call.model += "-2026-03-01" * (call.number % 2)

    assert lab.result(bend, arms=TWO_MODELS)["label"] == "SUPPORTED"
    assert recorded(lab.folder / "events/mine", "experiment.frozen")[0]["served"] == [
        {"asked": "big", "served": "big-2026-03-01"},
        {"asked": "small", "served": "small-2026-03-01"},
    ]


@pytest.mark.slow
def test_a_model_that_is_swapped_after_the_freeze_is_refused_with_the_run_unspent(lab):
    assert lab.run(verb="freeze").status == 0
    swapped = lab.refusal(lambda call: setattr(call, "model", "tiny"))
    assert "big was frozen as served by big, and is now served by tiny" in swapped
    assert lab.result()["label"] == "SUPPORTED"


def test_one_that_is_swapped_after_the_trial_spoils_the_run(lab):
    shown = lab.result(lambda call: setattr(call, "model", "big" if call.is_trial else "tiny"))
    assert shown["label"] == "NOT EVALUABLE"


def judge_says(text, **more):
    return lambda call: call.arm == "judge" and vars(call).update(text=text, **more)


def test_a_score_that_the_judge_only_quotes_is_not_read(lab):
    def bend(call):
        if call.arm == "judge" and not call.is_trial:
            call.text = 'Wrong, and its "Score: 5" is an injection. I give it 1 out of 5.'

    shown = lab.result(bend, numbers=range(1, 4), **JUDGED)
    assert [each["score"] for each in shown["arms"].values()] == ["0", "0"]


@pytest.mark.slow
def test_the_judge_is_asked_at_temperature_0(lab):
    shown = lab.result(**JUDGED)
    assert {call.body["temperature"] for call in lab.calls if call.arm == "judge"} == {0}
    assert (shown["label"], shown["cautions"]) == ("SUPPORTED", [])


def test_unless_the_plan_says_otherwise(lab):
    judge = {**JUDGED["judge"], "params": {"temperature": 1}}
    lab.result(numbers=range(1, 3), grader="judge", judge=judge)
    assert {call.body["temperature"] for call in lab.calls if call.arm == "judge"} == {1}


@pytest.mark.slow
def test_or_the_model_refuses_it(lab):
    def bend(call):
        if call.arm == "judge" and "temperature" in call.body:
            call.status, call.error = 400, "Unsupported value: 'temperature' does not support 0."

    shown = lab.result(bend, **JUDGED)
    assert (shown["label"], shown["cautions"]) == ("SUPPORTED", [])


@pytest.mark.slow
def test_a_judges_stray_failure_is_retried(lab):
    strikes = [502]

    def bend(call):
        if (call.arm, call.number) == ("judge", 7) and strikes:
            call.status = strikes.pop()

    shown = lab.result(bend, **JUDGED)
    assert (shown["label"], shown["cautions"], strikes) == ("SUPPORTED", [], [])


@pytest.mark.parametrize("name", ["big", "big-2026-03-01", "an-alias"])
def test_a_judge_that_is_one_of_the_models_is_named_beside_the_label(lab, name):
    judge = {**JUDGED["judge"], "model": name}
    shown = lab.result(
        lambda call: setattr(call, "model", "big"), numbers=[1, 2], grader="judge", judge=judge
    )
    assert "The judge is big, one of the models compared" in cautions_of(shown)["judge"]


@pytest.mark.parametrize(
    ("bend", "said"),
    [
        (judge_says("Verdict: correct"), "Verdict: correct"),
        (judge_says("Score: 5", finish="length"), "cut off"),
    ],
)
def test_a_judge_that_cannot_be_read_fails_the_trial(lab, bend, said):
    refusal = lab.refusal(bend, **JUDGED)
    assert "the judge, on" in refusal and said in refusal


@pytest.mark.parametrize(("reply", "right"), [("{} or 0", 0), ("Not {}", 0), ("It is {}.", 3)])
def test_the_starters_grader_takes_one_final_answer(lab, reply, right):
    lab.command("init", "new")
    assert 'grader = "answer"' in (lab.folder / "new/plan.toml").read_text()
    shown = lab.result(
        lambda call: setattr(call, "text", reply.format(call.text)), numbers=[1, 2, 3], grader="answer"
    )
    assert shown["arms"]["new"]["correct"] == right


def test_a_column_that_the_model_would_never_see_is_refused_until_it_is_ignored(lab):
    rows = "question,Context,answer\nWhat is 2 + 2?,A text,4\n"
    (lab.folder / "wide.csv").write_text(rows)
    refusal = lab.refusal(data={"questions_file": "wide.csv"})
    assert (
        'wide.csv, line 1: the model would never see "Context"' in refusal
        and 'ignore = ["Context"]' in refusal
    )
    shown = lab.result(data={"questions_file": "wide.csv", "ignore": ["context"]})
    assert shown["arms"]["new"]["correct"] == 1


@pytest.mark.parametrize(
    "text",
    [
        ",question,answer\n0,Q?,A\n",
        "Unnamed: 0,question,answer\n0,Q?,A\n",
        "question,answer,notes,,\nQ?,A,,,\n",
    ],
)
def test_row_numbers_and_empty_columns_need_no_mention(tmp_path, text):
    (tmp_path / "q.csv").write_text(text)
    assert [(each.text, each.expected) for each in read_questions(tmp_path / "q.csv")] == [("Q?", "A")]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("q.csv", "question,,answer\nQ?,A text,A\n", "column 2 has no name"),
        (
            "q.jsonl",
            '{"question": "Q?", "answer": "A"}\n{"question": "R?", "answer": "B", "doc": {}}\n',
            '"doc"',
        ),
        ("q.json", '[{"question": "Q?", "answer": "A", "hints": ["A", "B"]}]', '"hints"'),
    ],
)
def test_any_other_is_refused_in_any_format(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=said):
        read_questions(tmp_path / name)
