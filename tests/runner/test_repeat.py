import shutil

import pytest
import tomli_w

from ledger_core import Ledger, LedgerError, Question, Refused, read_experiment, read_plan
from runner.servers.opening import open_server
from runner.specialists.own_data import OwnFiles
from runner.specialists.plan_data import PlanData
from tests.support.specialists import plan_values, runner

AWKWARD = '"../a, b"\n"Smith, John", =1+1\n"Smith, Jane", say "hi"\n\nb\nParis, old, large\nx;y, 3\n'


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
def test_a_stranger_repeats_a_published_experiment(run, tmp_path, ledger, vllm, monkeypatch):
    run(command="freeze", report_by="2020-01-01")
    theirs = shutil.move(ledger, tmp_path / "clone" / "theirs")
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "another-home"))
    before, original = contents(theirs), read_experiment("trial", theirs)

    runner("repeat", "theirs/trial", "clone")
    runner("repeat", theirs / "trial")
    assert contents(theirs) == before
    for name in ("trial-repeat", "trial-repeat-2"):
        plan = read_plan(tmp_path / f"{name}.toml")
        assert [(c.ledger, c.experiment, c.hash) for c in plan.repeats] == [
            ("theirs", "trial", original.hash)
        ]
        assert (plan.name, plan.report_by, plan.rule) == (name, None, original.plan.rule)

    runner("freeze", "trial-repeat.toml", "--server", vllm.url)
    assert read_experiment("trial-repeat").data == original.data
    with pytest.raises(Refused, match='with experiment = "trial-repeat"'):
        runner("freeze", "trial-repeat-2.toml", "--server", vllm.url)

    (theirs / "000000.jsonl").write_bytes(before["000000.jsonl"].replace(b"save tokens", b"save Tokens"))
    with pytest.raises(LedgerError, match="line 2"):
        runner("repeat", theirs / "trial")


def test_own_files_come_with_the_repeat_only_for_whoever_can_read_them(tmp_path, monkeypatch, capsys):
    (tmp_path / "files.txt").write_text(AWKWARD)
    data = OwnFiles(tmp_path / "files.txt").drawn(8, "0.5", 3)
    with Ledger() as ledger:
        ledger.preregister(plan_values(data={}, grader="contains"), data)

    runner("repeat", "mine/trial", "--into", "plans")
    again = PlanData(read_plan("plans/trial-repeat.toml"), tmp_path / "plans").ready
    assert (again.files, again.questions) == (data.files, data.questions)
    assert (tmp_path / "plans/trial-repeat-data/.gitignore").read_text() == "*\n"

    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "another-home"))
    runner("repeat", "mine/trial", "--into", "strangers")
    assert [path.name for path in (tmp_path / "strangers").iterdir()] == ["trial-repeat.toml"]
    assert "in place of YOUR-FILES" in capsys.readouterr().out


def test_the_questions_that_the_first_release_wrote_for_a_repeat_still_read(tmp_path):
    (tmp_path / "files.txt").write_text('"a, b"\n"name"\t"value"\n"Item"\t"Price"\n"fig"\t"1,200"\n')
    (tmp_path / "questions.txt").write_text('"question"\t"answer"\n"""Item"", ""fig""?"\t"Price\n1,200"\n')
    data = OwnFiles(tmp_path / "files.txt").asked(tmp_path / "questions.txt")
    assert [(file.name, file.content) for file in data.files] == [("a, b", "Item, Price\nfig, 1,200")]
    assert data.questions == (Question('"Item", "fig"?', "Price\n1,200", (0,)),)


@pytest.mark.slow
def test_each_demo_is_a_new_experiment_that_says_what_it_repeats(tmp_path, vllm, monkeypatch, capsys):
    (tmp_path / "demo.toml").write_text(tomli_w.dumps(plan_values(name="demo", corpus={"questions": 2})))
    monkeypatch.setattr("runner.cli.run.DEMO_PLAN", tmp_path / "demo.toml")
    monkeypatch.setattr("runner.steps.open_server", lambda plan, *_: open_server(plan, vllm.url))
    runner("demo")
    runner("demo")
    first, second = read_experiment("demo"), read_experiment("demo-2")
    assert [citation.hash for citation in second.plan.repeats] == [first.hash]
    assert second.label == first.label != "NOT EVALUABLE"
    assert "It repeats demo." in capsys.readouterr().out
