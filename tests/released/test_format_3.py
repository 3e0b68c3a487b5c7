"""What release 0.3.0 stored reads exactly as it did, and takes new events. Its formats are never edited."""

import json
import shutil

import pytest

from ledger_core import Ledger
from ledger_core.release import RELEASE
from ledger_core.render.report import layout
from ledger_core.schema.codec import TYPES
from tests.released.fixtures import FORMAT_3, PINS, ROOT, digest_of, readings, restored_2
from tests.released.studies_3 import Author
from tests.released.test_fixtures import bodies
from tests.support.ledgers import finished_experiment, small_plan, sums
from tests.support.providers import SimulatedProviders

READINGS = readings(FORMAT_3)
PINNED = json.loads(PINS.read_text())
LEDGERS = sorted(folder.name for folder in (FORMAT_3 / "events").iterdir())


@pytest.fixture
def restored(tmp_path, own_home):
    return lambda name: restored_2(name, tmp_path, own_home, FORMAT_3)


def data_of(kind):
    return [body["data"] for body in bodies(FORMAT_3) if body["type"] == kind]


def assert_reads_as_it_did(command, line, released):
    done = command(*line.split())
    assert (done.status, done.err) == (released["status"], released["err"])
    if line.endswith("--json"):
        assert done.json() == json.loads(released["out"])
    else:
        assert done.out.split("\n") == released["out"].split("\n")


@pytest.mark.parametrize("line", READINGS["stranger"])
def test_a_stranger_reads_what_the_release_read(command, monkeypatch, line):
    monkeypatch.chdir(FORMAT_3)
    assert_reads_as_it_did(command, line, READINGS["stranger"][line])


@pytest.mark.parametrize("line", READINGS["author"])
def test_so_does_the_author_with_the_private_texts(command, monkeypatch, tmp_path, restored, line):
    restored("private")
    monkeypatch.chdir(tmp_path)
    assert_reads_as_it_did(command, line, READINGS["author"][line])


@pytest.mark.parametrize("name", LEDGERS, ids=[name.partition("-")[0] for name in LEDGERS])
def test_a_store_gives_back_its_lines(command, restored, name):
    folder = restored(name)
    assert command("publish", folder).status == 0
    shutil.rmtree(folder)
    assert command("publish", folder).status == 0
    assert (folder / "000000.jsonl").read_bytes() == (
        FORMAT_3 / "events" / name / "000000.jsonl"
    ).read_bytes()


@pytest.mark.slow
def test_the_run_that_it_paused_goes_on_to_a_label(command, restored):
    folder = restored("private")
    with SimulatedProviders() as server:
        author = Author(command, server)
        author.do(f"resume paused --ledger {folder} --server {author.url}")
    shown = command("show", "paused", folder, "--json").json()
    assert len(server.requests) == 4 and (shown["label"], shown["disagreements"]) == ("UNINFORMATIVE", [])
    assert [arm["correct"] for arm in shown["arms"].values()] == [3, 3]


def test_a_ledger_takes_a_new_experiment_and_keeps_every_old_byte(command, restored):
    finished_experiment(folder := restored("agents"), small_plan(name="new"), sums(start=900))
    assert (
        command("verify", folder, "--checkpoint", FORMAT_3 / "events" / "agents" / "checkpoint").status == 0
    )


def test_its_private_texts_can_still_be_disclosed(command, monkeypatch, tmp_path, restored):
    words = ("export", "calls", folder := restored("private"), "--experiment", "second", "--texts", "--json")
    hidden, own = command(*words).json(), command(*words, "--private").json()
    with Ledger(folder) as ledger:
        assert ledger.experiment("second").disclose()
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))
    assert command(*words).json() == own != hidden


def test_they_hold_every_version_3_type_and_every_key_that_it_added():
    for name in (name for name in TYPES if name.endswith("/3")):
        model = TYPES[name]
        added = model.model_fields.keys() - model.__base__.model_fields.keys()
        assert data_of(name), name
        assert {key for data in data_of(name) for key in added if data.get(key)} == added, name


def test_they_hold_every_new_key_of_a_plan_and_every_new_grader():
    plans = [data["plan"] for data in data_of("experiment.preregistered/3")]
    assert {plan["grader"] for plan in plans} >= {
        *("answer/1", "numbers/3", "contains/3", "choice/2", "judge/2", "script/1", "inspect/1")
    }
    assert {key for plan in plans for key in plan} >= {"script", "scorer", "currency", "series", "private"}
    assert {key for plan in plans for arm in plan["arms"] for key in arm} >= {
        "template",
        "task_args",
        "git_ref",
    }
    prices = {key for plan in plans for price in plan["prices"] for key, value in price.items() if value}
    assert prices >= {"tiers", "fees", "source"}
    shown = json.loads(READINGS["stranger"]["show migrate events/grid --json"]["out"])
    assert len({each["label"] for each in shown["candidates"]}) > 1 and shown["plan"]["currency"] == "EUR"
    assert {check["kind"] for check in shown["checks"]} == {"cost", "quality", "floor", "limit", "tag"}


def test_one_report_has_its_private_texts_and_one_withholds_them():
    def read(line):
        return json.loads(READINGS["stranger"][line]["out"])

    texts = {
        name: {row["text"] for row in read(f"export answers reports/{name}.html --json")}
        for name in ("withholding", "with-texts")
    }
    assert texts["withholding"] == {None} and "What is 313 + 313?" in texts["with-texts"]
    assert "withheld" in {
        each["kind"] for each in read("audit second reports/withholding.html --json")["cautions"]
    }


@pytest.mark.parametrize("path", PINNED)
def test_what_it_released_is_never_edited(path):
    assert digest_of(ROOT / path) == PINNED[path], "tests/released/README.md says what to do"


def test_a_release_draws_its_reports_with_the_layout_that_it_listed():
    """A report that was drawn with any other could be checked by no later release."""
    assert ".dev" in RELEASE or layout.current().digest in layout.listed(), "see tests/released/README.md"
