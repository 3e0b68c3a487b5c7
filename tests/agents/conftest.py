import tempfile

import pytest

from ledger_core import Ledger
from tests.support.commands import command  # noqa: F401
from tests.support.doubling import server  # noqa: F401
from tests.support.node import node_modules  # noqa: F401


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "repository" / "project").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch, own_home):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def ledger(project):
    with Ledger(project / "events" / "mine") as opened:
        yield opened
