"""What the page remembers between starts. Each `start` holds nothing in memory of the one before."""

import os
import pickle
import shutil
from pathlib import Path

import pytest

from ledger_core import Ledger
from ledger_core.chain import verify
from ledger_core.reading import watched
from ledger_core.reading.ledger import Follower
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.summary import full
from ledger_core.rules.versions import VERSIONS
from ledger_core.store import cache, mirror
from ledger_core.store.cache import Cache
from tests.page.lab import lab  # noqa: F401
from tests.support.forgery import LIES, MARKER, forge
from tests.support.ledgers import answer_with_one_call, small_plan, sums
from tests.support.pilots import nothing_shipped  # noqa: F401

ROOT = Path(__file__).parents[2]


def start(path, only=None):
    return ShownLedgers(path, Cache()).refresh(only=only)


def told(ledgers):
    return [full(view) for view in ledgers.experiments]


@pytest.fixture
def verified(monkeypatch):
    """The seq of each line whose signature has been checked."""
    seqs, feed = [], verify.Verifier.feed

    def counting(*arguments):
        for event in feed(*arguments):
            seqs.append(event.seq)
            yield event

    monkeypatch.setattr(verify.Verifier, "feed", counting)
    return seqs


@pytest.fixture
def entries(own_home):
    return lambda: sorted((own_home / "cache/verified").glob("*"))


@pytest.fixture(
    params=[
        "tests/released/format-1",
        "tests/released/format-2/events",
        pytest.param("events", marks=pytest.mark.slow),
        "lab",
    ]
)
def of_every_kind(request):
    return request.getfixturevalue("lab") if request.param == "lab" else ROOT / request.param


@pytest.mark.slow
def test_a_second_start_verifies_no_line_and_tells_the_same(of_every_kind, verified):
    first = told(start(of_every_kind))
    assert first and verified
    verified.clear()
    second = start(of_every_kind)
    assert (told(second), verified) == (first, [])
    for run in filter(None, (view.run for view in second.experiments)):
        assert run.inquiry.rule is VERSIONS[run.fold.rule_version]


@pytest.mark.slow
def test_an_audit_can_be_remembered_in_mid_run(of_every_kind, monkeypatch):
    unbroken, take = told(LedgerSet(of_every_kind).refresh()), Follower._take

    def take_after_a_restart(follower, wanted, event, place):
        if event.seq % (13 if event.seq < 200 else 499) == 0:
            kept = pickle.dumps((follower._places, follower._histories))
            follower._places, follower._histories = pickle.loads(kept)
        take(follower, wanted, event, place)

    monkeypatch.setattr(Follower, "_take", take_after_a_restart)
    assert told(LedgerSet(of_every_kind).refresh()) == unbroken


@pytest.mark.slow
def test_an_audit_that_was_put_off_finds_the_same(of_every_kind):
    shown = start(of_every_kind, only="no-such-name")
    assert not shown.experiments
    assert told(start(of_every_kind)) == told(ShownLedgers(of_every_kind).refresh())


def test_only_the_lines_added_since_are_verified(tmp_path, verified):
    forge(tmp_path / "lab")
    size = start(tmp_path).ledgers[0].verification.size
    forge(tmp_path / "lab", LIES["wrong grade"], name="forged")
    verified.clear()
    shown = start(tmp_path)
    assert verified == list(range(size, shown.ledgers[0].verification.size))
    assert [view.label for view in shown.experiments] == ["SUPPORTED", "NOT EVALUABLE"]


def edit_a_line(folder):
    file = folder / "000000.jsonl"
    before = file.stat()
    with file.open("r+b") as lines:
        lines.seek(lines.read().index(b"save tokens"))
        lines.write(b"lose")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def add_to_a_full_file(folder):
    file = folder / "000000.jsonl"
    file.write_bytes(file.read_bytes() + b"{}\n")


def cut_the_tail(folder):
    file = max(folder.glob("*.jsonl"))
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:-1]))


def take_anothers_checkpoint(folder):
    forge(folder.parent.parent / "other")
    shutil.copy(folder.parent.parent / "other/checkpoint", folder)


