"""A plan that compares models, each on a vLLM of its own."""

from pathlib import Path

import pytest

from ledger_core import Ledger
from runner.replay.record import open_record
from runner.servers.launch import launch
from tests.inspecting.tasks import write_task
from tests.servers.installed_vllm import InstalledVllm
from tests.servers.plans import recorded
from tests.servers.studies import adding, every_call_here, write_plan
from tests.support.simulated_vllm import SimulatedVllm

CONFIRMED = "the server's counters equal the journal"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VLLM_API_KEY", raising=False)


@pytest.fixture
def servers():
    with (
        SimulatedVllm(adding, model="org/big") as big,
        SimulatedVllm(adding, model="org/small", aliases=["adapter"], version="0.33.0") as small,
    ):
        yield big, small


def given(*servers):
    return [word for each in servers for word in ("--server", each.url)]


def frozen_items():
    with Ledger(create=False) as ledger:
        (frozen,) = recorded(ledger, "experiment.frozen")
    return {(item["subject"], item["name"]): item for item in frozen["identity"]}


@pytest.mark.slow
def test_each_call_goes_to_the_server_of_its_model_and_all_are_counted(command, servers):
    big, small = servers
    small.answer = lambda messages: (
        setattr(small, "reply_model", small.requests[-1]["model"]) or adding(messages)
    )
    write_plan("org/big", "org/small", "adapter", run={"concurrency": 1})
    assert command("run", "plan.toml", *given(small, big)).status == 0
    assert [each["model"] for each in big.requests] == ["org/big"] * 7
    assert sorted(each["model"] for each in small.requests) == ["adapter"] * 7 + ["org/small"] * 7
    assert every_call_here(command) == CONFIRMED
    items = frozen_items()
    assert items["server", "version"]["value"] == "0.32.0"
    assert items["server", "version of org/small"]["value"] == "0.33.0"


@pytest.mark.slow
def test_a_call_that_only_the_second_server_counted_is_a_fault(command, servers):
    big, small = servers
    small.before_call(4, lambda: setattr(small, "counter_error", 5))
    write_plan("org/big", "org/small")
    command("run", "plan.toml", *given(big, small))
    assert command("show", "sums", "--json").json()["label"] == "NOT EVALUABLE"


def test_a_model_that_no_server_has_is_named_before_any_call(command, servers):
    write_plan("org/big", "org/small")
    done = command("run", "plan.toml", *given(servers[0]))
    assert done.status == 1 and "no --server has the model org/small" in done.err
    assert servers[0].requests == []


@pytest.mark.parametrize("kind", ["vllm", "other"])
def test_any_other_plan_takes_one_server(command, servers, kind):
    write_plan("org/big", "org/big", server={"kind": kind})
    done = command("run", "plan.toml", *given(*servers))
    assert done.status == 2 and "give --server once" in done.err


@pytest.mark.slow
def test_a_pause_names_every_server_in_the_command_that_goes_on(command, servers):
    big, small = servers
    small.before_call(3, lambda: setattr(small, "api_key", "another"))
    write_plan("org/big", "org/small", run={"concurrency": 1, "wait": 0})
    paused = command("run", "plan.toml", *given(big, small))
    assert paused.status == 1 and " ".join(given(big, small)) in paused.err
    small.api_key = None
    assert command("resume", "sums", *given(big, small)).status == 0
    assert every_call_here(command).startswith("the server's counters equal the journal")


@pytest.mark.slow
def test_an_inspect_tasks_calls_are_parted_by_model_too(command, servers):
    write_task(Path())
    arms = [{"name": "arm-1", "model": "org/big"}, {"name": "arm-2", "model": "org/small"}]
    write_plan(arms=arms, grader={}, data={"inspect_task": "task.py"})
    assert command("run", "plan.toml", "--allow-commands", *given(*servers)).status == 0
    assert [{each["model"] for each in server.requests} for server in servers] == [{"org/big"}, {"org/small"}]
    assert CONFIRMED in command("show", "sums").out


@pytest.mark.slow
def test_with_no_server_given_each_model_is_started_hashed_and_known_to_replay(
    command, tmp_path, monkeypatch
):
    installed = InstalledVllm(tmp_path / "installed").use(monkeypatch)
    write_plan("org/big", "org/small", require_hashed=["model", "server"], publish_texts=True)
    done = command("run", "plan.toml")
    assert done.status == 0, done.err
    assert "--gpu-memory-utilization 0.45" in " ".join(installed.started()[1])
    assert frozen_items()["model", "weights of org/small"]["basis"] == "hashed"
    with open_record("sums", Path("events")) as record:
        names = {
            model: next(
                item.value for item in each.identity if (item.subject, item.name) == ("model", "name")
            )
            for model, each in record.models.items()
        }
    assert names == {"org/big": "org/big", "org/small": "org/small"}


@pytest.mark.slow
def test_one_hashed_model_does_not_vouch_for_another(command, servers, tmp_path, monkeypatch):
    InstalledVllm(tmp_path / "installed").use(monkeypatch)
    write_plan("org/big", "org/small", require_hashed=["model"])
    with launch("org/big") as launched:
        done = command("run", "plan.toml", *given(launched, servers[1]))
    assert done.status == 1 and "its weights of org/small was not hashed" in done.err
