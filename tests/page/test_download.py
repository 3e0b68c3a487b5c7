"""The report's button, and the ZIP with the steps that check it."""

import html
import io
import re
import shlex
import shutil
import zipfile

import pytest
import streamlit as st

from ledger_core import Ledger
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render.archive import zipped
from ledger_core.render.report.checking import open_report
from ledger_core.store.paths import home
from tests.page.drawn import Drawn
from tests.support.chains import Forger, verify
from tests.support.ledgers import answer_everything, finished_experiment, rule_values, small_plan, sums
from tests.support.witnesses import Cosigner

REPORT, ZIP = "Report (HTML)", "Signed ledgers (ZIP)"
DEARER = {"base": 40, "lean": 100}


@pytest.fixture
def offered(monkeypatch):
    """For each button that the page draws, its file's name and what makes the file."""
    buttons = {}
    monkeypatch.setattr(
        st, "download_button", lambda label, make, name, **_: buttons.update({label: (name, make)})
    )
    return buttons


def unrelated(folder, **changes):
    plan = small_plan(name="else", rule=rule_values(cost=[]), **changes)
    finished_experiment(folder, plan, sums(start=50), audit=False)


def forked(tmp_path, monkeypatch):
    """Leaves beside `events/mine` a side on which the same questions failed."""
    events, clone = tmp_path / "events", tmp_path / "clone"
    Ledger(events / "mine").close()
    shutil.copytree(events, clone / "events")
    shutil.copytree(home(), clone / "home")
    finished_experiment(events / "mine")
    with monkeypatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(clone / "home"))
        finished_experiment(clone / "events/mine", small_plan(name="lost"), prompts=DEARER, audit=False)
    return shutil.copytree(clone / "events/mine", events / "mine-fork-0123abcd")


def rehearsed(folder, questions):
    with Ledger(folder) as ledger, ledger.rehearse(small_plan(name="practice"), questions) as run:
        answer_everything(run)


def break_it(folder):
    (folder / "checkpoint").unlink()


def follow_the_steps(page, offered, command, folder, monkeypatch):
    """As a stranger, in an empty folder. Returns the unzipped ledgers, and the last step's output."""
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(folder / "home"))
    name, make = offered[ZIP]
    (folder / name).write_bytes(make())
    drawn = "".join(each.proto.body for each in page.app.main.get("html")).partition('class="steps"')[2]
    printed = (re.sub("</?span>", "", each) for each in re.findall('"command">(.*?)</pre>', drawn))
    _install, unzip, *steps = (shlex.split(html.unescape(each)) for each in printed)
    assert unzip == ["unzip", name]
    zipfile.ZipFile(name).extractall()
    for program, *words in steps:
        done = command(*words)
        assert (program, done.status) == ("science-engine", 0)
    return sorted(each.parent.name for each in folder.glob("*/*/checkpoint")), " ".join(done.out.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "ledgers"),
    [
        ("events", ["citing", "mine", "mine-fork-0123abcd", "rehearsing", "theirs"]),
        ("events/mine", ["mine", "mine-fork-0123abcd"]),
    ],
)
def test_the_printed_steps_give_the_pages_label_and_cautions(
    tmp_path, monkeypatch, command, offered, path, ledgers
):
    events = tmp_path / "events"
    rehearsed(tmp_path / "away/rehearsing", sums(1))
    forked(tmp_path, monkeypatch)
    shutil.copytree(tmp_path / "away/rehearsing", events / "rehearsing")
    finished_experiment(events / "theirs", small_plan(name="again"), prompts=DEARER, audit=False)
    view = LedgerSet(tmp_path / path).refresh().find("mine/trial")
    with Ledger(events / "citing") as ledger:
        ledger.preregister(small_plan(extends=[{"experiment": "trial", "ledger": "mine", "hash": view.hash}]))
    unrelated(events / "unrelated")
    unrelated(events / "broken")
    break_it(events / "broken")

    page = Drawn(monkeypatch, tmp_path / path, "mine/trial")
    unzipped, out = follow_the_steps(page, offered, command, tmp_path / "stranger", monkeypatch)
    assert unzipped == ledgers
    assert f"mine/trial: {view.label}" in out and view.label in page.text
    assert "mine-fork-0123abcd/lost" in out
    for caution in view.cautions:
        assert caution.text in page.text and caution.text in out
    again = LedgerSet("trial-ledgers").refresh().find("mine/trial")
    assert (again.cautions, again.evidence) == (view.cautions, view.evidence)


@pytest.mark.slow
def test_the_steps_work_before_a_run_and_for_any_folders_name(tmp_path, monkeypatch, command, offered):
    with Ledger(tmp_path / "events/-my lab's") as ledger:
        ledger.preregister(small_plan())
    page = Drawn(monkeypatch, tmp_path / "events", "trial")
    assert REPORT not in offered and "There is no report until the run is audited" in page.text
    unzipped, out = follow_the_steps(page, offered, command, tmp_path / "stranger", monkeypatch)
    assert unzipped == ["-my lab's"] and "preregistered" in out


