from pathlib import Path

import pytest

from tests.support.commands import command  # noqa: F401
from tests.support.git import git


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    git(tmp_path, "init", "repository")
    monkeypatch.chdir(tmp_path / "repository")
    monkeypatch.delenv("CI", raising=False)
    return Path.cwd()
