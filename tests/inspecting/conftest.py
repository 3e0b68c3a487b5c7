import pytest

from tests.inspecting.tasks import Server
from tests.support.commands import command  # noqa: F401


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # Inspect keeps traces there.
    return folder


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture
def run(command, server):  # noqa: F811
    return lambda *words: command(
        "run", "plan.toml", "--server", f"{server.url}/v1", "--allow-commands", *words
    )
