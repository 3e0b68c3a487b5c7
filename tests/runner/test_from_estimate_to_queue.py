"""`submit` takes a plan's file, and the line that `estimate` prints."""

import shlex
from pathlib import Path

import pytest
import tomli_w

from ledger_core import BadInput, Ledger, Refused, estimate, find_calibration, read_experiment, read_plan
from ledger_core.designs.specialists.estimator.plans import ready_plan
from runner.servers.opening import require_embeddable
from tests.support import ledgers
from tests.support.pilots import _built_once, pilot_plan, run_first_pilot, run_pilot
from tests.support.specialists import ARMS, CONTRACT, WHOLE_CACHE, runner, submit, write_files, write_plan

PLAN = Path("plan.toml")


@pytest.mark.parametrize("changes", [{}, {"data": {"files": "files.txt", "questions": 5}}])
@pytest.mark.slow
def test_a_plan_is_queued_as_written_and_a_worker_runs_it(tmp_path, vllm, changes):
    (folder := tmp_path / "plans").mkdir()
    write_files(folder / "files.txt")
    file = write_plan(folder / PLAN, prices=[{"input": 3, "cached_input": 0.3, "output": 15}], **changes)
    runner("submit", file)
    runner("work", "--server", vllm.url, "--once")
    result = read_experiment("trial", private=True)
    assert result.label not in (None, "NOT EVALUABLE")
    assert result.plan.model_dump() == read_plan(file).model_dump()


@pytest.mark.parametrize(
    "option",
    [
        *("--questions 40", "--two-file-share 0.5", "--model a@b", "--kind vllm", "--window 2048"),
        *("--prices 1 1 1", "--calibration x", "--calibration-path x", "--name x", "--publish-texts"),
    ],
)
def test_no_option_can_change_a_plan(ledger, option):
    with pytest.raises(BadInput, match=f"^{option.split()[0]}: a plan is queued as written"):
        runner("submit", write_plan(PLAN), *option.split())
    assert not ledger.exists()


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"agents": {"window": 300}}, r'the file "file-1" needs at least .* raise agents.window in plan'),
        ({"corpus": {"rows": [], "tokens": 80}}, "Give their sizes as corpus.rows"),
        ({"server": {"kind": "embedded"}, "arms": [*ARMS, WHOLE_CACHE]}, "embedded server keeps only"),
    ],
)
def test_a_plan_that_no_worker_could_run_is_refused(ledger, changes, says):
    with pytest.raises(Refused, match=says):
        runner("submit", write_plan(PLAN, **changes))
    assert not ledger.exists()


def test_so_is_a_plan_of_other_arms(ledger):
    PLAN.write_text(tomli_w.dumps(ledgers.plan_values()))
    with pytest.raises(Refused, match="workers run only specialists and generalists"):
        runner("submit", PLAN)
    assert not ledger.exists()


def test_a_request_for_the_embedded_server_has_arms_that_it_can_run(tmp_path):
    submit(write_files(tmp_path / "files.txt"), "small", "--kind", "embedded")
    require_embeddable(plan := read_experiment("small").plan)
    assert [check.baseline for check in plan.rule.cost] == ["G", "G-rows"]


def test_a_share_is_only_for_drawn_questions(tmp_path):
    files = write_files(tmp_path / "files.txt")
    with pytest.raises(BadInput, match="write 25% as"):
        submit(files, "x", "--two-file-share", 25)
    with pytest.raises(BadInput, match="is for questions that are drawn"):
        submit(files, "x", "--two-file-share", 0.5, "--questions", "asked.csv")


@pytest.fixture
def last_line(tmp_path_factory, capsys):
    """Of `estimate`, calibrated on a ledger that `submit` would not find by itself."""

    events = _built_once(tmp_path_factory, run_first_pilot)

    def estimated(file, *options):
        runner("estimate", *options, "--", file, events)
        return capsys.readouterr().out.splitlines()[-1]

    return estimated


def queued_by(line):
    runner(*shlex.split(line.removeprefix("To queue a real run: science-engine ")))
    with Ledger() as ledger:
        request = ledger.queue()[-1]
        return request.plan, request.data


@pytest.mark.slow
def test_the_printed_line_queues_what_was_estimated(last_line, vllm):
    files = write_files(Path("-my files.txt"), rows=60)
    options = ("--questions", 6, "--two-file-share", 0.5, "--window", 600, "--prices", 3, 1e-5, 15)
    plan, data = queued_by(last_line(files, *options))
    assert sorted(len(question.files) for question in data.questions) == [1, 1, 1, 2, 2, 2]
    assert (plan.rule.cost[0].measure, plan.prices[0].cached_input) == ("price", "0.00001")
    assert (plan.model.name, plan.model.revision) == (vllm.model, "r1")
    assert "reference/pilot-010" in plan.predictions[0].note
    runner("work", "--server", vllm.url, "--once")
    assert read_experiment(plan.name).label not in (None, "NOT EVALUABLE")


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.slow
def test_its_window_holds_the_longest_row(last_line, share):
    Path("files.txt").write_text(f"a\n{'слово ' * 150}, {'9-' * 200}\n\nb\noak, 1\n", encoding="utf-8")
    plan, _ = queued_by(last_line("files.txt", "--two-file-share", share))
    assert plan.agents.window > 2048


@pytest.mark.slow
def test_a_window_that_is_enough_is_kept(last_line):
    assert queued_by(last_line(write_files(Path("files.txt"))))[0].agents.window == 2048


@pytest.mark.parametrize(
    ("name", "value", "options", "says"),
    [
        ("files.toml", "1", (), "would take files.toml for a plan"),
        ("two\nlines.txt", "1", (), "cannot be printed"),
        ("files.txt", "\u200d", (), "line 2: a grader would see nothing"),
        ("files.txt", "1", ("--prices", 1e-30, 1, 1), "input: must be a number"),
    ],
)
@pytest.mark.slow
def test_it_says_why_it_offers_no_line(last_line, name, value, options, says):
    Path(name).write_text(f"trees\noak, {value}\n", encoding="utf-8")
    line = last_line(name, *options)
    assert line.startswith("No run can be queued: ") and says in line


def test_estimate_refuses_a_name_in_two_files_as_submit_does():
    Path("files.txt").write_text("a\noak, 1\n\nb\noak, 2\n")
    for verb in ("estimate", "submit"):
        with pytest.raises(BadInput, match=r"line 5: .* A name must lead to one file"):
            runner(verb, "files.txt")


@pytest.mark.slow
def test_the_plan_has_the_contract_whose_costs_were_counted(tmp_path):
    values = pilot_plan("short", files=2, rows=4, questions=8)
    run_pilot(tmp_path / "lab", values | {"agents": {"window": 2048, "contract": CONTRACT}})
    calibration = find_calibration(tmp_path / "lab")
    plan = ready_plan(estimate(calibration, [calibration.usual_file(9)] * 2), "next", 7, None, None)
    assert read_plan(plan).agents.contract == CONTRACT