def test_the_zip_of_a_ledger_holds_its_cosignatures(tmp_path):
    folder, witness = Forger().write(tmp_path / "events" / "lab"), Cosigner()
    text = (folder / "checkpoint").read_text("utf-8")
    (folder / "witnessed").mkdir()
    (folder / "witnessed" / "kept.cosigned").write_text(text + witness.line(text), "utf-8")
    zipfile.ZipFile(io.BytesIO(zipped(LedgerSet(folder).refresh().ledgers, "copy"))).extractall(tmp_path)
    assert [*verify(tmp_path / "copy" / "lab", witnesses=[witness.key]).witnessed] == [witness.key]


@pytest.mark.slow
@pytest.mark.parametrize("publish_texts", [True, False])
def test_an_unrelated_broken_ledger_stops_no_report_and_is_named(
    tmp_path, monkeypatch, command, offered, publish_texts
):
    events, file = tmp_path / "events", tmp_path / "out.html"
    finished_experiment(events / "mine", small_plan(publish_texts=publish_texts))
    for name in ("cut", "edited", "odd:name"):
        unrelated(events / name, publish_texts=publish_texts)
    break_it(events / "cut")
    lines = events / "edited/000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b'"else"', b'"else', 1))

    page = Drawn(monkeypatch, events, "mine/trial")
    assert "Not searched for other attempts: cut, edited, which fail verification." in page.text
    done = command("report", "trial", events / "mine", "--html", file)
    assert done.status == 0 and done.err.count("Not searched for other attempts") == 2
    assert f"{events / 'cut'}: checkpoint" in done.err and f"{events / 'edited'}: 000000.jsonl" in done.err
    assert offered[REPORT][1]() == file.read_bytes()
    with open_report(file) as report:
        assert [ledger.name for ledger in report.ledgers.ledgers] == ["mine"]


def a_copy(events):
    finished_experiment(events / "mine")
    lines = shutil.copytree(events / "mine", events / "theirs") / "000000.jsonl"
    lines.write_bytes(lines.read_bytes().partition(b"\n")[2])
    return "a fork or copy"


def an_earlier_attempt_with_no_line_left(events):
    finished_experiment(events / "theirs", small_plan(name="before"), prompts=DEARER, audit=False)
    finished_experiment(events / "mine")
    (events / "theirs/000000.jsonl").write_text("")
    return "this experiment cites an attempt in it"


def a_repeat_on_fresh_questions(events):
    finished_experiment(events / "mine")
    cited = {"experiment": "trial", "ledger": "mine", "hash": LedgerSet(events).refresh().find("trial").hash}
    finished_experiment(
        events / "theirs", small_plan(name="again", repeats=[cited]), sums(start=50), audit=False
    )
    return "it cites this experiment as an attempt"


def made_elsewhere(events, plan, questions=None):
    finished_experiment(events / "mine")
    finished_experiment(events.parent / "away/theirs", plan, questions, audit=False)
    shutil.copytree(events.parent / "away/theirs", events / "theirs")


def the_same_questions_in_other_letters(events):
    shouted = [(text.upper(), expected) for text, expected in sums()]
    made_elsewhere(events, small_plan(name="else", rule=rule_values(cost=[])), shouted)
    return "it holds some of this experiment's questions"


def a_rehearsal(events):
    rehearsed(events.parent / "away/theirs", sums())
    finished_experiment(events / "mine")
    shutil.copytree(events.parent / "away/theirs", events / "theirs")
    return "it holds some of this experiment's questions"


def private_questions_under_the_same_rule(events):
    made_elsewhere(events, small_plan(name="else", publish_texts=False))
    return "whose questions cannot be compared"


@pytest.mark.slow
@pytest.mark.parametrize(
    "arrange",
    [
        a_copy,
        an_earlier_attempt_with_no_line_left,
        a_repeat_on_fresh_questions,
        the_same_questions_in_other_letters,
        a_rehearsal,
        private_questions_under_the_same_rule,
    ],
)
def test_a_broken_ledger_that_may_hold_an_attempt_stops_the_report_and_both_say_why(
    tmp_path, monkeypatch, command, offered, arrange
):
    why = arrange(events := tmp_path / "events")
    break_it(events / "theirs")
    page = Drawn(monkeypatch, events, "mine/trial")
    assert REPORT not in offered and str(tmp_path) not in page.text
    assert why in page.between("No report is offered. The ledger theirs fails verification", "The ZIP")
    done = command("report", "mine/trial", events, "--html", tmp_path / "out.html")
    assert done.status == 1 and why in done.err and not (tmp_path / "out.html").exists()


@pytest.mark.slow
def test_a_broken_fork_stops_it_though_the_page_shows_one_ledger(tmp_path, monkeypatch, offered):
    break_it(forked(tmp_path, monkeypatch))
    page = Drawn(monkeypatch, tmp_path / "events/mine", "trial")
    assert REPORT not in offered and "The ledger mine-fork-0123abcd fails verification" in page.text
