"""The lists of experiments and of questions, and their filters."""

from datetime import UTC, datetime, timedelta

import pytest

from ledger_core import Ledger
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.choices import Search
from tests.page.drawn import Drawn
from tests.support.forgery import forge
from tests.support.ledgers import answer_with_one_call, small_plan, sums


@pytest.fixture(scope="module")
def every(lab):
    return LedgerSet(lab).refresh().experiments


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("supported", ["north/priced"]),
        ("supp", ["north/priced"]),
        ("NOT  supported", ["south/second-look"]),
        ("south not_supported", ["south/second-look"]),
        ("not sup", ["south/second-look"]),
        ("not evaluable", []),
        ("informative", []),
        ("uninformative", ["south/judged"]),
        ("paused west", ["west/paused"]),
        ("audited north", ["north/priced"]),
    ],
)
def test_a_label_or_stage_finds_itself_alone(every, words, names):
    assert [*Search(words).among(every, datetime.now(UTC))] == names


def test_a_run_is_found_as_running_and_later_as_silent(tmp_path):
    with Ledger(tmp_path / "lab") as ledger:
        ledger.preregister(small_plan(name="other"))
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        with experiment.run() as run:
            answer_with_one_call(run, "base", 1)
            every = LedgerSet(tmp_path).refresh().experiments
    now = datetime.now(UTC)
    later = now + timedelta(days=3)
    assert Search("running").among(every, now) == Search(stage="running").among(every, now) == {"lab/trial"}
    assert Search(stage="running").among(every, later) == set()
    assert Search("silent").among(every, later) == {"lab/trial"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "said"),
    [
        *(
            ({key: "nope"}, f"Found: 0 of 40 experiments, with the {key} “nope”.")
            for key in Search._fields[1:]
        ),
        ({"label": "supported"}, "Found: 1 of 40 experiments"),
        ({"page": "3"}, "This list has no page 3. Here is page 1 of 2."),
        ({"page": "x"}, "This list has no page x."),
        ({"experiment": "priced", "page": "4"}, "This list has no page 4. Here is page 1 of 3."),
        ({"experiment": "priced", "tag": "nope"}, "Found: 0 of 24 questions with the tag “nope”."),
        ({"experiment": "judged", "tag": "odd"}, "Found: 0 of 4 questions with the tag “odd”."),
        ({"experiment": "priced", "disagree": "yes"}, "disagree=yes is not applied."),
    ],
)
def test_nothing_in_the_address_is_dropped_in_silence(lab, monkeypatch, address, said):
    page = Drawn(monkeypatch, lab, **address)
    assert said in page.text and said in page.again().text


def test_a_short_list_is_filtered_too_and_names_a_model_in_full(tmp_path, monkeypatch):
    model = "vendor/" + "long-" * 30 + "end"
    with Ledger(tmp_path / "lab") as ledger:
        ledger.preregister(small_plan(name="kept", model={"name": model}))
        ledger.preregister(small_plan(name="other"))
    listed = Drawn(monkeypatch, tmp_path, find="kept").between("Found: 1 of 2", "What would it cost")
    assert model in listed and "other" not in listed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "filters", "ends"),
    [
        (
            "12",
            {"disagree": "true"},
            ["question=3&disagree=true", "question=14&disagree=true", "disagree=true&page=1"],
        ),
        ("14", {"disagree": "true"}, ["question=12&disagree=true", "disagree=true&page=1"]),
        ("23", {"tag": "odd"}, ["question=21&tag=odd", "tag=odd&page=2"]),
        ("11", {}, ["question=10", "question=12", "page=2"]),
    ],
)
def test_previous_and_next_keep_to_the_list_that_was_left(lab, monkeypatch, question, filters, ends):
    page = Drawn(monkeypatch, lab, "priced", question=question, **filters)
    links = [attrs["href"].partition("&")[2] for _, attrs in page.tags if "&" in attrs.get("href", "")]
    assert links == ends


@pytest.mark.parametrize("address", [{}, {"question": "1"}])
@pytest.mark.slow
def test_private_texts_are_spoken_of_once_and_what_is_public_is_shown(tmp_path, monkeypatch, address):
    forge(tmp_path / "lab", publish_texts=False, questions=4, wrong={("S", 1)})
    page = Drawn(monkeypatch, tmp_path, "lab/pilot", **address)
    shown = page.between("Question 1 of" if address else "Every question", "Downloads")
    assert shown.count("texts are private") == 1 and "Private" not in shown
    call = next(call for call in LedgerSet(tmp_path).refresh().find("pilot").calls if call.question == 1)
    assert "S wrong" in shown and f"generated = {call.processed_tokens:,}" in shown
