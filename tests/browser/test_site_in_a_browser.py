"""A site in use: from a disk with the network off, and under a sub-path of a plain file server."""

import threading
import tomllib
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlencode

import pytest

from ledger_core import read_plan
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.choices import Search
from ledger_core.wording.figures import three_figures
from tests.support.histories import History

pytestmark = pytest.mark.real

PASTE = (
    "fruit\nItem\tPrice\nred apple\t120\nripe pear\t75\n\noutils\nmarteau à griffe; 3,10\nscie; 95\nvis; 2"
)
BOXES = {"questions": 77, "two_files": 40, "window": 1500, "input": 3, "cached_input": 0.3, "output": 15}
OPTIONS = ["--questions", 77, "--two-file-share", 0.4, "--window", 1500, "--prices", 3, 0.3, 15]
MATCHED = ".experiments li:not(.no-match):visible .name a"


@pytest.fixture(scope="module")
def site(science_engine, lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host") / "my team/results"
    science_engine("site", folder, lab)
    return folder


@pytest.fixture(scope="module")
def url(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/my%20team/results/"
        server.shutdown()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        yield page
        assert errors == []


def test_a_paste_gets_the_commands_figures_and_nothing_is_sent(either, site, lab, command, tmp_path):
    (file := tmp_path / "my-files.txt").write_text(PASTE)
    either.asked.clear()
    either.go((site / "index.html").as_uri())
    assert (
        "8 files with 320 rows" in either.text("#estimate") and either.value("typeof python") == "undefined"
    )
    for name, value in {"pasted": PASTE, **BOXES}.items():
        either.type(f"[name={name}]", str(value))
    either.wait('!document.getElementById("estimate").inert')
    told = command("estimate", file, lab, *OPTIONS, "--json").json()
    figures = [
        [
            name,
            *(f"{arm[f'{kind}_tokens']:,}" for kind in ("processed", "loading", "held")),
            three_figures(arm["price"]),
        ]
        for name, arm in told["arms"].items()
    ]
    cells = "row => [...row.cells].map(cell => cell.innerText)"
    assert either.value(f'[...document.querySelectorAll(".estimate tbody tr")].map({cells})') == figures
    verdicts = [
        line
        for line in command("estimate", file, lab, *OPTIONS).out.split("\n")
        if line.startswith("Against")
    ]
    assert len(verdicts) == 3 and all(line in either.text("#estimate") for line in verdicts)
    plan = unquote(either.value('document.querySelector("#estimate [download]").href').partition(",")[2])
    (tmp_path / "plan.toml").write_text(plan)
    assert (
        tomllib.loads(plan)["data"]["questions"] == 77
        and read_plan(tmp_path / "plan.toml").name == "estimate-1"
    )

    either.type("[name=pasted]", f"{PASTE}\nloose nail")
    either.wait('!document.getElementById("estimate").inert')
    assert either.text("#estimate").startswith(
        "Nothing can be estimated. the pasted text, line 10: this row has no value"
    )
    asked = {
        each.removeprefix(f"{site.as_uri()}/")
        for each in either.asked
        if not each.startswith(("blob:", "data:"))
    }
    assert asked <= {"index.html", "site.css", "site.js", "python.js"} and not either.value("location.search")


def test_the_search_finds_what_the_pages_does(page, url, lab):
    every, now = LedgerSet(lab).refresh().experiments, datetime.now(UTC)
    searches = [
        *map(
            Search,
            ["supported", "not supported", "NOT_S", "not s", " CAREFUL  south", "paused", "idea-1", "zz"],
        ),
        Search(label="SUPPORTED", model="small-model"),
        Search("idea", "no label yet", model="model-1"),
        Search(stage="open", ledger="west"),
        Search(ledger="gone"),
    ]
    for search in searches:
        page.goto(f"{url}?{urlencode({name: value for name, value in search._asdict().items() if value})}")
        links = page.locator(MATCHED).evaluate_all("all => all.map(each => each.getAttribute('href'))")
        expected = search.among(every, now)
        assert {
            link.removeprefix("experiments/").removesuffix("/index.html") for link in links
        } == expected, search
        assert f"Found: {len(expected)} of 40 experiments" in page.locator("[data-list]").inner_text()


def test_a_reader_goes_from_the_front_page_to_a_call_and_checks_the_ledgers(page, url, expect, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(url)
    expect(page.locator(MATCHED)).to_have_count(26)  # An original and its repeat count as one.
    page.get_by_role("button", name="Next").click()
    page.reload()
    expect(page.locator(MATCHED)).to_have_count(14)
    page.get_by_label("Find an experiment").fill("priced")
    expect(page).to_have_url(f"{url}?find=priced")
    expect(page.locator(".experiments li.repeat:visible")).to_contain_text("Not a match")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator(MATCHED).click()
    page.get_by_text("The questions, and where").click()
    page.get_by_label("Only where the arms disagree").check()
    expect(page.locator(".items .number:visible")).to_have_text(["3", "12", "14"])
    page.get_by_label("Any tag").select_option("even")
    page.locator(".items a:visible").first.click()
    expect(page.locator("#question-12 .answers")).to_contain_text("no idea", use_inner_text=True)
    page.go_back()
    expect(page.locator(".items .number:visible")).to_have_text(["12", "14"])
    with page.expect_download() as started:
        page.get_by_role("link", name="Signed ledgers (ZIP)").click()
    started.value.save_as(archive := tmp_path / started.value.suggested_filename)
    page.get_by_role("link", name="Check a claim").click()
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    page.set_input_files("#file", archive)
    expect(page.locator("#result h2").first).to_have_text("The record holds")
    expect(page.locator("#result details[open] > summary")).to_have_text("north/priced SUPPORTED")


def test_a_series_is_one_row_until_its_runs_are_searched_for(page, science_engine, tmp_path, expect):
    history = History(tmp_path / "events")
    first, second = history.run(wrong=20), history.run(stage="withdrawn")
    science_engine("site", tmp_path / "www", history.events)
    page.goto((tmp_path / "www/index.html").as_uri())
    expect(page.locator(MATCHED)).to_have_count(1)
    assert second in page.locator(MATCHED).get_attribute("href")
    page.get_by_label("Find an experiment").fill(first)
    page.locator(MATCHED).click()
    expect(page.locator(".claim .label")).to_have_text("NOT SUPPORTED")
