"""Signals, full disks, git and a move, each at a random call: the run ends as the undisturbed one does."""

import errno
import os
import pty
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from ledger_core import Refused
from ledger_core.designs.base import Launch
from ledger_core.designs.commands import run_once
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.mirror import Mirror
from ledger_core.store.writer import Writer
from tests.support.chains import contents
from tests.support.disks import fill
from tests.support.git import commit, git
from tests.support.ledgers import published, recorded
from tests.support.troubles import CALLS, NAME, ByCommand, InThisProcess, Study, Trouble

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
_undisturbed = {}


class FromItsFolder(InThisProcess):
    """As a script that is started in the project. After the last answer there is no run left to pause."""

    def go_on(self):
        os.chdir(self._study.folder)
        try:
            return super().go_on()
        except Refused as refusal:
            return str(refusal)


class ThroughAShell(ByCommand):
    """SIGTERM ends a shell, and no hook can keep it from that."""

    def __init__(self, study, url):
        super().__init__(study, url)
        (study.folder / "agent.sh").write_text(f'{sys.executable} "$@"\nexit $?\n')
        plan = study.folder / "plan.toml"
        plan.write_text(plan.read_text().replace(f'"{sys.executable}"', '"sh", "agent.sh"'))


class InATerminal(ByCommand):
    """Its first session has a real terminal, which is the study's `terminal`."""

    def go_on(self):
        study = self._study
        if study.pauses:
            return super().go_on()
        study.terminal, its_end = pty.openpty()
        study.process = subprocess.Popen(
            ["setsid", "--ctty", sys.executable, "-m", "runner", "run", "plan.toml", *self._options],
            cwd=study.folder,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "TERM": "xterm"},
            stdin=its_end,
            stdout=its_end,
            stderr=its_end,
        )
        os.close(its_end)
        os.set_blocking(study.terminal, False)
        while study.process.poll() is None:
            with suppress(OSError):
                study.terminal and os.read(study.terminal, 1 << 16)
            time.sleep(0.05)
        return f"It ended with status {study.process.returncode}."


@pytest.fixture
def survived(tmp_path, monkeypatch, request):
    """Gives the study, once it is seen that the trouble cost nothing."""
    monkeypatch.chdir(tmp_path)

    def throw(driver, begin, mend=lambda study: None, *, folder=tmp_path / "project", seed=0, **variables):
        kind = ByCommand if issubclass(driver, ByCommand) else FromItsFolder
        if kind not in _undisturbed:
            _undisturbed[kind] = Study(tmp_path / "undisturbed").carry_out(kind)
        # Not among the last calls, so that a question is left to pause before.
        at = random.Random(f"{request.node.originalname} {seed}").randint(1, CALLS - 12)
        study = Study(folder, Trouble(begin=begin, mend=mend), at)
        study.environment = variables
        assert study.carry_out(driver) == _undisturbed[kind]
        assert not study.sent_twice
        return study

    return throw


def causes(study):
    return [pause["cause"] for pause in recorded(study.ledger, "run.paused")]


def family_of(process):
    yield process
    with suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from family_of(int(child))


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("driver", [ByCommand, ThroughAShell])
def test_sigterm_to_each_process(survived, driver, seed):
    def terminate_each(study):
        for process in list(family_of(study.process.pid)):
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGTERM)

    study = survived(driver, terminate_each, seed=seed)
    assert causes(study) == ["it was interrupted by SIGTERM"]
    assert f"science-engine resume {NAME}" in study.pauses[0]


@on_linux
@pytest.mark.slow
def test_a_closed_terminal(survived):
    def close(study):
        terminal, study.terminal = study.terminal, None
        os.close(terminal)
        time.sleep(0.3)
        study.process.send_signal(signal.SIGHUP)  # As a shell passes it on.

    study = survived(InATerminal, close)
    assert causes(study) == ["it was interrupted by SIGHUP"]
    assert study.pauses == ["It ended with status 130."]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_a_program_that_uses_the_library(survived, name):
    class Interrupted(FromItsFolder):
        def go_on(self):
            try:
                return super().go_on()
            except KeyboardInterrupt:
                return "Interrupted."

    def send_twice(_):
        for _ in range(2):
            os.kill(os.getpid(), number)
            time.sleep(0.1)

    was = signal.signal(number := signal.Signals[name], signal.SIG_DFL)
    try:
        assert causes(survived(Interrupted, send_twice)) == [f"it was interrupted by {name}"]
        assert signal.getsignal(number) is signal.SIG_DFL
    finally:
        signal.signal(number, was)


