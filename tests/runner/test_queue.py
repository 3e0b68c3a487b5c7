import json
import signal
from contextlib import closing

import pytest

from ledger_core import BadInput, Ledger, Refused, read_experiment
from runner.queue.worker import Worker
from tests.support.simulated_vllm import MODEL, SimulatedVllm
from tests.support.specialists import (
    events,
    ledger_command,
    perfect_reader,
    runner,
    start_runner,
    submit,
    write_files,
)

MARKER = "zqmarker"


@pytest.fixture
def files(tmp_path):
    return write_files(tmp_path / "files.txt")


def order_of(ledger, kind):
    return [event["experiment"] for event in events(ledger, kind)]


@pytest.mark.slow
def test_a_worker_takes_what_it_can_serve_in_order(files, ledger, vllm, capsys):
    submit(files, "first")
    assert "this request predicts nothing" in capsys.readouterr().out
    submit(files, "other-model", "--model", "another/model@main")
    submit(files, "wide", "--window", 8192)
    submit(files, "in-process", "--kind", "embedded")
    submit(files, "cancelled")
    submit(files, "last")
    runner("cancel", "mine/cancelled")

    with pytest.raises(Refused, match="could not take: 3, the first being other-model"):
        runner("work", "--server", vllm.url, "--once")
    assert order_of(ledger, "request.claimed") == order_of(ledger, "experiment.audited") == ["first", "last"]
    assert read_experiment("first").plan.predictions == []
    assert read_experiment("first").label not in (None, "NOT EVALUABLE")
    assert read_experiment("cancelled").stage == "withdrawn"
    with pytest.raises(Refused, match="first is audited"):
        runner("cancel", "first")

    capsys.readouterr()
    submit(files, "predicted", "--questions", 20)
    shown = capsys.readouterr().out
    predictions = read_experiment("predicted").plan.predictions
    assert "estimate, not a run" in shown
    assert [each.arm for each in predictions] == ["G-whole", "G-rows", "S", "S0"]
    assert all(f" {int(each.estimate):,} " in shown for each in predictions)


@pytest.mark.slow
def test_a_request_tests_the_specialists_against_both_single_agents(files, ledger, vllm):
    submit(files, "both")
    rule = read_experiment("both").plan.rule
    for checks in (rule.cost, rule.quality):
        assert [(check.arm, check.baseline) for check in checks] == [("S", "G-whole"), ("S", "G-rows")]

    runner("work", "--server", vllm.url, "--once")
    assert events(ledger, "experiment.audited")[0]["data"]["disagreements"] == []
    # To load whole files for three questions is dearer than to be given their rows.
    result = read_experiment("both")
    assert result.label == "NOT SUPPORTED" and "times G-rows's processed tokens" in result.reason


@pytest.mark.slow
def test_a_request_on_other_files_is_no_second_attempt(files, ledger, vllm, tmp_path):
    submit(files, "first")
    submit(write_files(tmp_path / "others.txt", marker="thing"), "others")
    submit(files, "again")
    runner("work", "--server", vllm.url, "--once")
    counted = [
        [each["experiment"] for each in line["data"]["earlier"]]
        for line in events(ledger, "experiment.frozen")
    ]
    assert counted == [[], [], ["first"]]


@pytest.mark.slow
def test_a_worker_waits_for_its_server_and_uses_up_no_request(files, ledger):
    with SimulatedVllm() as gone:
        submit(files, "patient")
    with start_runner("work", "--ledger", ledger, "--server", gone.url) as worker:
        try:
            assert "did not answer" in next(line for line in worker.stdout if line.startswith("Waiting"))
            assert events(ledger, "request.claimed") == []
            with SimulatedVllm(answer=perfect_reader, port=gone.port):
                result = next(line for line in worker.stdout if line.startswith("mine/patient: "))
        finally:
            worker.send_signal(signal.SIGTERM)
    assert read_experiment("patient").label in result and "NOT EVALUABLE" not in result


def test_a_request_goes_back_when_the_server_fails_its_preflight(files, ledger, vllm):
    submit(files, "sound")
    vllm.honours_salt = False
    with pytest.raises(Refused, match="could not take: 1"):
        runner("work", "--server", vllm.url, "--once")
    assert order_of(ledger, "request.claimed") == order_of(ledger, "request.released") == ["sound"]
    assert events(ledger, "run.started") == []


def test_a_request_that_no_server_could_run_is_withdrawn(files, ledger, vllm, monkeypatch):
    monkeypatch.setattr("runner.cli.queue.require_fit", lambda *_: None)  # as if the estimate were low
    submit(files, "tight", "--window", 300)
    runner("work", "--server", vllm.url, "--once")
    (withdrawal,) = events(ledger, "experiment.withdrawn")
    assert "the window is 300" in withdrawal["data"]["reason"] and "item" not in withdrawal["data"]["reason"]


