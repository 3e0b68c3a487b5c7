import pytest
from hypothesis import settings

from tests.support.pages import browser, expect  # noqa: F401
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.real_vllm import real_vllm  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's keys, store, authority or API key."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(home))
    for name in ("SCIENCE_ENGINE_STORE", "SCIENCE_ENGINE_TSA_URL", "VLLM_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return home
