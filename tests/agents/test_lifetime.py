"""A command ends with its question, and no sooner for a signal that is meant for the run."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ledger_core import Paused, answers_frame
from ledger_core.chain.keys import SigningKey
from ledger_core.store.exported_keys import exported
from tests.agents.projects import ASK_IN_NODE, found_by, frozen, go_on, needs_node, plan_file, told, write
from tests.support.ledgers import recorded

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
LEAVES_CHILDREN = """
import subprocess, time
near = subprocess.Popen(["sleep", "600"])
far = subprocess.run("setsid sleep 600 >/dev/null & echo $!", shell=True, stdout=subprocess.PIPE, env={{}})
if "1717" not in question:
    with open("{}", "a") as file:
        print(os.getpid(), near.pid, int(far.stdout), file=file)
    time.sleep({})
tell(None)
"""


def still_running(listing):
    """Of those that the agent listed. They are killed, so that a failed test leaves none behind."""
    found = []
    for process in listing.read_text().split():
        state = Path("/proc", process, "stat")
        if state.exists() and state.read_text().rpartition(")")[2].split()[0] != "Z":
            found.append(int(process))
            os.kill(int(process), signal.SIGKILL)
    return found


@on_linux
@pytest.mark.parametrize("seconds", [0, pytest.param(600, marks=pytest.mark.slow)])
def test_no_child_outlives_the_answer_or_the_timeout(ledger, server, tmp_path, seconds):
    script = LEAVES_CHILDREN.format(listing := tmp_path / "processes", seconds)
    go_on(frozen(ledger, script, count=1, run={"timeout": 3 if seconds else 600}), server)
    assert still_running(listing) == []


@on_linux
def test_no_command_or_child_outlives_a_run_that_is_killed(server, tmp_path):
    plan_file(LEAVES_CHILDREN.format(listing := tmp_path / "processes", 600), count=1)
    command = [sys.executable, "-m", "runner", "run", "plan.toml", "--allow-commands", "--server", server.url]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, env=variables) as run:
        while not (listing.exists() and listing.read_text()):
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    deadline = time.monotonic() + 30
    processes = [Path("/proc", each) for each in listing.read_text().split()]
    while any(each.exists() for each in processes) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert still_running(listing) == []


def test_a_python_agent_sits_out_sigterm_and_can_still_end_its_own_children(ledger, server):
    script = """
import multiprocessing, signal, subprocess, time
os.kill(os.getpid(), signal.SIGTERM)
nap = "import time; print(flush=True); time.sleep(600)"
tool = subprocess.Popen([sys.executable, "-c", nap], stdout=subprocess.PIPE)
tool.stdout.readline()
tool.terminate()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply(int)
tell(tool.wait())
"""
    assert found_by(ledger, server, script) == -signal.SIGTERM


@needs_node
def test_so_does_a_node_agent(ledger, server):
    write({"agent.mjs": f'{ASK_IN_NODE}process.kill(process.pid, "SIGTERM");\nawait tell("on");'})
    assert found_by(ledger, server, "", ["node", "agent.mjs"]) == "on"


def ended_with_the_run(ledger, server, tmp_path, then):
    """The calls that the command's two starts sent, and its recorded answers."""
    script = f"""
if not os.path.exists(mark := "{tmp_path}/died"):
    open(mark, "w").close()
    ask()
    os.kill({os.getpid()}, {signal.SIGINT})
    sys.exit(143)
{then}
"""
    with pytest.raises(KeyboardInterrupt):
        go_on(frozen(ledger, script, count=1), server)
    answers = [each for each in recorded(ledger.folder, "answer.recorded") if each["arm"] == "lean"]
    return sum(len(body["messages"]) == 1 for _, _, body in server.requests), len(answers)


def test_a_command_that_was_ended_with_the_run_gets_its_replies_again_unpaid(ledger, server, tmp_path):
    assert ended_with_the_run(ledger, server, tmp_path, "ask()\ntell('again')") == (2, 1)
    assert told(ledger) == ["again"]


def test_but_it_gets_no_second_try_with_other_calls(ledger, server, tmp_path):
    assert ended_with_the_run(ledger, server, tmp_path, "question += '!'\ntell(None)") == (1, 0)


def test_nor_does_one_that_was_ended_alone(ledger, server, tmp_path):
    script = f"open('{tmp_path}/starts', 'a').write('x')\nsys.exit(143)"
    go_on(frozen(ledger, script, count=1), server)
    assert (tmp_path / "starts").read_text() == "x"


def test_a_command_that_meets_a_full_disk_is_not_scored(ledger, server, tmp_path):
    (full := tmp_path / "full").touch()
    script = f"if os.path.exists('{full}'):\n    raise OSError(28, os.strerror(28))\ntell(None)"
    experiment = frozen(ledger, script)
    with pytest.raises(Paused, match=r"(?s)full disk \(No space left on device\).*science-engine resume"):
        go_on(experiment, server)
    full.unlink()
    go_on(experiment, server)
    assert told(ledger) == [None] * 2


def test_a_program_that_is_absent_is_the_arms_own_failure(ledger, server):
    assert not shutil.which("no-such-agent")
    go_on(frozen(ledger, "", ["no-such-agent"], count=1), server)
    (answer,) = answers_frame(ledger.folder, private=True).query("arm == 'lean'").answer
    assert "no-such-agent could not be started: No such file" in answer


def test_no_command_is_given_the_ledgers_keys(ledger, server, monkeypatch):
    line = exported([SigningKey.generate("writer")])
    for name in ("SCIENCE_ENGINE_KEY", "INPUT_SIGNER"):
        monkeypatch.setenv(name, line)
    write({"backup.txt": line})
    files, variables = found_by(ledger, server, "tell([files(), list(os.environ.values())])")
    assert files == ["agent.py"] and line not in variables
