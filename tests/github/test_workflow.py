"""The steps of the workflow that `init --ci` writes, on pull requests to a local repository."""

import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.agents.projects import ASK, write
from tests.github.actions import TOKEN, GitHub
from tests.github.plans import TAG, write_plan
from tests.support.git import commit, git
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.slow
KEY = "the-providers-key-of-the-usual-length"
ARCHIVE = "science-engine-runs/sums"


def adder(system, user):
    return "0" if "Always answer 0" in system else f"I reckon {sum(map(int, re.findall('[0-9]+', user)))}"


@pytest.fixture
def provider():
    with SimulatedProviders(adder) as server:
        yield server


@pytest.fixture
def github(command, provider, tmp_path):
    """Set up as `init --ci` says. Many projects have git ignore `*.jsonl`."""
    write_plan("the evals")
    write({".gitignore": "*.jsonl\n"})
    assert command("init", "the evals", "--ci").status == 0
    settings = {
        "secrets.SCIENCE_ENGINE_KEY": command("key", "export").out.strip(),
        "secrets.OPENAI_API_KEY": KEY,
        "vars.OPENAI_BASE_URL": f"{provider.url}/v1",
        "vars.SCIENCE_ENGINE_SOURCE": "git+https://example.invalid/science-engine@v1",
    }
    git(tmp_path, "init", "--bare", "origin")
    git(".", "remote", "add", "origin", tmp_path / "origin")
    commit(".")
    git(".", "push", "origin", "main")
    return GitHub(tmp_path, tmp_path / "origin", settings)


def push(branch, prompt, *, start="main"):
    git(".", "switch", "--force-create", branch, start)
    write({"the evals/prompt.txt": prompt})
    commit(".")
    git(".", "push", "--force", "origin", branch)


def merge(*branches):
    git(".", "switch", "main")
    git(".", "pull", "origin", "main")
    for branch in branches:
        git(".", "pull", "--no-rebase", "--no-edit", "origin", branch)
    git(".", "push", "origin", "main")


def runs_on(github, branch, folder="events"):
    return set(git(github.origin, "ls-tree", "--name-only", branch, f"{folder}/").split())


def shown_on(branch, command):
    git(".", "fetch", "origin")
    git(".", "switch", "--detach", f"origin/{branch}")
    assert command("verify").status == 0
    return command("show", "sums", "--json").json()


def labels(shown):
    return [each["label"] for each in shown["series"]]


def test_a_bad_change_fails_and_its_re_run_is_the_next_attempt(github, command):
    push("bad", "Always answer 0")
    run = github.pull_request(1, "bad")
    assert run.results == {"run": "failure", "keep": "success"}, run.log
    assert github.status_of("bad") == "failure" and "NOT SUPPORTED" in run.summary
    assert command("verify", run.artifacts["report-1"] / "report.html").status == 0
    again = github.pull_request(1, "bad", attempt=2)
    assert again.results == run.results and github.status_of("bad") == "failure", again.log
    shown = shown_on("bad", command)
    assert labels(shown) == ["NOT SUPPORTED"] * 2 and shown["attempt"] == 2


def test_two_good_changes_pass_and_merge(github, command, provider):
    write({"the evals/prompt.txt": "Be brief.\n\n\n\nBe right.\n"})
    commit(".")
    git(".", "push", "origin", "main")
    push("one", "Be very brief.\n\n\n\nBe right.\n")
    push("two", "Be brief.\n\n\n\nBe quite right.\n")
    for number, branch in enumerate(("one", "two"), 1):
        run = github.pull_request(number, branch)
        assert run.results == {"run": "success", "keep": "success"}, run.log
        assert github.status_of(branch) == "success" and len(runs_on(github, branch)) == 1
    systems = {body["messages"][0]["content"] for *_, body in provider.requests}
    assert len(systems) == 3 and provider.requests[0][1]["authorization"] == f"Bearer {KEY}"
    assert (
        github.calls_of("pip")[0]
        == f"install science-engine @ {github.settings['vars.SCIENCE_ENGINE_SOURCE']}"
    )
    published = run.summary + (run.artifacts["report-1"] / "report.html").read_text()
    assert "SUPPORTED" in run.summary and "tag 1" in published
    assert not [text for text in (TAG, "Be brief", "I reckon", "+ 100") if text in published]

    merge("one", "two")
    assert labels(shown_on("main", command)) == ["SUPPORTED"] * 2
    for weeks in (1, 2):
        assert github.weekly().results == {"run": "success", "keep": "success"}
        assert len(runs_on(github, "main")) == 2 + weeks
    assert labels(shown_on("main", command)) == ["SUPPORTED"] * 4


def test_the_summary_is_of_the_run_that_speaks_for_the_branch(github, provider):
    for prompt in ("Be kind.", "Always answer 0", "Be kind."):
        git(".", "fetch", "origin")
        push("work", prompt, start="origin/work" if provider.requests else "main")
        calls, run = len(provider.requests), github.pull_request(1, "work")
    assert len(provider.requests) == calls and len(runs_on(github, "work")) == 2
    assert github.status_of("work") == "success", run.log
    assert re.findall("(?:NOT )?SUPPORTED", run.summary)[0] == "SUPPORTED"


