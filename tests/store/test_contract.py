"""What every `Store` promises, on SQLite and on PostgreSQL alike."""

import gc
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from ledger_core.chain.checkpoint import ORIGIN_PREFIX, Checkpoint
from ledger_core.chain.merkle import Tree, leaf_hash
from ledger_core.chain.texts import PrivateText
from ledger_core.store.base import BATCH
from ledger_core.store.locator import StoreLocator
from tests.support.chains import key_of
from tests.support.shortcuts import SYNCING_CONNECT

ORIGIN = ORIGIN_PREFIX + "a" * 64
LINES = [b"line %d \0\xff" % number for number in range(2 * BATCH + 5)]
SECRET = PrivateText.hide('a "secret" \0 é')


def checkpoint_of(size):
    tree = Tree()
    for line in LINES[:size]:
        tree.add(leaf_hash(line))
    return Checkpoint.sign(key_of("writer"), ORIGIN, tree)


@pytest.fixture
def connect(folder):
    with ExitStack() as stack:
        yield lambda origin=ORIGIN, at=folder: stack.enter_context(closing(StoreLocator(at).connect(origin)))


@pytest.fixture
def store(connect):
    return connect()


def query(store, statement):
    """Runs it on the connection that the store's recorder writes with."""
    with store._events.recorder.datastore.transaction(commit=True) as cursor:
        cursor.execute(statement)
        return [tuple(dict(row).values()) for row in cursor.fetchall()]


def table(backend):
    return "science_engine.stored_events" if backend == "postgres" else "stored_events"


def test_a_new_store_is_empty(store):
    assert (store.size(), store.lines(0), list(store.batches(0, 9))) == (0, [], [])
    assert store.checkpoint(9) is store.private_text(SECRET.digest) is None


def test_lines_come_back_as_saved_to_any_connection(store, connect):
    other = connect()
    assert store.save(0, LINES[:1]) and store.save(1, LINES[1:])
    assert other.size() == len(LINES)
    assert (other.lines(0), other.lines(3, 2), other.lines(len(LINES))) == (LINES[:BATCH], LINES[3:5], [])
    assert list(other.batches(1, BATCH + 3)) == [LINES[1 : BATCH + 1], LINES[BATCH + 1 : BATCH + 3]]
    assert list(other.batches(2 * BATCH, 9 * BATCH)) == [LINES[2 * BATCH :]]


def test_the_largest_checkpoint_within_a_size_is_found(store):
    assert store.save(0, LINES[:5], checkpoint_of(2)) and store.save(5, [], checkpoint_of(5))
    found = [store.checkpoint(size) for size in (1, 2, 4, 5, 9)]
    assert found == [None, *map(checkpoint_of, (2, 2, 5, 5))]
    assert store.size() == 5


def test_a_save_that_meets_a_taken_place_writes_nothing(store):
    assert store.save(0, LINES[:2], checkpoint_of(2))
    assert not store.save(1, [b"theirs", b"theirs"], checkpoint_of(3))
    assert not store.save(2, [b"theirs"], checkpoint_of(2))
    assert (store.lines(0), store.checkpoint(9)) == (LINES[:2], checkpoint_of(2))
    assert store.save(2, LINES[2:3])


def test_one_of_several_racing_saves_wins(connect):
    stores = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda n: stores[n].save(0, [LINES[n]] * 3), range(4)))
    assert won.count(True) == 1
    assert stores[0].lines(0) == [LINES[won.index(True)]] * 3


def test_ledgers_are_kept_apart(store, connect):
    other = connect(ORIGIN_PREFIX + "b" * 64)
    assert store.save(0, LINES[:2], checkpoint_of(2), [SECRET]) and store.private_text(SECRET.digest)
    assert (other.size(), other.checkpoint(2), other.private_text(SECRET.digest)) == (0, None, None)


def test_private_texts_are_saved_with_their_line(store, connect):
    second = PrivateText.hide("")
    assert store.save(0, LINES[:1], private=[SECRET]) and store.save(1, LINES[1:2], private=[SECRET, second])
    store.close()
    reopened = connect()
    assert [reopened.private_text(text.digest) for text in (SECRET, second)] == [SECRET, second]
    assert reopened.lines(0) == LINES[:2]


def test_shared_texts_reach_every_copy_and_leave_the_streams(store, connect, backend, tmp_path):
    assert store.save(0, LINES[:1], private=[SECRET])
    store.share_private_texts()
    assert connect(at=tmp_path / "copy").private_text(SECRET.digest) == SECRET
    assert query(store, f"SELECT topic FROM {table(backend)}") == [("line",)]


def test_rows_hold_the_published_bytes_under_constant_topics(store, backend):
    assert store.save(0, LINES[:1], checkpoint_of(1))
    assert query(store, f"SELECT * FROM {table(backend)} ORDER BY originator_version") == [
        (ORIGIN, 0, "line", LINES[0]),
        (f"{ORIGIN}/checkpoints", 1, "checkpoint", checkpoint_of(1).text.encode()),
    ]


def test_a_row_that_names_code_is_damage(store, backend):
    assert store.save(0, LINES[:1])
    query(store, f"UPDATE {table(backend)} SET topic = 'pathlib:Path' RETURNING topic")
    with pytest.raises(store.failures, match="topic is damaged"):
        store.lines(0)


def test_a_commit_waits_for_the_disk_whatever_the_default(connect, backend, monkeypatch):
    def hasty(*arguments, **options):
        connection = SYNCING_CONNECT(*arguments, **options)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", hasty)
    monkeypatch.setenv("PGOPTIONS", "-c synchronous_commit=off")
    store = connect()
    assert store.save(0, LINES[:1])
    if backend == "postgres":
        assert query(store, "SHOW synchronous_commit") == [("on",)]
    else:
        settings = [query(store, f"PRAGMA {name}")[0][0] for name in ("synchronous", "fullfsync")]
        assert settings == [2, 1]  # FULL, ON


def test_a_store_knows_when_its_lines_are_gone_and_starts_again(store, backend, home):
    head = leaf_hash(LINES[1]).hex()
    assert store.save(0, LINES[:2]) and store.is_as_left(2, head)
    if backend == "postgres":
        store.set_aside("old")
    for path in home.glob("stores/*/lines-*"):
        path.unlink()
    assert not store.is_as_left(2, head)
    store.reopen()
    assert store.size() == 0 and store.save(0, LINES[:1])


def test_a_lock_has_one_holder_until_it_is_released(store, connect):
    other, lock = connect(), store.try_lock("run")
    assert lock.is_held() and other.try_lock("run") is None
    other.try_lock("another").release()
    lock.release()
    assert not lock.is_held()
    other.try_lock("run").release()


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_ctrl_c_at_any_call_in_a_save_leaves_the_store_usable(store):
    def interrupt(frame, event, argument):
        nonlocal calls_left
        calls_left -= 1
        if not calls_left:
            raise KeyboardInterrupt

    gc.collect()  # Or the interrupt may land in an earlier test's finaliser.
    for moment in range(1, 1000):
        size, calls_left = store.size(), moment
        try:
            sys.setprofile(interrupt)
            store.save(size, [b"first", b"second"])
            sys.setprofile(None)
            break
        except KeyboardInterrupt:
            assert store.lines(size) in ([], [b"first", b"second"])
            assert store.save(store.size(), [b"next"])
    assert 20 < moment < 999