@pytest.mark.slow
def test_an_agent_may_print_to_a_terminal_that_is_gone(survived, monkeypatch):
    class Talkative(FromItsFolder):
        def _agent(self, arm, http):
            answer = super()._agent(arm, http)
            return lambda question: (answer(question), print("Done.", flush=True))[0]

    terminal, its_end = pty.openpty()
    with os.fdopen(its_end, "w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        assert survived(Talkative, lambda _: os.close(terminal)).pauses == []


class InGit(FromItsFolder):
    def __init__(self, study, url):
        super().__init__(study, url)
        git(study.folder, "init")
        commit(study.folder)


def publish(study):
    assert f"science-engine publish {study.ledger}" in study.pauses[-1]
    Writer(study.ledger, Lifecycle, restore=True).close()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
@pytest.mark.slow
def test_git_stash(survived, seed):
    def stash(study):
        git(study.folder, "stash")
        stashed.update(contents(study.ledger))

    def mend(study):
        assert contents(study.ledger) == stashed  # So `git stash pop` would meet no conflict.
        publish(study)

    stashed = {}
    study = survived(InGit, stash, mend, seed=seed)
    assert causes(study) == ["the ledger's folder could not be written: it was changed or removed"]
    assert f"science-engine resume {NAME}" in study.pauses[0]


@pytest.mark.slow
def test_git_stash_of_a_ledger_that_was_never_committed(survived):
    def stash(study):
        git(study.folder, "init")
        git(study.folder, "commit", "--allow-empty", "-m", "Nothing yet")
        git(study.folder, "stash", "--include-untracked")

    def mend(study):
        assert not study.ledger.exists()
        git(study.folder, "stash", "pop")
        publish(study)

    assert "is gone" in survived(FromItsFolder, stash, mend).pauses[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_git_pull_with_autostash(survived, tmp_path, seed):
    def pull(study):
        git(tmp_path, "clone", study.folder, "theirs")
        (tmp_path / "theirs" / "notes.md").write_text("News")
        commit(tmp_path / "theirs")
        # Replies come while the ledger's changes are in the stash.
        (hook := study.folder / ".git" / "hooks" / "post-merge").parent.mkdir(exist_ok=True)
        hook.write_text("#!/bin/sh\nsleep 2")
        hook.chmod(0o755)
        pulls.append(pool.submit(git, study.folder, "pull", "--ff-only", "--autostash", tmp_path / "theirs"))
        while not ((study.folder / "notes.md").exists() or pulls[0].done()):
            time.sleep(0.01)

    def mend(study):
        pulls[0].result()
        Writer(study.ledger, Lifecycle, restore=True).close()

    pulls = []
    with ThreadPoolExecutor(1) as pool:
        study = survived(InGit, pull, mend, seed=seed)
    assert (study.folder / "notes.md").exists() and git(study.folder, "stash", "list") == ""


@pytest.mark.slow
def test_a_folder_that_takes_no_more(survived, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def begin(study):
        patch.setattr(Mirror, "_write_at", no_room)
        patch.setattr(Mirror, "is_as_remembered", lambda _: False)  # So that it is written at once.

    with monkeypatch.context() as patch:
        study = survived(FromItsFolder, begin, lambda _: patch.undo())
    assert causes(study) == ["the ledger's folder could not be written: the disk was full"]


@pytest.mark.real
def test_a_full_disk_under_the_folder(survived, disk):
    def begin(study):
        fill(disk)
        time.sleep(1)

    study = survived(ByCommand, begin, lambda _: (disk / "filler").unlink(), folder=disk / "project")
    assert causes(study) == ["the ledger's folder could not be written: the disk was full"]


@pytest.mark.real
@pytest.mark.parametrize("seed", range(3))
def test_a_full_temporary_disk_under_a_command_that_takes_notes_at_each_step(survived, disk, seed):
    class WithNotes(ByCommand):
        def __init__(self, study, url):
            super().__init__(study, url)
            agent, note = (
                study.folder / "agent.py",
                '    with open("notes", "ab") as f: f.write(bytes(50_000))',
            )
            agent.write_text(agent.read_text().replace("print(said)", f"{note}\nprint(said)"))

    study = survived(
        WithNotes, lambda _: fill(disk), lambda _: (disk / "filler").unlink(), seed=seed, TMPDIR=str(disk)
    )
    (cause,) = causes(study)
    assert "No space left on device" in cause


@on_linux
@pytest.mark.parametrize("lacks_memfd", [False, True])
def test_what_a_command_reads_and_writes_needs_no_temporary_disk(tmp_path, monkeypatch, lacks_memfd):
    if lacks_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    launch = Launch(["sh", "-c", "cat; echo Careful >&2"], tmp_path, dict(os.environ))

    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
        assert run_once(launch, "Paris", lambda: False) == (0, "Paris", "Careful")


def test_an_agent_that_finds_the_temporary_disk_full(survived, monkeypatch):
    class WithNotes(FromItsFolder):
        def _agent(self, arm, http):
            def with_notes(question):
                try:
                    tempfile.TemporaryFile().close()
                except OSError:
                    return ""  # As a script does that goes on after a failed step.
                return answer(question)

            answer = super()._agent(arm, http)
            return with_notes

    def no_room(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        study = survived(
            WithNotes, lambda _: patch.setattr(tempfile, "TemporaryFile", no_room), lambda _: patch.undo()
        )
    assert causes(study) == ["the temporary disk was full (No space left on device)"]
    assert tempfile.gettempdir() in study.pauses[0] and tempfile.gettempdir() not in published(study.ledger)


def rename(study):
    study.folder = study.folder.rename(study.folder.with_name("renamed"))


@pytest.mark.parametrize(
    ("driver", "seed"),
    [(FromItsFolder, 0), *(pytest.param(ByCommand, seed, marks=pytest.mark.slow) for seed in range(2))],
)
@pytest.mark.slow
def test_a_renamed_project(survived, tmp_path, own_home, driver, seed):
    study = survived(driver, rename, seed=seed)
    assert causes(study) == ["its project's folder was moved during the run"]
    assert not (tmp_path / "project").exists() and f"--ledger {tmp_path}/project" not in study.pauses[0]
    assert all(len(list(each.glob("lines-*.db"))) == 1 for each in own_home.glob("stores/*"))


@pytest.mark.slow
def test_a_project_that_is_moved_to_another_disk(survived, tmp_path):
    def copy_and_delete(study):
        with Mirror(study.ledger).locked():
            study.folder, old = shutil.copytree(study.folder, tmp_path / "moved"), study.folder
            shutil.rmtree(old)

    assert "go on in its new place" in survived(ByCommand, copy_and_delete).pauses[0].lower()
    assert not (tmp_path / "project").exists()
