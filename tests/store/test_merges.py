"""Clones that both wrote, and git's merge of them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ledger_core import Ledger, read_experiment
from ledger_core.chain.folder import VerificationFailed, forks_of
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.store.forks import rebuild
from ledger_core.store.git import unmerged_files
from ledger_core.store.writer import Writer
from tests.released.fixtures import restored
from tests.store.people import MINE, clone, commit_plan, listed, preregister, working_in
from tests.support.chains import NOTE, Forger, Notes, contents, events_in, verify
from tests.support.git import commit, git
from tests.support.ledgers import finished_experiment, small_plan

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]

BOTH = {
    "ours": ["mine-fork/base", "mine-fork/theirs", "mine/base", "mine/ours"],
    "theirs": ["mine-fork/base", "mine-fork/ours", "mine/base", "mine/theirs"],
}


@pytest.fixture
def laptop(home, tmp_path):
    """The author's other machine wrote too. Its side is fetched, and is in no store here."""
    commit_plan("base")
    checkout = clone("laptop")
    shutil.copytree(home / "keys", tmp_path / "laptop-home" / "keys")
    with working_in(checkout, home="laptop-home"):
        commit_plan("theirs")
    commit_plan("ours")
    git(".", "fetch", checkout, "main:other")
    return checkout


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick", "merge --squash"])
def test_nothing_passes_or_writes_during_a_conflict_and_rebuild_keeps_both_sides(laptop, command, verb):
    git(".", *verb.split(), "other", status=1)
    before = contents(MINE)
    for words in (["verify"], ["verify", MINE], ["audit", "--all"], ["list"], ["publish"]):
        done = command(*words)
        assert done.status == 1
        assert "unresolved conflict" in done.err and "science-engine rebuild events/mine" in done.err
    with pytest.raises(VerificationFailed, match="unresolved conflict"):
        preregister("more")
    assert contents(MINE) == before

    assert "git add events" in command("rebuild", MINE).out
    git(".", "add", "events")
    assert listed(command) == BOTH["theirs" if verb == "rebase" else "ours"]
    assert command("verify").status == 0
    preregister("more")


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("taken", ["ours", "theirs"])
def test_taking_one_side_and_rebuilding_keeps_the_other(laptop, command, taken, is_committed):
    git(".", "merge", "other", status=1)
    git(".", "checkout", f"--{taken}", "events/mine")
    if is_committed:
        commit(".")
    assert command("rebuild", MINE).status == 0
    commit(".")
    assert listed(command) == BOTH[taken]
    assert "kept as" not in command("rebuild", MINE).out


def test_the_other_machine_pulls_the_merge_and_goes_on(laptop, repository, command):
    git(".", "merge", "other", status=1)
    command("rebuild", MINE)
    commit(".")
    with working_in(laptop, home="laptop-home"):
        git(".", "pull", "--ff-only")
        assert command("publish").status == 1
        assert command("rebuild", MINE).status == 0
        assert git(".", "status", "--porcelain") == ""
        preregister("more")
        assert listed(command) == sorted([*BOTH["ours"], "mine/more"])


def test_a_reader_that_stays_open_follows_the_conflict_and_its_end(laptop):
    library = LedgerSet("events").refresh()
    git(".", "merge", "other", status=1)
    assert "unresolved conflict" in str(library.refresh().failures[0])
    git(".", "add", "events")
    assert library.refresh().failures == []


def test_a_ledger_of_the_release_in_conflict_keeps_its_audited_experiment(repository, home, command):
    lab = restored(repository, home)
    assert "* -text -merge" in (lab / ".gitattributes").read_text()
    commit(".")
    with working_in(clone("copy")):
        preregister("theirs", "events/lab")
        commit(".")
    # Two of the release's runs had these arms and this rule, so it takes the questions of a third attempt.
    finished_experiment(lab, small_plan(name="ours"), [(f"{n}?", str(n)) for n in range(20)])
    commit(".")
    git(".", "pull", "--no-rebase", "../copy", status=1)
    assert command("verify").status == 1
    git(".", "checkout", "--theirs", "events/lab")
    commit(".")
    assert command("rebuild", lab).status == 0
    (kept,) = forks_of(lab)
    assert read_experiment(f"{kept.name}/ours").label == "SUPPORTED"


@pytest.mark.parametrize("longer", ["main", "other"])
def test_sides_of_several_files_are_each_kept_whole(monkeypatch, longer):
    monkeypatch.setattr("ledger_core.store.mirror.FILE_BYTES", 1500)
    folder, sides = Path("events/notes"), {}

    def write(branch):
        with Writer(folder, Notes, create=True) as writer:
            for _ in range(12 if branch == longer else 4):
                writer.append(NOTE, None, {"by": branch})
        commit(".")
        sides[branch] = events_in(folder)

    write("both")
    with working_in(clone("copy")):
        write("other")
    write("main")
    git(".", "pull", "--no-rebase", "../copy", status=1)
    (kept,) = rebuild(folder, Notes).kept
    commit(".")
    assert (events_in(folder), events_in(kept)) == (sides["main"], sides["other"])


def test_a_side_that_does_not_verify_is_named_and_not_kept(laptop, command, caplog):
    lines = laptop / MINE / "000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b'"theirs"', b'"forged"'))
    commit(laptop)
    git(".", "pull", "--no-rebase", laptop, status=1)
    assert command("rebuild", MINE).status == 0
    assert "does not verify" in caplog.text and forks_of(MINE) == []


