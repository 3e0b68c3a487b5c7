import pytest

from tests.defaults.lab import Lab
from tests.support.commands import command  # noqa: F401
from tests.support.providers import SimulatedProviders


@pytest.fixture
def lab(tmp_path, command, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    with SimulatedProviders() as server:
        yield Lab(tmp_path, command, server)
