"""One machine, one store, and a folder that git moves between branches."""

import shutil
from pathlib import Path

import pytest

from ledger_core import Ledger, Refused, answers_frame
from ledger_core.chain.folder import forks_of
from ledger_core.chain.texts import PrivateText
from ledger_core.store.agreement import Forked, WentBack
from ledger_core.store.writer import Writer
from tests.released.fixtures import restored
from tests.store.people import MINE, commit_plan, listed, preregister
from tests.support import store_jobs
from tests.support.chains import NOTE, Forger, Notes, contents, verify
from tests.support.git import commit, git
from tests.support.ledgers import finished_experiment, published, small_plan
from tests.support.processes import all_reports, start

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


@pytest.fixture
def on_two(backend):
    """Branch one has a finished private experiment, and branch two is from before it."""
    commit_plan("base")
    git(".", "switch", "-c", "one")
    finished_experiment(MINE, small_plan(name="first", publish_texts=False), audit=False)
    commit(".")
    git(".", "switch", "-c", "two", "main")


def test_writing_on_another_branch_is_refused_and_going_back_needs_nothing(on_two, command):
    for _ in range(2):
        with pytest.raises(WentBack, match=r"holds 2 of the \d+ events.*git branch.*publish.*rebuild"):
            preregister("second")
    assert git(".", "status", "--porcelain") == ""
    git(".", "switch", "one")
    preregister("second")
    assert listed(command) == ["mine/base", "mine/first", "mine/second"]


def test_publish_brings_the_other_branchs_events_and_the_merge_then_takes_the_longer_side(on_two, command):
    assert command("publish", MINE).status == 0
    commit_plan("second")
    git(".", "switch", "one")
    git(".", "merge", "two", status=1)
    assert command("rebuild", MINE).status == 0
    commit(".")
    assert listed(command) == ["mine/base", "mine/first", "mine/second"]


def test_rebuild_goes_on_from_the_branch_and_keeps_the_other_as_a_ledger(on_two, command):
    done = command("rebuild", MINE)
    (kept,) = forks_of(MINE)
    assert done.status == 0 and f"kept as the ledger {kept}" in done.out
    commit_plan("second")
    assert listed(command) == ["mine-fork/base", "mine-fork/first", "mine/base", "mine/second"]
    assert sorted(path.name for path in MINE.parent.iterdir()) == ["mine", kept.name]
    assert git(".", "show", f"two:{kept}/000000.jsonl") == git(".", "show", "one:events/mine/000000.jsonl")
    assert "What is" not in published(kept)
    assert list(answers_frame(kept, "first", private=True)["answer"][:2]) == ["2", "4"]
    with Ledger() as ledger:
        assert forks_of(ledger.folder) == [kept] and forks_of(kept) == [MINE]


def test_nothing_writes_to_a_kept_side(on_two, command):
    command("rebuild", MINE)
    (kept,) = forks_of(MINE)
    before = contents(kept)
    with pytest.raises(Refused, match="kept side of a fork"):
        Ledger(kept)
    for verb in ("publish", "rebuild", "seal"):
        done = command(verb, kept)
        assert done.status == 1 and "kept side of a fork" in done.err
    assert command("publish").status == command("verify").status == 0
    assert contents(kept) == before


def test_a_side_is_kept_once_however_often_the_branch_changes(on_two, command):
    command("rebuild", MINE)
    commit_plan("second")
    for branch in ("one", "two", "one", "two"):
        git(".", "switch", branch)
        with pytest.raises(Forked):
            Ledger()
        assert command("rebuild", MINE).status == 0
        commit(".")
        assert len(forks_of(MINE)) == 1


def test_the_way_to_go_on_from_the_store_keeps_the_folders_side(on_two, command):
    command("rebuild", MINE)
    commit_plan("second")
    git(".", "switch", "one")
    with pytest.raises(Forked) as caught:
        Ledger()
    MINE.rename(MINE.with_name(str(caught.value).split("rename the folder to ")[1].split()[0]))
    assert command("publish", MINE).status == 0
    assert listed(command) == ["mine-fork/base", "mine-fork/first", "mine/base", "mine/second"]


def test_a_branch_from_before_the_ledger_does_not_get_it_unasked(backend, command):
    git(".", "switch", "-c", "one")
    commit_plan("first")
    git(".", "switch", "-c", "two", "main")
    with pytest.raises(WentBack, match=r"has none of the 2 events.*publish.*--ledger"):
        preregister("second")
    preregister("second", "events/other")
    assert listed(command) == ["other/second"]
    assert command("publish", MINE).status == 0
    assert listed(command) == ["mine/first", "other/second"]


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_writer_that_is_open_across_a_change_of_branch_stops(backend, checkpoint):
    folder = Path("events/notes")
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {})
        commit(".")
        git(".", "switch", "-c", "one")
        writer.append(NOTE, None, {})
        commit(".")
        git(".", "switch", "main")
        with pytest.raises(WentBack):
            writer.append(NOTE, None, {}, checkpoint=checkpoint)
    assert git(".", "status", "--porcelain") == ""


@pytest.mark.parametrize(
    "death",
    [
        (store_jobs.die_after_a_quick_append, PrivateText.hide("secret")),
        (store_jobs.die_while_publishing, 0),
        (store_jobs.die_while_publishing, 40),
    ],
    ids=["before publishing", "with nothing written", "with half a line written"],
)
def test_a_crash_heals_by_itself_even_after_a_visit_to_another_branch(backend, death):
    folder = Path("events/notes").resolve()
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {})
    all_reports(*start(death[0], folder, death[1]))
    commit(".")
    git(".", "switch", "--detach", "HEAD~")
    git(".", "switch", "main")
    assert verify(folder).size == 2
    with Writer(folder, Notes) as writer:
        assert writer.append(NOTE, None, {}).seq == 3
    assert verify(folder).covered == 4


def test_a_store_of_the_release_is_not_brought_to_an_older_branch(repository, home, command):
    lab = restored(repository, home)
    whole = (lab / "000000.jsonl").read_bytes()
    Ledger(lab).close()
    commit(".")
    next(home.glob("folders/*/level-*")).unlink()  # The release kept no note of what the folder held.
    git(".", "switch", "--detach", "HEAD~")
    with pytest.raises(WentBack):
        Ledger(lab)
    assert command("publish", lab).status == 0
    assert (lab / "000000.jsonl").read_bytes() == whole


def test_a_crash_heals_with_no_note_too(home):
    folder = Path("events/notes").resolve()
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {})
    all_reports(*start(store_jobs.die_after_a_quick_append, folder, PrivateText.hide("secret")))
    shutil.rmtree(home / "folders")
    Writer(folder, Notes).close()
    assert verify(folder).covered == 3


def test_a_lost_store_is_made_from_whichever_branch_is_checked_out(on_two, lose_store, command):
    lose_store()
    preregister("second")
    assert listed(command) == ["mine/base", "mine/second"]


def test_forks_are_the_siblings_that_start_with_the_same_line(repository, monkeypatch):
    events = repository / "events"
    ours, theirs = Forger(notes=1).write(events / "a"), Forger(notes=2).write(events / "b")
    Forger(headline="another").write(events / "c")
    (theirs / "checkpoint").write_text("damaged")
    (events / "notes.txt").touch()
    (events / "empty").mkdir()
    (events / "link").symlink_to(ours)
    assert forks_of(ours) == [theirs]
    assert forks_of(events / "c") == forks_of(events / "empty") == forks_of(events / "absent") == []
    monkeypatch.chdir(ours)
    assert forks_of(".") == [theirs]
