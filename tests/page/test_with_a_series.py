"""A series on the page."""

import zipfile
from io import BytesIO

import pytest

from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render.archive import bearing_on, zipped
from tests.page.browsing import served
from tests.page.drawn import Drawn
from tests.support.histories import History
from tests.support.ledgers import finished_experiment, sums


@pytest.fixture
def history(tmp_path):
    """Seven runs, of which the second fails, and the third has other questions."""
    made = History(tmp_path / "events")
    for number in range(7):
        made.run(wrong=20 * (number == 1), questions=sums(20 if number < 2 else 24))
    finished_experiment(made.events / "mine", questions=sums(4, 500))
    return made


def with_class(page, name):
    return [attributes for _, attributes in page.tags if name in attributes.get("class", "").split()]


@pytest.mark.slow
def test_the_front_page_counts_a_series_as_one_experiment(monkeypatch, history):
    page = Drawn(monkeypatch, history.events)
    assert "gate (a series) 7" in page.between("What it cost", "The latest result")
    listed = page.between("Every experiment so far", "What would it cost")
    assert "A series of 7 runs: 6 SUPPORTED, 1 NOT SUPPORTED." in listed
    assert [name for name in history.names if name in page.text] == history.names[-1:]
    assert len(with_class(page, "ledger")) == 2 and "in 7 ledgers, every signature checked" in page.text
    assert "Found: 1 of 8 experiments" in Drawn(monkeypatch, history.events, find=history.names[1]).text


@pytest.mark.slow
def test_a_link_to_a_series_opens_its_latest_run_and_follows_the_next(monkeypatch, history):
    page = Drawn(monkeypatch, history.events, "gate")
    assert f"{history.names[-1]}/{history.names[-1]}" in page.text
    assert page.text.count("The series gate: 7 runs") == 1 and "The other 2 runs" in page.text
    assert "Changed: the questions." in page.text
    assert len(with_class(page, "point")) == 7 * 2 * 3
    newer = history.run(stage="paused")
    assert f"{newer}/{newer}" in page.again().text and len(with_class(page, "point")) % (7 * 2 * 3) == 0


@pytest.mark.slow
def test_many_arms_get_a_panel_each(monkeypatch, tmp_path):
    history, arms = History(tmp_path / "events"), ["base", "lean", "c", "d"]
    for _ in range(2):
        history.run(arms=[{"name": arm} for arm in arms], prompts=dict.fromkeys(arms, 50))
    assert len(with_class(Drawn(monkeypatch, history.events, "gate"), "frame")) == 4 * 3


@pytest.mark.slow
def test_its_zip_holds_every_run(history):
    shown = ShownLedgers(history.events).refresh()
    archive = zipped(bearing_on(shown.find("gate"), shown.ledgers), "x")
    assert {name.split("/")[1] for name in zipfile.ZipFile(BytesIO(archive)).namelist()} == {*history.names}


@pytest.mark.real
def test_points_lie_at_their_figures_on_the_page_and_in_the_report(command, history, tab, tmp_path):
    file = tmp_path / "r.html"
    assert command("report", "gate", history.events, "--html", file).status == 0
    with served(history.events) as url:
        for address, width in ((f"{url}?experiment=gate", 360), (file.as_uri(), 360), (file.as_uri(), 1280)):
            tab.set_viewport_size({"width": width, "height": 800})
            tab.goto(address)
            scores = tab.locator(".trends .frame").first
            scores.wait_for()
            heights = scores.evaluate(
                """frame => [...frame.querySelectorAll(".arm-1 b")].map(dot => {
                    const [whole, at] = [frame, dot].map(each => each.getBoundingClientRect())
                    return (whole.bottom - (at.top + at.bottom) / 2) / whole.height
                })"""
            )
            assert heights == pytest.approx([1, 0, 1, 1, 1, 1, 1], abs=0.01)
            assert tab.evaluate("document.documentElement.scrollWidth") == width
