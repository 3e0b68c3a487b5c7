"""What `init --ci` writes, and what it says."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ledger_core import read_plan
from tests.agents.projects import write
from tests.github.actions import ROOT
from tests.github.plans import PROMPTS, write_plan

COMMAND = {"name": "branch", "kind": "command", "command": ["node", "agent.mjs"]}
JUDGED = {
    "grader": "judge",
    "judge": {"model": "j", "wire": "gemini", "rubric": "Is it right?", "scale": [0, 1]},
}
PLANS = {
    "prompts": {},
    "commands": {"arms": [PROMPTS[0], COMMAND], "server": {"kind": "other", "wire": "anthropic"}},
    "judged": JUDGED,
    "vllm": {"server": {"kind": "vllm"}},
}


def written():
    (file,) = Path(".github/workflows").iterdir()
    return yaml.safe_load(file.read_text())


def step(name):
    return next(each for each in written()["jobs"]["run"]["steps"] if each.get("name") == name)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_an_empty_folder_gets_the_starter_as_a_series(command):
    done = command("init", "evals", "--ci")
    assert done.status == 0 and read_plan("evals/plan.toml").series == "terse"
    assert written()["env"]["GATE_PLAN"] == "./evals/plan.toml" and "series = true" not in done.out
    assert '"science-engine[embedded] @ ' in step("Install Science Engine")["run"]
    assert step("Run the gate")["env"].keys() == {"SCIENCE_ENGINE_KEY"}


@pytest.mark.parametrize("file", ["plan.toml", "sums.toml"])
def test_a_plan_that_is_there_is_left_alone_and_told_what_it_lacks(command, file):
    write_plan(file=file, series=False, arms=[PROMPTS[1] | {"name": "main"}, PROMPTS[1]])
    write({"pyproject.toml": "[project]"})
    before, done = files(), command("init", "--ci")
    assert files().items() - before.items() == {
        (workflow := Path(".github/workflows/science-engine-sums.yml"), workflow.read_bytes())
    }
    assert f"{file} lacks:\n  series = true" in done.out and "git_ref" in done.out


def test_of_several_plans_one_must_be_named(command):
    write_plan(file="a.toml")
    write_plan(file="b.toml", name="other")
    assert "several plans" in command("init", "--ci").err
    assert command("init", "b.toml", "--ci").status == 0 and written()["env"]["GATE_PLAN"] == "./b.toml"


@pytest.mark.parametrize(
    ("obstacle", "said"),
    [
        (lambda: write({".github/workflows/science-engine-terse.yml": "mine"}), "terse.yml exists"),
        (lambda: shutil.rmtree(".git"), "git init"),
        (lambda: write({"plan.toml": "name = 1"}), "plan.toml: "),
        (lambda: write_plan(arms=[{"name": "main"}, {"name": "branch"}]), "your own agents"),
        (lambda: write_plan(file="${{ secrets.A }}.toml"), "cannot stand in a workflow"),
    ],
)
def test_a_refusal_writes_nothing(command, obstacle, said):
    obstacle()
    before, done = files(), command("init", "--ci")
    assert done.status and said in done.err and files() == before


@pytest.mark.parametrize(
    ("changes", "options", "variables"),
    [
        (PLANS["prompts"], "", "OPENAI_API_KEY OPENAI_BASE_URL"),
        (PLANS["commands"], " --allow-commands", "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL"),
        (JUDGED, "", "OPENAI_API_KEY OPENAI_BASE_URL GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL"),
        (PLANS["vllm"], ' --server "${SCIENCE_ENGINE_SERVER', "VLLM_API_KEY SCIENCE_ENGINE_SERVER"),
    ],
)
def test_the_gate_gets_what_its_plan_needs_and_no_more(command, changes, options, variables):
    write_plan(**changes)
    done, gate = command("init", "--ci"), step("Run the gate")
    assert "--require SUPPORTED" + (options or ' "${again[@]}"') in gate["run"]
    assert gate["env"].keys() == {"SCIENCE_ENGINE_KEY", *variables.split()}
    assert all(name in done.out for name in gate["env"])
    assert '"science-engine @ ' in step("Install Science Engine")["run"]


@pytest.mark.parametrize(
    ("start", "has_events", "project", "plan"),
    [
        (".", False, ".", "./a/b/plan.toml"),
        (".", True, "a/b", "./plan.toml"),
        ("a/c", False, "a/c", "../b/plan.toml"),
        ("..", False, "a/b", "./plan.toml"),
    ],
)
def test_the_gate_runs_where_its_user_does(
    command, repository, monkeypatch, start, has_events, project, plan
):
    write_plan("a/b")
    write({"a/c/x": ""} | ({"a/b/events/x": ""} if has_events else {}))
    with monkeypatch.context() as patch:
        patch.chdir(start)
        command("init", repository / "a/b", "--ci")
    assert (written()["env"]["GATE_PROJECT"], written()["env"]["GATE_PLAN"]) == (project, plan)


GIT = {"vcs_info": {"vcs": "git", "commit_id": "c0ffee"}}
UNKNOWN = "${{ vars.SCIENCE_ENGINE_SOURCE }}"


@pytest.mark.parametrize(
    ("noted", "source"),
    [
        ({"url": "https://h.invalid/s", **GIT}, "git+https://h.invalid/s@c0ffee"),
        (
            {"url": "https://h.invalid/s.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://h.invalid/s.whl#sha256=ab",
        ),
        ({"url": "https://token@h.invalid/s", **GIT}, UNKNOWN),
        ({"url": "ssh://git@h.invalid/s", **GIT}, UNKNOWN),
        ({"url": "file:///home/me/clone", "dir_info": {"editable": True}}, UNKNOWN),
        (None, UNKNOWN),
    ],
)
def test_it_installs_from_where_this_copy_came_or_else_asks(command, monkeypatch, noted, source):
    installed = SimpleNamespace(read_text=lambda _: noted and json.dumps(noted))
    monkeypatch.setattr("runner.github.workflow.distribution", lambda _: installed)
    done = command("init", "--ci")
    assert step("Install Science Engine")["env"] == {"SOURCE": source}
    assert ("SCIENCE_ENGINE_SOURCE" in done.out) == (source == UNKNOWN)


def test_no_job_has_both_the_branchs_code_and_a_token_that_writes(command):
    write_plan(**PLANS["commands"])
    command("init", "--ci")
    run, keep = written()["jobs"].values()
    assert written()[True].keys() == {"pull_request", "schedule"}  # YAML takes `on` for true.
    assert written()["permissions"] == {} and run["permissions"] == {"contents": "read"}
    assert run["steps"][1]["with"]["persist-credentials"] is False and "token" not in json.dumps(run).lower()
    assert "_KEY" not in json.dumps(keep)
    assert not [each for each in (*run["steps"], *keep["steps"]) if "${{" in each.get("run", "")]


@pytest.mark.real
@pytest.mark.parametrize("kind", [*PLANS, "starter"])
def test_actionlint_and_shellcheck_find_nothing(command, kind):
    tools = subprocess.run([ROOT / "tests/support/actionlint"], stdout=subprocess.PIPE, text=True, check=True)
    if kind in PLANS:
        write_plan('it\'s "here": #1', **PLANS[kind])
        write({".gitmodules": "", ".gitattributes": "*.bin filter=lfs"})
    assert command("init", 'it\'s "here": #1', "--ci").status == 0
    path = f"{tools.stdout.strip()}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["actionlint", "-verbose"], env={"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Found 0 parse errors" in done.stderr and '"shellcheck" was disabled' not in done.stderr
