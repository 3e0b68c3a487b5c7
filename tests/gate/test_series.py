"""A series: its runs, their ledgers and their keys."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger_core import BadInput, Ledger, Refused, plan_toml, read_plan
from tests.support.git import commit, git
from tests.support.simulated_vllm import SimulatedVllm
from tests.support.specialists import perfect_reader, write_plan

pytestmark = pytest.mark.slow

ZERO = "Always answer 0"


def recorded(name, kind):
    bodies = (
        json.loads(line)["body"] for line in Path("events", name, "000000.jsonl").read_text().splitlines()
    )
    return [body["data"] for body in bodies if body["type"].startswith(kind)]


def cited_by(name):
    return {each["ledger"] for each in recorded(name, "ledger.follows")}


def pause(project):
    """The name of a run that stopped halfway."""
    after = len(project.provider.requests) + 12
    project.provider.intercept = lambda *_: len(project.provider.requests) > after and (401, {}, b"{}")
    name = project.next_run(status=1)
    project.provider.intercept = None
    assert project.shown(name)["stage"] == "paused"
    return name


def test_one_pull_request_fails_and_two_pass_and_merge(project):
    project.plan(margin=0.15)
    secret = project.secret()

    def on_a_branch(branch, change, status):
        git(".", "checkout", "-B", branch, "main")
        change()
        commit(".")
        project.new_machine(secret)
        name = project.next_run(status=status)
        commit(".")
        return name

    commit(".")
    first = on_a_branch("main", lambda: None, 0)
    failed = on_a_branch("zero", lambda: project.prompt(ZERO), 1)
    assert (project.gate().status, project.calls) == (1, 0)
    assert cited_by(failed) == {first}
    kinder = on_a_branch("kinder", lambda: project.prompt("Be kind."), 0)
    longer = on_a_branch("longer", lambda: project.ask(21), 0)
    git(".", "checkout", "main")
    git(".", "merge", "--no-ff", "kinder", "-m", "Merge")
    project.new_machine(secret)
    assert (project.gate().status, project.calls) == (0, 0)
    git(".", "merge", "--no-ff", "longer", "-m", "Merge")
    project.clone(secret)
    both = project.next_run()
    assert cited_by(kinder) == cited_by(longer) == {first}
    assert cited_by(both) == {kinder, longer}
    assert project.command("verify").status == 0
    assert project.command("audit", "--all", "--require", "SUPPORTED").status == 0
    assert len({json.dumps(recorded(name, "ledger.opened")) for name in project.ledgers()}) == 1
    assert [project.shown(name)["cautions"] for name in (first, kinder, longer, both)] == [[]] * 4


def test_two_branches_that_run_the_same_contents_merge(project):
    secret = project.secret()
    commit(".")
    names = []
    for branch in ("one", "two"):
        git(".", "checkout", "-B", branch, "main")
        project.new_machine(secret)
        names.append(project.next_run())
        commit(".")
    git(".", "merge", "one", "-m", "Merge")
    assert (project.gate().status, project.calls) == (0, 0)
    assert cited_by(project.next_run(None, "--again")) == set(names)


def test_a_name_is_of_the_series_and_the_change_and_tells_a_stranger_nothing(project):
    first, again, changed = (
        project.next_run(),
        project.next_run(None, "--again"),
        project.next_run("Be kind."),
    )
    assert re.fullmatch("sums-[0-9a-f]{8}-[0-9a-f]{6}", first)
    assert first[:13] == again[:13] != changed[:13]
    shutil.rmtree("events")
    project.new_machine()
    assert project.next_run()[:13] != changed[:13]


def test_the_longest_names_fit_and_are_told_apart(project):
    for last in "ab":
        project.plan(name="é" * 63 + last)
        assert len(name := project.next_run()) == 64
        assert cited_by(name) == set()


def test_going_back_finds_the_latest_run_of_those_contents(project):
    first = project.next_run()
    project.next_run("Be kind.")
    project.prompt("Be brief.")
    done = project.run()
    assert (done.status, project.calls) == (0, 0)
    assert f"Nothing has changed since {first}" in done.out
    project.provider.answer = lambda system, user: "0"
    worse = project.next_run(None, "--again", status=1)
    done = project.gate()
    assert (done.status, project.calls) == (1, 0)
    assert worse in done.err


def test_a_change_to_a_commands_file_gets_the_next_run(project):
    project.with_an_agent()
    project.next_run()
    project.clone(project.secret())
    assert (project.gate().status, project.calls) == (0, 0)
    Path("secret_sauce.py").write_text(f"SYSTEM = {ZERO!r}\n")
    project.next_run(status=1)


@pytest.mark.parametrize("flags", [(), ("--again",)])
def test_a_paused_run_is_resumed_on_another_machine_and_never_dropped(project, flags):
    name = pause(project)
    project.clone(project.secret())
    assert project.gate(*flags).status == 0
    assert project.ledgers() == {name}
    assert 0 < project.calls < 40


def test_a_run_that_was_killed_is_resumed(project):
    secret = project.secret()
    project.provider.intercept = lambda *_: len(project.provider.requests) == 15 and process.kill()
    process = subprocess.Popen(
        [sys.executable, "-m", "runner", "run", "plan.toml", "--server", project.provider.url]
    )
    assert process.wait(120) < 0
    (name,) = project.ledgers()
    project.clone(secret)
    assert project.run().status == 0
    assert (project.ledgers(), project.shown(name)["stage"]) == ({name}, "audited")


def test_specialists_on_a_corpus_can_be_a_series(project):
    write_plan(Path("plan.toml"), series=True)
    with SimulatedVllm(answer=perfect_reader) as server:
        assert project.command("run", "plan.toml", "--server", server.url).status == 0
    (name,) = project.ledgers()
    assert project.command("run", "plan.toml", "--require", project.shown(name)["label"]).status == 0


def test_a_run_is_found_by_its_name(project):
    name = pause(project)
    project.clone(project.secret())
    assert project.command("resume", name, "--server", project.provider.url).status == 0
    assert project.command("audit", name, "--require", "SUPPORTED").status == 0
    assert project.command("report", name, "--html", "report.html").status == 0
    assert project.command("verify", "report.html").status == 0
    project.prompt("Be kind.")
    assert project.command("abandon", pause(project)).status == 0
    assert (project.gate().status, project.calls) == (1, 0)


def test_a_run_that_is_refused_before_it_is_preregistered_leaves_no_ledger(project):
    project.provider.intercept = lambda *_: (401, {}, b"{}")
    assert project.gate().status == 1
    assert project.ledgers() == set()
    project.provider.intercept = None
    assert project.shown(project.next_run())["attempt"] == 1


def test_a_machine_without_the_secret_is_refused(project, tmp_path, monkeypatch):
    name = project.next_run()
    project.new_machine()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        anothers = project.secret()
    project.prompt("Be kind.")
    for secret in (None, anothers):
        project.clone(secret)
        refused = project.run()
        assert (refused.status, project.calls, project.ledgers()) == (1, 0, {name})
        assert "SCIENCE_ENGINE_KEY" in refused.err
    project.new_machine()
    assert project.command("key", "export").status == 1


def test_ci_makes_no_keys_for_a_first_run(project, monkeypatch, own_home):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(own_home))
    monkeypatch.delenv("SCIENCE_ENGINE_HOME")
    refused = project.gate()
    assert (refused.status, project.calls, project.ledgers()) == (1, 0, set())
    assert "key export" in refused.err


def test_one_secret_serves_the_whole_project_whenever_it_is_exported(project):
    secret = project.secret()
    assert project.ledgers() == set()
    assert project.secret() == secret
    project.next_run()
    project.plan(name="once", series=False)
    assert project.next_run() == "mine"
    assert project.secret() == secret
    assert all(
        project.command("key", "export", "--ledger", each).out.strip() == secret
        for each in Path("events").iterdir()
    )


def test_a_run_that_other_keys_signed_never_passes(project):
    project.plan(publish_texts=True)
    own, secret = project.next_run(ZERO, status=1), project.secret()
    kept = project.set_aside(own)
    project.new_machine()
    project.provider.answer = lambda _, user: str(sum(map(int, re.findall(r"\d+", user))))
    forged = project.next_run()
    project.new_machine(secret)
    assert (project.gate().status, project.calls) == (1, 0)
    kept.rename(Path("events", own))
    refused = project.gate()
    assert (refused.status, project.calls) == (1, 0)
    assert f"Remove them: events/{forged}" in refused.err


def _remove(project, name):
    project.set_aside(name)


def _put_back_as_frozen(project, name):
    git(".", "checkout", "frozen", "--", f"events/{name}")


def _drop_a_line(project, name):
    lines = (file := Path("events", name, "000000.jsonl")).read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(line for line in lines if b"run.started/" not in line))


def _relabel(project, name):
    file = Path("events", name, "000000.jsonl")
    file.write_bytes(file.read_bytes().replace(b"NOT SUPPORTED", b"SUPPORTED"))


@pytest.mark.parametrize("hide", [_remove, _put_back_as_frozen, _drop_a_line, _relabel])
def test_a_cited_run_cannot_be_hidden(project, hide):
    project.prompt(ZERO)
    assert project.run(verb="freeze").status == 0
    commit(".")
    git(".", "tag", "frozen")
    assert project.gate().status == 1
    (failed,) = project.ledgers()
    project.next_run("Be brief.")
    hide(project, failed)
    project.new_machine(project.secret())
    refused = project.gate()
    assert (refused.status, project.calls) == (1, 0)
    assert failed in refused.err


def test_a_run_that_went_on_after_it_was_cited_is_cited_again(project):
    paused = pause(project)
    second = project.next_run("Be kind.")
    assert cited_by(second) == {paused}
    project.prompt("Be brief.")
    assert project.gate().status == 0
    assert cited_by(project.next_run("Be good.")) == {paused, second}


def test_a_failure_still_speaks_when_its_folder_is_renamed(project):
    project.next_run()
    project.provider.answer = lambda system, user: "0"
    Path("events", project.next_run(None, "--again", status=1)).rename("events/other")
    assert (project.gate().status, project.calls) == (1, 0)


def test_a_rotated_writer_goes_on_to_the_next_run_and_a_retired_owner_does_not(project):
    def rotate(name, role):
        keys = project.command("key", "list", f"events/{name}", "--json").json()
        old = next(each["key"] for each in keys if each["role"] == role)
        assert project.command("key", "rotate", old, f"events/{name}").status == 0
        return old

    old = rotate(project.next_run(), "writer")
    project.clone(project.secret())
    name = project.next_run("Be kind.")
    assert old not in Path("events", name, "000000.jsonl").read_text()
    rotate(name, "owner")
    assert "rename the series" in project.gate("--again").err


def test_a_freeze_records_the_checkouts_commit(project):
    assert "commits" not in recorded(project.next_run(), "experiment.frozen")[0]
    commit(".")
    head = {"arm": None, "id": git(".", "rev-parse", "HEAD").strip()}
    for _ in range(2):  # A ledger that is not yet committed is no edit.
        assert recorded(project.next_run(None, "--again"), "experiment.frozen")[0]["commits"] == [head]
    assert recorded(project.next_run("Be kind."), "experiment.frozen")[0]["commits"] == [
        head | {"has_edits": True}
    ]
    shutil.rmtree(".git")
    assert "commits" not in recorded(project.next_run("Be good."), "experiment.frozen")[0]


def test_freeze_makes_the_next_run_and_run_takes_it_up(project):
    assert project.run(verb="freeze").status == 0
    (name,) = project.ledgers()
    assert "already frozen" in project.run(verb="freeze").err
    assert (project.gate().status, project.ledgers()) == (0, {name})
    assert "--again" in project.run(verb="freeze").err


def test_no_other_way_records_a_series_plan(project):
    project.run(verb="freeze")
    (name,) = project.ledgers()
    for done, told in (
        (project.command("preregister", "plan.toml"), "is a series"),
        (project.command("amend", "plan.toml", "--reason", "x"), "is a series"),
        (project.run("--ledger", "elsewhere/mine"), "leave out --ledger"),
    ):
        assert done.status and told in done.err
    with Ledger() as ledger, pytest.raises(Refused, match="is a series"):
        ledger.preregister("plan.toml")
    with Ledger(f"events/{name}") as ledger, pytest.raises(Refused, match="never amended"):
        ledger.experiment(name).amend("plan.toml", "x")


def test_a_series_is_not_begun_again_from_another_folder(project, monkeypatch):
    project.next_run(ZERO, status=1)
    Path("deeper").mkdir()
    monkeypatch.chdir("deeper")
    refused = project.command("run", "../plan.toml", "--server", project.provider.url)
    assert (refused.status, project.ledgers()) == (1, set())
    assert str(project.folder) in refused.err


def test_a_repeat_of_a_run_is_no_run_of_the_series(project):
    project.plan(publish_texts=True)
    name = project.next_run()
    assert project.command("repeat", f"{name}/{name}", "--into", "again").status == 0
    assert read_plan(next(Path("again").glob("*.toml"))).series is None


def test_series_is_true_or_false(project):
    Path("copy.toml").write_text(plan_toml(read_plan("plan.toml")))
    assert read_plan("copy.toml").series == "sums"
    project.plan(series="other")
    with pytest.raises(BadInput, match="series: must be true or false"):
        read_plan("plan.toml")
    project.plan(name="no good")
    with pytest.raises(BadInput) as refusal:
        read_plan("plan.toml")
    assert "series" not in str(refusal.value)
