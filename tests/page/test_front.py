import time
import tomllib

import pytest

from ledger_core import Ledger, estimate, read_experiment
from ledger_core.page.settings import STREAMLIT
from ledger_core.reading.calibration import calibration_of
from ledger_core.store import reader
from tests.page.drawn import ROOT, Drawn
from tests.support.forgery import LIES, forge
from tests.support.ledgers import ENOUGH, answer_with_one_call, finished_experiment, small_plan, sums


def featured(page, title="Featured experiment"):
    return page.between(title, "Every experiment so far")


def in_order(text, *expected):
    for words in expected:
        assert words in text
        text = text.partition(words)[2]


@pytest.mark.slow
def test_a_team_that_tests_specialists_gets_its_own_page_even_under_our_names(pilots, library, monkeypatch):
    page = Drawn(monkeypatch, pilots, featured="reference/pilot-010")
    pilot = library.find("pilot-010")
    in_order(
        page.text,
        "Science Engine · experiments ledger",
        "What did these experiments find?",
        f"reference 2 {sum(view.bill.tokens for view in library.experiments):,} tokens",
        f"Featured experiment {pilot.label} {pilot.bill.tokens:,} tokens The claim: {pilot.claim}",
        pilot.plan.question,
        "Every experiment so far",
        "This is an estimate, not a run",
        "science-engine submit estimate-1.toml",
        "How to read the labels",
        library.ledgers[0].verification.owner,
        " ".join(library.ledgers[0].verification.checkpoint.split()),
    )
    assert "splitting the reading" not in page.text and "after the fact" not in page.text
    assert "Open reference/pilot-011" in featured(Drawn(monkeypatch, pilots), "The latest result")
    assert "The address features no experiment" in Drawn(monkeypatch, pilots, featured="nothing").text


@pytest.mark.slow
def test_the_estimator_follows_its_controls_and_reads_nothing_again(pilots, library, monkeypatch):
    calibration, page = calibration_of(library.find("pilot-010")), Drawn(monkeypatch, pilots)
    page.app.toggle[0].set_value(True)
    page.again()
    monkeypatch.setattr(reader, "LineBatches", None)
    for key, value in {"files": 24, "rows": 300, "questions": 5}.items():
        page.app.number_input(key=key).set_value(value)
    for key in ("input", "cached_input", "output"):
        page.app.number_input(key=key).set_value(1_000_000.0)
    arms = estimate(calibration, [calibration.usual_file(300)] * 24, 5).arms
    shown = page.again().between("Estimated, not measured", "How to read")
    assert all(f" {name} {arm.processed_tokens:,} " in shown for name, arm in arms.items())
    assert "--ledger THE_FOLDER_OF_THIS_PAGE/mine" in shown and str(pilots) not in shown
    for words in (
        "Price",
        "never pay off",
        "do not fit the window",
        "unlike what the estimator was calibrated on",
    ):
        assert words in shown


def test_with_no_ledger_it_says_how_to_make_one_and_estimates_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("ledger_core.extras.find_spec", lambda name: name)  # As if torch were installed.
    page = Drawn(monkeypatch, tmp_path / "absent")
    assert "science-engine demo" in page.between("There is no ledger", "What would it cost")
    assert "There is nothing to estimate from" in page.text
    assert not page.app.number_input


@pytest.mark.slow
def test_the_shipped_ledger_is_shown_only_alone_but_always_calibrates(shipped, tmp_path, monkeypatch):
    page = Drawn(monkeypatch, tmp_path / "events")
    assert "There is no ledger" in page.text
    assert "Open reference/pilot-011" in featured(page, "The latest result")

    Ledger(tmp_path / "events/lab", headline="Do short prompts pay?").close()
    finished_experiment(tmp_path / "events/lab", questions=sums(ENOUGH), prompts={"base": 40, "lean": 100})
    assert "Do short prompts pay?" in page.again().text
    assert "1 NOT SUPPORTED" in page.between("What was learnt", "What is open")
    assert "The costs are those of reference/pilot-010" in page.text
    assert "pilot" not in page.between("Every experiment so far", "What would it cost")

    monkeypatch.setenv("SCIENCE_ENGINE_FEATURED", "pilot-010")
    monkeypatch.setenv("SCIENCE_ENGINE_HEADLINE", "A setting wins")
    assert "Open reference/pilot-010" in featured(page.again())
    assert "A setting wins" in page.text


