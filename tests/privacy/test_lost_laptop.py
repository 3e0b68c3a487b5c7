"""With its exported keys a ledger goes on anywhere, and without them its attempts still count."""

import os
import shutil
from pathlib import Path

import pytest

from ledger_core import Ledger
from ledger_core.recording.judge import Judge
from ledger_core.recording.policy import Pause
from tests.privacy.conftest import RULE, arms, everything_in, view, write_plan
from tests.support.doubling import frozen
from tests.support.ledgers import answer_with_one_call, recorded, sums
from tests.support.providers import SimulatedProviders

VARIABLE = "SCIENCE_ENGINE_KEY"
UNREACHABLE = {"cost": {**RULE["cost"], "pass_at_most": 0.01, "fail_above": 0.02}}


def ledgers():
    return [each.name for each in Path("events").iterdir()]


@pytest.fixture
def paused(command, provider):
    """A private run, from a plan below the current folder, whose budget ran out half-way."""
    done = command("run", write_plan(Path("study"), run={"max_tokens": 20, "concurrency": 1, "budget": 300}))
    assert view("long").stage == "paused", done
    return view("long").answers


@pytest.fixture
def in_a_clone(command, project, tmp_path, monkeypatch, new_machine):
    def go(*, with_the_key):
        line = command("key", "export").out
        monkeypatch.chdir(shutil.copytree(project, tmp_path / "clone"))
        if with_the_key:
            monkeypatch.setenv(VARIABLE, line)
        return new_machine()

    return go


@pytest.mark.slow
def test_a_colleague_with_the_key_and_a_clone_finishes_a_private_run(command, provider, paused, in_a_clone):
    home = in_a_clone(with_the_key=True)
    done = command("resume", "long", "--budget", 10_000)
    assert done.status == 0, done
    assert 0 < paused < 24
    asked = [str(body["messages"]) for _, _, body in provider.requests if "1717" not in str(body)]
    assert len(asked) == len(set(asked)) == 24
    assert (view("long").label, ledgers()) == ("SUPPORTED", ["mine"])
    assert "Be brief" not in everything_in("events")
    assert not (home / "keys").exists()


def private_file(command):
    return command("store", "--json").json()[0]["private_texts"]


@pytest.mark.slow
def test_the_texts_of_two_machines_are_merged_and_then_disclosed(command, paused, in_a_clone):
    first = private_file(command)
    in_a_clone(with_the_key=True)
    command("resume", "long", "--budget", 10_000)
    assert "store --merge FILE" in command("disclose", "long").err
    assert "Added 0" not in command("store", "--merge", first).out
    assert "Added 0 private texts" in command("store", "--merge", first).out
    assert command("disclose", "long").status == 0
    assert any(
        each.startswith("Grades, given") for each in command("audit", "long", "--json").json()["checked"]
    )


@pytest.mark.parametrize("content", [None, b"", b"question,answer"])
def test_what_is_no_private_db_is_not_merged(command, content):
    command("preregister", write_plan())
    before = (own := Path(private_file(command))).read_bytes()
    if content is not None:
        Path("other.db").write_bytes(content)
    done = command("store", "--merge", "other.db")
    assert (done.status, own.read_bytes()) == (2, before) and "other.db" in done.err


@pytest.mark.slow
def test_a_colleague_with_keys_of_their_own_and_a_copy_of_the_texts_finishes_a_private_run(
    command, paused, own_home, new_machine, tmp_path, monkeypatch
):
    copy = tmp_path / "texts.db"
    assert command("store", "--copy", copy).status == 0
    assert copy.stat().st_mode & 0o077 == 0
    new_machine()
    keys = {role: command("key", "new", role).out.strip() for role in ("writer", "auditor")}
    with monkeypatch.context() as patch:
        patch.setenv("SCIENCE_ENGINE_HOME", str(own_home))
        for role, key in keys.items():
            command("key", "add", key, "--role", role)
    assert "store --merge FILE" in command("resume", "long", "--budget", 10_000).err
    command("store", "--merge", copy)
    assert command("resume", "long", "--budget", 10_000).status == 0
    assert view("long").label == "SUPPORTED"


