"""What heads the front page: a team's counts and totals, or the project's own question."""

import shutil

import pytest

from ledger_core import Ledger
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import SHIPPED
from ledger_core.render.pilots import ORIGINS, QUESTION
from tests.page.drawn import ROOT, Drawn
from tests.support.ledgers import answer_with_one_call, finished_experiment, small_plan, start_call, sums

pytestmark = pytest.mark.slow

RATES = [{"input": 1000, "cached_input": 1000, "output": 1000}]
"""So the 600 tokens of a small experiment cost 0.6."""


def test_a_ledgers_total_keeps_currencies_and_tokens_apart(tmp_path, monkeypatch):
    units = [{"prices": RATES}, {"prices": RATES}, {"prices": RATES, "currency": "EUR"}, {}]
    for number, unit in enumerate(units):
        plan = small_plan(name=f"run-{number}", **unit)
        finished_experiment(tmp_path / "lab", plan, sums(start=10 * number + 1), audit=False)
    with Ledger(tmp_path / "new") as ledger:
        ledger.preregister(small_plan(name="dropped")).withdraw("No need.")
    page = Drawn(monkeypatch, tmp_path)
    assert page.between("What was learnt", "Every experiment").strip() == (
        "What was learnt Nothing has a label yet. 1 withdrawn What is open 4 experiments: 4 analysed. "
        "What it cost Ledger Experiments All their calls "
        "lab 4 (4 open) 0.600 EUR and 1.20 USD and 600 tokens with no price new 1 no call yet"
    )
    assert "0.600 EUR" in page.between("run-2", "run-1") and "600 tokens" in page.between("run-3", "run-2")


def test_a_call_with_no_counts_makes_the_total_a_least_and_its_charge_an_assumption(tmp_path, monkeypatch):
    finished_experiment(tmp_path / "lab", small_plan(name="whole", prices=RATES), sums(start=9), audit=False)
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan(prices=RATES))
        experiment.freeze(sums())
        with experiment.run() as run:
            answer_with_one_call(run, "base", 1)
            start_call(run, "base", "{}", question=2)
    assert "lab 2 (2 open) at least 0.705 USD" in Drawn(monkeypatch, tmp_path).text
    lost = Drawn(monkeypatch, tmp_path, "trial", question="2").between("base is asked", "As recorded")
    assert lost.strip() == "base is asked lost, so nothing was measured; a charge of 105 tokens is assumed"


def test_the_counts_lead_to_their_lists(lab, monkeypatch):
    page = Drawn(monkeypatch, lab)
    assert "What was learnt 1 SUPPORTED 1 NOT SUPPORTED 1 UNINFORMATIVE" in page.text
    assert "What is open 37 experiments: 36 preregistered, 1 paused." in page.text
    links = {attrs.get("href") for _, attrs in page.tags}
    assert links >= {"?label=NOT+SUPPORTED", "?stage=open", "?stage=paused", "?ledger=west"}
    assert "Found: 13 of 40" in Drawn(monkeypatch, lab, stage="open", ledger="west").text


@pytest.fixture
def checkout(tmp_path):
    for name in SHIPPED:
        shutil.copytree(ROOT / "events" / name, tmp_path / "events" / name)
    return tmp_path / "events"


def test_our_question_is_answered_only_where_ours_are_the_ledgers(checkout, monkeypatch):
    assert {ledger.origin for ledger in LedgerSet(checkout, only="none").refresh().ledgers} == {*ORIGINS}
    (checkout / "reference").rename(checkout / "renamed")
    page = Drawn(monkeypatch, checkout)
    answer, _, rest = page.between(QUESTION, "What was learnt").partition("The pilots compare:")
    key, _, found = rest.partition("What it found")
    assert "Not in our fairest test" in answer and "2.09 times" in answer and "223 of 300" in answer
    assert {"S", "G", "G-whole", "G-rows"} & {*answer.split()} == set()
    assert {"S", "G", "G-whole", "G-rows"} <= {*key.split()}
    assert (
        "S took 0.38 times the processed tokens of G. Had G kept the whole cache: 0.90 times. "
        "Worked out after the fact"
    ) in found

    monkeypatch.setenv("SCIENCE_ENGINE_HEADLINE", "Our lab")
    assert f"Our lab {QUESTION} Not in our fairest test" in page.again().text
    monkeypatch.delenv("SCIENCE_ENGINE_HEADLINE")

    finished_experiment(checkout / "mine")
    assert QUESTION not in page.again().text and "fairest" not in page.text
    opened = [attrs["href"] for _, attrs in page.tags if "?experiment=" in attrs.get("href", "")]
    assert opened[0] == "?experiment=mine/trial"
    assert "All their calls mine 1 600 tokens reference-2" in page.text


def test_no_answer_is_given_without_the_pilot_that_gave_it(checkout, monkeypatch):
    page = Drawn(monkeypatch, checkout / "reference")
    assert "0.90 times" in page.text and "fairest" not in page.text