@pytest.mark.slow
def test_the_shipped_ledgers_are_linked_and_no_other_is_shipped(shipped, tmp_path, monkeypatch):
    def cited(folder, name):
        return {"experiment": name, "ledger": folder.name, "hash": read_experiment(name, folder).hash}

    later = shipped.with_name("reference-2")
    forge(later, name="pilot-012", questions=4, extends=[cited(shipped, "pilot-011")])
    forge(later, name="pilot-013", questions=4, extends=["pilot-012"])
    forge(shipped.with_name("mine"), name="not-shipped", questions=4, extends=[cited(later, "pilot-013")])

    page = Drawn(monkeypatch, tmp_path / "events")
    assert "Open reference-2/pilot-013" in page.text and "not-shipped" not in page.text
    assert "Extends reference/pilot-011" in page.text and "Extended by reference-2/pilot-012" in page.text
    assert read_experiment("reference-2/pilot-012", tmp_path).ledger == "reference-2"


@pytest.mark.slow
def test_every_state_and_the_queue(tmp_path, monkeypatch):
    with Ledger(tmp_path / "lab") as ledger:
        ledger.preregister(small_plan(name="late", report_by="2001-01-01"))
        ledger.preregister(small_plan(name="dropped")).withdraw("The model was retired.")
        for number, name in enumerate(("taken", "second", "third")):
            ledger.preregister(small_plan(name=name), sums(start=10 * number)).enqueue()
        ledger.preregister(small_plan(name="again", repeats="dropped"))
        taken = ledger.experiment("taken")
        with taken.claim():
            taken.freeze()
            with taken.run() as run:
                answer_with_one_call(run, "base", 1)
                page, deadline = Drawn(monkeypatch, tmp_path), time.monotonic() + 30
                while (
                    "1 of 8" not in page.text and time.monotonic() < deadline
                ):  # the folder trails the store
                    page.again()
    listed = page.between("Every experiment so far", "The queue")
    for words in (
        "by 2001-01-01",
        "overdue",
        "The model was retired.",
        "Repeats lab/dropped",
        "1 of 8 answers so far",
    ):
        assert words in listed
    assert "SUPPORTED" not in listed
    queue = page.between("The queue", "What would it cost")
    places = [
        queue.index(words) for words in ("now lab/taken", "running", "1 of 8", "1 lab/second", "2 lab/third")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("lie", ["wrong total", "wrong label"])
@pytest.mark.slow
def test_a_forged_label_is_not_evaluable_with_both(tmp_path, monkeypatch, lie):
    forge(tmp_path / "lab", LIES[lie])
    for experiment in (None, "lab/pilot"):
        page = Drawn(monkeypatch, tmp_path, experiment)
        assert "The ledger records SUPPORTED. This audit makes it NOT EVALUABLE." in page.text
        badges = [attrs["class"] for _, attrs in page.tags if attrs.get("class", "").startswith("label ")]
        assert badges[0] == "label not-evaluable"
        assert "Passed" not in page.text


@pytest.mark.slow
def test_a_ledger_that_fails_shows_where_and_no_label_while_the_others_show(tmp_path, monkeypatch):
    forge(tmp_path / "sound")
    forge(tmp_path / "changed")
    page = Drawn(monkeypatch, tmp_path)
    assert ("a", {"href": "?experiment=changed/pilot"}) in page.tags

    lines = tmp_path / "changed/000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b"save tokens", b"lose tokens", 1))
    assert "000000.jsonl line 2" in page.again().between("The ledger changed fails verification", "What was")
    assert ("a", {"href": "?experiment=changed/pilot"}) not in page.tags
    assert "What was learnt 1 SUPPORTED What is open" in page.text
    own_view = Drawn(monkeypatch, tmp_path, "changed/pilot")
    assert "000000.jsonl line 2" in own_view.text
    assert "SUPPORTED" not in own_view.text


def test_both_ways_to_start_the_page_have_the_same_private_settings():
    def flat(table, prefix=""):
        for key, value in table.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    assert dict(flat(tomllib.loads((ROOT / ".streamlit/config.toml").read_text()))) == STREAMLIT
    assert (STREAMLIT["server.address"], STREAMLIT["browser.gatherUsageStats"]) == ("127.0.0.1", False)