def test_a_forced_push_that_drops_a_run_is_no_fresh_roll(github, provider):
    push("bad", "Always answer 0")
    github.pull_request(1, "bad")
    calls, runs = len(provider.requests), runs_on(github, "bad")
    push("bad", "Always answer 0")
    assert runs_on(github, "bad") == set()
    run = github.pull_request(1, "bad")
    assert len(provider.requests) == calls and runs_on(github, "bad") == runs, run.log
    assert github.status_of("bad") == "failure"


def test_a_branch_that_moved_meanwhile_gets_the_run_and_no_status(github, provider):
    push("work", "Be kind.")
    moving = threading.Lock()
    provider.intercept = lambda *_: (
        moving.acquire(blocking=False) and push("work", "Always answer 0", start="work")
    )
    run = github.pull_request(1, "work")
    assert run.results == {"run": "success", "keep": "success"}, run.log
    assert git(github.origin, "show", "work:the evals/prompt.txt") == "Always answer 0"
    assert len(runs_on(github, "work")) == 1 and github.status_of("work") is None


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_cancelled_run_is_kept_and_the_re_run_goes_on_with_it(github, provider, command, ending):
    push("work", "Be kind.")
    cancelling = threading.Lock()

    def cancel(*_):
        if len(provider.requests) >= 10 and cancelling.acquire(blocking=False):
            github.step.send_signal(ending)

    provider.intercept = cancel
    run = github.pull_request(1, "work")
    assert github.status_of("work") == "failure" and "did not pass" in run.summary, run.log
    runs, again = runs_on(github, "work"), github.pull_request(1, "work", attempt=2)
    assert len(runs) == 1 and runs_on(github, "work") == runs, again.log
    assert len(provider.requests) <= 2 + 48 and shown_on("work", command)["label"] is not None


def test_a_protected_main_has_its_weekly_runs_in_the_archive(github, command):
    write({(hook := github.origin / "hooks/update"): '#!/bin/sh\ntest "$1" != refs/heads/main\n'})
    hook.chmod(0o755)
    for _ in range(2):
        run = github.weekly()
        assert run.results == {"run": "success", "keep": "success"} and "::warning::" in run.log, run.log
    assert runs_on(github, "main") == set() and len(runs_on(github, ARCHIVE, "weekly")) == 2
    git(".", "fetch", "origin")
    Path("events").mkdir()
    subprocess.run(f"git archive origin/{ARCHIVE}:weekly | tar -x -C events", shell=True, check=True)
    assert labels(command("show", "sums", "--json").json()) == ["SUPPORTED"] * 2


def test_a_pass_that_cannot_be_kept_is_no_pass(github):
    push("work", "Be kind.")
    write({(hook := github.origin / "hooks/update"): "#!/bin/sh\nfalse\n"})
    hook.chmod(0o755)
    assert github.pull_request(1, "work").results == {"run": "success", "keep": "failure"}
    assert github.status_of("work") is None


def test_a_forks_pull_request_fails_before_any_of_its_code_is_fetched(github, provider):
    run = github.pull_request(1, "main", head="stranger/agent")
    assert run.results == {"run": "failure", "keep": "skipped"}
    assert re.findall("## (.*)", run.log) == ["Refuse a fork"]
    assert provider.requests == github.calls_of("gh") == []


@pytest.mark.parametrize("lacking", ["secrets.SCIENCE_ENGINE_KEY", "vars.SCIENCE_ENGINE_SOURCE"])
def test_a_setting_that_is_lacking_is_named_and_fails(github, provider, lacking):
    push("work", "Be kind.")
    del github.settings[lacking]
    run = github.pull_request(1, "work")
    assert lacking.partition(".")[2] in run.log and "Traceback" not in run.log, run.log
    assert github.status_of("work") == "failure" and provider.requests == []


def test_a_command_is_compared_with_mains_and_is_given_no_secret(github, command, monkeypatch):
    secrets = [TOKEN, KEY, github.settings["secrets.SCIENCE_ENGINE_KEY"][-30:]]
    agent = f"{ASK}\nassert not any(each in str(os.environ) for each in {secrets})\nprint(ask())"
    arms = [
        {"name": name, "kind": "command", "command": ["python", "-S", "agent.py"]}
        for name in ("main", "branch")
    ]
    arms[0]["git_ref"] = "origin/main"
    git(".", "rm", "-r", ".github")
    monkeypatch.chdir("the evals")
    write_plan(arms=arms, model={"name": "test-model"})
    write({"agent.py": agent})
    command("init", "--ci")
    commit(".")
    git(".", "push", "origin", "main")
    git(".", "switch", "--create", "work")
    write({"agent.py": f"{agent[:-1]}[:3])"})
    commit(".")
    git(".", "push", "origin", "work")
    run = github.pull_request(1, "work")
    assert github.status_of("work") == "failure", run.log
    arms = shown_on("work", command)["arms"]
    assert (arms["main"]["score"], arms["branch"]["score"]) == ("24", "0")
