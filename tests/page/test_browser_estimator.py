"""The estimator in Chromium: its shape, its paste, and the way from it to a run."""

import re
import shutil
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from ledger_core import Prices, estimate, read_experiment, read_plan
from ledger_core.reading.calibration import calibration_of
from ledger_core.wording.figures import three_figures
from tests.page.browsing import choose, download, enter, science_engine, served
from tests.support.pilots import look_up
from tests.support.simulated_vllm import SimulatedVllm

pytestmark = pytest.mark.real

VERBS = ("submit", "work")
PASTE = (
    "fruit\nItem\tPrice\nred apple\t120\nripe pear\t75\n\ntools\nItem\tPrice\nclaw hammer\t310\nfine saw\t95"
)


def test_the_choice_the_shape_and_the_paste_outlive_a_reload_and_back(site, tab, expect):
    def assert_kept(shape):
        expect(tab.get_by_role("link", name="Open reference/pilot-010")).to_be_visible()
        expect(tab.get_by_text(f"{shape} in all; 77 questions")).to_be_visible()

    def leave_and_return():
        tab.get_by_role("link", name="its receipts, and every call").click()
        expect(tab.get_by_role("button", name="Signed ledger")).to_be_visible()
        tab.go_back()

    tab.goto(f"{site}/?featured=reference/pilot-010")
    for label, value in {"Files": 25, "Rows in a file": 250, "Questions": 77}.items():
        enter(tab, label, value)
    for step in (lambda: None, tab.reload, leave_and_return):
        step()
        assert_kept("25 files with 6,250 rows")
    tab.get_by_label("Paste your files").fill(PASTE)
    for step in (lambda: None, leave_and_return, tab.reload):
        step()
        assert_kept("2 files with 4 rows")
        expect(tab.get_by_label("Paste your files")).to_have_value(PASTE)
    assert b"hammer" not in b"".join(tab.sent)


def test_a_mistake_in_the_paste_is_shown_and_no_estimate(site, tab, expect):
    tab.goto(f"{site}/?files=0&rows=many&page=99&featured=nothing")
    estimated = tab.get_by_text("Estimated, not measured")
    expect(estimated).to_be_visible()
    tab.get_by_label("Paste your files").fill(f"{PASTE}\nloose nail")
    expect(tab.get_by_text("Line 10: this row has no value")).to_contain_text("The line reads “loose nail”")
    expect(tab.get_by_role("alert").filter(has_text="Nothing can be estimated")).to_be_visible()
    expect(estimated).to_have_count(0)
    expect(tab.get_by_role("button", name="The plan")).to_have_count(0)
    tab.get_by_label("Paste your files").fill(f"{PASTE}\nripe pear\t3")
    expect(tab.get_by_text("Line 10: the name “ripe pear” is in “tools” and also in “fruit”")).to_be_visible()
    expect(estimated).to_have_count(0)
    tab.get_by_label("Paste your files").fill(f"{PASTE}\n\n<b>trees</b>\noak, tall")
    expect(estimated).to_be_visible()
    header = "a header, with names under “Item” and values under “Price”"
    expect(tab.get_by_label("How each file was read").get_by_role("listitem")).to_have_text(
        [
            f"“fruit”: 2 rows; {header}; the first is “red apple” = “120”",
            f"“tools”: 2 rows; {header}; the first is “claw hammer” = “310”",
            "“<b>trees</b>”: 1 row; no header; the first is “oak” = “tall”",
        ]
    )


def test_an_address_gives_the_figures_of_the_screen_that_made_it(site, tab, expect):
    tab.goto(site)
    for calibration in ("reference/pilot-011", "reference/pilot-010"):
        choose(tab, "Take the costs from", calibration)
        expect(tab.get_by_text(f"The costs are those of {calibration}")).to_be_visible()
        before = tab.locator(".paper", has_text="Estimated, not measured").text_content()
        tab.reload()
        assert tab.locator(".paper", has_text="Estimated, not measured").text_content() == before


def test_the_plan_holds_what_was_typed_just_before_the_click(site, tab, expect):
    def offered():
        return tomllib.loads(download(tab, "The plan").path().read_text())

    tab.goto(site)
    assert offered()["corpus"]["questions"] == 40
    tab.get_by_label("Questions", exact=True).fill("3000")
    assert offered()["corpus"]["questions"] == 3000
    tab.get_by_label("Paste your files").fill(PASTE)
    assert offered()["data"]["files"] == "my-files.txt"


def test_old_figures_dim_until_the_new_ones_come(site, tab, expect):
    tab.goto(f"{site}/?files=1000")
    figures = tab.get_by_test_id("stElementContainer").filter(has_text="Estimated, not measured")
    expect(figures).to_have_css("opacity", "1")
    enter(tab, "Questions", 40_000)
    expect(figures).to_have_css("opacity", "0.3")
    expect(figures).to_contain_text("40,000 questions")
    expect(figures).to_have_css("opacity", "1")


