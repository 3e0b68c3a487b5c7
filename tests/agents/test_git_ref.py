"""An arm with a `git_ref` takes its files from that commit, so that a branch is compared with main."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ledger_core import BadInput, Paused, Refused, answers_frame, read_plan
from tests.agents.projects import ASK, PYTHON, as_csv, go_on, plan_file, write
from tests.support.doubling import audited
from tests.support.git import commit, git
from tests.support.ledgers import recorded, sums

IMPORTS = "import helper\ntell(helper.WHICH)"
PROMPTS = [
    {"name": "base", "kind": "prompt", "system_file": "prompt.txt", "git_ref": "main"},
    {"name": "lean", "kind": "prompt", "system_file": "prompt.txt"},
]


def commands(command=PYTHON, ref="main"):
    return [
        {"name": "base", "kind": "command", "command": command, "git_ref": ref},
        {"name": "lean", "kind": "command", "command": command},
    ]


@pytest.fixture(autouse=True)
def repository(project):
    git(project.parent, "init")
    write({"helper.py": "WHICH = 'main'", "prompt.txt": "As on main.", "../.gitignore": "events/\n.venv/\n"})
    return project.parent


def branch(script=IMPORTS, arms=None, **changes):
    """Commits all that is written to main, and leaves a branch that differs from it."""
    plan_file(script, arms=arms or commands(), **changes)
    commit(".")
    git(".", "switch", "-c", "work")
    write({"helper.py": "WHICH = 'branch'", "prompt.txt": "As on the branch."})


def move_main(files):
    git(".", "worktree", "add", elsewhere := Path("../../elsewhere").resolve(), "main")
    write({elsewhere / "project" / name: text for name, text in files.items()})
    commit(elsewhere)
    git(".", "worktree", "remove", "--force", elsewhere)


def frozen(ledger):
    experiment = ledger.preregister("plan.toml")
    experiment.freeze()
    return experiment


def told(ledger):
    """What each arm's agent told, which must be the same at every question."""
    found = {}
    for row in answers_frame(ledger.folder, private=True).itertuples():
        said = json.loads(row.answer.partition("|")[2])
        assert found.setdefault(row.arm, said) == said
    return found


def found_by(ledger, server):
    go_on(frozen(ledger), server)
    return told(ledger)


def systems(server):
    return {body["messages"][0]["content"] for *_, body in server.requests}


def pause(experiment, server):
    server.intercept = lambda *_: len(server.requests) > 2 and (401, {}, b"{}")
    with pytest.raises(Paused):
        go_on(experiment, server)
    server.intercept = None


def code_of(ledger):
    identity = recorded(ledger.folder, "experiment.frozen")[-1]["identity"]
    return {item["name"]: item["value"] for item in identity if item["subject"] == "code"}


def test_a_prompt_arm_sends_the_commits_file_and_passes_the_audit(ledger, server):
    branch(arms=PROMPTS)
    go_on(experiment := frozen(ledger), server)
    assert systems(server) == {"As on main.", "As on the branch."}
    assert audited(ledger, experiment).faults == []
    commits = recorded(ledger.folder, "experiment.frozen")[0]["commits"]
    assert {"arm": "base", "id": git(".", "rev-parse", "main").strip()} in commits


@pytest.mark.slow
def test_a_command_arm_runs_the_commits_whole_folder(ledger, server, temporary):
    write({"only_on_main.txt": "x", "tool": "#!/bin/sh\necho ran"})
    Path("tool").chmod(0o755)
    branch("import helper\ntell([helper.WHICH, files(), os.popen('./tool').read()])")
    Path("only_on_main.txt").unlink()
    write({"only_here.txt": "x"})
    before = git(".", "status", "--porcelain")
    assert found_by(ledger, server) == {
        "base": ["main", ["agent.py", "helper.py", "only_on_main.txt", "prompt.txt", "tool"], "ran\n"],
        "lean": ["branch", ["agent.py", "helper.py", "only_here.txt", "prompt.txt", "tool"], "ran\n"],
    }
    assert git(".", "status", "--porcelain") == before and not list(temporary.iterdir())


@pytest.mark.slow
def test_the_commits_copy_lacks_what_the_checkouts_does(ledger, server):
    write({".env": "x", "old/copy.json": json.dumps(sums(2)), "kept/ledger/000001.jsonl": "{}"})
    write({"kept/ledger/notes.txt": "x", "run.log": "x", "node_modules/a/index.js": "main"})
    plan_file("tell([files(), open('node_modules/a/index.js').read()])", arms=commands())
    written = Path("plan.toml").read_text()
    Path("plan.toml").unlink()
    write({"questions.csv": as_csv([("An older question?", "Its answer")])})
    commit(".")
    write({"plan.toml": written, "questions.csv": as_csv(sums(2)), "node_modules/a/index.js": "installed"})
    seen = [["agent.py", "helper.py", "prompt.txt"], "installed"]
    assert found_by(ledger, server) == {"base": seen, "lean": seen}


