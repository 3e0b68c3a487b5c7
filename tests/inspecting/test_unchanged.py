"""A task runs as it is, with Inspect's own scores and the server's own counts."""

import os
import signal
import stat
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.inspecting.tasks import (
    PNG,
    inspect_eval,
    our_logs,
    our_scores,
    recorded_tokens,
    scores_in,
    viewed,
    write_plan,
    write_sums,
    write_task,
)

pytestmark = pytest.mark.slow
JUDGED = {"scorer": "model_graded_qa", "model": "judge"}


def test_a_task_with_a_tool_two_epochs_and_a_judge_scores_as_in_inspect(
    project, server, run, command, own_home
):
    write_sums(project)
    models = "openai-api/sim/big,openai-api/sim/small"
    plain = inspect_eval(project, server, "--model", models, "--model-role", "grader=openai-api/sim/judge")
    server.tokens.clear()
    server.requests.clear()
    data = {"inspect_task": "task.py", "columns": {"tags": "size"}}
    write_plan(project, samples=2, grader=JUDGED, data=data)

    done = run()

    assert done.status == 0, done.err
    expected = scores_in(plain, "model_graded_qa")
    assert len(expected) == 24 and sum(expected.values()) == 20
    assert our_scores() == expected == scores_in(our_logs(own_home), "model_graded_qa")
    assert recorded_tokens(project) == server.tokens
    view = viewed()
    # The task asks for Inspect's cache, which would serve the second epoch or a later run.
    calls = Counter((call.arm, call.question, call.sample, call.purpose, call.model) for call in view.calls)
    assert calls == {
        (arm, question, sample, purpose, model): count
        for arm in ("big", "small")
        for question in range(1, 7)
        for sample in (1, 2)
        for purpose, model, count in (("question", arm, 2), ("judge", "judge", 1))
    }
    assert (view.label, view.report.disagreements) == ("SUPPORTED", [])
    assert "the grades are Inspect's, on the author's machine" in done.out
    assert ("Inspect's version", "0.3.298") in [
        (each.name, each.value) for each in view.freeze.frozen.identity
    ]
    shown = command("show", "study", "--details").out
    assert "odd" in shown and "even" in shown

    logs = our_logs(own_home)[0].parent
    assert f"inspect view --log-dir {logs}" in done.out
    assert command("store", "--json").json()[0]["inspect_logs"] == str(logs.parent)
    assert stat.S_IMODE(logs.stat().st_mode) == 0o700
    assert command("report", "study", "--html", "report.html").status == 0
    published = "".join(
        each.read_text() for each in [*project.glob("events/mine/*.jsonl"), Path("report.html")]
    )
    for private in ("secret recipe", "What is", "task.py", "sum-1", str(project)):
        assert private not in published
    assert command("verify", "report.html").status == 0


def test_a_killed_run_is_resumed_and_asks_nothing_twice(project, server, command, own_home):
    write_sums(project, count=12)
    write_plan(project, grader=JUDGED, run={"concurrency": 1})
    is_held, is_killed = threading.Event(), threading.Event()

    def hold_a_call(path, body):
        if len(server.requests) == 6 + 3 * 10 + 2 and not is_killed.is_set():  # An answer's second call.
            is_held.set()
            is_killed.wait(60)

    server.intercept = hold_a_call
    words = ["--server", f"{server.url}/v1", "--allow-commands"]
    with subprocess.Popen(
        [sys.executable, "-m", "runner", "run", "plan.toml", *words], env=environment()
    ) as first:
        assert is_held.wait(200)
        (worker,) = Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().split()
        first.send_signal(signal.SIGKILL)
    is_killed.set()
    deadline = time.monotonic() + 60
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not is_running(worker)
    assert len(scores_in(our_logs(own_home), "match")) == 10

    done = command("resume", "study", *words)

    assert done.status == 0, done.err
    assert len(server.requests) == 6 + 3 * 24 - 1
    assert our_scores() == scores_in(our_logs(own_home), "model_graded_qa")
    view = viewed()
    assert len(our_scores()) == 23 and sum(arm.totals.unanswered for arm in view.arms.values()) == 1
    assert (view.label, view.report.disagreements) == ("SUPPORTED", [])


def environment():
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError:
        return False


def test_a_budget_pauses_it_between_answers_and_every_answer_is_scored(project, server, run, command):
    write_sums(project)
    write_plan(project, grader=JUDGED, run={"budget": 4500, "max_tokens": 20})
    paused = run()
    assert "its budget has no room" in paused.err and "Every answer so far stands" in paused.err
    assert 0 < len(our_scores()) < 12 and sum(server.tokens.values()) <= 4500
    assert all(body["max_tokens"] == 20 for _, _, body in server.requests)

    words = ["--server", f"{server.url}/v1", "--allow-commands", "--budget", 10**6]
    (project / "sums.jsonl").write_text((frozen := (project / "sums.jsonl").read_text()).replace("12", "13"))
    assert "sums.jsonl" in command("resume", "study", *words).err
    (project / "sums.jsonl").write_text(frozen)

    assert command("resume", "study", *words).status == 0
    assert len(our_scores()) == 12 and None not in our_scores().values()
    assert recorded_tokens(project) == server.tokens


def test_an_installed_task_with_images_is_frozen_by_its_version_and_may_be_published(
    project, server, run, command, tmp_path, monkeypatch
):
    installed = tmp_path / "site-packages"
    (package := installed / "evals").mkdir(parents=True)
    (about := installed / "evals-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: evals\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[inspect_ai]\nevals = evals.task\n")
    (package / "__init__.py").touch()
    (package / "dot.png").write_bytes(PNG)
    above = f"""
for sample in SAMPLES:
    shown = [ContentImage(image={str(package / "dot.png")!r}), ContentText(text=sample.input)]
    sample.input = [ChatMessageUser(content=shown)]
"""
    write_task(package, above)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    monkeypatch.syspath_prepend(installed)
    write_plan(project, data={"inspect_task": "evals/mine"}, publish_texts=True)
    frozen = command("freeze", "plan.toml", "--server", f"{server.url}/v1", "--allow-commands")
    assert frozen.status == 0, frozen.err
    assert all("1717" in str(body) and "What is 1 " not in str(body) for _, _, body in server.requests)

    (about / "METADATA").write_text((about / "METADATA").read_text().replace("1.0", "1.1"))
    assert "version of the task's package" in run().err
    (about / "METADATA").write_text((about / "METADATA").read_text().replace("n: 1.1", "n: 1.0"))
    assert run().status == 0
    assert all("data:image/png;base64," in str(body) for _, _, body in server.requests)
    assert sum(our_scores().values()) == 7 and viewed().report.disagreements == []
    assert "What is 2 + 2?" in (project / "events" / "mine" / "000000.jsonl").read_text()
