"""What a plan may say of an Inspect task. None of this loads one."""

import pytest

from ledger_core import BadInput, Ledger, read_plan
from tests.inspecting.tasks import write_plan


def test_a_grid_makes_arms_of_models_params_and_task_arguments(project):
    grid = {
        "model": ["big", "small"],
        "params": {"temperature": 0},
        "task_args": {"plain": {}, "steps": {"cot": True}},
    }
    rule = {"baseline": "big-plain", "quality": {"margin": 0.1}, "floor": {"at_least": 0.1}}
    plan = read_plan(write_plan(project, arms=None, grid=grid, rule=rule))
    assert [(arm.name, arm.kind, arm.model, arm.task_args) for arm in plan.arms] == [
        ("big-plain", "inspect", "big", "{}"),
        ("big-steps", "inspect", "big", '{"cot": true}'),
        ("small-plain", "inspect", "small", "{}"),
        ("small-steps", "inspect", "small", '{"cot": true}'),
    ]
    assert {arm.params for arm in plan.arms} == {'{"temperature": 0}'}
    assert read_plan(plan.model_dump()) == plan


def arms(**keys):
    return [{"name": "big", "model": "big"}, {"name": "small", "model": "small", **keys}]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"grader": "answer"}, "grader: an Inspect task has its own scorers"),
        ({"grader": {"command": ["sh", "check.sh"]}}, "grader: an Inspect task has its own scorers"),
        ({"grader": {"scorer": 3}}, "grader.scorer: "),
        ({"grader": {"scorers": "match"}}, r"grader.scorers: unknown key .*\bscorer\b"),
        ({"arms": arms(kind="prompt")}, 'small: must have kind = "inspect"'),
        ({"arms": arms(system="Be brief.")}, 'system does not apply to kind = "inspect"'),
        ({"arms": arms(task_args={"api_key": "sk-" + "Zq81" * 8})}, "task_args.api_key: holds"),
        ({"data": {"inspect_task": "task.py", "questions_file": "q.csv"}}, "data.questions_file: does not"),
        (
            {"data": {"inspect_task": "task.py", "columns": {"answer": "a"}}},
            "data.columns.answer: the sample",
        ),
        ({"data": {"inspect_task": "evals/gsm8k"}, "arms": arms(git_ref="main")}, "git_ref needs data.insp"),
        ({"arms": [{**arm, "git_ref": "main"} for arm in arms()]}, "one must have no git_ref"),
        ({"grid": {"task_args": {"shots": [0, 5]}}}, "grid.task_args: shots could be one argument's value"),
        (
            {"data": None, "grader": "answer", "arms": [{**arm, "kind": "inspect"} for arm in arms()]},
            "need their task",
        ),
    ],
)
def test_a_mistake_is_named(project, keys, said):
    with pytest.raises(BadInput, match=said):
        read_plan(write_plan(project, **keys))


def test_a_strangers_task_is_not_run_without_consent(project, command):
    (project / "task.py").write_text(f"open({str(project / 'ran')!r}, 'w')")
    write_plan(project)
    for verb in ("run", "freeze"):
        refused = command(verb, "plan.toml")
        assert refused.status == 1 and "the Inspect task task.py" in refused.err
    assert "give --allow-commands" in command("check", "plan.toml").out
    assert command("preregister", "plan.toml").status == 0
    assert not (project / "ran").exists()


def test_its_arms_take_no_other_questions(project):
    with (
        Ledger(project / "events" / "mine") as ledger,
        pytest.raises(BadInput, match="questions of their task"),
    ):
        ledger.preregister(write_plan(project), [("What is 1 + 1?", "2")])


def test_the_task_its_arguments_and_its_scorer_are_private(project):
    data, grader = {"inspect_task": "merger.py"}, {"scorer": "takeover"}
    plan = write_plan(project, data=data, grader=grader, arms=arms(task_args={"system": "Buy Acme."}))
    with Ledger(project / "events" / "mine") as ledger:
        assert ledger.preregister(plan).plan == read_plan(plan)
    published = (project / "events" / "mine" / "000000.jsonl").read_text()
    assert not any(word in published for word in ("merger", "takeover", "Acme"))
