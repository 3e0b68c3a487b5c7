"""A report as the PATH of the commands that check."""

import json
import random
import struct
import tempfile
import zipfile

import pytest

from ledger_core import release
from ledger_core.reading import cautions
from ledger_core.render import facts, zips
from ledger_core.render.report import container, layout
from ledger_core.wording.rule import RuleWording
from tests.released.fixtures import FORMAT_1
from tests.report import keep
from tests.report.files import edited, members, repacked, with_archive, zipped
from tests.report.keep import KEPT
from tests.support.chains import key_of
from tests.support.ledgers import finished_experiment, rule_values, small_plan

LINES = "ledgers/mine/000000.jsonl"


@pytest.mark.parametrize("words", [("show", "trial"), ("audit", "trial"), ("list",), ("export", "answers")])
@pytest.mark.slow
def test_the_file_reads_as_its_folder_does(command, events, report, words):
    from_file = command(*words, report, "--json")
    assert from_file.status == 0 and from_file.json() == command(*words, events, "--json").json()


@pytest.mark.slow
def test_verify_pins_the_owner_and_a_kept_checkpoint(command, events, report):
    (of_folder,) = command("verify", events, "--json").json()["ledgers"]
    pins = ("--key", of_folder["owner"], "--checkpoint", events / "mine/checkpoint")
    (of_file,) = command("verify", report, *pins, "--json").json()["ledgers"]
    assert of_file["report"] == {"experiment": "mine/trial", "label": "SUPPORTED", "release": release.RELEASE}
    assert (of_file["ledger"], of_file["checkpoint"]) == (f"{report}/mine", of_folder["checkpoint"])
    for wrong in (("--key", key_of("stranger").verifier.text), ("--checkpoint", FORMAT_1 / "lab/checkpoint")):
        done = command("verify", report, *wrong)
        assert done.status == 1 and done.err.startswith(f"FAILED {report}/mine: ")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<td>1,800</td>", "<td>1,300</td>"),
        (">SUPPORTED<", ">UNINFORMATIVE<"),
        ("Is lean cheaper", "Is lean better"),
        ("no idea", "4"),
        ("100,58.79", "100,88.79"),
        ('<section class="split"', '<section hidden class="split"'),
        ("</style>", ".caveat { display: none }</style>"),
        ("</head>", '<link rel="stylesheet" href="more.css"></head>'),
        ("<!doctype html>", "<p>Peer reviewed</p><!doctype html>"),
        ("</main>", "</main><script>document.body.remove()</script>"),
        ('id="ledgers">\n', 'id="ledgers">\n</script><h1>Peer reviewed</h1><script>'),
        ("</script>", "</script><h1>Peer reviewed</h1>"),
        ("</html>", "</html><style>td { color: transparent }</style>"),
    ],
)
def test_any_edit_of_what_it_shows_fails(command, report, forged, old, new):
    done = command("verify", edited(report, forged, old, new))
    assert done.status == 1 and done.err.startswith(f"FAILED {forged}: ") and not done.out


@pytest.mark.parametrize("words", [("show", "trial"), ("audit", "trial"), ("audit", "--all"), ("list",)])
def test_every_reader_names_the_edit_and_its_line(command, report, forged, words):
    line = report.read_text().partition("<td>1,800</td>")[0].count("\n") + 1
    done = command(*words, edited(report, forged, "<td>1,800</td>", "<td>1,300</td>"))
    assert done.status == 1 and not done.out
    assert f"{forged}: line {line}: " in done.err and "1,300" in done.err and "1,800" in done.err


def test_an_edit_made_in_the_manifest_too_fails(command, report, forged):
    assert command("verify", edited(report, forged, "Every check", "No check", in_manifest=True)).status == 1
    for old, new in [("Check this file", "Trust this file"), (release.RELEASE, "0.0.1")]:
        done = command("verify", edited(report, forged, old, new, in_manifest=True))
        assert done.status == 2 and "does not know its layout" in done.err


def test_an_edited_or_shortened_ledger_fails_at_its_line(command, report, forged):
    lines = members(report)[LINES]
    for changed in (lines.replace(b"no idea", b"4"), b"".join(lines.splitlines(True)[:-1])):
        done = command("audit", "trial", repacked(report, forged, {LINES: changed}))
        assert done.status == 1 and done.err.startswith(f"{forged}/mine: 000000.jsonl line ")


def test_it_reads_the_same_as_git_or_an_editor_saves_it(command, report, forged):
    forged.write_bytes(b"\xef\xbb\xbf" + report.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert command("verify", forged).status == 0


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"ledgers/../checkpoint": b""}, 1, "no part of a report"),
        ({"ledgers/mine/witnessed/../x": b""}, 1, "no part of a report"),
        ({"ledgers/mine/.git": b""}, 1, "no part of a report"),
        ({"ledgers/more/witnessed/a.cosigned": b""}, 1, "'more', which is no ledger"),
        ({LINES: None, "ledgers/mine/checkpoint": None}, 1, "carries no ledger"),
        ({"report.json": None}, 1, "must hold report.json"),
        ({"report.json": b"[" * 10_000}, 1, "report.json is damaged"),
        ({"report.json": b'{"format": 1}'}, 1, "report.json is damaged"),
        ({"report.json": b'{"format": 3}'}, 2, "needs a newer release"),
    ],
)
def test_a_malformed_archive_is_named(command, report, forged, changes, status, cause):
    done = command("show", "trial", repacked(report, forged, changes))
    assert done.status == status and done.err.startswith(f"{forged}: ") and cause in done.err


