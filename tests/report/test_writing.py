"""What `report` puts in the file, and what it keeps out."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import pytest
from markdown_it import MarkdownIt

from ledger_core import Ledger
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from ledger_core.render.plot import plot
from ledger_core.render.report.markdown import as_markdown
from ledger_core.store.paths import home
from tests.page.hostile import HOSTILE, hostile_ledger
from tests.report.files import Shown, members, repacked
from tests.support.forgery import LIES, forge
from tests.support.ledgers import finished_experiment, rule_values, small_plan, sums
from tests.support.witnesses import Cosigner

DEARER = {"base": 40, "lean": 100}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "out.html"


def carried(file):
    return sorted({name.split("/")[1] for name in members(file) if "/" in name})


def test_it_reads_like_a_paper_with_the_figures_of_show(command, events, report):
    text, told = Shown(report).text, command("show", "trial", events, "--json").json()
    order = [
        f"SUPPORTED The claim: {told['claim']}",
        *(f"{line['question']} {line['answer']}" for line in told["evidence"]),
        "Opening this file proves nothing: the checker page, or science-engine verify FILE, does the",
        "The author asked: Is lean cheaper than base?",
        "The rule, and what it found",
        told["reason"],
        "question by question",
        f"Processed tokens {40 * 105:,} {40 * 45:,}",
        "on 1 of the 40 questions",
        "2. What is 2 + 2? Expected: 4 base right4 lean wrongno idea",
        "The five receipts",
        "science-engine audit mine/trial FILE",
    ]
    places = [text.index(each) for each in order]
    assert places == sorted(places) and len(told["evidence"]) == 5


@pytest.mark.slow
def test_it_carries_the_ledger_whole_and_is_the_same_each_time(command, events, report, file):
    for path in (events, events / "mine", file):
        assert command("report", "trial", path, "--html", file).status == 0
        assert file.read_bytes() == report.read_bytes()
    signed = {
        f"ledgers/mine/{name}": (events / "mine" / name).read_bytes()
        for name in ("000000.jsonl", "checkpoint")
    }
    assert {name: content for name, content in members(file).items() if name != "report.json"} == signed


@pytest.mark.slow
def test_attempts_beside_it_and_on_a_fork_cannot_be_left_out(command, tmp_path, file, monkeypatch):
    events = tmp_path / "events"
    Ledger(events / "mine").close()
    shutil.copytree(tmp_path, other_clone := tmp_path.with_name(f"{tmp_path.name}-clone"))
    shutil.copytree(home(), other_clone / "home")
    finished_experiment(events / "mine")
    with monkeypatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(other_clone / "home"))
        finished_experiment(other_clone / "events/mine", small_plan(name="lost"), prompts=DEARER, audit=False)
    shutil.copytree(other_clone / "events/mine", events / "mine-fork-0123abcd")
    finished_experiment(events / "theirs", small_plan(name="before"), prompts=DEARER, audit=False)
    other_claim = small_plan(name="else", rule=rule_values(cost=[]))
    finished_experiment(events / "unrelated", other_claim, sums(4, start=50), audit=False)

    done = command("report", "trial", events / "mine", "--html", file, "--whole")
    assert "It also holds all that is public of mine-fork-0123abcd/lost, theirs/before." in done.out
    assert carried(file) == ["mine", "mine-fork-0123abcd", "theirs"]
    (caution,) = (
        each
        for each in command("show", "trial", file, "--json").json()["cautions"]
        if each["kind"] == "attempts"
    )
    assert "attempt 1 of 3" in caution["text"] and caution["text"] in Shown(file).text
    assert caution["text"] in html_of(command("report", "trial", events / "mine", "--markdown").out)
    owner = command("verify", events / "mine", "--json").json()["ledgers"][0]["owner"]
    assert command("verify", file, "--key", owner, "--checkpoint", events / "mine/checkpoint").status == 0

    assert command("report", "trial", events / "mine", "--html", file).status == 0
    assert carried(file) == ["mine", "mine-fork-0123abcd", "theirs"]
    assert "another attempt or rehearsal was found in theirs." in Shown(file).text
    assert "of 2 other runs: mine-fork-0123abcd/lost, theirs/before." in Shown(file).text
    assert command("verify", file, "--key", owner, "--checkpoint", events / "mine/checkpoint").status == 0

    for ledger in ("theirs", "mine-fork-0123abcd"):
        without = dict.fromkeys(name for name in members(file) if f"/{ledger}/" in name)
        assert command("verify", repacked(file, tmp_path / "forged.html", without)).status == 1

    for lost in ("000000.jsonl", "checkpoint"):
        (events / "theirs" / lost).rename(events / "theirs/aside")
        done = command("report", "trial", events / "mine", "--html", file)
        assert done.status == 1 and f"may hold other attempts fails: {events / 'theirs'}: {lost}" in done.err
        (events / "theirs/aside").rename(events / "theirs" / lost)


def test_private_texts_stay_out_though_they_are_at_hand(command, tmp_path, file):
    questions = [(f"zqxj {text}", expected) for text, expected in sums()]
    finished_experiment(tmp_path / "mine", small_plan(publish_texts=False), questions, wrong={("lean", 1)})
    assert "zqxj" in command("export", "answers", tmp_path, "--private").out
    done = command("report", "trial", tmp_path, "--html", file, "--markdown")
    everything = b"".join([file.read_bytes(), *members(file).values(), done.out.encode()])
    assert b"zqxj" not in everything and b"no idea" not in everything
    assert "only the grades are shown" in Shown(file).text and "Private" not in Shown(file).text
    assert "Question base lean 1 ✓ ✗" in Shown(file).text
    assert command("verify", file).status == 0


@pytest.mark.slow
def test_a_witness_can_be_required_of_the_file(command, events, tmp_path, file):
    folder, witness = shutil.copytree(events / "mine", tmp_path / "mine"), Cosigner()
    checkpoint = (folder / "checkpoint").read_text()
    (folder / "witnessed").mkdir()
    (folder / "witnessed/000001-0.cosigned").write_text(checkpoint + witness.line(checkpoint))
    for stray in ("notes.txt", "witnessed/notes.txt"):
        (folder / stray).write_text("zqxj")
    assert command("report", "trial", folder, "--html", file).status == 0
    assert b"zqxj" not in b"".join(members(file).values())
    assert command("verify", file, "--witness", witness.key).status == 0
    assert command("verify", file, "--witness", Cosigner("another.test").key).status == 1
    witnessed = "the only one on a witnessed ledger"
    assert witnessed in command("show", "trial", file, "--witness", witness.key).out
    assert witnessed not in Shown(file).text + command("show", "trial", file).out


def test_a_label_that_the_audit_overturns_is_shown_as_overturned(command, tmp_path, file):
    name = forge(tmp_path / "lab", LIES["wrong label"]).plan.name
    done = command("report", name, tmp_path, "--html", file, "--markdown")
    assert done.out.startswith("**NOT EVALUABLE**") and "The ledger records SUPPORTED." in done.out
    assert "Decide nothing from this run: the audit disagrees with the record." in Shown(file).text
    assert (command("verify", file).status, command("audit", name, file).status) == (0, 1)


def test_its_facts_are_plain_json_and_do_not_depend_on_the_day(events):
    library = LedgerSet(events).refresh()
    late = replace(library.find("trial"), label=None, plan=small_plan(report_by="2001-01-01"))
    told = json.loads(json.dumps(facts.report(late, library.ledgers), allow_nan=False))
    assert (told["version"], told["experiment"]["overdue"]) == (2, False)
    assert facts.listed(late, datetime.now(UTC))["overdue"]


def html_of(markdown):
    return MarkdownIt().render(markdown).replace("<code>", "").replace("</code>", "")


def test_users_text_stays_text(command, tmp_path, file):
    hostile_ledger(tmp_path / "events")
    done = command("report", "trial", tmp_path / "events", "--html", file, "--markdown")
    shown = Shown(file)
    for place in ("question", "background", "arm", "caveat", "prediction", "note", "frozen"):
        assert f"{place} {HOSTILE}" in shown.text
    assert [tag for tag, _ in shown.tags if tag in ("script", "img")] == ["script"]
    assert {each["href"] for _, each in shown.tags if "href" in each} <= {"#check", "#carried", "data:,"}
    assert not any("onmouseover" in each for _, each in shown.tags)
    assert command("verify", file).status == 0

    inline = [each for block in MarkdownIt().enable("table").parse(done.out) for each in block.children or ()]
    assert {each.type for each in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert f"question {HOSTILE}" in "".join(each.content for each in inline)


@pytest.mark.parametrize(
    "word", ["@team", "#12", "GH-12", "www.x.test", "http://x.test", ":x:", "$x$", "`x`", "_x_"]
)
def test_markdown_sets_as_code_what_github_would_act_on(word):
    (inline,) = MarkdownIt().parseInline(as_markdown(f"lean's 0.5% (about), {word}"))
    assert [(each.type, each.content) for each in inline.children] == [
        ("text", "lean's 0.5% (about), "),
        ("code_inline", word),
    ]


@pytest.mark.slow
def test_what_cannot_be_reported_is_refused_and_nothing_is_lost(command, events, tmp_path, file):
    assert "give --html FILE" in command("report", "trial", events).err
    finished_experiment(tmp_path / "mine", audit=False)
    done = command("report", "trial", tmp_path, "--html", file)
    assert done.status == 1 and "has been audited" in done.err and not file.exists()
    file.write_text("my thesis")
    assert command("report", "trial", events, "--html", file).status == 2 and file.read_text() == "my thesis"


def test_the_chart_is_to_scale():
    drawn = plot({"a": [0, 500, 1000, 2500], "b": [1300, 1300, 1300, 2499]}, 3, ("b", 3))
    assert [(line["arm"], line["points"]) for line in drawn["lines"]] == [
        ("b", "0,50 33.33,50 66.67,50 100,3.88"),
        ("a", "0,100 33.33,80.77 66.67,61.54 100,3.85"),
    ]
    assert float(drawn["lines"][0]["label_at"]) - float(drawn["lines"][1]["label_at"]) == pytest.approx(5.5)
    assert [tick["words"] for tick in drawn["up"]] == ["0", "500", "1k", "1.5k", "2k", "2.5k"]
    assert [tuple(tick.values()) for tick in drawn["across"]] == [
        ("0", "0"),
        ("33.33", "1"),
        ("66.67", "2"),
        ("100", "3"),
    ]
    assert drawn["up"][2]["at"] == "61.54" and drawn["crossing"] == ("100", "3.88")
    cheap = plot({"a": [0, Fraction(3, 10**7)]}, 1, None)
    assert [tick["words"] for tick in cheap["up"]][:3] == ["0", "0.00000005", "0.0000001"]
