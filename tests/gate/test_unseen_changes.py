"""Changes that break an agent, and that a look at its folder's texts alone would miss."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.gate.conftest import AGENT
from tests.support.git import git

pytestmark = pytest.mark.slow
NODES_AGENT = """
import { SYSTEM } from "sauce";
const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: SYSTEM }] });
await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
"""


def in_a_folder_of_its_own(project, command, **changes):
    project.plan({"kind": "command", "command": command}, **changes)
    Path("evals").mkdir()
    for name in ("plan.toml", "questions.csv", "agent.py", "agent.mjs", "run.sh"):
        if Path(name).exists():
            shutil.move(name, "evals")
    return lambda *flags: project.command(
        "run", "evals/plan.toml", "--server", project.provider.url, "--allow-commands", *flags
    )


def test_a_script_that_lost_its_mode_or_gained_crlf_is_a_change(project):
    project.with_an_agent()
    (agent := Path("agent.py")).write_text(f"#!{sys.executable} -S{AGENT}")
    agent.chmod(0o755)
    project.plan({"kind": "command", "command": ["./agent.py"]})
    project.next_run()
    agent.chmod(0o644)
    assert "The trial call failed" in project.gate().err
    agent.chmod(0o755)
    assert (project.gate().status, project.calls) == (0, 0)
    agent.write_bytes(agent.read_bytes().replace(b"\n", b"\r\n"))
    assert "The trial call failed" in project.gate().err


@pytest.mark.parametrize("is_a_series", [True, False])
def test_python_of_the_repository_that_is_not_frozen(project, monkeypatch, is_a_series):
    Path("agent.py").write_text(AGENT)
    Path("run.sh").write_text(f"{sys.executable} agent.py")
    Path("src").mkdir()
    Path("src/secret_sauce.py").write_text("SYSTEM = 'Be brief.'")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("src"))  # noqa: PTH100
    project.ask(2)
    done = in_a_folder_of_its_own(project, ["sh", "run.sh"], series=is_a_series)()
    assert done.status == 1 and f"{Path('src/secret_sauce.py').resolve()} is not frozen" in done.err
    assert len(project.provider.requests) <= 2  # The trial's.


def test_the_remedy_for_unfrozen_code_lets_the_gate_see_a_change_to_it(project):
    Path("agent.py").write_text(AGENT)
    Path("run.sh").write_text(f"{sys.executable} -S agent.py")
    Path("src").mkdir()
    (sauce := Path("src/secret_sauce.py")).write_text("SYSTEM = 'Be brief.'")
    gate = in_a_folder_of_its_own(project, ["env", "PYTHONPATH=../src", "sh", "run.sh"], series=False)
    assert gate("--require", "SUPPORTED").status == 0
    sauce.write_text("SYSTEM = 'Always answer 0'")
    refused = gate("--require", "SUPPORTED")
    assert refused.status == 1 and "src/secret_sauce.py has changed" in refused.err


def reading_a_prompt(project, agent, *command, tracked=True, **changes):
    (prompt := Path("prompts/sauce.txt")).parent.mkdir()
    prompt.write_text("Be brief.")
    if tracked:
        git(".", "add", prompt)
    Path("agent.mjs" if command[0] == "node" else "agent.py").write_text(
        agent.replace("FULL", str(prompt.resolve()))
    )
    project.ask(2)
    return prompt, in_a_folder_of_its_own(project, list(command), **changes)


def reading(path):
    return AGENT.replace("from secret_sauce import SYSTEM", f"SYSTEM = open({path}).read()")


@pytest.mark.parametrize(
    ("tracked", "is_a_series", "is_refused"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_a_series_may_not_read_a_tracked_file_by_its_full_path(project, tracked, is_a_series, is_refused):
    prompt, run = reading_a_prompt(
        project, reading("'FULL'"), sys.executable, "agent.py", tracked=tracked, series=is_a_series
    )
    done = run()
    assert (done.status, f"{prompt.resolve()} is not frozen" in done.err) == (is_refused, is_refused)


def test_the_remedy_for_an_unfrozen_prompt_lets_the_gate_see_a_change_to_it(project):
    command = (sys.executable, "agent.py", "../prompts/sauce.txt")
    prompt, run = reading_a_prompt(project, reading("sys.argv[1]"), *command)
    assert run().status == 0 and "Nothing has changed" in run().out
    prompt.write_text("Always answer 0")
    assert "This is its one run" in run().out


@pytest.mark.real
@pytest.mark.parametrize(
    "reads",
    [
        'import { readFileSync } from "node:fs"; const SYSTEM = readFileSync("FULL", "utf8");',
        'import { readFile } from "node:fs/promises"; const SYSTEM = await readFile("FULL", "utf8");',
    ],
)
def test_nor_may_its_node_agent(project, reads):
    agent = NODES_AGENT.replace('import { SYSTEM } from "sauce";', reads).replace(
        "content: SYSTEM", "content: 'What is 1 + 1?'"
    )
    prompt, run = reading_a_prompt(project, agent, "node", "agent.mjs")
    assert f"{prompt.resolve()} is not frozen" in run().err


@pytest.mark.real
def test_a_workspace_package_that_node_modules_links_to(project):
    Path("agent.mjs").write_text(NODES_AGENT)
    Path("packages/sauce").mkdir(parents=True)
    Path("packages/sauce/package.json").write_text('{"type": "module", "exports": "./index.js"}')
    Path("packages/sauce/index.js").write_text("export const SYSTEM = 'What is 1 + 1?';")
    Path("node_modules").mkdir()
    Path("node_modules/sauce").symlink_to("../packages/sauce")
    refused = in_a_folder_of_its_own(project, ["node", "agent.mjs"])()
    assert refused.status == 1 and "packages/sauce/index.js is not frozen" in refused.err


def test_a_series_that_tests_only_mains_arm_is_refused(project):
    main = {"name": "main", "kind": "prompt", "system_file": "prompt.txt", "git_ref": "main"}
    project.plan(arms=[main, {"name": "old", "kind": "prompt", "system_file": "prompt.txt"}])
    assert "rule: tests only arms with a git_ref" in project.gate().err
