import contextlib
import io
import json
from dataclasses import fields

import pytest

from ledger_core import Verdict
from ledger_core.cli.app import app as ledger_app
from tests.support.pilots import nothing_shipped  # noqa: F401
from tests.support.simulated_vllm import SimulatedVllm
from tests.support.specialists import perfect_reader, runner, write_plan


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def audit_without_a_new_process(request, monkeypatch):
    """The same command, many times sooner. Real tests, and those that start the runner, use a process."""

    def audit(folder, experiment, *, sign):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            ledger_app(
                ["audit", experiment, str(folder), "--json", *["--sign"] * sign], standalone_mode=False
            )
        receipt = json.loads(output.getvalue())
        return Verdict(**{field.name: receipt[field.name] for field in fields(Verdict)})

    if not request.node.get_closest_marker("real"):
        monkeypatch.setattr("ledger_core.recording.experiment.audit_apart", audit)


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
