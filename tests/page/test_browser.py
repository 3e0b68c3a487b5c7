"""The page in Debian's Chromium, served by the commands that users run."""

import csv
import io
import json
import re
import zipfile

import httpx
import pytest

from ledger_core import Ledger, estimate, read_pasted, read_plan
from ledger_core.page.drawing import asset
from ledger_core.reading.calibration import calibration_of
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from ledger_core.render.report.checking import open_report
from tests.page.browsing import serving, unfold
from tests.page.drawn import ROOT
from tests.page.hostile import HOSTILE, hostile_ledger
from tests.support.ledgers import answer_with_one_call, small_plan, sums

pytestmark = pytest.mark.real

MARKER = "zqxjkmarker"


def test_from_the_front_page_down_to_a_reply(site, library, tab, expect):
    view = library.find("pilot-010")
    tab.goto(f"{site}/?featured=reference/pilot-010")
    tab.get_by_role("link", name="its receipts, and every call").click()
    expect(tab).to_have_url(f"{site}/?experiment=reference/pilot-010")
    unfold(tab, "The method", "The questions")
    chart = tab.locator(".vega-embed").first
    expect(chart).to_contain_text(f"from question {view.crossing('S', 'G')}")
    expect(chart.locator(".mark-line path")).to_have_count(3)
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=5)
    tooltip = tab.locator("#vg-tooltip-element")
    expect(tooltip).to_contain_text("Question")
    question = int(tooltip.locator("td.value").first.inner_text())
    assert tooltip.locator("td.value").all_inner_texts()[1:] == [
        f"{arm.curves['processed_tokens'][question]:,}" for arm in view.arms.values()
    ]
    expect(tab.get_by_text("Deploy")).to_have_count(0)

    first = tab.locator("details.asked", has_text=facts.question(view, 1)["text"])
    first.locator("summary").first.click()
    first.locator("details.call > summary").first.click()
    expect(first.locator("details.call[open] > pre").last).to_contain_text(
        facts.question(view, 1)["expected"].split()[0]
    )
    assert all(address.startswith((site, "data:", "blob:")) for address in tab.asked)


def test_the_downloads_hold_the_evidence(site, library, tab, tmp_path):
    def download(label):
        with tab.expect_download() as started:
            tab.get_by_role("button", name=label).click()
        return started.value.path()

    view = library.find("pilot-010")
    tab.goto(f"{site}/?experiment=pilot-010")
    with open_report(download("Report")) as report:
        assert (report.view.id, report.view.label) == (view.id, view.label)
        assert report.ledgers.experiments == [report.view]
    assert read_plan(download("Plan")) == view.plan
    assert json.loads(download("Receipts").read_text())["label"] == view.label
    for label, count in (("Calls", len(view.calls)), ("Answers", 120)):
        assert len(list(csv.DictReader(io.StringIO(download(label).read_text("utf-8-sig"))))) == count
    zipfile.ZipFile(download("Signed ledger")).extractall(tmp_path)
    assert LedgerSet(tmp_path / "pilot-010-ledgers").refresh().find("reference/pilot-010").label == view.label


@pytest.mark.parametrize("query", ["", "?experiment=reference/pilot-011"])
def test_nothing_spills_off_a_phone(site, tab, expect, query):
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(f"{site}/{query}")
    expect(tab.locator("section.ledger")).to_be_attached()
    unfold(tab, *["The method", "The questions", "The five receipts", "How to check"] * bool(query))
    spilt = (
        "papers => papers.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText)"
    )
    assert tab.eval_on_selector_all(".paper", spilt) == []


def test_pasted_text_never_leaves_the_browser(site, library, tab, expect):
    text = "\n\n".join(
        f"{MARKER} {file}\n" + "\n".join(f"{MARKER}é{file}x{row}; {MARKER}" for row in range(37))
        for file in range(3)
    )
    sizes = [file.size for file in read_pasted(text)]
    expected = estimate(calibration_of(library.find("pilot-010")), sizes)
    tab.goto(site)
    box = tab.get_by_label("Paste your files")
    box.press_sequentially(f"c r\n{MARKER}")
    expect(tab.get_by_text("Line 2: this row has no value")).to_be_visible()
    box.fill(text)
    expect(tab.get_by_text("3 files with 111 rows in all")).to_be_visible()
    expect(tab.locator(".estimate .processed")).to_have_text(
        [f"{arm.processed_tokens:,}" for arm in expected.arms.values()]
    )
    tab.get_by_text("Add prices").click()
    expect(tab.get_by_text("Give all three prices")).to_be_visible()
    expect(box).to_have_value(text)

    everything = b"".join(tab.sent)
    assert f"[37,{sizes[0].bytes}]".encode() in everything
    assert MARKER.encode() not in everything
    box.fill("")
    expect(tab.get_by_text("8 files with 320 rows in all")).to_be_visible()