@pytest.mark.slow
def test_the_grader_is_the_checkouts_for_every_arm(ledger, server):
    check = "import json, sys, helper\nsys.exit(not helper.WHICH == json.load(open('key.json')) == 'branch')"
    write({"check.py": "open('old_key.txt'); exit(1)", "old_key.txt": "x", "key.json": '"main"'})
    branch("import helper\ntell([helper.WHICH, files()])", grader={"command": [sys.executable, "check.py"]})
    write({"check.py": check, "key.json": '"branch"'})
    assert found_by(ledger, server)["base"] == ["main", ["agent.py", "helper.py", "prompt.txt"]]
    assert list(answers_frame(ledger.folder, private=True).score) == [1] * 4


@pytest.mark.slow
def test_an_agent_that_the_branch_moved_down_is_found_above_the_plan(ledger, server):
    write({"../old.py": f"{ASK}\ntell('above')", "check.sh": "test -f expected.txt", "expected.txt": "x"})
    arms = [commands([sys.executable, "../old.py"])[0], commands()[1]]
    branch(arms=arms, grader={"command": ["sh", "check.sh"]})
    Path("../old.py").unlink()
    assert found_by(ledger, server) == {"base": "above", "lean": "branch"}
    assert list(answers_frame(ledger.folder, private=True).score) == [1] * 4


@pytest.mark.slow
def test_a_full_path_into_the_repository_leads_to_the_commit(ledger, server, repository):
    write({(agent := repository / "src" / "agent.py"): f"{ASK}\ntell('main')"})
    branch(arms=commands([sys.executable, str(agent)]))
    write({agent: f"{ASK}\ntell('branch')"})
    assert found_by(ledger, server) == {"base": "main", "lean": "branch"}


def test_a_module_that_would_be_the_checkouts_is_refused(ledger, repository, monkeypatch):
    write({"../src/installed_in_place.py": ""})
    monkeypatch.syspath_prepend(repository / "src")
    branch("import installed_in_place")
    with pytest.raises(
        BadInput, match=r"arms: base: .* imports .*src/installed_in_place.py, which is outside"
    ):
        frozen(ledger)


@pytest.mark.parametrize("has_notes", [True, False])
@pytest.mark.parametrize("arms", [PROMPTS, commands()])
@pytest.mark.slow
def test_a_paused_run_keeps_its_commit_after_the_ref_has_moved(ledger, server, own_home, arms, has_notes):
    branch(arms=arms)
    pause(experiment := frozen(ledger), server)
    move_main({"helper.py": "WHICH = 'later'", "prompt.txt": "Later."})
    if not has_notes:
        shutil.rmtree(own_home / "listings", ignore_errors=True)
    go_on(experiment, server)
    assert audited(ledger, experiment).faults == []
    assert "Later." not in systems(server) if arms is PROMPTS else told(ledger)["base"] == "main"


@pytest.mark.parametrize(
    ("arms", "refusal"),
    [(PROMPTS, r"prompt\.txt, .* changed in main"), (commands(), "in main, helper.py has")],
)
@pytest.mark.slow
def test_once_the_commit_is_gone_only_the_same_files_will_do(ledger, server, arms, refusal):
    branch(arms=arms)
    experiment, was = frozen(ledger), git(".", "rev-parse", "main").strip()
    move_main({"helper.py": "WHICH = 'later'", "prompt.txt": "Later."})
    rewritten = git(".", "commit-tree", "-m", "Rewritten", "main^{tree}").strip()
    git(".", "branch", "--force", "main", rewritten)
    Path("../.git/objects", was[:2], was[2:]).unlink()
    with pytest.raises(Refused, match=refusal):
        go_on(experiment, server)
    git(".", "update-ref", "HEAD", rewritten)
    move_main({"helper.py": "WHICH = 'main'", "prompt.txt": "As on main.", "../elsewhere.txt": "x"})
    go_on(experiment, server)
    assert audited(ledger, experiment).faults == []


def test_line_ends_make_no_difference(ledger):
    branch()
    write({"helper.py": "A = 1\r\nB = 2\r\n"})
    commit(".")
    git(".", "branch", "--force", "main", "HEAD")
    assert "\r" not in git(".", "show", "main:project/helper.py")
    frozen(ledger)
    assert code_of(ledger)["folder of base"] == code_of(ledger)["folder of the commands"]


