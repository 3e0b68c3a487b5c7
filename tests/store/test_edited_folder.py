"""A writer refuses a folder that is not what it signed, and reads only the files that changed."""

import os
import shutil
import time
from pathlib import Path

import pytest

from ledger_core.chain.folder import VerificationFailed
from ledger_core.errors import Refused
from ledger_core.store.mirror import Mirror
from ledger_core.store.writer import Writer
from tests.store.people import MINE, commit_plan
from tests.support.chains import NOTE, Notes, contents, verify
from tests.support.commands import app
from tests.support.git import git
from tests.support.pilots import nothing_shipped  # noqa: F401


@pytest.fixture
def files(folder, monkeypatch):
    monkeypatch.setattr("ledger_core.store.mirror.FILE_BYTES", 2000)
    with Writer(folder, Notes, create=True) as writer:
        for _ in range(19):
            writer.append(NOTE, None, {"is": "true"}, checkpoint=False)
    found = sorted(folder.glob("*.jsonl"))
    assert len(found) > 2 and found[-1].read_bytes().count(b"\n") > 2
    return found


def edit(file, change):
    """In place and with its old time, so that only the system's own stamp tells."""
    was, lines = file.stat(), file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(change(lines)))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


def falsified(lines):
    return [lines[0], lines[1].replace(b"true", b"TRUE"), *lines[2:]]


@pytest.mark.parametrize("index", [0, 1, -1])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (falsified, "line 2: the signature"),
        (lambda lines: [lines[0], *lines[2:]], "line 2: event .* dropped"),
        (lambda lines: [lines[0], *lines], "line 2: event .* doubled"),
        (lambda lines: [lines[0], b"\n", *lines[1:]], "line 2: the line is empty"),
    ],
    ids=["changed", "dropped", "doubled", "blank"],
)
def test_an_edited_line_is_named_and_nothing_is_appended(folder, files, index, change, cause):
    sound = contents(folder)
    time.sleep(0.02)  # A time that is put back within the clock's tick leaves no trace.
    edit(files[index], change)
    before = contents(folder)
    for restore in (False, True):
        with pytest.raises(Refused, match=f"{files[index].name} {cause}"):
            Writer(folder, Notes, restore=restore)
    assert contents(folder) == before
    shutil.rmtree(folder)
    Writer(folder, Notes, restore=True).close()
    assert contents(folder) == sound


def test_an_old_line_added_at_the_end_is_named(folder, files):
    edit(files[-1], lambda lines: [*lines, lines[0]])
    with pytest.raises(VerificationFailed, match="expected event 20"):
        Writer(folder, Notes)


def test_an_open_writer_sees_an_edit_made_the_moment_after_its_own_write(folder):
    lines = folder / "000000.jsonl"
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {"is": "true"})
        for round in range(10):
            writer.append(NOTE, None, {})
            sound = lines.read_bytes()
            lines.write_bytes(sound.replace(b"true", b"TRUE"))
            with pytest.raises(Refused, match="line 2: the signature"):
                writer.append(NOTE, None, {}, checkpoint=round % 2 == 0)
            lines.write_bytes(sound)
    assert verify(folder).covered == 12


def test_only_files_from_the_first_changed_one_are_read(folder, files, monkeypatch):
    def append():
        read.clear()
        with Writer(folder, Notes) as writer:
            writer.append(NOTE, None, {})
        return set(read)

    read, lines_in = [], Mirror.lines_in
    monkeypatch.setattr(Mirror, "lines_in", lambda self, first: read.append(first) or lines_in(self, first))
    assert append() == set()
    files[1].touch()
    time.sleep(0.06)
    assert (append(), append()) == ({1}, set())


def test_submit_does_not_queue_on_an_edited_folder(repository, capsys):
    for name in ("first", "second"):
        commit_plan(name)
    edit(MINE / "000000.jsonl", lambda lines: [line.replace(b'"first"', b'"other one"') for line in lines])
    Path("files.txt").write_text("# fruit\nlemons, 14\nlimes, 3\n\n# tools\nsaws, 7\nawls, 9\n")
    with pytest.raises(Refused, match=r"000000\.jsonl line 2: the signature.*Restore the file from git"):
        app(["submit", "files.txt", "--questions", "2"], standalone_mode=False)
    assert "Queued" not in capsys.readouterr().out
    git(".", "restore", "events")
    app(["submit", "files.txt", "--questions", "2"], standalone_mode=False)
    assert "Queued" in capsys.readouterr().out
