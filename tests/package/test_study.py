"""The manual tells the study as its ledger has it."""

import csv
import json
import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

from ledger_core import answers_frame, calls_frame, read_experiment, read_plan

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
LEDGER, FILES, NAME = ROOT / "events/study", ROOT / "experiments/smaller-model", "smaller-model"
PAGE = (ROOT / "docs/study.md").read_text(encoding="utf-8")
BASELINE = "1.7B-examples"


def rows(name):
    with (FILES / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def calls():
    return calls_frame(LEDGER, NAME, texts=True)


@pytest.fixture(scope="module")
def right():
    return answers_frame(LEDGER, NAME).groupby("arm").score.sum().to_dict()


def test_the_kept_plan_and_questions_are_those_that_ran_and_none_was_rehearsed():
    published, asked = read_experiment(NAME, LEDGER), rows("questions.csv")
    assert published.plan.model_dump() == read_plan(FILES / "plan.toml").model_dump()
    assert [(each.text, each.expected) for each in published.data.questions] == [
        (f"Message: {row['message']}\nQuestion: {row['question']}", row["answer"]) for row in asked
    ]
    assert not {row["message"] for row in asked} & {row["message"] for row in rows("practice.csv")}


def test_the_pages_program_gives_inspects_grades_from_the_raw_replies(right, tmp_path, monkeypatch):
    (program,) = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    (tmp_path / "grade.py").write_text(program, encoding="utf-8")
    monkeypatch.chdir(ROOT)
    assert runpy.run_path(str(tmp_path / "grade.py"))["right"] == right


def test_the_page_gives_each_arms_figures(calls, right):
    times = calls.groupby("arm").microseconds.sum()
    assert f"| {BASELINE} | {right[BASELINE]:.0f} | | | baseline |" in PAGE
    for arm in right.keys() - {BASELINE}:
        loss, ratio = (right[BASELINE] - right[arm]) * 100 / 240, times[arm] / times[BASELINE]
        assert f"| {arm} | {right[arm]:.0f} | −{loss:.1f} | {ratio:.2f} | NOT SUPPORTED |" in PAGE


def test_the_page_gives_each_arms_mistakes(calls):
    asked, found = rows("questions.csv"), Counter()
    for call in calls.itertuples():
        words = re.findall(r"\w+", json.loads(call.reply)["choices"][0]["message"]["content"].lower())
        found[call.arm, *(asked[call.question - 1][key].lower() in words for key in ("answer", "decoy"))] += 1
    for arm in set(calls.arm):
        decoy, both, neither = found[arm, False, True], found[arm, True, True], found[arm, False, False]
        assert f"| {arm} | {decoy} | {both} | {neither} |" in PAGE
