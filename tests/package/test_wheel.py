"""The built wheel, in a clean environment outside the checkout."""

import filecmp
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser.conftest import KEPT, checker, fetched, science_engine  # noqa: F401
from tests.guides.pages import not_printed, steps
from tests.page.browsing import unfold
from tests.support.pages import serving

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    place = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", place / "dist", ROOT], check=True)
    (wheel,) = (place / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
    python = place / "venv" / "bin" / "python"
    install = ["install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([python, "-m", "pip", *install, f"{wheel}[embedded]"], check=True)
    yield python
    shutil.rmtree(place)


@pytest.fixture
def run(python, tmp_path, monkeypatch):
    monkeypatch.delitem(os.environ, "PYTHONPATH", raising=False)

    def run(*words):
        done = subprocess.run([python, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_estimator_has_its_calibration_and_the_package_its_types(run, tmp_path):
    (tmp_path / "files.txt").write_text("fruit\nred apple, 120\n\ntools\nclaw hammer, 310\n")
    estimate = json.loads(run("-m", "ledger_core", "estimate", "files.txt", "--json"))
    assert estimate["calibration"] == "reference/pilot-010"
    installed = Path(run("-c", "import ledger_core; print(ledger_core.__file__)").strip()).parent
    assert (installed / "py.typed").is_file() and ROOT not in installed.parents


def test_it_writes_the_checker_that_the_checkout_does(run, own_home, checker, tmp_path):  # noqa: F811
    shutil.copytree(KEPT / "browser", own_home / "cache/browser")
    run("-m", "ledger_core", "checker", "check.html")
    assert filecmp.cmp(tmp_path / "check.html", checker, shallow=False)


def test_the_tutorial_leads_from_init_to_a_checked_report(run, python, tmp_path, browser, expect):
    questions, is_whole = tmp_path / "questions.csv", True
    for block in steps((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if block.text.startswith("science-engine run"):  # All of them would take minutes.
            questions.write_text("".join(questions.read_text().splitlines(keepends=True)[:9]))
            is_whole = False
        commands = map(shlex.split, block.text.splitlines())
        printed = "".join(run(python.with_name(name), *words) for name, *words in commands)
        assert not (is_whole and not_printed(block.shown, printed))
    assert "terse: CONSISTENT" in printed
    (shown,) = json.loads(run("-m", "ledger_core", "list", "terse.html", "--json"))
    assert shown["stage"] == "audited" and shown["label"] != "NOT EVALUABLE"
    with serving(python, "ledger_core", "page", "--port", cwd=tmp_path) as url, browser.new_page() as tab:
        tab.goto(url)
        expect(tab.locator(".experiments")).to_contain_text("terse")
        tab.goto(f"{url}/?experiment=mine/terse")
        unfold(tab, "The method")
        expect(tab.locator(".vega-embed").first.locator(".mark-line path")).to_have_count(2)
        expect(tab.locator("body")).to_contain_text("mine/terse")
