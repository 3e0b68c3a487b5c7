import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from ledger_core.browser import packages, runtime
from ledger_core.browser.checker import checker_page
from tests.browser.browsers import chromium, firefox
from tests.page.lab import lab  # noqa: F401
from tests.report.conftest import events, report  # noqa: F401
from tests.support import chains
from tests.support.commands import command  # noqa: F401

_ERRORS = "from ledger_core.errors import NeedsNewerRelease, Refused"
HERE = Path(__file__).parent
KEPT = user_cache_path("science-engine", appauthor=False)


@pytest.fixture(scope="session")
def fetched():
    """Kept between runs of the tests, where a user's would be."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packages, "cache_home", lambda: KEPT)
        return packages.fetched()


@pytest.fixture
def nothing_to_fetch(monkeypatch):
    monkeypatch.setattr(packages, "fetched", lambda: {"pyodide": b"", "wheel": b""})


@pytest.fixture(scope="session")
def science_engine(fetched, tmp_path_factory):
    """The command, in a process of its own."""
    home = tmp_path_factory.mktemp("builder")
    shutil.copytree(KEPT / "browser", home / "cache/browser")

    def run(*words):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SCIENCE_ENGINE_HOME", str(home))
            return subprocess.check_output([sys.executable, "-m", "ledger_core", *map(str, words)], text=True)

    return run


@pytest.fixture(scope="session")
def checker(science_engine, tmp_path_factory):
    file = tmp_path_factory.mktemp("checker") / "check.html"
    science_engine("checker", file)
    return file


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """The module `probe`, and the sources of all that it needs of the tests."""
    kinds = chains.NOTE, chains.CLAIM, chains.REVIEW
    sources = {
        "probe.py": (HERE / "probe.py").read_text(),
        "memory.py": (HERE.parent / "audit/memory.py").read_text(),
        "notes.py": f"{_ERRORS}\nNOTE, CLAIM, REVIEW = {kinds}\n{inspect.getsource(chains.Notes)}",
    }
    folder = tmp_path_factory.mktemp("probe")
    for name, source in sources.items():
        (folder / name).write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return __import__("probe"), sources


@pytest.fixture(scope="session")
def checker_with_the_probe(fetched, probe, tmp_path_factory):
    file, sources = tmp_path_factory.mktemp("probed") / "check.html", runtime.sources() | probe[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "sources", lambda: sources)
        file.write_bytes(checker_page(runtime.script()))
    return file


@pytest.fixture(scope="module", params=["Chromium", "Firefox"])
def either(request, tmp_path_factory):
    is_firefox = request.param == "Firefox"
    with (
        firefox(tmp_path_factory.mktemp("profile"))
        if is_firefox
        else chromium(request.getfixturevalue("browser")) as tab
    ):
        yield tab


@pytest.fixture
def offline(browser):
    with chromium(browser) as tab:
        yield tab