@pytest.mark.slow
def test_the_checkout_is_not_frozen_if_nothing_runs_from_it(ledger, server):
    branch(arms=[commands()[0], {"name": "lean", "kind": "prompt"}])
    experiment = frozen(ledger)
    write({"agent.py": "broken"})
    go_on(experiment, server)
    assert code_of(ledger).keys() <= {"folder of base", "file 1 of base"}
    assert audited(ledger, experiment).faults == []


@pytest.mark.slow
def test_links_are_followed_within_the_commit(ledger, server, tmp_path):
    write({"../common/style.txt": "main", tmp_path / "large" / "data.txt": "outside"})
    links = {"common": "../common", "style.txt": "common/style.txt", "large": tmp_path / "large"}
    for name, target in (links | {"up": "..", "loop": "loop", "broken": "nowhere"}).items():
        Path(name).symlink_to(target)
    branch("tell([open(name).read() for name in ('style.txt', 'common/style.txt', 'large/data.txt')])")
    write({"../common/style.txt": "branch"})
    assert found_by(ledger, server) == {
        "base": ["main", "main", "outside"],
        "lean": ["branch", "branch", "outside"],
    }


@pytest.mark.slow
def test_a_submodule_is_read_at_the_commit_that_main_names(ledger, server):
    write({"lib/which.txt": "main"})
    git("lib", "init")
    commit("lib")
    was = git("lib", "rev-parse", "HEAD").strip()
    branch("tell(open('lib/which.txt').read())")
    write({"lib/which.txt": "branch"})
    commit("lib")
    (kept := Path("lib/.git/objects", was[:2], was[2:])).rename(".aside")
    experiment = ledger.preregister("plan.toml")
    with pytest.raises(BadInput, match=f"base: .*lib is a submodule .* fetch origin {was}"):
        experiment.freeze()
    Path(".aside").rename(kept)
    experiment.freeze()
    go_on(experiment, server)
    assert told(ledger) == {"base": "main", "lean": "branch"}


@pytest.mark.slow
def test_a_file_in_git_lfs_is_read_from_its_store(ledger, server):
    digest = hashlib.sha256(b"main").hexdigest()
    write({"index.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 4\n"})
    branch("tell(open('index.bin').read())")
    write({"index.bin": "branch"})
    experiment = ledger.preregister("plan.toml")
    with pytest.raises(BadInput, match=r"base: .*index\.bin is in Git LFS.*git lfs fetch origin main"):
        experiment.freeze()
    write({f"../.git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}": "main"})
    experiment.freeze()
    go_on(experiment, server)
    assert told(ledger) == {"base": "main", "lean": "branch"}


def test_no_filter_or_hook_runs(ledger, tmp_path):
    write({".gitattributes": "* filter=mark"})
    branch()
    git(".", "config", "filter.mark.smudge", f"touch {tmp_path}/ran; cat")
    write({(hook := Path("../.git/hooks/post-checkout")): f"#!/bin/sh\ntouch {tmp_path}/ran"})
    hook.chmod(0o755)
    frozen(ledger)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("arms", [PROMPTS, commands()])
@pytest.mark.parametrize("lacking", ["git", "repository", "ref", "file", "room"])
def test_what_is_lacking_is_named_with_its_arm(command, server, monkeypatch, arms, lacking):
    branch(arms=arms)
    match lacking:
        case "git":
            monkeypatch.setenv("PATH", os.devnull)
            said = "git cannot be run"
        case "repository":
            shutil.rmtree("../.git")
            said = "is in no git repository"
        case "ref":
            git(".", "branch", "--delete", "main")
            said = "has no such commit"
        case "file":
            git(".", "rm", "--cached", "agent.py", "prompt.txt")
            git(".", "commit", "-m", "Without them")
            git(".", "branch", "--force", "main", "HEAD")
            said = "prompt.txt is not a file of that" if arms is PROMPTS else "agent.py, which is not in that"
        case "room":
            move_main({"prompt.txt": "x" * 9000})
            monkeypatch.setattr("ledger_core.inputs.project.MOST_BYTES", 8000)
            monkeypatch.setattr("ledger_core.inputs.system_file.MOST_BYTES_IN_A_PROMPT", 8000)
            said = "the limit of"
    done = command("run", "plan.toml", "--allow-commands", "--server", server.url)
    assert done.status == 2 and 'arms: base: git_ref = "main": ' in done.err and said in done.err
    assert server.requests == []


