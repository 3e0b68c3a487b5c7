"""Reports from ledgers that an earlier release began, whose lines cannot be shown in part."""

import json
import shutil

import pytest

from ledger_core.chain.keyring import UPGRADED
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render.report.checking import open_report
from ledger_core.render.report.writing import write_report
from ledger_core.schema.codec import parse
from ledger_core.store.paths import home
from tests.released.fixtures import FORMAT_1, FORMAT_2, restored
from tests.report.files import Shown, members, repacked
from tests.report.forging import as_a_hash, is_of, lines_of, with_lines
from tests.report.keep import KEPT
from tests.support.chains import Forger
from tests.support.ledgers import finished_experiment, small_plan, sums

OLDER = (FORMAT_1 / "lab/000000.jsonl").read_bytes().count(b"\n")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The first release's ledger, which has since gained `hidden` and `newer`."""
    root = tmp_path_factory.mktemp("upgraded")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(root / "home"))
        folder = restored(root, home(), store=False).rename(root / "events/mine")
        finished_experiment(folder, small_plan(name="hidden"), sums(2, start=70), audit=False)
        finished_experiment(folder, small_plan(name="newer"), sums(2, start=90))
    return folder


@pytest.fixture
def file(command, upgraded, tmp_path):
    assert command("report", "newer", upgraded, "--html", tmp_path / "out.html").status == 0
    return tmp_path / "out.html"


@pytest.mark.slow
def test_they_go_as_hashes_and_are_named_as_unchecked(command, upgraded, file):
    lines = lines_of(file)
    hashes = sum("hash" in line for line in lines)
    assert all("hash" in line or line["body"]["experiment"] is None for line in lines[:OLDER])
    assert lines[OLDER]["body"]["type"] == UPGRADED and not any("hash" in line for line in lines[OLDER:])
    assert f"has {hashes} older lines only as hashes, which are unchecked. They may hold other attempts." in (
        Shown(file).text
    )
    for kept in (FORMAT_1 / "lab/checkpoint", upgraded / "checkpoint"):
        done = command("verify", file, "--checkpoint", kept)
        assert done.status == 0 and f"older lines that are only hashes ({hashes})" in done.out
        assert "All the lines that are more than hashes" in done.out


@pytest.mark.parametrize(
    ("with_the_upgrade", "cause"), [(False, "only an older line may be a mere hash"), (True, "must be plain")]
)
def test_a_newer_attempt_cannot_pass_for_older_lines(command, file, forged, with_the_upgrade, cause):
    def is_to_hide(line):
        return is_of(line, "hidden") or (with_the_upgrade and is_of(line, None, UPGRADED))

    lines = [as_a_hash(line) if is_to_hide(line) else line for line in lines_of(file)]
    done = command("verify", with_lines(file, forged, lines))
    assert done.status == 1 and cause in done.err


def test_a_hash_cannot_be_changed_or_dropped(command, file, forged):
    lines = lines_of(file)
    at = next(seq for seq, line in enumerate(lines) if "hash" in line and "hash" in lines[seq + 1])
    for instead, cause in [
        ([], "a line was dropped"),
        ([{"hash": "0" * 64, "seq": at}], "checkpoint's root"),
    ]:
        done = command("verify", with_lines(file, forged, [*lines[:at], *instead, *lines[at + 1 :]]))
        assert done.status == 1 and cause in done.err


def test_a_checkpoint_that_ends_on_a_hash_still_needs_one_of_the_ledgers_keys(tmp_path):
    forger = Forger(notes=1, format=1)
    forger.keys["stranger"] = Forger().add("a/1", {}, by="stranger").signers[-1]
    hashed = json.dumps(as_a_hash(json.loads(forger.lines[1])), separators=(",", ":")).encode()
    forger.write(tmp_path, lines=[forger.lines[0], hashed])
    assert not LedgerSet(tmp_path, carried={}).refresh().failures
    (tmp_path / "checkpoint").write_bytes(forger.checkpoint(by="stranger"))
    assert "no valid signature" in str(LedgerSet(tmp_path, carried={}).refresh().failures[0])


@pytest.mark.slow
def test_an_older_experiment_cannot_hide_its_own_call_as_a_hash(command, upgraded, tmp_path, forged):
    view = next(each for each in LedgerSet(upgraded).refresh().experiments if each.label)
    command("report", view.name, upgraded, "--html", file := tmp_path / "out.html")
    assert command("verify", file).status == 0 and "or more of this experiment." in Shown(file).text
    lines, call = lines_of(file), view.calls[0]
    for seq in (call.seq, call.end_seq):
        lines[seq] = as_a_hash(lines[seq])
    done = command("verify", with_lines(file, forged, lines))
    assert done.status == 1 and f"event {call.seq} lies within the run and is only a hash" in done.err


def test_an_older_run_that_shared_its_time_with_another_needs_the_whole_ledger(command, tmp_path):
    view = next(each for each in LedgerSet(FORMAT_1 / "lab").refresh().experiments if each.label)
    own = [each for each in view.read_events() if each.seq <= view.audits[0].seq]
    other = {"plan": own[0].data["plan"] | {"name": "other"}}
    forger, moved = Forger(format=1), {}
    for event in own:
        if event.seq == view.end.seq:
            forger.add("experiment.preregistered/1", other, experiment="other")
        moved[event.seq] = len(forger.lines)
        data = event.data | {key: moved[event.data[key]] for key in ("call", "data") if key in event.data}
        forger.add(event.type, data, by=parse(event).ROLE, experiment=view.name)
    words = ("report", view.name, forger.write(tmp_path / "events/lab"), "--html", tmp_path / "out.html")
    assert "older lines lie within its run" in command(*words).err
    assert command(*words, "--whole").status == 0


def test_a_report_of_format_1_can_withhold_nothing(command, forged):
    lines = members(kept := KEPT / "0.2.0.html")[name := "ledgers/lab/000000.jsonl"].split(b"\n")
    lines[-2] = json.dumps(as_a_hash(json.loads(lines[-2])), separators=(",", ":")).encode()
    done = command("verify", repacked(kept, forged, {name: b"\n".join(lines)}))
    assert done.status == 1 and "a line must be" in done.err


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(each.name for each in (FORMAT_2 / "events").iterdir()))
def test_every_released_experiment_keeps_its_figures_alone_and_looks_no_better(tmp_path, name):
    folder = shutil.copytree(FORMAT_2 / "events" / name, tmp_path / name)
    labelled = [each for each in LedgerSet(folder).refresh().experiments if each.label]
    assert labelled
    for whole in (each for each in labelled if not why_not_alone(each)):
        (file := tmp_path / "out.html").write_bytes(write_report(whole, [(name, folder)]).html)
        with open_report(file) as report:
            alone = report.view
            assert (alone.label, alone.findings) == (whole.label, whole.findings)
            assert (alone.disagreements, alone.label_today) == (whole.disagreements, whole.label_today)
            assert set(whole.report.not_checked) <= set(alone.report.not_checked)
            lost = {each.kind for each in whole.cautions} - {each.kind for each in alone.cautions}
            assert not lost or (lost <= {"attempts", "rehearsed"} and alone.may_have_unseen_attempts)
