import csv
import io

import pytest

import ledger_core
from ledger_core import Ledger
from ledger_core.reading.tables import Table
from tests.support.forgery import MARKER, forge
from tests.support.ledgers import finished_experiment, rule_values, small_plan, sums


def test_show_and_list(command, tmp_path):
    forge(tmp_path / "lab", wrong=[("S0", 1)], prices={"input": 2, "cached_input": 1, "output": 4})
    shown = command("show", "lab/pilot", tmp_path, "--json").json()
    figures = {
        name: (arm["processed_tokens"], arm["correct"], arm["questions"])
        for name, arm in shown["arms"].items()
    }
    assert (shown["label"], figures) == (
        "SUPPORTED",
        {"G": (546, 12, 12), "S": (177, 12, 12), "S0": (555, 11, 12)},
    )
    assert [check["kind"] for check in shown["checks"]] == [
        "cost",
        "quality",
        "floor",
        "crossing",
        "isolation",
    ]
    text = command("show", "pilot", tmp_path, "--details").out
    assert all(check["sentence"] in text for check in shown["checks"])
    assert "0.00114" in text  # G: 522 tokens read at 2 a million, 24 generated at 4
    [row] = command("list", tmp_path, "--json").json()
    assert (
        row.items()
        >= {"ledger": "lab", "experiment": "pilot", "stage": "audited", "label": "SUPPORTED"}.items()
    )


def test_a_label_always_comes_with_its_caveats(command, tmp_path):
    plan = small_plan(rule=rule_values(quality=[], floor=[], no_quality_check="Just because"))
    finished_experiment(tmp_path / "lab", plan, sums(12), audit=False)
    for words in (
        ["audit", "trial", "--sign"],
        ["audit", "--all"],
        ["show", "trial"],
        ["list"],
        ["export", "experiments"],
    ):
        out = command(*words, tmp_path).out
        assert "SUPPORTED" in out and "no quality check" in out.lower()


def test_a_ledgers_text_cannot_redraw_the_terminal_or_add_a_line(command, tmp_path):
    with Ledger(tmp_path / "lab") as ledger:
        ledger.preregister(small_plan(question="[red]Is it?\x1b[2J\nSUPPORTED", report_by="2001-01-01"))
    out = command("show", "trial", tmp_path, "--details").out
    assert "The author asked: [red]Is it?\\x1b[2J SUPPORTED" in out.split("\n")
    assert out.startswith("lab/trial: no label\n") and "It is preregistered; overdue since 2001-01-01." in out


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "\n=1", "＝1"])
def test_a_formula_stays_text(cell):
    table = Table({"text": str, "number": int, "plain": str}, iter([(cell, -1, 'a;=1,"é"\n=2')]))
    assert list(csv.reader(io.StringIO(table.csv(), newline="")))[1] == [f"'{cell}", "-1", 'a;=1,"é"\n=2']


def test_export(command, tmp_path):
    finished_experiment(tmp_path / "lab", questions=[("=SUM(1, 1)", "2")], audit=False)
    forge(tmp_path / "lab")
    rows = list(
        csv.DictReader(io.StringIO(command("export", "answers", tmp_path, "--experiment", "trial").out))
    )
    assert [(row["arm"], row["text"], row["answer"]) for row in rows] == [
        ("base", "'=SUM(1, 1)", "2"),
        ("lean", "'=SUM(1, 1)", "2"),
    ]
    assert command("export", "answers", tmp_path, "--json").json()[0]["text"] == "=SUM(1, 1)"
    calls = command("export", "calls", tmp_path, "--json", "--texts").json()
    assert sum(call["processed_tokens"] for call in calls if call["arm"] == "S") == 177
    assert f"{MARKER}1r0, 100" in calls[2]["request"]
    experiments = command("export", "experiments", tmp_path, "--json").json()
    assert [row["label"] for row in experiments] == [None, "SUPPORTED"]


@pytest.mark.slow
def test_private_texts_are_exported_only_on_request(command, tmp_path):
    forge(tmp_path / "lab", publish_texts=False)
    for table in ("answers", "calls"):
        assert MARKER not in command("export", table, tmp_path, "--texts").out
        assert MARKER in command("export", table, tmp_path, "--texts", "--private").out
    assert ledger_core.answers_frame(tmp_path)["answer"].isna().all()
    assert ledger_core.answers_frame(tmp_path, private=True)["answer"].str.contains(MARKER).all()
    assert ledger_core.read_experiment("pilot", tmp_path).data is None
    assert len(ledger_core.read_experiment("pilot", tmp_path, private=True).data.files) == 3


def test_frames(tmp_path):
    forge(tmp_path / "lab", wrong=[("S0", 1)])
    with Ledger(tmp_path / "lab") as ledger:
        ledger.preregister(small_plan())
    calls = ledger_core.calls_frame(tmp_path)
    assert calls.groupby("arm")["processed_tokens"].sum().to_dict() == {"G": 546, "S": 177, "S0": 555}
    assert calls["question"].isna().sum() == 3
    answers = ledger_core.answers_frame(tmp_path, "lab/pilot")
    assert answers.groupby("arm")["correct"].sum().to_dict() == {"G": 12, "S": 12, "S0": 11}
    assert list(ledger_core.experiments_frame(tmp_path)["stage"]) == ["audited", "preregistered"]
    empty = ledger_core.calls_frame(tmp_path, "trial")
    assert empty.empty and empty.dtypes.equals(calls.dtypes)


def test_what_is_read_can_be_repeated(tmp_path):
    forge(tmp_path / "lab")
    original = ledger_core.read_experiment("lab/pilot", tmp_path)
    assert (original.label, original.data.questions[3].files) == ("SUPPORTED", (1, 2))
    with Ledger(tmp_path / "lab") as ledger:
        assert ledger.twins(original.plan.model_copy(update={"name": "again"}), original.data) == ["pilot"]
