"""The estimator in Chromium: its shape, its paste, and the way from it to a run."""

import re
import shutil
import time

import pytest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from ledger_core import Prices, estimate
from ledger_core.reading.calibration import calibration_of
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.wording.figures import money
from tests.page.browsing import download, enter, science_engine, served
from tests.support.pilots import look_up
from tests.support.simulated_vllm import SimulatedVllm

pytestmark = pytest.mark.real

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
    expect(tab.get_by_text("Line 10: this row has no value")).to_be_visible()
    expect(tab.get_by_role("alert").filter(has_text="Nothing can be estimated")).to_be_visible()
    expect(estimated).to_have_count(0)
    expect(tab.get_by_role("button", name="The plan")).to_have_count(0)
    tab.get_by_label("Paste your files").fill(PASTE)
    expect(estimated).to_be_visible()


def test_with_prices_the_chart_and_the_verdict_are_in_money(site, library, tab, expect):
    calibration = calibration_of(library.find("pilot-010"))
    arms = estimate(calibration, [calibration.usual_file(40)] * 8, prices=Prices(1, 1, 1)).arms
    tab.goto(site)
    expect(tab.get_by_text("Against G (")).to_contain_text("pay off from question")
    tab.get_by_text("Add prices").click()
    for label in ("Input", "Cached input", "Output"):
        enter(tab, label, 1)
    expect(tab.get_by_text("Against G (")).to_contain_text(
        f"never pay off within 40 questions, at these prices: S costs {money(arms['S'].price)} and G "
    )
    chart = tab.locator(".vega-embed").last
    expect(chart).to_contain_text("Price")
    expect(chart).not_to_contain_text("stays under")


def test_the_plan_and_its_command_make_a_run_that_the_page_shows(pilots, tmp_path, tab, expect):
    def run_what_is_offered(name):
        plan = download(tab, "The plan")
        plan.save_as(tmp_path / plan.suggested_filename)
        command = tab.locator("pre.command", has_text="science-engine run").inner_text()
        with SimulatedVllm(answer=look_up, block_size=32) as vllm:
            science_engine(command, "--server", vllm.url, cwd=tmp_path)
        view = LedgerSet(tmp_path / "my events").refresh().find(f"mine/{name}")
        assert view.label != "NOT EVALUABLE"
        expect(tab.locator(".experiments li", has_text=name).locator(".status")).to_contain_text(view.label)
        return view

    shutil.copytree(pilots / "reference", tmp_path / "my events/reference")
    with served("my events", tmp_path) as url:
        tab.goto(f"{url}/?files=3&rows=70&questions=8&window=512")
        expect(tab.get_by_text("Its window is raised")).to_be_visible()
        view = run_what_is_offered("estimate-1")
        assert ([file.rows for file in view.data.files], view.questions) == ([70] * 3, 8)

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