@pytest.mark.parametrize("change", [edit_a_line, add_to_a_full_file, cut_the_tail, take_anothers_checkpoint])
def test_a_change_since_is_caught_as_verify_would_catch_it(tmp_path, monkeypatch, change):
    monkeypatch.setattr(mirror, "FILE_BYTES", 50_000)
    forge(folder := tmp_path / "events/lab")
    assert (folder / "000001.jsonl").exists() and start(folder.parent).experiments
    change(folder)
    shown = start(folder.parent)
    assert not shown.experiments
    assert str(shown.own.ledgers[0].failure) == str(LedgerSet(folder).refresh().failures[0])


def flip_a_bit(entry, _):
    entry.write_bytes(entry.read_bytes().replace(b"SUPPORTED", b"SUPPORTEE"))


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_bit,
        lambda entry, _: entry.write_bytes(entry.read_bytes()[:-100]),
        lambda entry, _: entry.write_bytes(b""),
        lambda entry, _: entry.chmod(0o644),
        lambda _, monkeypatch: monkeypatch.setattr(cache, "_digest_of_the_code", lambda: b"another release"),
    ],
)
def test_a_doubtful_entry_is_replaced(tmp_path, entries, verified, monkeypatch, spoil):
    forge(tmp_path / "lab")
    first = told(start(tmp_path))
    (entry,) = entries()
    spoil(entry, monkeypatch)
    verified.clear()
    assert told(start(tmp_path)) == first and verified[0] == 0
    verified.clear()
    assert (told(start(tmp_path)), verified, entries()) == (first, [], [entry])


def test_a_cache_that_cannot_be_written_is_tried_once(tmp_path, own_home, caplog):
    forge(tmp_path / "lab")
    (own_home / "cache").write_text("in the way")
    assert start(tmp_path).refresh().find("pilot").label == "SUPPORTED"
    assert caplog.text.count("cannot be cached") == 1


def test_it_is_private_holds_no_private_text_and_is_never_in_a_ledger(tmp_path, entries, monkeypatch):
    forge(folder := tmp_path / "lab", publish_texts=False)
    start(tmp_path)
    (entry,) = entries()
    assert (entry.stat().st_mode & 0o777, entry.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert MARKER.encode() not in entry.read_bytes()
    with LedgerSet(folder, private=True) as ledgers, pytest.raises(TypeError, match="private texts"):
        pickle.dumps(ledgers.refresh().find("pilot").texts)

    files = sorted(folder.rglob("*"))
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(folder / "home"))
    assert start(tmp_path).experiments and sorted(folder.rglob("*")) == files


def test_the_least_used_entries_go(tmp_path, entries, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    kept = Cache()
    for name in "ab":
        kept.put(tmp_path / name, name * 1000)
    for entry in entries():
        os.utime(entry, (0, 0))
    kept.get(tmp_path / "a")
    kept.put(tmp_path / "c", "c" * 1000)
    assert [kept.get(tmp_path / name) for name in "abc"] == ["a" * 1000, None, "c" * 1000]


def test_a_growing_ledger_is_cached_again_only_after_a_while(tmp_path, monkeypatch):
    written = []
    monkeypatch.setattr(Cache, "put", lambda _, folder, follower: written.append(follower.checked()))
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan())
        experiment.freeze(sums())
        shown = start(tmp_path)
        with experiment.run() as run:
            for number in range(1, 5):
                answer_with_one_call(run, "base", number)
                experiment.annotate("A step, which publishes the calls before it.")
                assert shown.refresh().find("trial").answers == number
    assert len(written) == 1
    monkeypatch.setattr(watched, "SECONDS_BETWEEN_WRITES", 0)
    shown.refresh().refresh()
    assert written[1:] == [shown.ledgers[0].verification.size]


def test_no_command_uses_it(tmp_path, command, monkeypatch):
    forge(tmp_path / "lab")
    (files := tmp_path / "files.txt").write_text("fruit\nred apple, 12\nripe pear, 7\n\ntools\nsaw, 310\n")
    monkeypatch.setattr(Cache, "__init__", None)
    for words in (["verify"], ["list"], ["audit", "pilot"], ["show", "pilot"], ["estimate", files]):
        assert command(*words, tmp_path).status == 0
