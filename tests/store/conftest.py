"""Every test here that takes `folder` runs on SQLite and, under `make test-real`, on PostgreSQL."""

import pytest

from ledger_core.store.writer import Writer
from tests.support.commands import command  # noqa: F401
from tests.support.git import commit, git


@pytest.fixture
def home(own_home):
    return own_home


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.real)])
def backend(request, home):
    if request.param == "postgres":
        request.getfixturevalue("postgres_url")
    return request.param


@pytest.fixture
def folder(backend, tmp_path):
    return tmp_path / "events" / "ledger"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The working folder: a git repository with one empty commit."""
    git(tmp_path, "init", "project")
    monkeypatch.chdir(tmp_path / "project")
    commit(".")
    return tmp_path / "project"


@pytest.fixture
def lose_store(backend, home, request):
    def lose():
        if backend == "postgres":
            server = request.getfixturevalue("postgres_server")
            request.getfixturevalue("monkeypatch").setenv("SCIENCE_ENGINE_STORE", server.new_database())
        for path in home.glob("stores/*/lines-*"):
            path.unlink()

    return lose


@pytest.fixture
def on_sqlite(monkeypatch):
    """Opens a writer with a store of its own, as a colleague with a clone has."""

    def open_writer(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.delenv("SCIENCE_ENGINE_STORE", raising=False)
            return Writer(*arguments, **options)

    return open_writer
