"""G-rows: one generalist, given only the rows that the index matches."""

import pytest

from ledger_core import BadInput, read_experiment, read_plan
from ledger_core.designs.specialists import prompts
from ledger_core.designs.specialists.catalogue import matching_rows
from ledger_core.rules.data import DataFile, Dataset, Question
from tests.support.specialists import ARMS, LOOKUP, events, plan_values, write_files

FILES = ["ant, 1\nant hill, 2\nSmith, Jane, 3\nSmith, John, 4", "bee, 5\ncow, 6, or 7"]


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ('What is "ant"?', ["ant, 1"]),
        ("What is the ANT  HILL?", ["ant hill, 2"]),
        ("Is Smith, Jane a cow?", ["Smith, Jane, 3", "cow, 6, or 7"]),
        ('Is "bee" or "ant" or "bee" a cow?', ["bee, 5", "ant, 1"]),
        ("What is an antler?", []),
    ],
)
def test_the_index_matches_rows_in_the_questions_order(question, rows):
    assert matching_rows(question, FILES) == rows


def test_it_makes_one_call_with_those_rows_alone():
    plan = read_plan(plan_values(arms=[*ARMS, LOOKUP]))
    files = [DataFile(f"file {number}", text, text.count("\n") + 1) for number, text in enumerate(FILES)]
    data = Dataset([Question('Add "bee" to "ant".', "6", (1, 0))], files)
    (prompt,) = prompts.arm_prompts(plan, plan.arms[-1], data, "everything")
    assert (
        prompt.messages("a reply")[-1]["content"] == 'File:\nbee, 5\nant, 1\n\nQuestion: Add "bee" to "ant".'
    )


def test_it_cannot_be_held_to_one_slot(run):
    with pytest.raises(BadInput, match="G-rows: only a generalist can be held"):
        run(arms=[*ARMS, LOOKUP | {"cache": "previous"}])


@pytest.mark.parametrize("is_private", [False, True])
@pytest.mark.slow
def test_it_answers_from_fewer_tokens_and_passes_the_audit(run, tmp_path, ledger, is_private):
    own = {"data": {"files": str(write_files(tmp_path / "files.txt")), "questions": 8, "two_file_share": 0.5}}
    run(arms=[*ARMS, LOOKUP], **own if is_private else {})
    assert read_experiment("trial").label != "NOT EVALUABLE"
    assert events(ledger, "experiment.audited")[-1]["data"]["disagreements"] == []
    arms = {arm["name"]: arm for arm in events(ledger, "experiment.analysed")[-1]["data"]["findings"]["arms"]}
    assert (arms["G-rows"]["calls"], arms["G-rows"]["correct"]) == (8, 8)
    assert arms["G-rows"]["cached_tokens"] > 0
    assert arms["G-rows"]["processed_tokens"] < arms["S"]["processed_tokens"]


@pytest.mark.parametrize(
    "given",
    [
        lambda question, contents: contents,
        lambda question, contents: matching_rows(question, contents)[1:],
        lambda question, contents: matching_rows(question, contents) * 2,
        lambda question, contents: [f"{row}0" for row in matching_rows(question, contents)],
    ],
    ids=["whole files", "a row short", "rows twice", "altered rows"],
)
@pytest.mark.slow
def test_the_audit_catches_a_baseline_that_was_given_other_rows(run, ledger, monkeypatch, given):
    monkeypatch.setattr(prompts, "matching_rows", given)
    run(arms=[*ARMS, LOOKUP])
    assert read_experiment("trial").label == "NOT EVALUABLE"
    (found,) = events(ledger, "experiment.audited")[-1]["data"]["disagreements"]
    assert "G-rows's answer" in found and "not given just the rows that its question names" in found
