"""Which ledgers the page and the commands find, and what they say when they find none."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import tomli_w

from ledger_core import BadInput, Ledger
from ledger_core.chain.folder import find_ledgers
from ledger_core.reading.calibration import calibration_runs
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.summary import full
from tests.page.drawn import ROOT, Drawn
from tests.support.forgery import forge
from tests.support.ledgers import finished_experiment, small_plan, sums

TENSORFLOWS = 'model_checkpoint_path: "/home/me/science-engine/model/ckpt-1"\n'


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def base_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def ids(path="events", only=None):
    return [view.id for view in ShownLedgers(path).refresh(only=only).experiments]


def break_a_line(folder):
    file = Path(folder, "000000.jsonl")
    file.write_bytes(file.read_bytes().replace(b"save tokens", b"lose tokens", 1))


def prompts_plan(**changes):
    plan = {
        "name": "first",
        "question": "Is it?",
        "grader": "numbers",
        "model": {"name": "model"},
        "server": {"kind": "other"},
        "data": {"questions_file": "questions.csv"},
        "run": {"max_tokens": 8},
        "arms": [{"name": name, "kind": "prompt", "system": name} for name in ("old", "new")],
        "rule": {"baseline": "old", "quality": {"margin": 0.1}, "floor": {"at_least": 0.5}},
    }
    Path("plan.toml").write_text(tomli_w.dumps(plan | changes))
    Path("questions.csv").write_text("question,answer\n" + "".join(f"{q},{a}\n" for q, a in sums(40)))
    return "plan.toml"


@pytest.mark.slow
def test_a_ledger_with_no_experiment_does_not_hide_the_shipped_ones(shipped, monkeypatch):
    Ledger().close()
    page = Drawn(monkeypatch, Path("events").resolve())
    assert "There is no experiment here yet. The experiments on this page ship with" in page.text
    assert "reference/pilot-011" in page.text
    with Ledger() as ledger:
        ledger.preregister(small_plan())
    assert ids() == ["mine/trial"]


@pytest.mark.slow
def test_nor_does_a_run_that_failed_at_its_trial(shipped, command):
    arms = [{"name": name, "kind": "command", "command": ["false", name]} for name in ("old", "new")]
    done = command("run", prompts_plan(arms=arms), "--allow-commands")
    assert "The trial call failed" in done.err
    assert ids() == ["reference/pilot-010", "reference/pilot-011"]
    assert ShownLedgers().refresh().find("first").ledger == "mine"


@pytest.mark.parametrize("verb", ["run", "freeze"])
@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"data": {"questions_file": "qestions.csv"}}, [], "qestions.csv"),
        ({}, ["--server", "not a url"], "URL"),
        ({"server": {"kind": "embedded"}}, [], "needs torch"),
    ],
)
def test_a_plan_that_cannot_start_makes_no_ledger(command, base_install, verb, changes, options, cause):
    done = command(verb, prompts_plan(**changes), *options)
    assert (done.status, cause in done.err, Path("events").exists()) == (2, True, False)


def test_the_base_install_is_advised_what_it_can_do(command, base_install, monkeypatch):
    done = command("demo")
    assert (done.status, "[embedded]" in done.err, Path("events").exists()) == (2, True, False)
    page = Drawn(monkeypatch, Path("events").resolve())
    advice = page.between("There is no ledger", "What would it cost")
    assert re.search("science-engine init *science-engine run plan.toml", advice)
    assert "demo" not in advice and "--ledger" not in advice
    assert "pip install '.[embedded]', and then science-engine demo" in page.text


@pytest.mark.slow
def test_a_projects_folder_stands_for_its_events(shipped, command):
    finished_experiment(Path("events/mine"))
    shutil.copytree(shipped, "events/reference")
    Ledger("beside").close()
    assert find_ledgers(".") == [Path("beside"), Path("events/mine"), Path("events/reference")]
    for words in (["list"], ["verify"], ["show", "trial"], ["audit", "mine/trial"], ["key", "list"]):
        done = command(*words, ".")
        assert (done.status, "mine" in done.out) == (0, True)
    shown = ShownLedgers(".").refresh()
    assert shown.place_for_a_run() == Path("events/mine")
    assert [view.id for view in calibration_runs(shown)] == ["reference/pilot-010", "reference/pilot-011"]

    Path("beside").rename("mine")
    with pytest.raises(BadInput, match="mine and events/mine are two ledgers of one name"):
        find_ledgers(".")


def test_page_refuses_a_mistyped_path_and_waits_for_a_first_ledger(command, monkeypatch):
    started = []
    monkeypatch.setattr("streamlit.web.cli.main", lambda *_: started.append(True))
    monkeypatch.setenv("SCIENCE_ENGINE_EVENTS", "")
    Path("notes.txt").touch()
    for path, cause in (("evnts", "it does not exist"), ("notes.txt", "it is a file")):
        done = command("page", path)
        assert (done.status, f"no ledger at {path}: {cause}" in done.err, started) == (2, True, [])
    assert (command("page").status, command("page", ".").status, len(started)) == (0, 0, 2)
    assert "no ledger at evnts: it does not exist" in Drawn(monkeypatch, Path("evnts").resolve()).text


def test_another_programs_checkpoint_is_no_ledger_but_ours_without_lines_is(command):
    for name in ("sound", "lost"):
        Ledger(f"events/{name}").close()
    Path("events/model").mkdir()
    Path("events/model/checkpoint").write_text(TENSORFLOWS)
    Path("events/checkpoint").write_bytes(b"\x80\x04")
    assert command("verify").status == 0
    Path("events/lost/000000.jsonl").unlink()
    done = command("verify")
    assert (done.status, "lost: 000000.jsonl: the file is missing" in done.out + done.err) == (1, True)


def test_a_mistyped_name_does_not_blame_a_broken_ledger(command):
    forge(Path("events/sound"))
    forge(Path("events/broken"), name="held")
    break_a_line("events/broken")
    done = command("show", "nope")
    assert (done.status, done.err.startswith("no experiment nope in events;")) == (2, True)
    assert "The ledger broken fails verification, and was not searched" in " ".join(done.err.split())
    for name in ("held", "broken/nope"):
        done = command("show", name)
        assert (done.status, "000000.jsonl line 2" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (None, "The ledger broken fails verification"),
        ("nope", "no experiment nope in these ledgers"),
        ("held", "broken: 000000.jsonl line 2"),
        ("newer/x", "no experiment newer/x"),
    ],
)
@pytest.mark.slow
def test_no_path_of_the_host_is_shown(tmp_path, monkeypatch, wanted, words):
    events = tmp_path / "of-the-host/events"
    forge(events / "sound")
    forge(events / "broken", name="held")
    break_a_line(events / "broken")
    Ledger(events / "in-conflict").close()
    monkeypatch.setattr(
        "ledger_core.store.git.unmerged_files", lambda folder: ["checkpoint"] * ("conflict" in folder.name)
    )
    text = Drawn(monkeypatch, events, wanted).text
    assert words in text and "of-the-host" not in text


@pytest.mark.slow
def test_nor_on_the_empty_page(tmp_path, shipped, monkeypatch):
    (events := tmp_path / "of-the-host/events").mkdir(parents=True)
    text = Drawn(monkeypatch, events).text
    assert "--ledger THE_FOLDER_OF_THIS_PAGE/mine" in text and "of-the-host" not in text


@pytest.mark.slow
def test_a_copy_is_left_out_and_links_to_it_still_open(monkeypatch):
    finished_experiment(Path("events/mine"))
    shutil.copytree("events/mine", "events/a")
    with Ledger("events/mine") as ledger:
        ledger.preregister(small_plan(name="again", repeats="trial"))
    shutil.copytree("events/mine", "events/mine-copy")
    shown = ShownLedgers().refresh()
    assert [ledger.name for ledger in shown.ledgers] == ["mine"]
    assert [[link.target for link in view.links] for view in shown.experiments] == [
        ["mine/again"],
        ["mine/trial"],
    ]
    assert ShownLedgers().refresh(only="a/trial").find("a/trial").id == "mine/trial"
    text = Drawn(monkeypatch, Path("events").resolve()).text
    left_out = re.findall(r"The ledger (\S+) is left out, since it is a copy of (\S+)", text)
    assert left_out == [("mine-copy", "mine"), ("a", "mine")]


@pytest.mark.slow
def test_what_two_sides_of_a_fork_share_is_listed_once():
    finished_experiment(Path("events/one"), small_plan(name="shared"), sums(start=50))
    finished_experiment(Path("events/one"), small_plan(name="noted"), sums(start=90))
    with Ledger("events/one") as ledger:
        ledger.preregister(small_plan(name="planned", extends=["shared"]))
    shutil.copytree("events/one", "events/two")
    for side in ("one", "two"):
        with Ledger(f"events/{side}") as ledger:
            ledger.experiment("noted").annotate(f"On side {side}")
        finished_experiment(Path("events", side), small_plan(name="both"))
    with Ledger("events/two") as ledger:
        ledger.experiment("planned").withdraw("Not needed")
    shown = ShownLedgers().refresh()
    assert ids() == ["one/shared", "one/noted", "one/both", "two/planned", "two/both"]
    assert [link.target for link in shown.find("shared").links] == ["two/planned"]
    assert full(shown.find("two/both")) == full(LedgerSet().refresh().find("two/both"))
    assert "one/both" in [each.id for each in shown.find("two/both").other_attempts]
    assert (shown.find("shared").id, shown.find("two/shared").id) == ("one/shared", "two/shared")
    assert shown.at_hand == shown.ledgers


@pytest.mark.slow
def test_a_link_audits_its_experiment_and_kin_and_keeps_every_caution(shipped):
    finished_experiment(Path("events/lab"), small_plan(name="earlier"), wrong=[("lean", 1)])
    finished_experiment(Path("events/lab"), small_plan(name="basis"), sums(start=50))
    finished_experiment(Path("events/lab"), small_plan(name="linked", extends=["basis"]), sums(start=90))
    finished_experiment(Path("events/other"), small_plan(name="wanted"))
    shown = ShownLedgers().refresh(only="other/wanted")
    assert [view.id for view in shown.experiments] == ["other/wanted"]
    assert "lab/earlier" in [each.id for each in shown.find("wanted").other_attempts]
    assert full(shown.find("wanted")) == full(LedgerSet().refresh().find("wanted"))
    assert not any(each._audit._run for each in shown.own._followers[Path("events/lab")]._histories.values())

    shown.refresh(only="linked")
    assert [view.id for view in shown.experiments] == ["lab/basis", "lab/linked", "other/wanted"]
    assert len(shown.refresh().refresh(only="linked").experiments) == 4
    assert [ledger.name for ledger in shown.at_hand] == ["lab", "other"] and not shown.reference.ledgers
    assert shown.find("pilot-010").label


@pytest.mark.slow
def test_progress_is_of_all_the_ledgers_and_of_an_audit_that_was_put_off(monkeypatch):
    monkeypatch.setattr("ledger_core.reading.ledger._EVENTS_BETWEEN_REPORTS", 10)
    for name in "abc":
        forge(Path("events", name), name=f"in-{name}")
    shown = ShownLedgers()
    for only in ("in-a", None):
        seen = []
        shown.refresh(lambda *progress: seen.append(progress), only)  # noqa: B023
        size = sum(ledger.verification.size for ledger in shown.ledgers)
        assert len(seen) > 2 and seen == sorted(seen) and {total for _, total in seen} == {size}
        assert seen[-1][0] > size - 10


@pytest.mark.slow
def test_the_estimator_loses_no_shipped_run_by_reading_one_ledger(monkeypatch):
    monkeypatch.setattr("ledger_core.reading.shipped.HOMES", (ROOT / "events",))
    runs = (calibration_runs(ShownLedgers(path).refresh()) for path in (ROOT / "events", "events"))
    of_all, of_one = ([view.id for view in each] for each in runs)
    assert of_all == of_one != []
