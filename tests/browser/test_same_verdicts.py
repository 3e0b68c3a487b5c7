"""The browser against the command, on all that is kept and all that the other tests spoil."""

import base64
import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from ledger_core.browser.checking import check
from tests.browser import vectors
from tests.released.fixtures import FORMAT_1, FORMAT_2
from tests.support import spoilt

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]
CHECK = "ledger_core.browser.checking.check"
AT_LEAST = {".html": 100, ".zip": 40, ".notes.zip": 500, ".json": 20}
"""Fewer mean that the other tests have not been run."""


def called(tab, name, *values, file=None):
    content = file and base64.b64encode(Path(file).read_bytes()).decode()
    given = (
        f'new File([Uint8Array.fromBase64("{content}")], {json.dumps(Path(file).name)})' if file else "null"
    )
    return tab.value(f"python.call({json.dumps(name)}, {json.dumps(values)}, {given}).catch(error => error)")


def in_our_words(text):
    """Each parser has its own for bad JSON."""
    return re.sub(r"not valid JSON: .*?\(column \d+\)", "not valid JSON", text)


def status_of_the_commands(command, file, scratch):
    if file.suffix == ".html":
        done = command("verify", file, "--json")
        return done.status or command("audit", done.json()["ledgers"][0]["report"]["experiment"], file).status
    shutil.rmtree(scratch, ignore_errors=True)
    zipfile.ZipFile(file).extractall(scratch)
    return command("verify", scratch).status or command("audit", "--all", scratch).status


def assert_agreed(tab, command, file, scratch):
    there = called(tab, CHECK, file=file)
    assert there.get("status") == status_of_the_commands(command, file, scratch), (file.name, there)
    assert in_our_words(there["html"]) == in_our_words(check(file).html), file.name
    return there["status"]


@pytest.fixture(scope="module")
def probed(either, checker_with_the_probe):
    return either.open_checker(checker_with_the_probe)


def test_signatures_get_the_same_verdicts(probed, probe):
    given = [[part.hex() for part in vector] for vector in vectors.signatures()]
    here = probe[0].signatures(given).found
    assert called(probed, "probe.signatures", given) == {"found": here}
    assert min(Counter(here)[outcome] for outcome in ("True", "False", "refused")) > 10


def test_json_is_read_and_written_the_same(probed, probe):
    given = [document.hex() for document in vectors.documents()]
    here, there = probe[0].documents(given).found, called(probed, "probe.documents", given)["found"]
    assert [each[:80] for each, ours, theirs in zip(given, here, there, strict=True) if ours != theirs] == []
    assert all(100 < column.count("refused") < len(given) - 100 for column in [*zip(*here, strict=True)][:3])
    assert called(probed, "probe.every_character")["found"] == probe[0].every_character().found


def test_every_kept_fixture_gets_the_commands_verdict(offline, checker, command, tmp_path):
    ledgers = [FORMAT_1 / "lab", *sorted((FORMAT_2 / "events").iterdir())]
    archives = [shutil.make_archive(tmp_path / each.name, "zip", each.parent, each.name) for each in ledgers]
    archives += [shutil.make_archive(tmp_path / "all", "zip", FORMAT_2 / "events")]
    archives += [shutil.make_archive(tmp_path / "ours", "zip", ROOT / "events")]
    reports = sorted(FORMAT_2.parent.rglob("reports/*.html"))
    offline.open_checker(checker)
    statuses = {
        file.name: assert_agreed(offline, command, file, tmp_path / "unzipped")
        for file in (*reports, *map(Path, archives))
    }
    assert len(reports) >= 16
    assert {name for name, status in statuses.items() if status} == {
        "disputed.html",
        "mishaps.zip",
        "all.zip",
    }


def spoilt_by_kind(folder):
    found = {kind: [] for kind in AT_LEAST}
    for file in sorted(folder.iterdir()):
        found["".join(file.suffixes)].append(file)
    return found


def distinct(files):
    return {file.read_bytes(): file for file in files}.values()


def test_all_that_the_tests_spoil_gets_the_commands_verdict(
    request, offline, checker_with_the_probe, probe, command, tmp_path
):
    folder = request.config.cache.mkdir(spoilt.FOLDER)
    if any(len(files) < AT_LEAST[kind] for kind, files in spoilt_by_kind(folder).items()):
        suites = [f"tests/{name}" for name in ("audit", "chain", "reading", "report", "store")]
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-m", "not real", *suites], cwd=ROOT, check=True
        )
    cases = spoilt_by_kind(folder)
    assert all(len(cases[kind]) >= AT_LEAST[kind] for kind in AT_LEAST)
    offline.open_checker(checker_with_the_probe)
    statuses = Counter(
        assert_agreed(offline, command, file, tmp_path / "unzipped")
        for file in distinct((*cases[".html"], *cases[".zip"]))
    )
    assert statuses[1] > 100 and statuses[2] > 3
    for function, kind in (("notes", ".notes.zip"), ("in_memory", ".json")):
        for file in distinct(cases[kind]):
            there, here = called(offline, f"probe.{function}", file=file), getattr(probe[0], function)(file)
            assert in_our_words(json.dumps(there)) == in_our_words(json.dumps(here._asdict())), file.name
