import re

import pytest

from ledger_core import BadInput, Question, Refused, read_experiment
from runner.specialists.own_data import OwnFiles
from tests.support.specialists import events

FILES = """fruit
apple, red
red apple, "crisp, sweet"

people
"Smith, John", Zoë
Jones, 4

towns
Oslo, cold
"""


def own_files(tmp_path, text=FILES):
    (tmp_path / "files.txt").write_text(text, encoding="utf-8")
    return OwnFiles(tmp_path / "files.txt")


def questions_file(tmp_path, content):
    path = tmp_path / "questions.csv"
    path.write_bytes(content.encode())
    return path


def test_own_questions_are_sent_to_the_files_that_hold_their_names(tmp_path):
    table = 'question,answer,answer 2\nHow is a Red Apple?,crisp\n"Is Smith, John in Oslo?",Zoë,cold\n'
    assert own_files(tmp_path).asked(questions_file(tmp_path, table)).questions == (
        Question("How is a Red Apple?", "crisp", (0,)),
        Question("Is Smith, John in Oslo?", "Zoë\ncold", (1, 2)),
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("question,answer\nOslo?,cold\nAnd a pineapple?,1\n", "line 3: this question quotes no name"),
        ("question,answer\napple or Jones or Oslo?,1\n", "line 2: this question quotes names from 3 files"),
    ],
)
def test_a_mistake_in_the_questions_is_named_with_its_line(tmp_path, table, message):
    with pytest.raises(BadInput, match=f"questions.csv.*{message}"):
        own_files(tmp_path).asked(questions_file(tmp_path, table))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\né, 1\n\nb\ny, 2\ne\u0301, 1\n", 'line 6: .* is in "b" and also in "a" .*line 2'),
        ("a\nx, 1\nx, 2\n", "line 3: .* has another value on line 2"),
    ],
)
def test_a_name_must_lead_to_one_value(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        own_files(tmp_path, text)


@pytest.mark.slow
def test_run_takes_own_files_and_holds_them_to_the_freeze(run, tmp_path, ledger, vllm, capsys):
    folder = tmp_path / "tables"
    folder.mkdir()
    for name in ("north", "south"):
        (folder / f"{name}.csv").write_text("name;value\n" + "".join(f"{name} {n};v{n}\n" for n in range(30)))
    plan = {"grader": "contains", "data": {"files": "tables", "questions": 6}}

    run(command="freeze", **plan)
    assert 'south: 30 rows; names under "name"' in capsys.readouterr().out.partition("Preregistered")[0]
    real = {
        name
        for q in read_experiment("trial", private=True).data.questions
        for name in re.findall('"(.+?)"', q.text)
    }
    already = len(vllm.requests)
    run("--rehearse", **plan)
    rehearsed = {
        name for r in vllm.requests[already:] for name in re.findall('"(.+?)"', r["messages"][-1]["content"])
    }
    assert rehearsed and real and rehearsed.isdisjoint(real)

    original = (folder / "south.csv").read_text()
    (folder / "south.csv").write_text(original.replace("v7", "v8"))
    with pytest.raises(Refused, match='frozen with other data: the file "south"'):
        run(**plan)
    (folder / "south.csv").write_text(original)
    run(**plan)

    findings = events(ledger, "experiment.analysed")[0]["data"]["findings"]
    assert [arm["correct"] for arm in findings["arms"]] == [6, 6, 6]
    assert not re.search("north|south|tables", str(events(ledger)))