@pytest.mark.parametrize("shape", ["", "&files=1000&rows=500000&questions=9000"])
def test_a_phone_shows_every_digit(site, tab, expect, shape):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(f"{site}/?prices=true&input=3&cached_input=0.3&output=15{shape}")
    expect(tab.locator(".estimate tbody td")).to_have_count(20)
    cut = "cells => cells.filter(c => c.scrollWidth > c.clientWidth || c.getBoundingClientRect().right > 371)"
    assert tab.eval_on_selector_all(".estimate td", cut) == []


def test_with_prices_the_chart_and_the_verdict_are_in_money(site, library, tab, expect):
    calibration = calibration_of(library.find("pilot-010"))
    arms = estimate(calibration, [calibration.usual_file(40)] * 8, prices=Prices(1, 1, 1)).arms
    tab.goto(site)
    expect(tab.get_by_text("Against G (")).to_contain_text("pay off from question")
    tab.get_by_text("Add prices").click()
    for label in ("Input", "Cached input", "Output"):
        enter(tab, label, 1)
    expect(tab.get_by_text("Against G (")).to_contain_text(
        f"never pay off within 40 questions, at these prices: S costs {three_figures(arms['S'].price)} and G "
    )
    chart = tab.locator(".vega-embed").last
    expect(chart).to_contain_text("Price")
    expect(chart).not_to_contain_text("stays under")


def test_the_plan_is_queued_run_by_a_worker_and_seen_live(pilots, tmp_path, tab, expect):
    def run_what_is_offered(name):
        plan = download(tab, "The plan")
        plan.save_as(file := tmp_path / plan.suggested_filename)
        submit, work = (tab.locator("pre.command", has_text=f"engine {verb}").inner_text() for verb in VERBS)
        assert f"Queued {name} in my events/mine" in science_engine(submit, cwd=tmp_path)
        row, was_seen = tab.locator(".experiments li", has_text=name), threading.Event()
        expect(tab.locator(".queue")).to_contain_text(name)
        with SimulatedVllm(answer=look_up, block_size=32) as vllm, ThreadPoolExecutor() as pool:
            vllm.before_call(25, lambda: was_seen.wait(100))
            worker = pool.submit(science_engine, work, "--server", vllm.url, "--once", cwd=tmp_path)
            expect(row).to_contain_text("answers so far")
            was_seen.set()
            worker.result()
        view = read_experiment(f"mine/{name}", tmp_path / "my events", private=True)
        assert view.label != "NOT EVALUABLE" and view.plan.model_dump() == read_plan(file).model_dump()
        assert [(check.baseline, check.measure) for check in view.plan.rule.cost] == [
            ("G-whole", "price"),
            ("G-rows", "price"),
        ]
        assert view.plan.prices[0].rates[:2] == ("3", "0.3")
        expect(row).to_contain_text(view.label)
        return view

    shutil.copytree(pilots / "reference", tmp_path / "my events/reference")
    with served("my events", tmp_path) as url:
        prices = "prices=true&input=3&cached_input=0.3&output=15"
        tab.goto(f"{url}/?files=3&rows=70&questions=8&window=512&{prices}")
        expect(tab.get_by_text("Its window is raised")).to_be_visible()
        view = run_what_is_offered("estimate-1")
        assert ([file.rows for file in view.data.files], len(view.data.questions)) == ([70] * 3, 8)

        tab.get_by_label("Paste your files").fill(PASTE)
        expect(tab.get_by_text("with your pasted text beside it as my-files.txt")).to_be_visible()
        (tmp_path / "my-files.txt").write_text(PASTE)
        view = run_what_is_offered("estimate-2")
        assert ([file.rows for file in view.data.files], view.plan.publish_texts) == ([2, 2], False)


def test_the_connection_outlives_changes_that_cross_on_a_slow_link(site, tab, expect):
    """With the cache of messages on, the end of one run evicts the chart that the next refers to."""
    held, link = [], {"is_slow": False}

    def connect(browser_side):
        link["browser"], server = browser_side, browser_side.connect_to_server()
        server.on_message(lambda sent: held.append(sent) if link["is_slow"] else browser_side.send(sent))

    def wait_until_held(words):
        deadline = time.monotonic() + 60
        while not any(words in sent for sent in held):
            assert time.monotonic() < deadline
            tab.wait_for_timeout(100)

    tab.route_web_socket(re.compile("stream"), connect)
    tab.goto(f"{site}/?questions=300")
    expect(tab.get_by_text("300 questions, 75 of them")).to_be_visible()
    link["is_slow"] = True
    for questions in (301, 302, 303, 304, 300):
        enter(tab, "Questions", questions)
        wait_until_held(b"%d questions," % questions)
    # Whether a reference misses depends on when the page looks for new events, so there must be none.
    references = [message for message in map(ForwardMsg.FromString, held) if message.ref_hash]
    while held:
        link["browser"].send(held.pop(0))
        tab.wait_for_timeout(20)
    link["is_slow"] = False
    assert (tab.get_by_text("Cached ForwardMsg MISS").count(), references) == (0, [])
    tab.get_by_role("slider").press("ArrowRight")
    expect(tab.get_by_text("300 questions, 78 of them")).to_be_visible()