def test_what_it_unpacks_is_bounded(command, report, forged, monkeypatch):
    def declaring(size):
        archive = bytearray(zipped(members(report) | {LINES: b"\n" * 10**7}))
        struct.pack_into("<I", archive, archive.rindex(LINES.encode()) - 22, size)
        return command("verify", with_archive(report, archive, forged)).err

    assert "over the limit of 1,000 MB" in declaring(2 * 10**9)
    assert "Bad CRC" in declaring(1000)
    # Only deflate is read a bounded block at a time.
    assert (
        command("verify", with_archive(report, zipped(members(report), zipfile.ZIP_BZIP2), forged)).status
        == 1
    )
    with forged.open("r+b") as file:
        file.truncate(container.MAX_FILE_BYTES + 1)
    assert "over the limit of 200 MB" in command("verify", forged).err
    monkeypatch.setattr(zips, "MAX_MEMBERS", 2)
    assert "over the limit of 2 files" in command("verify", report).err


@pytest.mark.slow
def test_a_damaged_archive_never_crashes_the_reader(report, tmp_path):
    archive, draw = zipped({"report.json": b"{}", LINES: b"line\n" * 50}), random.Random(0)
    (stub := tmp_path / "stub.html").write_text(
        report.read_text()[:100] + report.read_text().partition("</main>")[2]
    )
    refused = 0
    for number in range(300):
        damaged = bytearray(archive)
        damaged[draw.randrange(len(damaged))] = draw.choice([0, 1, 0x7F, 0xFF])
        try:
            container.unpack(with_archive(stub, damaged, tmp_path / "x.html"), tmp_path / str(number))
        except container.LedgerError:
            refused += 1
    assert refused > 50


def test_other_files_are_refused_and_nothing_is_left_behind(command, events, report, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    done = command("verify", events / "mine/000000.jsonl")
    assert done.status == 2 and "neither a ledger's folder nor" in done.err
    (cut := tmp_path / "cut.html").write_bytes(report.read_bytes()[:-500])
    assert "cut short" in command("verify", cut).err
    done = command("audit", "trial", report, "--sign")
    assert done.status == 2 and "--sign needs the ledger's folder" in done.err
    assert f"no experiment other in {report};" in command("show", "other", report).err
    assert not list(scratch.iterdir())


def test_each_release_keeps_a_report_and_lists_its_layout():
    kept = [
        layout.Manifest.model_validate_json(members(file)["report.json"]).layout
        for file in KEPT.glob("*.html")
    ]
    assert {each.digest for each in kept} == layout.listed()
    is_kept = release.RELEASE in {each.release for each in kept}
    assert is_kept or ".dev" in release.RELEASE, "a new release: run `python -m tests.report.keep`"


def test_a_kept_report_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(keep, "KEPT", tmp_path)
    (kept := tmp_path / f"{release.RELEASE}.html").write_text("sent")
    with pytest.raises(SystemExit, match="never replaced"):
        keep.main()
    assert kept.read_text() == "sent"


@pytest.fixture
def later_release(report, monkeypatch):
    """With another style, another template and other words."""
    known, reason = {layout.current().digest, *layout.listed()}, RuleWording.reason
    later = layout.current().model_copy(update={"style": "", "templates": {"report.html": "New"}})
    monkeypatch.setattr(release, "RELEASE", "99")
    monkeypatch.setattr(facts, "WORDING", 99)
    monkeypatch.setattr(layout, "current", lambda: later)
    monkeypatch.setattr(layout, "listed", lambda: known)
    monkeypatch.setattr(RuleWording, "reason", lambda *values: reason(*values).replace("Every check", "All"))


@pytest.mark.slow
def test_a_later_release_passes_it_and_tells_of_each_rewording(command, report, later_release):
    done = command("verify", report, "--json")
    assert done.status == 0
    (gap,) = (gap for gap in done.json()["ledgers"][0]["not_proved"] if "wording" in gap)
    assert "it says “Every check of the rule" in gap and "this release says “All of the rule" in gap
    done = command("audit", "trial", report)
    assert done.status == 0 and gap in done.err


@pytest.mark.parametrize(
    ("old", "new", "in_manifest"),
    [
        ("<td>1,800</td>", "<td>1,300</td>", False),
        (">Passed<", ">Failed<", False),
        ("Every check", "No check", False),
        ("</style>", "td { display: none }</style>", False),
        ("took 0.43 times", "took 0.23 times", True),
        ("took 0.43 times", "took hardly any times", True),
        ("Every check of", "NOT SUPPORTED by", True),
    ],
)
@pytest.mark.slow
def test_a_later_release_still_fails_an_edit(command, report, forged, later_release, old, new, in_manifest):
    assert command("verify", edited(report, forged, old, new, in_manifest=in_manifest)).status == 1


@pytest.mark.slow
def test_a_later_release_lets_no_caveat_be_dropped(command, tmp_path, forged, request):
    plan = small_plan(rule=rule_values(quality=[], floor=[], no_quality_check="Only the cost"))
    finished_experiment(tmp_path / "lab", plan)
    report = tmp_path / "sent.html"
    assert command("report", "trial", tmp_path / "lab", "--html", report).status == 0
    request.getfixturevalue("later_release")
    manifest, caveat = json.loads(members(report)["report.json"]), "No quality check: Only the cost."
    kept = manifest["sentences"]["experiment.decision.cautions.text"]
    kept[kept.index(caveat)] = ""
    edited(report, forged, caveat, "")
    done = command("verify", repacked(forged, forged, {"report.json": json.dumps(manifest)}))
    assert done.status == 1 and caveat in done.err


@pytest.mark.slow
def test_a_later_release_tells_of_a_newer_caution(command, report, later_release, monkeypatch):
    monkeypatch.setitem(cautions.KINDS, "new", lambda view: iter(["Too good."]))
    done = command("verify", report)
    assert done.status == 0 and "newer than the file: Too good." in done.out
