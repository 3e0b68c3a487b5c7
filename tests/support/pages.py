"""Serves the page with the commands that users run, and opens Chromium."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest


@contextmanager
def serving(python, *command, cwd, **settings):
    """`command` ends with the option that takes the port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {**os.environ, "STREAMLIT_SERVER_HEADLESS": "true", **settings}
    with subprocess.Popen([python, "-m", *map(str, command), str(port)], cwd=cwd, env=environment) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not _answers(url):
                assert server.poll() is None and time.monotonic() < deadline, "the page did not start"
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def _answers(url):
    try:
        return httpx.get(f"{url}/_stcore/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The same engine. The whole browser would also draw a window of its own for each test.
    chromium = shutil.which("chromium-headless-shell")
    assert chromium, "chromium-headless-shell is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