def test_the_texts_are_not_copied_over_a_file_into_the_ledger_or_from_nowhere(command, new_machine):
    command("preregister", plan := write_plan())
    before = Path(plan).read_bytes()
    assert "exists" in command("store", "--copy", plan).err
    assert "is for publishing" in command("store", "--copy", "events/mine/texts.db").err
    new_machine()
    assert "has no private texts" in command("store", "--copy", "texts.db").err
    assert (Path(plan).read_bytes(), [*Path().rglob("texts.db")]) == (before, [])


def test_merging_the_stores_own_file_adds_nothing(command):
    command("preregister", write_plan())
    assert "Added 0 private texts" in command("store", "--merge", private_file(command)).out


@pytest.mark.parametrize("can_fetch", [True, False])
@pytest.mark.slow
def test_an_answer_on_another_machine_is_not_left_unjudged_in_silence(
    command, in_a_clone, monkeypatch, can_fetch
):
    with SimulatedProviders(lambda *_: "Score: 1") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        plan = write_plan(grader="judge", judge={"model": "j", "rubric": "Is it right?", "scale": 1})
        score = Judge.score

        def pause_instead(judge, *answer):
            session = judge._session
            return score(judge, *answer) if session.is_rehearsal else session.want_pause(Pause("for tea"))

        with monkeypatch.context() as patch:
            patch.setattr(Judge, "score", pause_instead)
            command("run", plan)
        first, calls = private_file(command), len(server.requests)
        in_a_clone(with_the_key=True)
        told = command("resume", "long").err
        assert "lacks the text of 1 answer that the judge must score" in told and "--merge" in told
        assert len(server.requests) == calls
        if can_fetch:
            command("store", "--merge", first)
        assert command("resume", "long").status == 0
    assert ("unanswered" in [each.kind for each in view("long").cautions]) != can_fetch


def test_a_clone_finds_the_files_of_a_public_plan_in_a_folder_below(command, provider, in_a_clone):
    careful, _ = arms()
    plan = write_plan(
        Path("study"),
        publish_texts=True,
        arms=[careful, {"name": "terse", "kind": "prompt", "system_file": "terse.txt"}],
        run={"max_tokens": 20, "concurrency": 1, "budget": 300},
    )
    Path("study/terse.txt").write_text("Be brief.")
    command("run", plan)
    assert view("long").stage == "paused"
    in_a_clone(with_the_key=True)
    assert command("resume", "long", "--budget", 10_000).status == 0
    assert view("long").label == "SUPPORTED"


def test_the_colleague_cannot_go_on_with_another_prompt(command, paused, in_a_clone):
    in_a_clone(with_the_key=True)
    plan = Path("study/plan.toml")
    plan.write_text(plan.read_text().replace("Be brief.", "Be curt."))
    assert "differs from the preregistered long in its private texts" in command("resume", "long").err
    plan.unlink()
    assert "private texts are not in this store" in command("resume", "long").err
    assert view("long").answers == paused


@pytest.mark.slow
def test_with_the_key_lost_questions_are_still_known_again(command, provider, in_a_clone):
    command("run", write_plan(rule=RULE | UNREACHABLE))
    in_a_clone(with_the_key=True)
    eased = command("run", write_plan(name="eased", arms=arms("Be curt.")))
    assert "looser rule than mine/long, which saw these questions" in eased.err
    assert command("run", write_plan(name="fresh", first=50)).status == 0
    assert view("fresh").attempt == "attempt 1 of 1"


def test_without_the_key_resume_finds_the_run_and_asks_for_the_key(command, paused, in_a_clone):
    in_a_clone(with_the_key=False)
    for _ in ("before mine-2 is made", "and after"):
        done = command("resume", "long")
        assert done.status == 1
        assert f"writer key of {Path('events/mine')}," in done.err
        assert f"Set {VARIABLE}" in done.err
        Ledger().close()


