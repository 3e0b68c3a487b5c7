import re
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


def featured(page):
    return page.between("Featured experiment", "The arms, side by side")


@pytest.mark.slow
def test_the_front_page_in_order_with_the_ledgers_figures(pilots, library, monkeypatch):
    page = Drawn(monkeypatch, pilots, featured="reference/pilot-010")
    pilot, sceptic = library.find("pilot-010"), library.find("pilot-011")
    arms = pilot.arms.values()
    in_order = [
        "Science Engine · experiments ledger",
        "Does splitting the reading across agents save tokens?",
        pilot.plan.question,
        f"{pilot.label} {pilot.reason}",
        "Model simulated/model",
        "S may trail G by under 15 points",
        pilot.audits[0].signer.split("+")[1],
        "not timestamped",
        "Rehearsals none",
        "G is held to one slot",
        f"{sceptic.label} reference/pilot-011 found that S took",
        f"{float(sceptic.ratio('S', 'G-whole')):.2f} times the processed tokens of G-whole",
        f"S starts at {pilot.arms['S'].totals.loading_tokens:,}",
        f"S goes under G at question {pilot.crossing('S', 'G')}, and stays",
        "Processed tokens " + " ".join(f"{arm.totals.processed_tokens:,}" for arm in arms),
        "Right, on two files " + " ".join(f"{arm.two_file.correct} of 10" for arm in arms),
        "Tokens held in cache " + " ".join(f"{arm.held_tokens:,}" for arm in arms),
        "Every experiment so far",
        "This is an estimate, not a run",
        "science-engine run estimate-1.toml",
        "How to read the labels",
        library.ledgers[0].verification.owner,
        " ".join(library.ledgers[0].verification.checkpoint.split()),
    ]
    rest = page.text
    for words in in_order:
        assert words in rest
        rest = rest.partition(words)[2]

    page.app.selectbox[0].select("reference/pilot-011")
    assert sceptic.reason in featured(page.again())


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
    arms = estimate(calibration, [calibration.usual_file(300)] * 24, 5).arms.values()
    shown = page.again().between("Estimated, not measured", "How to read")
    assert "Processed tokens " + " ".join(f"{arm.processed_tokens:,}" for arm in arms) in shown
    for words in (
        "Price",
        "never pay off",
        "do not fit the window",
        "unlike what the estimator was calibrated on",
    ):
        assert words in shown


def test_with_no_ledger_it_says_how_to_make_one_and_estimates_nothing(tmp_path, monkeypatch):
    page = Drawn(monkeypatch, tmp_path / "absent")
    assert "science-engine demo" in page.between("There is no ledger", "What would it cost")
    assert "There is nothing to estimate from" in page.text
    assert not page.app.number_input


@pytest.mark.slow
def test_the_shipped_ledger_is_shown_only_alone_but_always_calibrates(shipped, tmp_path, monkeypatch):
    page = Drawn(monkeypatch, tmp_path / "events")
    assert "There is no ledger" in page.text
    assert "Open reference/pilot-011" in featured(page)

    Ledger(tmp_path / "events/lab", headline="Do short prompts pay?").close()
    finished_experiment(tmp_path / "events/lab", questions=sums(ENOUGH), prompts={"base": 40, "lean": 100})
    assert "Do short prompts pay?" in page.again().text
    assert "NOT SUPPORTED" in featured(page)
    assert "No isolation check" in featured(page)
    assert "In tokens, lean never goes under base" in featured(page)
    assert "The costs are those of reference/pilot-010" in page.text
    assert "pilot" not in page.between("Every experiment so far", "What would it cost")

    monkeypatch.setenv("SCIENCE_ENGINE_FEATURED", "pilot-010")
    monkeypatch.setenv("SCIENCE_ENGINE_HEADLINE", "A setting wins")
    assert "Open reference/pilot-010" in featured(page.again())
    assert "A setting wins" in page.text


@pytest.mark.slow
def test_each_shipped_pilot_says_what_the_others_found(shipped, tmp_path, monkeypatch):
    def cited(folder, name):
        return {"experiment": name, "ledger": folder.name, "hash": read_experiment(name, folder).hash}

    later = shipped.with_name("reference-2")
    forge(later, name="pilot-012", questions=4, extends=[cited(shipped, "pilot-011")])
    forge(later, name="pilot-013", questions=4, extends=["pilot-012"])
    forge(shipped.with_name("mine"), name="not-shipped", questions=4, extends=[cited(later, "pilot-013")])

    page = Drawn(monkeypatch, tmp_path / "events")
    assert "Open reference-2/pilot-013" in featured(page) and "not-shipped" not in page.text
    assert re.findall(r"(\S+) found that", featured(page)) == ["reference-2/pilot-012", "reference/pilot-011"]
    page.app.selectbox[0].select("reference/pilot-011")
    assert re.findall(r"/(\S+) found that", featured(page.again())) == ["pilot-013", "pilot-012"]
    assert read_experiment("reference-2/pilot-012", tmp_path).ledger == "reference-2"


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
        assert "The ledger records SUPPORTED. This page’s own audit makes it NOT EVALUABLE." in page.text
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
    assert "000000.jsonl line 2" in page.again().between("The ledger changed fails verification", "Featured")
    assert ("a", {"href": "?experiment=changed/pilot"}) not in page.tags
    assert "SUPPORTED Every check" in featured(page)
    own_view = Drawn(monkeypatch, tmp_path, "changed/pilot")
    assert "000000.jsonl line 2" in own_view.text
    assert "SUPPORTED" not in own_view.text


def test_both_ways_to_start_the_page_have_the_same_private_settings():
    def flat(table, prefix=""):
        for key, value in table.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    assert dict(flat(tomllib.loads((ROOT / ".streamlit/config.toml").read_text()))) == STREAMLIT
    assert (STREAMLIT["server.address"], STREAMLIT["browser.gatherUsageStats"]) == ("127.0.0.1", False)
