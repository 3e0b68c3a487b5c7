import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace

import pytest

from ledger_core.chain.canonical import MAX_LINE_BYTES
from ledger_core.chain.folder import FILE_BYTES
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, NeedsNewerRelease, Refused
from ledger_core.store.private import open_private_texts
from ledger_core.store.writer import Writer
from tests.support.chains import CLAIM, NOTE, REVIEW, Notes, contents, events_in, key_of, verify


def test_a_new_ledger_has_three_keys_and_only_public_files(folder, home):
    with Writer(folder, Notes, create=True, headline="main") as writer:
        written = [writer.event(0), writer.append(NOTE, "a", {"n": (1, 2)}), writer.append(REVIEW, "a", {})]
        assert events_in(folder) == written == list(writer.events())
        assert list(writer.events(2)) == written[2:]
        assert [event.signer for event in written] == [
            writer.signer(r) for r in ("owner", "writer", "auditor")
        ]
    found = verify(folder)
    assert (found.covered, found.headline, len({key.key for key in found.keys})) == (3, "main", 3)
    assert sorted(contents(folder)) == [".gitattributes", ".gitignore", "000000.jsonl", "checkpoint"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.rglob("*") if path.is_file()} == {0o600}


def test_opening_makes_no_ledger_unasked_or_among_other_files(folder):
    with pytest.raises(BadInput, match="no ledger"):
        Writer(folder, Notes)
    assert not folder.exists()
    Writer(folder, Notes, create=True).close()
    with pytest.raises(BadInput, match="folder of ledgers"):
        Writer(folder.parent, Notes, create=True)
    with pytest.raises(Refused, match="cannot write"):
        Writer(folder / "checkpoint" / "x", Notes, create=True)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_refused_append_leaves_the_ledger_as_it_was(folder, checkpoint):
    deep = {}
    for _ in range(5000):
        deep = {"a": deep}
    with Writer(folder, Notes, create=True) as writer:
        writer.append(CLAIM, "a", {})
        before = contents(folder)
        for type, data, error in [
            (CLAIM, {}, Refused),
            ("note.made/9", {}, NeedsNewerRelease),
            (NOTE, {"x": float("nan")}, BadInput),
            (NOTE, {"x": "\udc80"}, BadInput),
            (NOTE, {"x": 10**100}, BadInput),
            (NOTE, {"x": "x" * (MAX_LINE_BYTES - 300)}, BadInput),
            (NOTE, deep, BadInput),
        ]:
            with pytest.raises(error):
                writer.append(type, "a", data, checkpoint=checkpoint)
        assert writer.publish() == 2
        assert contents(folder) == before
        assert writer.append(NOTE, "a", {}).seq == 2


@pytest.mark.slow
def test_the_folder_follows_a_quick_append_unprompted_and_at_the_close(folder):
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {}, checkpoint=False)
        deadline = time.monotonic() + 30
        while verify(folder).covered < 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        writer.append(NOTE, None, {}, checkpoint=False)
    assert verify(folder).covered == 3
    with pytest.raises(Refused, match="closed"):
        writer.append(NOTE, None, {})


def test_threads_share_a_writer_and_writers_see_each_other(folder):
    with Writer(folder, Notes, create=True) as first, Writer(folder, Notes) as second:
        with ThreadPoolExecutor(6) as pool:
            jobs = [pool.submit(w.append, NOTE, None, {}, checkpoint=False) for w in [first, second] * 20]
        assert sorted(job.result().seq for job in jobs) == list(range(1, 41))
        assert first.state().count == second.state().count == 40
    assert verify(folder).covered == 41


def test_keys_change_by_events_and_a_seal_is_final(folder):
    with Writer(folder, Notes, create=True) as writer:
        old = writer.signer("writer")
        writer.rotate_key(old)
        assert writer.append(NOTE, None, {}).signer != old
        writer.rotate_key(writer.signer("owner"))
        writer.revoke_key(writer.signer("auditor"))
        writer.add_key(key_of("colleague").verifier.text, "auditor")
        assert not writer.holds("auditor")
        with pytest.raises(Refused, match="needs a current auditor key"):
            writer.append(REVIEW, None, {})
        with pytest.raises(Refused, match="one role, once"):
            writer.add_key(writer.signer("writer"), "auditor")
        writer.seal()
    with Writer(folder, Notes) as writer, pytest.raises(Refused, match="sealed"):
        writer.append(NOTE, None, {}, checkpoint=False)
    assert verify(folder).sealed


@pytest.mark.parametrize("by_another_writer", [True, False])
def test_quick_appends_follow_a_rotation_and_stop_at_a_seal(folder, by_another_writer):
    with Writer(folder, Notes, create=True) as writer, Writer(folder, Notes) as other:
        owner = other if by_another_writer else writer
        old = writer.append(NOTE, None, {}, checkpoint=False).signer
        new = owner.rotate_key(old).data["new"]
        assert writer.append(NOTE, None, {}, checkpoint=False).signer == new
        owner.seal()
        with pytest.raises(Refused, match="is sealed"):
            writer.append(NOTE, None, {}, checkpoint=False)
    assert verify(folder).sealed


