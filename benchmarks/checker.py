"""What a check costs in a browser, against the command."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import Row, interleaved, python, timed

ROUNDS = 5
EVENTS = Path(__file__).parents[1] / "events"
_PATIENCE_MS = 600_000


def rows(scratch: Path) -> Iterator[Row]:
    if not (chromium := shutil.which("chromium")):
        raise SystemExit("this benchmark needs chromium on the PATH")
    page, report = scratch / "check.html", scratch / "pilot-012.html"
    python("-m", "ledger_core", "checker", page)
    python("-m", "ledger_core", "report", "pilot-012", EVENTS, "--html", report)
    there, here = interleaved(
        ROUNDS,
        partial(_in_a_new_browser, chromium, page, report),
        lambda: python("-m", "ledger_core", "audit", "pilot-012", report)[0],
    )
    yield Row(
        "Pilot 012's report in Chromium, from opening the checker", there, "its audit, whole process", here, 5
    )


def _in_a_new_browser(chromium: str, page: Path, report: Path) -> float:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.set_default_timeout(_PATIENCE_MS)

        def check() -> None:
            tab.goto(page.as_uri())
            tab.wait_for_selector("body[data-state=ready]")
            tab.set_input_files("#file", report)
            tab.wait_for_selector(".verdict[data-status='0']")

        return timed(check)