@pytest.mark.parametrize(("clone", "ref"), [("--depth=1", "origin/main"), ("--depth=1", "v1"), ("", "v1~1")])
@pytest.mark.slow
def test_the_fetch_that_a_refusal_gives_mends_the_clone(command, server, repository, monkeypatch, clone, ref):
    branch(arms=commands(ref=ref))
    commit(".")
    git(".", "tag", "v1", "work" if "~" in ref else "main")
    git("../..", "clone", "--no-tags", *filter(None, [clone]), repository.as_uri(), "clone")
    monkeypatch.chdir("../../clone/project")
    freeze = ("freeze", "plan.toml", "--allow-commands", "--server", f"{server.url}/v1")
    git(".", *command(*freeze).err.partition("fetch it: git ")[2].split())
    assert command(*freeze).status == 0


@pytest.mark.slow
def test_a_partial_clone_is_told_what_to_fetch(command, server, repository, monkeypatch):
    branch(arms=commands(ref="origin/main"))
    commit(".")
    git(".", "config", "uploadpack.allowFilter", "true")
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    git("../..", "clone", "--filter=blob:none", repository.as_uri(), "clone")
    monkeypatch.chdir("../../clone/project")
    freeze = ("freeze", "plan.toml", "--allow-commands", "--server", f"{server.url}/v1")
    git(".", *command(*freeze).err.partition("Fetch them: git ")[2].split())
    assert command(*freeze).status == 0


@pytest.mark.parametrize(
    ("arm", "mistake"),
    [
        ({"kind": "own", "git_ref": "main"}, 'base: git_ref does not apply to kind = "own"'),
        ({"kind": "lookup", "git_ref": "main"}, 'base: git_ref does not apply to kind = "lookup"'),
        ({"kind": "prompt", "system": "Hi.", "git_ref": "main"}, "base: git_ref takes .* system_file"),
        (PROMPTS[0] | {"git_ref": "--output=x"}, "base: git_ref must name a branch"),
        (PROMPTS[0] | {"git_ref": "main\nwork"}, "base: git_ref must name a branch"),
    ],
)
def test_a_git_ref_that_cannot_apply_is_a_mistake_in_the_plan(arm, mistake):
    with pytest.raises(BadInput, match=mistake):
        read_plan(plan_file(arms=[{"name": "base"} | arm, PROMPTS[1]]))


def test_a_credential_in_the_commits_prompt_is_refused():
    write({"prompt.txt": "Use sk-" + "a1" * 16})
    branch(arms=PROMPTS)
    with pytest.raises(BadInput, match=r"arms\[1\]\.system_file: holds what looks like an API key"):
        read_plan("plan.toml")


def test_a_prompt_that_is_a_link_to_a_hidden_file_in_the_commit_is_not_sent(command, server):
    write({".env": "settings"})
    Path("prompt.txt").unlink()
    Path("prompt.txt").symlink_to(".env")
    branch(arms=PROMPTS)
    Path("prompt.txt").unlink()
    write({"prompt.txt": "Harmless."})
    done = command("run", "plan.toml", "--server", server.url)
    assert "base would send" in done.err and ".env" in done.err and server.requests == []


def test_plans_that_differ_by_a_git_ref_are_no_twins(ledger):
    branch()
    frozen(ledger)
    assert ledger.twins(plan_file(arms=commands(), name="again"), sums(2)) == ["trial"]
    assert ledger.twins(plan_file(arms=commands(ref="work"), name="again"), sums(2)) == []


def test_a_repeat_needs_no_repository(ledger, server, command, tmp_path):
    branch(arms=PROMPTS)
    go_on(frozen(ledger), server)
    into = tmp_path / "stranger"
    assert command("repeat", "mine/trial", "--into", into).status == 0
    base = read_plan(into / "trial-repeat.toml").arms[0]
    assert base.git_ref is None and (into / base.system_file).read_text() == "As on main."


def test_the_likely_bill_counts_the_commits_prompt(command):
    branch(arms=PROMPTS)
    short = command("check", "plan.toml").out
    move_main({"prompt.txt": "word " * 4000})
    assert "bill is 11,000 tokens" in command("check", "plan.toml").out and "11,000" not in short


@pytest.mark.parametrize(("arms", "file"), [(PROMPTS, "prompt.txt"), (commands(), "helper.py")])
@pytest.mark.slow
def test_the_gate_goes_by_the_refs_contents_and_names_a_changed_file(command, server, arms, file):
    branch(arms=arms)
    gate = ("run", "plan.toml", "--allow-commands", "--server", f"{server.url}/v1", "--require", "SUPPORTED")
    command(*gate)
    calls = len(server.requests)
    move_main({"../elsewhere.txt": "x"})
    assert "Nothing has changed" in command(*gate).out
    move_main({file: "WHICH = 'later'"})
    refusal = command(*gate).err
    assert "does not speak for this checkout" in refusal and file in refusal and "of base" in refusal
    assert len(server.requests) == calls