def test_a_worker_stops_when_its_code_is_replaced(files, ledger, vllm, tmp_path, monkeypatch):
    installed = tmp_path / "runner" / "worker.py"
    installed.parent.mkdir()
    installed.write_text("the old release")
    monkeypatch.setattr("runner.__file__", str(installed))
    submit(files, "after-the-upgrade")
    with Ledger() as opened, closing(Worker(opened, vllm.url, None)) as worker:
        installed.write_text("a new release")
        with pytest.raises(Refused, match="start it again"):
            worker.work_for_ever()
    assert events(ledger, "request.claimed") == []


def test_what_cannot_run_is_refused_at_once_with_its_place(tmp_path, ledger):
    large = write_files(tmp_path / "large.txt", rows=60)
    with pytest.raises(Refused, match=r'^the file "item-left" \(.*large.txt, from line 2\) needs about'):
        submit(large, "large", "--window", 600)
    with pytest.raises(Refused, match=r"^question \d reads the file .* and the file .* window is 1,100"):
        submit(large, "large", "--window", 1100)
    with pytest.raises(BadInput, match="NAME@REVISION"):
        submit(large, "large", "--model", MODEL)
    with pytest.raises(BadInput, match="draw from 1 to 40,000"):
        submit(large, "large", "--questions", 0)
    assert not ledger.exists()


@pytest.mark.parametrize(
    ("marker", "value", "grader"),
    [("item", "-{}.5", "numbers/3"), ("item", "{} kg", "contains/3"), ("b52", "{}", "contains/3")],
)
def test_the_grader_suits_the_values(tmp_path, marker, value, grader):
    submit(write_files(tmp_path / "files.txt", marker, value=value), "graded", "--publish-texts")
    request = read_experiment("graded")
    assert request.plan.grader == grader and marker in request.data.files[0].content
    assert request.data.seed is not None


def test_submit_shows_what_it_read_and_signs_nothing_of_an_ambiguous_table(tmp_path, ledger, capsys):
    table = tmp_path / "shop.csv"
    table.write_text("Product,Price,Stock\nlemons,14,200\n")
    with pytest.raises(BadInput, match='The columns are "Product", "Price", "Stock"'):
        submit(table, "shop")
    assert not ledger.exists()

    table.write_text("Product,Price\nlemons,14\n")
    submit(table, "shop")
    shown = capsys.readouterr().out.partition("Queued shop")[0]
    assert 'shop: 1 row; names under "Product", values under "Price"; the first is "lemons" = "14"' in shown
    assert 'What is the value of "lemons"?" expects "14"' in shown and "Grader: numbers/" in shown


def test_the_same_questions_again_are_a_linked_repeat(files, tmp_path):
    (tmp_path / "asked.csv").write_text("question,answer\nWhat is item left a?,100\n")
    for name in ("once", "twice"):
        submit(files, name, "--questions", "asked.csv")
    assert read_experiment("twice").plan.repeats[0].hash == read_experiment("once").hash


@pytest.mark.slow
def test_private_data_stays_out_of_the_folder_until_it_is_disclosed(tmp_path, ledger, vllm, monkeypatch):
    files = write_files(tmp_path / f"{MARKER}.txt", MARKER, value=MARKER + "{}")
    runner("submit", files, "--model", f"{MODEL}@main", "--questions", 3)
    runner("work", "--server", vllm.url, "--once")
    with Ledger() as opened:
        (request,) = opened.experiments()
        name, seed = request.name, request.data.seed
    assert MARKER in str(vllm.requests)

    published = "".join(f"{path}\n{path.read_text()}" for path in ledger.rglob("*") if path.is_file())
    assert not any(secret in published for secret in (MARKER, str(seed), "token_ids"))
    with monkeypatch.context() as stranger:
        stranger.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "another-home"))
        receipt = json.loads(ledger_command("audit", name, ledger, "--json"))
        assert receipt["label"] == read_experiment(name).label != "NOT EVALUABLE"
        assert "regrade" in str(receipt["not_checked"])
        assert read_experiment(name, private=True).data is None

    with Ledger() as opened:
        opened.experiment(name).disclose()
    disclosed = read_experiment(name)
    assert disclosed.data.seed == seed and disclosed.label == receipt["label"]


@pytest.mark.slow
def test_a_question_of_200_kb_meets_the_window_and_no_other_limit(files, tmp_path, ledger):
    question = "What is item left a? " + "Please, think it over. " * 9000
    (asked := tmp_path / "asked.csv").write_text(f'question,answer\n"{question}",100\n')
    with pytest.raises(Refused, match=r"question 1 reads .* raise --window"):
        submit(files, "long", "--questions", asked)
    submit(files, "long", "--questions", asked, "--window", "100000")
    with Ledger(ledger) as opened:
        assert opened.experiment("long").data.questions[0].text == question.strip()