def test_a_ledger_for_each_author_merges_with_no_conflict(repository, command):
    checkouts = {name: clone(name) for name in ("first", "second")}

    def as_author(name):
        return working_in(checkouts[name], home=f"{name}-home", SCIENCE_ENGINE_LEDGER=f"events/{name}")

    for plan in ("a", "b"):
        for name in checkouts:
            with as_author(name):
                commit_plan(plan)
        for name, other in (("first", "second"), ("second", "first")):
            with as_author(name):
                git(".", "pull", "--no-rebase", "--no-edit", checkouts[other], "main")
    for name in checkouts:
        with as_author(name):
            assert listed(command) == ["first/a", "first/b", "second/a", "second/b"]
            assert command("verify").status == 0


def test_two_fresh_clones_that_both_made_the_default_ledger_end_with_one_each(command):
    theirs = clone("theirs")
    with working_in(theirs, home="their-home"):
        commit_plan("theirs")
    commit_plan("ours")
    git(".", "pull", "--no-rebase", theirs, status=1)
    assert command("verify").status == 1
    assert "kept as the ledger events/mine-2" in command("rebuild", MINE).out
    commit(".")
    with working_in(theirs, home="their-home"):
        git(".", "pull", "--ff-only")
        preregister("next")
        assert listed(command) == ["mine-2/next", "mine-2/theirs", "mine/ours"]


def test_a_ledger_that_another_replaced_comes_back_from_its_store(command):
    preregister("ours")
    with working_in(theirs := clone("theirs"), home="their-home"):
        preregister("theirs")
    shutil.copytree(theirs / MINE, MINE, dirs_exist_ok=True)
    assert command("rebuild", MINE).status == 0
    assert listed(command) == ["mine-2/ours", "mine/theirs"]


def diverge(checkout, path="events/notes"):
    """Branches main and other, with a fork at `path`, and a sound ledger and long names around it."""
    Forger(headline="sound").write(checkout / "events" / "sound")
    (checkout / ("a" * 150)).touch()
    Forger().write(checkout / path).joinpath(".gitattributes").write_text("* -text -merge\n")
    commit(checkout)
    git(checkout, "switch", "-c", "other")
    Forger().add(NOTE, {"by": "other"}).write(checkout / path)
    commit(checkout)
    git(checkout, "switch", "-")
    Forger().add(NOTE, {"by": "main"}).write(checkout / path)
    commit(checkout)
    return checkout / path


@pytest.mark.parametrize("ending", [["merge", "--abort"], ["add", "-A"]], ids=["aborted", "resolved"])
@pytest.mark.parametrize(
    "layout",
    ["version 2", "version 3", "version 4", "split", "sha256", "sha256 linked", "linked", "at the top"],
)
def test_a_conflict_is_seen_in_every_layout_of_repository(tmp_path, layout, ending, caplog):
    checkout = tmp_path / "checkout"
    git(tmp_path, "init", f"--object-format={'sha256' if 'sha256' in layout else 'sha1'}", checkout)
    if "linked" in layout:
        commit(checkout)
        git(checkout, "worktree", "add", checkout := tmp_path / "linked")
    folder = diverge(checkout, "." if layout == "at the top" else "events/naïve notes")
    git(checkout, "merge", "other", status=1)
    if change := {
        "version 3": ["--skip-worktree", "a" * 150],
        "version 4": ["--index-version", "4"],
        "split": ["--split-index"],
    }.get(layout):
        git(checkout, "update-index", *change)
    assert unmerged_files(folder) == ["000000.jsonl", "checkpoint"]
    assert verify(checkout / "events" / "sound").size == 1
    git(checkout, *ending)
    assert verify(folder).size == 2 and caplog.text == ""


def test_a_stash_that_conflicts_is_seen(repository):
    folder = diverge(repository)
    Forger(notes=3).write(folder)
    git(".", "stash")
    git(".", "switch", "other")
    git(".", "stash", "pop", status=1)
    with pytest.raises(VerificationFailed, match="unresolved conflict"):
        verify(folder)


def test_a_conflict_is_seen_from_within_a_hook(repository, monkeypatch):
    folder = diverge(repository)
    git(".", "merge", "other", status=1)
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert unmerged_files(folder) == ["000000.jsonl", "checkpoint"]


@pytest.mark.parametrize("cut", [3, 40, 200])
def test_a_damaged_index_is_a_warning_and_fails_no_ledger(repository, caplog, cut):
    folder, index = diverge(repository), Path(".git/index")
    index.write_bytes(index.read_bytes()[:cut])
    assert verify(folder).size == 2
    is_refused_by_git = subprocess.run(["git", "ls-files", "-u"], capture_output=True).returncode != 0
    assert is_refused_by_git or cut > 12  # Past the header, git may take a short index as it is.
    assert (f"cannot ask git about {folder}" in caplog.text) == is_refused_by_git


def test_readers_need_no_git_and_rebuild_says_that_it_does(laptop, command, monkeypatch, tmp_path):
    git(".", "merge", "other", status=1)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "nothing"))
        assert "unresolved conflict" in command("verify").err
        assert "git cannot be run" in command("rebuild", MINE).err
    git(".", "merge", "--abort")
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert command("verify").status == command("rebuild", MINE).status == 0
    Ledger().close()


def test_no_program_that_the_repository_configures_is_run(laptop, command, tmp_path):
    git(".", "merge", "other", status=1)
    ran, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{ran}'\nexit 1\n")
    program.chmod(0o755)
    for setting in (
        "core.fsmonitor",
        "core.pager",
        "filter.all.smudge",
        "filter.all.clean",
        "diff.all.textconv",
    ):
        git(".", "config", setting, program)
    Path(".git/info/attributes").write_text("* filter=all diff=all\n")
    for hook in ("post-index-change", "reference-transaction"):
        os.link(program, Path(".git/hooks", hook))
    assert [command(*words).status for words in (["verify"], ["list"], ["rebuild", MINE])] == [1, 1, 0]
    assert forks_of(MINE) and not ran.exists()
    git(".", "ls-files")
    assert ran.exists()
