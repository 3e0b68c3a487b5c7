import os

import pytest

from tests.inspecting.tasks import Server
from tests.support.commands import command  # noqa: F401


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # Inspect keeps traces there.
    return folder


@pytest.fixture(autouse=True)
def no_anthropic(tmp_path_factory, monkeypatch):
    """As with the extra `inspect`. Inspect would import it for any model, in a fifth of a worker's time."""
    folder = tmp_path_factory.mktemp("no-anthropic")
    (folder / "anthropic.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder / "anthropic.py"


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture
def run(command, server):  # noqa: F811
    return lambda *words: command(
        "run", "plan.toml", "--server", f"{server.url}/v1", "--allow-commands", *words
    )
