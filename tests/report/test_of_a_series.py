"""A report carries the runs of its series up to its own, and its check draws them again."""

import shutil

import pytest

from ledger_core import Ledger, Question
from ledger_core.render.report import writing
from tests.report.files import Shown, edited, everything_in, members, repacked
from tests.report.forging import drawn_again
from tests.support.histories import History
from tests.support.ledgers import finished_experiment, sums

pytestmark = pytest.mark.slow


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "events")


@pytest.fixture
def written(command, history, tmp_path):
    def write(*flags, name="gate", file=tmp_path / "report.html"):
        done = command("report", name, history.events, "--html", file, *flags)
        assert done.status == 0, done.err
        assert command("verify", file).status == 0
        write.said = done.out
        return file

    return write


@pytest.fixture
def three(history, written):
    for wrong in (1, 20, 0):
        history.run(wrong=wrong, questions=sums(30))
    return written()


def carried(file):
    return sorted({name.split("/")[1] for name in members(file) if name.startswith("ledgers/")})


def without(file, ledger):
    return {name: None for name in members(file) if name.startswith(f"ledgers/{ledger}/")}


def test_it_speaks_of_the_runs_up_to_its_own(command, history, written):
    for _ in range(3):
        history.run()
    finished_experiment(history.events / "mine", questions=sums(4, 500))
    first, second, later = history.names
    file = written(name=second)
    assert carried(file) == [first, second] and later not in everything_in(file)
    assert "It also holds all that is public of 1 earlier run of its series." in written.said
    assert "The series gate, up to this run: 2 runs" in Shown(file).text
    assert command("show", "gate", file, "--json").json()["series"] == [
        {"experiment": name, "label": "SUPPORTED"} for name in (first, second)
    ]
    assert command("verify", file).out.count("Not proved:") == 1
    again = file.with_name("again.html")
    assert command("report", "gate", file, "--html", again).status == 0
    assert again.read_bytes() == file.read_bytes()


def test_the_markdown_with_private_tags_does_not_say_that_it_stops_at_its_own_run(command, history):
    questions = [Question(*each, tags=(("odd", "even")[n % 2],)) for n, each in enumerate(sums(20))]
    first, later = (history.run(publish_texts=False, questions=questions) for _ in range(2))
    told = command("report", first, history.events, "--markdown").out
    assert "| odd (n=10) |" in told and later in told
    assert "The series gate: 2 runs" in told


@pytest.mark.parametrize(
    ("old", "new"),
    [("96.7%", "99.7%"), ("(85.1 to", "(95.1 to"), ('<b style="bottom: 33.33%', '<b style="bottom: 93.33%')],
)
def test_an_edited_point_fails(command, three, forged, old, new):
    done = command("verify", edited(three, forged, old, new))
    assert done.status == 1 and "does not follow from its events" in done.err


@pytest.mark.parametrize("place", [0, 1])
def test_a_dropped_run_fails_or_else_is_seen_to_be_missing(command, history, three, forged, tmp_path, place):
    dropped, *_, own = history.names[place:]
    assert command("verify", repacked(three, forged, without(three, dropped))).status == 1
    drawn_again(forged, tmp_path / "scratch", own)
    assert command("verify", forged).status == 0
    text = Shown(forged).text
    assert f"{dropped} not in this file" in text and f"This file leaves out {dropped}" in text


@pytest.mark.parametrize("has_the_keys", [False, True])
def test_a_swapped_ledger_fails_and_is_never_taken_for_the_cited_one(
    command, history, three, forged, tmp_path, has_the_keys
):
    other = History(tmp_path / "other", first=2)
    other.keys = history.keys if has_the_keys else other.keys
    name = other.run(questions=sums(30))
    assert name == history.names[1]
    swapped = {
        f"ledgers/{name}/{file.name}": file.read_bytes() for file in (other.events / name).glob("[0c]*")
    }
    assert command("verify", repacked(three, forged, swapped)).status == 1
    drawn_again(forged, tmp_path / "scratch", history.names[2])
    assert f"{name} not in this file" in Shown(forged).text


@pytest.mark.parametrize("flags", [(), ("--whole",), ("--with-texts",)])
def test_no_private_text_of_an_earlier_run_is_in_it(history, written, flags):
    def run(word):
        questions = [(f"{word} {text}", expected) for text, expected in sums(20)]
        history.run(publish_texts=False, questions=questions, background=f"About {word}.")

    run("marmalade")
    run("chutney")
    file = written(*flags)
    assert carried(file) == history.names and "Changed: the questions." in Shown(file).text
    assert "marmalade" not in everything_in(file)
    assert ("chutney" in everything_in(file)) == ("--with-texts" in flags)


@pytest.mark.parametrize("is_disclosed", [False, True])
def test_a_run_that_published_the_questions_stays_out_of_a_private_ones_report(
    history, written, is_disclosed
):
    first = history.run(publish_texts=not is_disclosed, wrong=20)
    history.run(publish_texts=False, questions=sums(30))
    if is_disclosed:
        with Ledger(history.events / first) as ledger:
            ledger.experiment(first).disclose()
    file = written()
    assert "What is 7 + 7?" not in everything_in(file) and f"{first} not in this file" in Shown(file).text
    assert "What is 7 + 7?" in everything_in(written("--whole"))


@pytest.mark.parametrize("bound", ["MOST_RUNS", "MOST_BYTES_OF_EARLIER_RUNS"])
def test_it_is_bounded_and_says_what_it_leaves_out(history, written, monkeypatch, bound):
    for _ in range(4):
        history.run()
    size = (history.events / history.names[2] / "000000.jsonl").stat().st_size
    monkeypatch.setattr(writing, bound, 2 if bound == "MOST_RUNS" else size + 1000)
    file = written()
    assert carried(file) == history.names[2:] and "It lacks some earlier runs" in written.said
    text = Shown(file).text
    assert "up to this run: at least 3 runs" in text
    assert f"This file leaves out {history.names[1]}, and may leave out earlier runs." in text


def test_runs_with_no_result_are_carried_as_they_stand(history, written):
    missing, paused = history.run(), history.run(stage="paused")
    history.run(questions=sums(30))
    shutil.rmtree(history.events / missing)
    text = Shown(written()).text
    assert f"{missing} not in this file" in text and "paused" in text.partition(paused)[2]


def test_private_questions_under_another_writers_key_may_be_others(history, written):
    history.run(publish_texts=False)
    history.keys = history.keys | {"writer": History(history.events).keys["writer"]}
    history.run(publish_texts=False)
    text = Shown(written()).text
    assert "Its questions are private, and may be others." in text and "Changed:" not in text
