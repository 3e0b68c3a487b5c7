"""From a task and last month's logs to a plan that can pass."""

import re
from statistics import stdev

import pytest

from ledger_core import read_plan
from tests.inspecting.tasks import inspect_eval, our_scores, viewed, write_plan, write_sums, write_task

pytestmark = pytest.mark.slow


def test_init_writes_a_plan_that_is_rehearsed_and_run(project, command, server, monkeypatch):
    write_sums(project)
    monkeypatch.setenv("INSPECT_EVAL_MODEL", "openai-api/mine/big,openai/small")
    assert "--allow-commands" in command("init", "study", "--inspect", "task.py").out
    assert "exists, so nothing was written" in command("init", "study", "--inspect", "task.py").err
    plan = read_plan("study/plan.toml")
    assert (plan.name, plan.inspect_task, plan.samples) == ("sums", "../task.py", 2)
    assert [arm.model for arm in plan.arms] == ["big", "small"]
    assert (plan.scorer.name, plan.scorer.model) == ("model_graded_qa", "big")
    assert '"size"' in (project / "study" / "plan.toml").read_text()

    words = ["study/plan.toml", "--server", f"{server.url}/v1", "--allow-commands"]
    (project / "practice.py").write_text(
        "from inspect_ai import Task, task\nfrom inspect_ai.dataset import Sample\n\n@task\ndef practice():\n"
        "    return Task([Sample(f'What is {n} + {n}?', target=str(2 * n)) for n in (20, 21, 22)])\n"
    )
    rehearsed = command("run", *words, "--rehearse", "--questions", "practice.py")
    assert rehearsed.status == 0, rehearsed.err
    assert len(server.requests) == 3 * 2 * 2 * 3 and "What is 21" in str(server.requests)
    checked = command("check", "study/plan.toml", "--allow-commands", "--ledger", "events/mine").out
    assert "on 6 questions" in checked and "as in the rehearsal on 3 questions" in checked

    done = command("run", *words)
    assert done.status == 0, done.err
    assert sum(our_scores("sums").values()) == 20
    assert "The judge is big, one of the models compared" in str(viewed("sums").cautions)


def test_init_names_a_task_that_is_not_there(project, command):
    refused = command("init", "--inspect", "tsak.py")
    assert (refused.status, [*project.iterdir()]) == (2, []) and "tsak.py: no such file" in refused.err


def test_check_takes_the_spread_from_logs_and_gives_them_no_label(project, command, server):
    above = "SAMPLES = [Sample(f'What is {n} + {n}?', target=str(2 * n)) for n in range(1, 13)]"
    write_task(project, above)
    logs = inspect_eval(project, server, "--model", "openai-api/sim/big,openai-api/sim/small")
    (project / "task.py").write_text("raise SystemExit('check must not load it')")
    rule = {"baseline": "big", "quality": {"margin": 0.1}, "floor": {"at_least": 0.1}}
    write_plan(project, rule=rule | {"cost": {"pass_at_most": 1.5, "fail_above": 2}})

    def needed(text):
        return int(re.search(r"σ is .*needs (\d+) questions", text)[1])

    both = command("check", "plan.toml", *(word for log in logs for word in ("--log", log))).out
    sigma = stdev([1, 1, 0] * 4)
    assert f"σ is {sigma:.2f}, as between the logs on 12 questions" in both
    assert "if costs are as in the logs" in both and "against big, on 12 questions" in both
    assert needed(both) == pytest.approx(((1.645 + 0.842) * sigma / 0.1) ** 2, rel=0.2)

    alone = [command("check", "plan.toml", "--log", log).out for log in logs]
    assert (
        sum(f"σ is {2**0.5 * sigma:.2f}, as for two arms that err independently" in each for each in alone)
        == 1
    )
    assert sum("the logs' scores never varied" in each for each in alone) == 1
    assert not any("costs are as in the logs" in each for each in alone)
    assert not (project / "events").exists()

    (project / "cut.eval").write_bytes(logs[0].read_bytes()[:500])
    assert (
        "cut.eval: is no log that Inspect can read" in command("check", "plan.toml", "--log", "cut.eval").err
    )
    write_plan(project, grader={"scorer": "f1"})
    assert "the scorer f1 gave no score" in command("check", "plan.toml", "--log", logs[0]).err
