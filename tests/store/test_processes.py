"""An append that returned is on disk, whatever happens to its process or beside it."""

import os
import random
import signal
import time

import pytest

from ledger_core.store.reader import LedgerReader
from ledger_core.store.writer import Writer
from tests.support import store_jobs
from tests.support.chains import NOTE, Notes, events_in, verify
from tests.support.processes import all_reports, barrier, start

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kills", [8, pytest.param(100, marks=pytest.mark.real)])
def test_kill_9_at_random_moments_loses_nothing(folder, kills):
    Writer(folder, Notes, create=True).close()
    chance, returned = random.Random(9), {}
    reader = LedgerReader(folder, Notes())
    for seed in range(100, 100 + kills):
        process, reports = start(store_jobs.append_for_ever, folder, seed)
        reports.recv()
        if seed % 4:  # The rest are killed while they open the ledger and mend the last one's work.
            returned.update([reports.recv()])
        time.sleep(chance.uniform(0, 0.03))
        process.kill()
        returned.update(all_reports(process, reports))
        assert process.exitcode == -signal.SIGKILL
        reader.advance()
    with Writer(folder, Notes) as writer:
        events = events_in(folder)
        assert all(writer.private_text(digest) for event in events[1:] for digest in event.data["cites"])
    assert len(returned) >= kills // 2
    assert returned.items() <= {event.seq: event.hash for event in events}.items()
    assert verify(folder).in_progress is None


def test_kill_9_while_a_ledger_is_being_made_leaves_it_usable(folder):
    for delay in range(0, 30, 6):
        made = folder.with_name(f"ledger-{delay}")
        process, reports = start(store_jobs.append_for_ever, made, 1)
        reports.recv()
        time.sleep(delay / 1000)
        process.kill()
        process.join()
        with Writer(made, Notes, create=True) as writer:
            assert writer.append(NOTE, None, {}).seq + 1 == verify(made).covered


@pytest.mark.parametrize("written", [0, 40, -1, None])
def test_kill_9_between_the_commit_and_the_publishing(folder, home, written):
    Writer(folder, Notes, create=True).close()
    process, _ = start(store_jobs.die_while_publishing, folder, written)
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert (verify(folder).covered, verify(folder).in_progress is None) == (1, written == 0)
    (home / "keys").rename(home / "away")
    Writer(folder, Notes).close()
    assert (verify(folder).covered, events_in(folder)[1].data) == (2, {"last": True})


def test_eight_processes_make_one_ledger_and_a_reader_beside_them_sees_no_failure(folder):
    together = barrier(8)
    jobs = [start(store_jobs.append_with_others, folder, together, 15) for _ in range(8)]
    reader, sizes = LedgerReader(folder, Notes()), set()
    while any(process.is_alive() for process, _ in jobs):
        if (folder / "000000.jsonl").exists():
            sizes |= {verify(folder).size, reader.advance().size}
        time.sleep(0.002)
    reports = [all_reports(*job) for job in jobs]
    assert [process.exitcode for process, _ in jobs] == [0] * 8
    assert sorted(each[0] for each in reports) == ["prize is already claimed"] * 7 + ["won"]
    notes = [event.hash for event in events_in(folder) if event.type == NOTE]
    assert sorted(notes) == sorted(hash for each in reports for hash in each[1:])
    assert reader.advance().covered == 2 + 8 * 15
    assert len(sizes) > 1


def test_a_lock_is_exclusive_and_dies_with_its_holder_though_a_child_lives(folder):
    with Writer(folder, Notes, create=True) as writer:
        process, reports = start(store_jobs.hold_lock, folder)
        held, child = reports.recv()
        try:
            assert held and writer.try_lock("run") is None
            other = writer.try_lock("another/../run")
            process.kill()
            deadline = time.monotonic() + 20
            while not (lock := writer.try_lock("run")):
                assert time.monotonic() < deadline
                time.sleep(0.01)
        finally:
            process.kill()
            os.kill(child, signal.SIGKILL)
        assert writer.try_lock("run") is None
        lock.release()
        assert not lock.is_held() and other.is_held() and writer.try_lock("run")
    assert not other.is_held()
