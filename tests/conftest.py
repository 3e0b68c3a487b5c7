import gc
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from ledger_core.reading import auditor
from tests.support.disks import disk  # noqa: F401
from tests.support.pages import browser, expect  # noqa: F401
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.real_vllm import real_vllm  # noqa: F401
from tests.support.shortcuts import shortcuts  # noqa: F401
from tests.support.spoilt import _keeper, keep_what_is_spoilt  # noqa: F401

MAIN = sys.modules["__main__"]
USE_A_MODEL = ("replay", "runner", "servers")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """`mktemp` lists all its earlier folders, which is too slow for every test to call."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True, scope="session")
def home_between_tests(homes):
    """A page that is served for a whole module must not fill the developer's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(homes / "shared"))
        yield


@pytest.fixture(autouse=True)
def own_home(homes, monkeypatch):
    """No test sees the developer's keys, store, authority or API key."""
    home = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(home))
    for name in ("LEDGER", "STORE", "TSA_URL", "KEY"):
        monkeypatch.delenv(f"SCIENCE_ENGINE_{name}", raising=False)
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    return home


@pytest.fixture(autouse=True)
def own_main(monkeypatch):
    """Streamlit leaves its script as `__main__`, which every process forked later would run again."""
    monkeypatch.setitem(sys.modules, "__main__", MAIN)


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell's background job, as CI may be, starts with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def audit_without_a_new_process(request):
    """The same audit, many times sooner. Real tests, and those that start a command, use a process."""

    with pytest.MonkeyPatch.context() as patch:
        if not any(item.get_closest_marker("real") for item in request.session.items):
            patch.setattr("ledger_core.recording.verdict._auditor_says", auditor.audit)
        yield


def pytest_collection_finish():
    """The garbage collector need not look through all that was imported, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Real tests that share a server share a worker, so that it starts once."""
    for item in items:
        folder = item.path.parent.name
        if item.get_closest_marker("real"):
            item.add_marker(pytest.mark.xdist_group("model" if folder in USE_A_MODEL else folder))
