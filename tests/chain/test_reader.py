"""A reader that stays open while the folder grows or changes."""

import os
import time

import pytest

from ledger_core.chain.folder import VerificationFailed, read_event
from ledger_core.store.reader import LedgerReader
from tests.support.chains import NOTE, Forger, Notes


def test_each_event_is_passed_on_once(tmp_path):
    forger, seen = Forger(notes=9), []
    reader = LedgerReader(tmp_path, Notes())
    for size, covered in [(2, 2), (6, 3), (6, 5), (6, 5), (8, 6), (10, 10)]:
        forger.write(tmp_path, covered, forger.lines[:size])
        assert not reader.is_stale()
        found = reader.advance(lambda event, place: seen.append((event, place)))
        assert (found.size, found.covered) == (size, covered)
    assert [event.seq for event, _ in seen] == list(range(10))
    assert all(read_event(tmp_path, place) == event for event, place in seen)


def test_a_torn_line_is_read_once_it_is_whole(tmp_path):
    path = Forger(notes=2).write(tmp_path, covered=2) / "000000.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    reader = LedgerReader(tmp_path, Notes())
    assert reader.advance().size == 2
    path.write_bytes(whole)
    assert reader.advance().size == 3


def test_a_false_checkpoint_over_lines_already_read_fails_every_time(tmp_path):
    reader = LedgerReader(Forger(notes=4).write(tmp_path, covered=2), Notes())
    reader.advance()
    (tmp_path / "checkpoint").write_bytes(Forger(notes=2).add(NOTE, {}).checkpoint())
    for _ in range(2):
        with pytest.raises(VerificationFailed, match="root"):
            reader.advance()


@pytest.mark.parametrize("pause", [0, 0.08])
def test_a_byte_changed_at_the_same_size_and_time_is_noticed(tmp_path, pause):
    path = Forger(notes=3).write(tmp_path) / "000000.jsonl"
    time.sleep(pause)
    reader, places = LedgerReader(tmp_path, Notes()), []
    reader.advance(lambda _, place: places.append(place))
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b'"n":1', b'"n":8'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reader.is_stale()
    with pytest.raises(VerificationFailed, match="changed"):
        reader.advance()
    with pytest.raises(VerificationFailed, match="line 3"):
        read_event(tmp_path, places[2])


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "000000.jsonl").unlink(),
        lambda folder: (folder / "checkpoint").unlink(),
        lambda folder: Forger(notes=3).write(folder, covered=2),
        lambda folder: Forger(notes=9, headline="other").write(folder),
    ],
)
def test_a_removal_or_a_rollback_is_noticed(tmp_path, change):
    reader = LedgerReader(Forger(notes=3).write(tmp_path), Notes())
    reader.advance()
    change(tmp_path)
    assert reader.is_stale()
