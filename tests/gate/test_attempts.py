"""Which earlier runs make a series' next one harder, on fresh machines and with private questions."""

from pathlib import Path

import pytest

from ledger_core.reading.ledgers import LedgerSet
from ledger_core.recording import outlines
from tests.support.git import commit, git

pytestmark = pytest.mark.slow

ZERO = "Always answer 0"


@pytest.fixture
def attempt(project):
    """Makes a run, and gives the attempt that it signed, once readers are seen to count the same."""
    secret = project.secret()

    def attempt(prompt, *flags):
        project.new_machine(secret)
        attempt.name = project.next_run(prompt, *flags, status=int(prompt.startswith(ZERO)))
        view = LedgerSet().refresh().find(attempt.name if attempt.name != "mine" else "mine/sums")
        assert sum(each.counts for each in view.other_attempts) == len(view.signed_attempts)
        attempt.cautions = {each.kind for each in view.cautions} - {"weak-rule"}
        return 1 + len(view.signed_attempts)

    return attempt


def test_only_failures_since_the_last_pass_count(project, attempt):
    assert [attempt(each) for each in ("One.", ZERO, ZERO + "!", "Two.")] == [1, 1, 2, 3]
    assert attempt.cautions == {"attempts"}
    assert (attempt("Three."), attempt.cautions) == (1, set())
    assert (attempt("Three.", "--again"), attempt.cautions) == (1, set())
    assert [attempt(ZERO, "--again"), attempt("Four.")] == [1, 2]


def test_a_failure_on_other_questions_counts_too(project, attempt):
    attempt(ZERO)
    project.ask(start=50)
    project.plan(margin=0.35)
    assert attempt("One.") == 2


def test_a_pass_does_not_wipe_a_failure_that_it_never_saw(project, attempt):
    commit(".")
    git(".", "checkout", "-b", "fails")
    attempt(ZERO)
    project.prompt("Be brief.")
    commit(".")
    git(".", "checkout", "main")
    assert attempt("One.") == 1
    commit(".")
    git(".", "merge", "fails", "-m", "Merge")
    assert [attempt("Two."), attempt("Three.")] == [2, 1]


def test_a_narrow_pass_falls_once_an_earlier_failure_is_merged_in(project):
    project.ask(10)
    hidden = project.set_aside(project.next_run(ZERO, status=1))
    project.next_run("One.")
    hidden.rename(Path("events", hidden.name))
    done = project.gate()
    assert (done.status, project.calls) == (1, 0)
    assert "with every attempt in sight" in done.err


def test_a_narrow_pass_stands_after_failures_that_were_settled(project):
    project.ask(14)
    project.plan(series=False)
    assert project.next_run(ZERO, status=1) == "mine"
    project.plan()
    project.next_run(status=1)
    project.ask(20)
    project.next_run("One.")
    project.ask(10)
    name = project.next_run("Two.")
    project.next_run(ZERO + "!", status=1)
    project.prompt("Two.")
    assert (project.gate().status, project.calls) == (0, 0)
    assert project.command("audit", name, "--require", "SUPPORTED").status == 0
    assert project.command("report", name, "--html", "report.html").status == 0


def test_becoming_a_series_or_renaming_it_sheds_no_failure(project, attempt):
    project.plan(series=False)
    attempt(ZERO)
    project.plan()
    assert attempt(ZERO) == 2
    project.plan(name="fresh", margin=0.29)
    assert [attempt("One."), attempt("Two.")] == [3, 1]


def test_ceasing_to_be_a_series_sheds_no_failure(project, attempt):
    attempt(ZERO)
    project.plan(series=False)
    assert attempt("One.") == 2


def test_a_renamed_series_keeps_what_its_passes_settled(project, attempt):
    assert [attempt(ZERO), attempt("One.")] == [1, 2]
    project.plan(name="fresh")
    assert (attempt("One."), attempt.cautions) == (1, set())


def test_a_pass_in_another_series_settles_nothing(project, attempt):
    attempt(ZERO)
    project.plan(name="other")
    assert attempt("One.") == 2
    project.plan()
    assert attempt("One.") == 2


@pytest.mark.parametrize("name", ["sums", "fresh"])
def test_a_looser_rule_on_the_same_questions_is_refused(project, attempt, name):
    attempt(ZERO)
    attempt("One.")
    before = project.ledgers()
    project.new_machine(project.secret())
    project.plan(name=name, margin=0.4)
    refused = project.gate()
    assert (refused.status, project.calls, project.ledgers()) == (1, 0, before)
    assert "has a looser rule" in refused.err


def test_a_rehearsal_is_no_run_and_counts_until_a_pass(project):
    Path("others.csv").write_text(Path("questions.csv").read_text())
    project.ask(start=50)
    assert project.run("--rehearse", "--questions", "others.csv").status == 0
    assert project.ledgers() == {"mine"}
    project.ask()
    first, second = project.shown(project.next_run()), project.shown(project.next_run("One."))
    assert (first["attempt"], second["attempt"]) == (2, 1)
    assert [each["kind"] for each in second["cautions"]] == ["weak-rule"]


def test_the_gate_checks_no_signature_of_the_calls_in_settled_runs(project, attempt, monkeypatch):
    for prompt in (ZERO, "One.", "Two."):
        attempt(prompt)
    earlier, read = project.ledgers(), set()
    outlines._outlines.clear()
    advance = outlines.LedgerReader.advance

    def noting(reader, *arguments):
        read.add(reader.folder.name)
        return advance(reader, *arguments)

    monkeypatch.setattr(outlines.LedgerReader, "advance", noting)
    name = project.next_run("Three.")
    assert name in read and read.isdisjoint(earlier)


def test_a_series_may_go_back_from_a_stricter_rule_only_if_that_never_passed(project):
    project.next_run()
    project.plan(margin=0.05)
    project.next_run(status=1)
    project.plan(margin=0.4)
    assert "has a looser rule" in project.gate().err
    project.plan()
    assert project.shown(project.next_run(None, "--again"))["attempt"] == 2
    project.plan(margin=0.25)
    project.next_run()
    project.plan()
    assert "has a looser rule" in project.gate("--again").err


def test_to_drop_the_series_on_a_machine_without_its_keys_passes_nothing(project):
    project.next_run(ZERO, status=1)
    project.clone()
    project.prompt("Be brief.")
    project.plan(series=False)
    refused = project.gate()
    assert (refused.status, project.calls) == (1, 0) and "SCIENCE_ENGINE_KEY" in refused.err
