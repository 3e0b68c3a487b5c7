"""A small experiment, from its plan to its label, on each real server."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pytest

from ledger_core import answers_frame, calls_frame, read_experiment
from tests.guides.pages import File, steps
from tests.support.real_vllm import MODEL, REVISION, started_vllm
from tests.support.specialists import (
    ARMS,
    ROOT,
    WHOLE_CACHE,
    events,
    ledger_command,
    runner,
    write_plan,
)

pytestmark = pytest.mark.real

FIGURES = ("prompt_tokens", "cached_tokens", "completion_tokens")
THE_SPECIALISTS_THIRD_QUESTION = 17


def small_plan(tmp_path, **changes):
    return write_plan(
        tmp_path / "plan.toml",
        model={"name": MODEL, "revision": REVISION},
        require_hashed=["model", "server"],
        agents={"window": 640, "reply_tokens": 6},
        corpus={"files": 2, "rows": [], "tokens": 80, "questions": 5, "two_file_share": 0.2},
        **changes,
    )


def clean_totals(ledger):
    assert read_experiment("trial").label in ("SUPPORTED", "UNINFORMATIVE", "NOT SUPPORTED")
    ledger_command("verify", ledger)
    totals = {
        arm["name"]: arm for arm in events(ledger, "experiment.analysed")[0]["data"]["findings"]["arms"]
    }
    readings = [event["data"] for event in events(ledger, "counters.read")]
    counted = Counter()
    for before, after in pairwise(readings):
        counted.update(
            {(after["arm"], each): after["counters"][each] - before["counters"][each] for each in FIGURES}
        )
    assert all(counted[arm, figure] == totals[arm][figure] for arm in totals for figure in FIGURES)
    assert totals["S0"]["cached_tokens"] == 0 < totals["G"]["cached_tokens"]
    assert totals["S"]["loading_tokens"] < totals["S"]["processed_tokens"] < totals["S0"]["processed_tokens"]
    return totals


def test_on_the_embedded_model(tmp_path, ledger):
    runner("run", small_plan(tmp_path, server={"kind": "embedded"}))
    assert list(clean_totals(ledger)) == ["G", "S", "S0"]


def test_the_guides_agent_edits_a_file_and_its_script_grades_that(tmp_path, ledger):
    guide = (ROOT / "docs/guides/grade-with-a-script.md").read_text(encoding="utf-8")
    embedded = f'", revision = "{REVISION}" }}\nserver = {{ kind = "embedded" }}\ndata = '
    for file in (step for step in steps(guide) if isinstance(step, File)):
        (path := tmp_path / file.path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file.text.replace("smollm2:360m", MODEL).replace('" }\ndata = ', embedded))
    tasks = subprocess.check_output([sys.executable, "make_tasks.py"], text=True).splitlines(keepends=True)
    (tmp_path / "evals/tasks.jsonl").write_text("".join(tasks[:2]))

    runner("run", "evals/plan.toml", "--allow-commands")

    answers = answers_frame(ledger, "edits", private=True)
    assert read_experiment("edits").label == "UNINFORMATIVE" and answers.correct.any()
    for each in answers.itertuples():  # The agent prints the model's reply.
        given = json.loads(tasks[each.question - 1])["files"]["settings.toml"] if each.arm == "line" else ""
        left = dict(re.findall(r"(?m)^(\w+) *= *(.+)", f"{given}{each.answer}"))
        assert each.correct == (
            left == {name: str(value) for name, value in json.loads(each.expected).items()}
        )


def test_on_vllm(tmp_path, ledger, real_vllm):
    runner("run", small_plan(tmp_path, arms=[*ARMS, WHOLE_CACHE]), "--server", real_vllm.url)
    totals = clean_totals(ledger)
    assert totals["G-whole"]["processed_tokens"] < totals["G"]["processed_tokens"]


def test_a_run_on_vllm_is_killed_and_resumes_on_a_new_server_process(tmp_path, ledger, real_vllm):
    killed_runner = [sys.executable, "-m", "tests.support.killed_runner", str(THE_SPECIALISTS_THIRD_QUESTION)]
    words = ["run", small_plan(tmp_path), "--ledger", ledger, "--server", real_vllm.url]
    assert subprocess.run([*killed_runner, *words], cwd=ROOT).returncode == -signal.SIGKILL
    with started_vllm() as second:
        runner("resume", "trial", "--ledger", ledger, "--server", second.url)

    result = read_experiment("trial")
    assert result.label != "NOT EVALUABLE", result.reason
    assert "resumed" in [caution.kind for caution in result.cautions]
    resumed, calls = events(ledger, "run.resumed")[0]["seq"], calls_frame()
    first, *_, last = (
        each["data"]["counters"] for each in events(ledger, "counters.read") if each["seq"] > resumed
    )
    later = calls[calls.seq > resumed]
    assert "warm" in set(later.purpose)
    assert list(later.query("arm == 'S'").question) == [4, 5]
    for figure in FIGURES:
        assert later[figure].sum() == last[figure] - first[figure] > 0
