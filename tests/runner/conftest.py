import pytest

from tests.support.pilots import nothing_shipped  # noqa: F401
from tests.support.simulated_vllm import SimulatedVllm
from tests.support.specialists import perfect_reader, runner, write_plan


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def vllm():
    with SimulatedVllm(answer=perfect_reader) as server:
        yield server


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "events" / "mine"


@pytest.fixture
def run(tmp_path, vllm):
    """Writes the plan with these changes, and runs it against the simulated server."""

    def run(*flags, command="run", **changes):
        return runner(command, write_plan(tmp_path / "plan.toml", **changes), "--server", vllm.url, *flags)

    return run