def test_an_events_time_is_utc_to_the_microsecond(folder, monkeypatch):
    with Writer(folder, Notes, create=True) as writer:
        for now, written in [
            ("2029-12-31T23:59:59.999999Z", "2029-12-31T23:59:59.999999Z"),
            ("2030-01-01T02:00:00+02:00", "2030-01-01T00:00:00.000000Z"),
            ("2030-01-01T00:00:00.000042Z", "2030-01-01T00:00:00.000042Z"),
        ]:
            parse = datetime.fromisoformat
            clock = SimpleNamespace(now=parse(now).astimezone, fromisoformat=parse)
            monkeypatch.setattr("ledger_core.chain.line.datetime", clock)
            assert writer.append(NOTE, None, {}).time == written


@pytest.mark.slow
def test_every_publisher_cuts_files_at_the_same_line_and_needs_no_key(folder, home):
    with Writer(folder, Notes, create=True) as writer:
        for number in range(5):
            writer.append(NOTE, None, {"x": "x" * (FILE_BYTES // 3)}, checkpoint=number % 2 == 0)
    before = contents(folder)
    assert [before[name].count(b"\n") for name in ("000000.jsonl", "000001.jsonl")] == [4, 2]
    shutil.rmtree(folder)
    shutil.rmtree(home / "keys")
    Writer(folder, Notes).close()
    assert contents(folder) == before


@pytest.mark.slow
def test_the_carriage_returns_of_a_checkout_do_not_move_the_cut(folder):
    lines = folder / "000000.jsonl"
    with Writer(folder, Notes, create=True) as writer:
        start = lines.stat().st_size
        writer.append(NOTE, None, {"x": ""})
        bare = lines.stat().st_size - start
        writer.append(NOTE, None, {"x": "x" * (FILE_BYTES - start - 2 * bare - 1)})
        assert lines.stat().st_size == FILE_BYTES - 1
        for path in (lines, folder / "checkpoint"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        writer.append(NOTE, None, {})
        writer.append(NOTE, None, {})
    assert (lines.read_bytes().count(b"\n"), verify(folder).covered) == (4, 5)


def test_a_lock_is_regained_unless_it_was_released_or_another_has_it(tmp_path, home):
    with Writer(tmp_path / "a", Notes, create=True) as writer, Writer(tmp_path / "a", Notes) as other:
        lock = writer.try_lock("run")
        assert lock.regain()
        shutil.rmtree(home / "folders")
        theirs = other.try_lock("run")
        assert not lock.regain()
        theirs.release()
        writer.append(NOTE, None, {})
        assert lock.is_held() and not theirs.regain()
        lock.release()
        assert not lock.regain() and other.try_lock("run")


def test_a_snapshot_saves_the_replay_and_is_never_needed(folder, home):
    class Counted(Notes):
        applied = 0

        def apply(self, event):
            Counted.applied += 1
            super().apply(event)

    with Writer(folder, Counted, create=True) as writer:
        for _ in range(60):
            writer.append(NOTE, None, {}, checkpoint=False)
    (snapshot,) = home.glob("folders/*/snapshot")
    saved = snapshot.read_bytes()
    for content, replayed in [(saved, 0), (saved.replace(b"[60,", b"[61,"), 60), (b"", 60)]:
        snapshot.write_bytes(content)
        Counted.applied = 0
        with Writer(folder, Counted) as writer:
            assert (writer.state().count, Counted.applied) == (60, replayed)


def test_private_texts_stay_out_of_the_folder_and_survive_its_move(folder, home):
    secret = PrivateText.hide("marker \0 é")
    with Writer(folder, Notes, create=True) as writer:
        for _ in range(2):
            writer.append(NOTE, None, {"text": [{"hmac": secret.digest}]}, private=[secret], checkpoint=False)
        assert writer.private_text(secret.digest) == secret
        assert writer.private_text("0" * 64) is None
    assert not any(b"marker" in content for content in contents(folder).values())
    moved = folder.rename(folder.with_name("moved"))
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    with open_private_texts(moved) as lookup:
        assert lookup(secret.digest) == secret
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
    with Writer(moved, Notes) as writer:
        assert writer.private_text(secret.digest) == secret


def test_without_a_store_there_are_no_private_texts_and_none_is_made(folder, home, lose_store):
    secret = PrivateText.hide("marker")
    with Writer(folder, Notes, create=True) as writer:
        writer.append(NOTE, None, {}, private=[secret])
    lose_store()
    shutil.rmtree(home)
    with open_private_texts(folder) as lookup:
        assert lookup(secret.digest) is None
    assert not home.exists()
