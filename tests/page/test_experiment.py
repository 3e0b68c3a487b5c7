import pytest

from ledger_core import Arm, Ledger
from ledger_core.render import facts
from ledger_core.render.chart import MOST_POINTS, datasets
from tests.page.drawn import Drawn
from tests.page.hostile import HOSTILE, NAME, hostile_ledger
from tests.support.forgery import MARKER, forge


@pytest.mark.slow
def test_the_view_opens_into_its_evidence(pilots, library, monkeypatch):
    page = Drawn(monkeypatch, pilots, "reference/pilot-010")
    view = library.find("pilot-010")
    receipts = page.between("Preregistration", "Downloads")
    for words in ("Preregistration", "Freeze", "Journal", "Analysis", "Audit", *view.report.not_checked):
        assert words in receipts
    assert view.freeze.frozen.plan_sha256 in receipts
    assert f"{len(view.calls)} calls" in receipts
    assert "passes at 0.5 or less, fails above 0.9 Passed" in page.text
    assert f"at most 0.45 {float(view.ratio('S', 'G')):.3f}".rstrip("0") in page.text
    ends = view.checks[1][1].interval
    assert f"between −{-100 * float(ends.lower):.1f} and +{100 * float(ends.upper):.1f} points" in page.text

    last = facts.question(view, 40)["text"]
    assert last not in page.text
    page = Drawn(monkeypatch, pilots, "reference/pilot-010", page="4")
    assert last in page.text
    for call in (call for call in view.calls if call.question == 40):
        assert view.text(call.seq, "request") in page.exact
        assert view.text(call.end_seq, "reply") in page.exact


@pytest.mark.slow
def test_a_run_under_rule_2_shows_the_table_that_its_interval_came_from(tmp_path, monkeypatch):
    wrong = {("S", 1), ("S", 2), ("G", 3), ("S", 4), ("G", 4)}
    forge(tmp_path / "lab", wrong=wrong, questions=12, rule_version=2)
    assert "S right 8 1 S wrong 2 1" in Drawn(monkeypatch, tmp_path, "lab/pilot").text


@pytest.mark.slow
def test_private_texts_are_nowhere_until_they_are_disclosed(tmp_path, monkeypatch):
    forge(tmp_path / "lab", publish_texts=False)
    front, own = Drawn(monkeypatch, tmp_path), Drawn(monkeypatch, tmp_path, "lab/pilot")
    for page in (front, own):
        assert "S passed every check" in page.text
        assert ("span", {"class": "label supported"}) in page.tags
        assert MARKER not in page.exact + str(page.tags)
    assert "could not regrade" in own.text
    assert "texts are private" in own.text
    with Ledger(tmp_path / "lab") as ledger:
        ledger.experiment("pilot").disclose()
    assert f"What is {MARKER}" in own.again().text
    assert "texts are private" not in own.text


@pytest.mark.slow
def test_hostile_text_stays_text(tmp_path, monkeypatch):
    hostile_ledger(tmp_path)
    front, own, lost = (Drawn(monkeypatch, tmp_path, name) for name in (None, NAME, HOSTILE))
    for page, places in (
        (front, ("headline", "question", "m", "caveat", "withdrawal")),
        (own, ("question", "arm", "background", "prediction", "note", "frozen", "asked", "reply")),
        (lost, ("no experiment",)),
    ):
        for place in places:
            assert f"{place} {HOSTILE}" in page.text
        assert not page.app.markdown
        for tag, attrs in page.tags:
            assert tag not in ("img", "script")
            assert attrs.get("href", "?").startswith("?")
    assert "2\n\n    indented\u2028\u0085 \\u202e\\x1b reply" in own.exact


def test_a_long_curve_is_thinned_and_keeps_its_ends_and_crossing():
    arms = [Arm(name=name, cache="everything") for name in ("a.b", "c")]
    curves = {"a.b": range(12_345, 52_345), "c": range(0, 60_002, 2)}
    table = datasets(arms, curves, 40_000, ("a.b", "c", 12_346))["lines"].set_index("question")
    assert len(table) <= MOST_POINTS + 4
    assert table.loc[[0, 12_346, 39_999], "arm0"].tolist() == [12_345, 24_691, 52_344]
    assert table.loc[30_000, "arm1"] == 60_000