def test_resume_finds_a_run_in_any_ledger_of_the_users(command, provider):
    Ledger().close()
    plan = write_plan(run={"max_tokens": 20, "concurrency": 1, "budget": 300})
    command("run", plan, "--ledger", "events/work")
    assert command("resume", "long", "--budget", 10_000).status == 0
    assert view("work/long").label == "SUPPORTED"


@pytest.mark.parametrize(
    ("changes", "attempt"),
    [
        ({"rule": RULE}, 2),
        ({"name": "renamed", "rule": RULE | UNREACHABLE, "arms": arms("Be curt.")}, 2),
        ({"name": "unrelated", "rule": RULE}, 1),
    ],
    ids=["the same name", "the same rule", "neither"],
)
@pytest.mark.slow
def test_without_the_key_an_earlier_attempt_counts(command, provider, new_machine, changes, attempt):
    command("run", write_plan(rule=RULE | UNREACHABLE))
    new_machine()
    assert command("run", write_plan(**changes)).status == 0
    shown = command("show", f"mine-2/{changes.get('name', 'long')}", "--json").json()
    assert shown["attempt"] == attempt
    assert any("attempt 2 of 2" in each["text"] for each in shown["cautions"]) == (attempt == 2)


@pytest.mark.slow
def test_an_earlier_pass_is_shown_and_costs_nothing(command, provider, new_machine):
    command("run", write_plan())
    new_machine()
    command("run", write_plan())
    assert command("show", "mine-2/long", "--json").json()["attempt"] == 1
    assert view("mine-2/long").attempt == "attempt 2 of 2"


@pytest.mark.slow
def test_a_new_ledger_cites_the_one_before_and_a_freeze_says_if_that_is_gone(command, provider, new_machine):
    command("run", write_plan())
    (before,) = command("verify", "--json").json()["ledgers"]
    new_machine()
    command("run", write_plan(name="second"))
    (cited,) = recorded(Path("events/mine-2"), "ledger.follows")
    assert (cited["ledger"], cited["origin"]) == ("mine", before["origin"])
    shutil.rmtree("events/mine")
    command("run", write_plan(name="third", first=50), "--ledger", "events/mine-2")
    second, third = (each["notes"] for each in recorded(Path("events/mine-2"), "experiment.frozen"))
    assert second == []
    assert "follows mine, which was not beside it" in third[0]


def test_a_new_ledger_says_once_what_to_keep(own_home, caplog):
    Ledger().close()
    Ledger().close()
    (said,) = caplog.messages
    assert all(each in said for each in (str(own_home / "keys"), "private.db", "key export --ledger"))


def test_the_line_is_one_word_and_a_damaged_one_is_refused_unquoted(command, monkeypatch):
    Ledger().close()
    line, end = command("key", "export", "--ledger", "events/mine").out.split("\n")
    assert (line.split(), end) == ([line], "")
    for damaged in (line[:-8], line[:60] + line[64:], "hunter2", "é"):
        monkeypatch.setenv(VARIABLE, damaged)
        done = command("key", "list")
        assert (done.status, done.err) == (
            2,
            f"{VARIABLE} must be the whole line that `science-engine key export` prints\n",
        )


def test_the_key_of_another_ledger_makes_no_new_one(command, monkeypatch, new_machine):
    Ledger().close()
    Ledger("elsewhere").close()
    monkeypatch.setenv(VARIABLE, command("key", "export", "--ledger", "elsewhere").out)
    new_machine()
    assert "holds no key of events/mine" in command("run", write_plan()).err
    assert ledgers() == ["mine"]


def test_an_agent_and_a_grader_in_this_process_find_no_key(command, monkeypatch, new_machine):
    Ledger().close()
    monkeypatch.setenv(VARIABLE, line := command("key", "export").out)
    new_machine()
    with Ledger() as ledger, frozen(ledger, 2).run() as run:
        assert VARIABLE not in os.environ
        with Ledger() as again:
            again.require_writable()
        for arm in ("base", "lean"):
            for number in range(1, len(sums(2)) + 1):
                answer_with_one_call(run, arm, number)
    assert os.environ[VARIABLE] == line
