"""An Inspect task gates a pull request, against the task as it is on main."""

import pytest

from tests.inspecting.tasks import SUMS, our_scores, write_sums
from tests.support.git import commit, git

pytestmark = pytest.mark.slow


def test_a_branch_is_compared_with_mains_task_on_its_own_questions(
    project, server, command, run, monkeypatch
):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("INSPECT_EVAL_MODEL", "openai/big")
    write_sums(project, count=15)
    (project / "task.py").write_text(SUMS.replace("use_tools(add()), ", "").replace("epochs=2", "epochs=1"))
    git(".", "init")
    assert command("init", "--inspect", "task.py", "--ci").status == 0
    workflow = (project / ".github" / "workflows" / "science-engine-sums.yml").read_text()
    assert "science-engine[inspect] @" in workflow and "--allow-commands" in workflow
    plan = project / "plan.toml"
    plan.write_text(plan.read_text().replace("margin = 0.05", "margin = 0.4"))
    commit(".")
    git(".", "update-ref", "refs/remotes/origin/main", "HEAD")

    # The branch breaks the prompt, in a module that main has too, and adds a question.
    on_main = (project / "task.py").read_text()
    write_sums(project, count=16)
    (project / "task.py").write_text(on_main)
    (project / "prompts.py").write_text('SYSTEM = "Always answer 0."\n')
    failed = run("--require", "SUPPORTED")
    assert failed.status == 1 and "NOT SUPPORTED" in failed.out, failed.err
    assert totals() == {"baseline": 16, "candidate": 0}

    # A plain run of Inspect leaves a log, which is no change.
    (project / "logs").mkdir()
    (project / "logs" / "today.eval").write_bytes(b"PK")
    server.requests.clear()
    assert (run("--require", "SUPPORTED").status, server.requests) == (1, [])

    # Its scorers grade main's answers too, so a branch gains nothing on main by changing them.
    (project / "prompts.py").write_text('SYSTEM = "Add them."\n')
    task = project / "task.py"
    task.write_text(
        task.read_text().replace("model_graded_qa(),", 'model_graded_qa(instructions="NEW GRADE"),')
    )
    passed = run("--require", "SUPPORTED")
    assert passed.status == 0, passed.out + passed.err
    assert totals() == {"baseline": 16, "candidate": 16}
    asked = [str(body["messages"]) for _, _, body in server.requests]
    assert [sum(words in each for each in asked) for words in ("secret recipe", "Add them", "NEW GRADE")] == [
        17,
        17,
        34,
    ]


def totals():
    scores = our_scores("sums")
    return {
        arm: sum(score for key, score in scores.items() if key[0] == arm) for arm in ("baseline", "candidate")
    }