def test_the_browsers_reader_passes_pythons_cases(tab):
    def read(text, most_bytes=10_000, most_files=10):
        return tab.evaluate(
            """async ([source, text, limits]) => {
                const reader = await import("data:text/javascript," + encodeURIComponent(source));
                try {
                    const files = reader.readPasted(text, limits);
                    return { files, sizes: files.map(reader.sizeOf) };
                } catch (error) { return error.message; }
            }""",
            [asset("paste.js"), text, {"mostBytes": most_bytes, "mostFiles": most_files}],
        )

    for case in json.loads((ROOT / "tests/estimator/pasted_cases.json").read_text()):
        if "files" in case:
            sizes = [[file.size.rows, file.size.bytes] for file in read_pasted(case["text"])]
            assert read(case["text"]) == {"files": case["files"], "sizes": sizes}, case["case"]
        else:
            assert re.match(f"Line {case['line']}: .*{case['says']}", read(case["text"])), case["case"]
    assert "over the limit" in read("f\né, 1", most_bytes=6)
    assert "holds 2 files" in read("f\na, 1\n\ng\nb, 2", most_files=1)


def test_hostile_text_loads_no_image_and_makes_no_link(tmp_path, tab, expect):
    def assert_only_text():
        assert tab.locator("[data-testid=stMain] img, [role=listbox] img").count() == 0
        assert all(
            link.startswith(("?", "#stMain"))
            for link in tab.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        )
        assert not [address for address in tab.asked if "trap" in address.partition("?")[0]]
        assert tab.evaluate("window.trapped") is None

    hostile_ledger(tmp_path)
    with serving("ledger_core", "page", tmp_path, "--port", cwd=tmp_path) as url:
        tab.goto(f"{url}/?page=1")
        expect(tab.locator("h1")).to_have_text(f"headline {HOSTILE}")
        tab.get_by_role("combobox", name="Any ledger").click()
        expect(tab.get_by_role("option", name="trap-folder.png>")).to_be_visible()
        assert_only_text()
        tab.keyboard.press("Escape")

        tab.get_by_role("link", name="its receipts, and every call").click()
        expect(tab.get_by_role("button", name="Signed ledger")).to_be_visible()
        unfold(tab, "The questions")
        tab.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        expect(tab.locator("details.call > pre").last).to_contain_text(f"reply {HOSTILE}")
        assert_only_text()

        tab.goto(str(httpx.URL(url, params={"experiment": HOSTILE})))
        expect(tab.get_by_role("alert")).to_contain_text(HOSTILE)
        assert_only_text()


def test_a_run_grows_on_screen_and_what_is_open_stays_open(tmp_path, tab, expect):
    command = ("streamlit", "run", "streamlit_app.py", "--server.port")
    with (
        Ledger(tmp_path / "lab") as ledger,
        serving(*command, cwd=ROOT, SCIENCE_ENGINE_EVENTS=str(tmp_path)) as url,
    ):
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        tab.goto(f"{url}/?experiment=lab/trial")
        finding = tab.locator(".decision")
        expect(finding).to_contain_text("Frozen, and not yet run")
        unfold(tab, "The method", "The questions", "The five receipts", "How to check")
        with experiment.run() as run:
            for number in range(1, 5):
                answer_with_one_call(run, "base", number, prompt=100)
                answer_with_one_call(run, "lean", number, prompt=40)
                expect(finding).to_contain_text(f"{2 * number} of 8 answers")
                expect(tab.locator("tr.total td")).to_have_text([f"{105 * number}", f"{45 * number}"])
                if number == 1:
                    for summary in ("What is 1 + 1?", "base is asked", "The plan", "Checkpoint, over"):
                        tab.locator("summary", has_text=summary).first.click()
                    tab.locator("summary", has_text="What is 4 + 4?").click()
        expect(finding).to_contain_text("no label until")
        expect(finding.locator(".claim .label")).not_to_have_text("running")
        verdict = experiment.conclude()
        expect(finding.locator(".claim .label")).to_have_text(verdict.label)
        opened = [
            *("The method", "The questions", "1 + 1", "base is asked", "4 + 4"),
            *("The five receipts", "The plan", "What it could not check", "How to check", "Checkpoint, over"),
        ]
        expect(tab.locator("details[open] > summary")).to_have_text(
            [re.compile(re.escape(w)) for w in opened]
        )
