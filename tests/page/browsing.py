"""Fixtures for the tests in Chromium."""

import os
import shlex
import subprocess
import sys
from functools import partial

import pytest

from tests.page.drawn import ROOT
from tests.support import pages

SETTLED = """[...document.querySelectorAll("[data-testid=stExpander] > details")]
    .every(fold => !fold.style.height && !fold.getAnimations().length)"""


@pytest.fixture
def tab(browser):
    """Keeps all that it sends in `.sent`, and every address that it asks for in `.asked`."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.sent, page.asked = [], []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("request", lambda request: page.sent.append(request.post_data_buffer or b""))
        page.on("request", lambda request: page.sent.append(f"{request.url} {request.headers}".encode()))
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: page.sent.append(frame)))
        yield page


serving = partial(pages.serving, sys.executable, PYTHONPATH=str(ROOT))


@pytest.fixture(scope="module")
def site(pilots, tmp_path_factory):
    with serving("ledger_core", "page", pilots, "--port", cwd=tmp_path_factory.mktemp("elsewhere")) as url:
        yield url


def served(events, cwd=ROOT):
    return serving("ledger_core", "page", events, "--port", cwd=cwd)


def science_engine(command, *more, cwd):
    """Runs a command as the page words it, and returns what it printed."""
    name, *arguments = shlex.split(command)
    assert name == "science-engine"
    program = [sys.executable, "-c", "from runner.cli.app import main; main()", *arguments, *more]
    return subprocess.check_output(program, cwd=cwd, env={**os.environ, "PYTHONPATH": str(ROOT)}, text=True)


def download(tab, label):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=label).click()
    return started.value


def unfold(tab, *titles):
    """Waits until each has slid open, since a click on what is still moving can miss."""
    for title in titles:
        tab.get_by_test_id("stExpander").locator("summary", has_text=title).first.click()
        tab.wait_for_function(SETTLED)


def enter(tab, label, value):
    box = tab.get_by_label(label, exact=True)
    box.fill(str(value))
    box.press("Enter")


def choose(tab, label, option):
    """A redraw that is still under way can close the list, so it is opened again."""
    from playwright.sync_api import TimeoutError

    for tries_left in reversed(range(15)):
        try:
            tab.get_by_role("combobox", name=label).click()
            return tab.get_by_role("option", name=option, exact=True).click(timeout=5000)
        except TimeoutError:
            if not tries_left:
                raise
