"""Many experiments, their questions, and the checking of one, in Chromium."""

import zipfile

import pytest

from tests.page.browsing import choose, download, science_engine, served, serving, unfold
from tests.support.forgery import forge

pytestmark = pytest.mark.real

PHONE = {"width": 360, "height": 740}
BANNER = "getComputedStyle(document.querySelector('.stApp'), '::before').content"
SLOW_START = """
import pathlib, time
from ledger_core.page.app import main
from ledger_core.reading.ledgers import LedgerSet

def held_back(library, progress, refresh=LedgerSet.refresh):
    if not pathlib.Path("go").exists():
        with open("starts", "a") as starts:
            starts.write("start ")
        progress(25_000, 100_000)
        while not pathlib.Path("go").exists():
            time.sleep(0.1)
    return refresh(library, progress)

if LedgerSet.refresh.__name__ == "refresh":
    LedgerSet.refresh = held_back
main()
"""


@pytest.fixture(scope="module")
def lab_site(lab):
    with served(lab) as url:
        yield url


def test_one_of_forty_is_found_by_name_label_or_model_beside_its_original(lab_site, tab, expect):
    names, items = tab.locator(".experiments .name a"), tab.locator(".experiments li")
    tab.goto(lab_site)
    expect(names).to_have_count(26)
    tab.get_by_role("button", name="Page 2").first.click()
    expect(names).to_have_count(14)
    second_page = names.all_inner_texts()
    tab.reload()
    expect(names).to_have_text(second_page)

    tab.get_by_label("Find an experiment").fill("second")
    expect(names).to_have_text(["priced", "second-look"])
    expect(tab).to_have_url(f"{lab_site}/?find=second")
    expect(items.first).to_contain_text("Caution (attempts)")
    expect(items.locator(".label")).to_have_text(["SUPPORTED", "NOT SUPPORTED"])
    names.first.click()
    expect(tab.locator(".decision")).to_contain_text("Caution (prices)")
    tab.go_back()
    expect(names).to_have_text(["priced", "second-look"])

    tab.get_by_label("Find an experiment").fill("")
    expect(names).to_have_count(26)
    choose(tab, "Any model", "model-2")
    expect(names).to_have_count(9)
    choose(tab, "Any model", "test-model")
    choose(tab, "Any label", "UNINFORMATIVE")
    expect(names).to_have_text(["judged"])


def test_disagreements_tags_and_a_link_to_one_question(lab_site, tab, expect):
    numbers = tab.locator(".asked .number")
    tab.goto(f"{lab_site}/?experiment=north/priced&page=3")
    expect(numbers).to_have_text(["21", "22", "23", "24"])
    tab.get_by_text("Only where the arms disagree").click()
    expect(numbers).to_have_text(["3", "12", "14"])
    choose(tab, "Any tag", "even")
    expect(numbers).to_have_text(["12", "14"])
    numbers.last.click()
    tab.get_by_role("link", name="Link to question 14").click()
    expect(tab).to_have_url(f"{lab_site}/?experiment=north/priced&question=14&disagree=true&tag=even")
    expect(tab.locator(".asked.alone")).to_contain_text("sum-14")
    sides = tab.locator(".answers section")
    expect(sides.locator(".said")).to_have_text(["28", "no idea"])
    tab.set_viewport_size(PHONE)
    left, right = (side.bounding_box() for side in sides.all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    tab.go_back()
    expect(numbers).to_have_text(["12", "14"])


def test_a_rule_on_price_is_charted_and_worded_in_money(lab_site, tab, expect):
    tab.goto(f"{lab_site}/?experiment=north/priced")
    unfold(tab, "The method", "The questions")
    expect(tab.locator(".vega-embed")).to_contain_text("Price")
    expect(tab.locator(".vega-embed")).to_contain_text("lean stays under base")
    expect(tab.locator("tr.total td")).to_have_text(["0.0240", "0.00480"])
    expect(tab.locator(".checks tr", has_text="Crossing")).to_contain_text("Passed")
    expect(tab.locator(".caption")).to_contain_text("In price, lean goes under base at question 1")
    expect(tab.get_by_text("The owner disclosed these texts")).to_be_visible()
    expect(tab.get_by_text("texts are private")).to_have_count(0)


def test_the_steps_to_check_it_fit_a_phone_and_work_as_written(lab_site, tab, expect, tmp_path):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{lab_site}/?experiment=south/judged")
    unfold(tab, "The method", "The questions", "The five receipts", "How to check")
    commands = tab.locator(".steps pre")
    expect(commands).to_have_count(4)
    tab.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    cut_off = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText)"
    assert tab.eval_on_selector_all(".paper, pre", cut_off) == []
    install, unzip, verify, audit = commands.all_inner_texts()
    archive = download(tab, "Signed ledger")
    assert "pip install" in install and unzip == f"unzip {archive.suggested_filename}"
    zipfile.ZipFile(archive.path()).extractall(tmp_path)
    science_engine(verify, cwd=tmp_path)
    assert "UNINFORMATIVE" in science_engine(audit, cwd=tmp_path)


def test_a_long_first_load_shows_progress_and_no_label_and_is_done_once(tmp_path, tab, expect):
    forge(tmp_path / "events/lab")
    (tmp_path / "slow.py").write_text(SLOW_START)
    options = ("--server.address=127.0.0.1", "--browser.gatherUsageStats=false", "--server.port")
    with serving("streamlit", "run", "slow.py", *options, cwd=tmp_path) as url:
        other = tab.context.new_page()
        for visitor, query in ((tab, ""), (tab, "?experiment=lab/pilot"), (other, "")):
            visitor.goto(f"{url}/{query}")
            expect(visitor.get_by_text("25,000 of 100,000 events")).to_be_visible()
            expect(visitor.get_by_text("No result is shown until")).to_be_visible()
            expect(visitor.locator(".label")).to_have_count(0)
        (tmp_path / "go").touch()
        for visitor in (tab, other):
            expect(visitor.locator(".label").first).to_have_text("SUPPORTED")
            expect(visitor.locator(".checking")).to_have_count(0)
        assert (tmp_path / "starts").read_text() == "start "
        assert tab.evaluate(BANNER) == "none"
    tab.wait_for_function(f"({BANNER}).includes('may be out of date')")
