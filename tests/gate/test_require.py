"""`run --require` on a plan that is no series."""

import base64
import re
from pathlib import Path

import pytest

from ledger_core.inputs import prices
from tests.support.git import commit, git

pytestmark = pytest.mark.slow

ZERO = "Always answer 0"


def _in_the_plan(project, text, **changes):
    project.plan({"kind": "prompt", "system": text}, series=False, **changes)


def _in_a_file(project, text, **changes):
    project.plan(series=False, **changes)
    project.prompt(text)


def _in_the_code(project, text, **changes):
    project.with_an_agent(series=False, **changes)
    Path("secret_sauce.py").write_text(f"SYSTEM = {text!r}\n")


def _in_the_questions(project, text, **changes):
    project.plan(series=False, **changes)
    project.ask()
    Path("questions.csv").write_text(Path("questions.csv").read_text().replace("What", f"{text[:6]} What", 1))


@pytest.mark.parametrize("is_public", [False, True], ids=["private", "public"])
@pytest.mark.parametrize(
    ("write", "named"),
    [
        (_in_the_plan, "plan.toml has changed"),
        (_in_a_file, "prompt.txt, the system prompt of new, has changed"),
        (_in_the_code, "secret_sauce.py has changed"),
        (_in_the_questions, "questions.csv have changed"),
    ],
)
def test_a_change_after_the_run_is_refused_by_name_here_and_in_a_fresh_clone(
    project, write, named, is_public
):
    write(project, "Be brief.", publish_texts=is_public)
    assert project.gate().status == 0
    for is_a_clone in (False, True):
        if is_a_clone:
            project.clone(project.secret())
        write(project, ZERO, publish_texts=is_public)
        refused = project.gate()
        assert (refused.status, project.calls) == (1, 0)
        assert named in refused.err
        assert "series = true" in refused.err
        write(project, "Be brief.", publish_texts=is_public)
        assert (project.gate().status, project.calls) == (0, 0)


def test_with_nothing_changed_it_needs_no_provider_and_writes_nothing(project, monkeypatch):
    project.plan(series=False)
    first = project.gate()
    project.clone(project.secret())
    commit(".")  # Another commit, with the same contents.
    Path("plan.toml").write_text("# A comment.\n" + Path("plan.toml").read_text())
    commit(".")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    again = project.command("run", "plan.toml", "--require", "supported")
    assert again.status == 0
    assert "no call was made" in again.out
    assert next(line for line in first.out.splitlines() if "SUPPORTED" in line) in again.out
    assert git(".", "status", "--porcelain") == ""


def test_a_file_that_is_new_or_gone_is_named_though_the_ledger_shows_no_name(project):
    project.with_an_agent(series=False)
    Path("trade-secret.txt").write_text("x")
    assert project.gate().status == 0
    ledger = Path("events/mine/000000.jsonl").read_text()
    token = base64.urlsafe_b64decode(re.search(r'"listings":"([^"]+)"', ledger)[1])
    assert "trade-secret" not in ledger and b"trade-secret" not in token
    project.clone(project.secret())
    Path("trade-secret.txt").rename("json.py")
    refused = project.gate()
    assert refused.status == 1
    assert "json.py is new" in refused.err and "trade-secret.txt is gone" in refused.err


def test_a_file_outside_the_plans_folder_is_named(project, tmp_path_factory):
    project.with_an_agent()
    (settings := tmp_path_factory.mktemp("elsewhere") / "settings.ini").write_text("a")
    project.plan({"kind": "command", "command": ["python3", "agent.py", str(settings)]}, series=False)
    assert project.gate().status == 0
    project.clone(project.secret())
    settings.write_text("b")
    assert "settings.ini has changed" in project.gate().err


@pytest.mark.parametrize("is_a_series", [False, True])
def test_list_prices_that_moved_are_no_change(project, monkeypatch, is_a_series):
    project.plan(series=is_a_series, model={"name": "gpt-4o-mini"})
    assert project.gate().status == 0
    dearer = prices.list_price("gpt-4o-mini").model_copy(update={"input": "99"})
    monkeypatch.setattr(prices, "list_price", lambda _: dearer)
    assert (project.gate().status, project.calls) == (0, 0)
    project.plan(series=is_a_series, model={"name": "gpt-4o-mini"}, prices={"input": 1, "output": 1})
    assert (project.gate().status, project.calls > 0) == ((0, True) if is_a_series else (1, False))


def test_any_other_label_exits_1_each_time(project):
    _in_a_file(project, ZERO)
    for _ in range(2):
        done = project.gate()
        assert done.status == 1
        assert "mine/sums is NOT SUPPORTED, and --require asks for SUPPORTED" in done.err
    assert project.calls == 0
    assert project.run("--require", "not supported").status == 0


def test_a_pause_is_never_a_pass(project):
    project.plan(series=False, run={"wait": 0})
    project.provider.intercept = lambda *_: len(project.provider.requests) > 10 and (401, {}, b"{}")
    assert project.gate().status == 1
    assert project.shown("sums")["stage"] == "paused"
    project.provider.intercept = None
    assert project.gate().status == 0


def test_a_ledger_that_was_edited_never_passes(project):
    _in_a_file(project, ZERO)
    project.gate()
    lines = Path("events/mine/000000.jsonl")
    lines.write_text(lines.read_text().replace("NOT SUPPORTED", "SUPPORTED"))
    project.clone(project.secret())
    assert project.gate().status == 1


def test_an_attempt_that_its_freeze_did_not_see_counts(project):
    project.ask(10)
    _in_a_file(project, ZERO, publish_texts=True)
    assert project.gate("--ledger", "events/first").status == 1
    hidden = project.set_aside("first")
    project.prompt("Be brief.")
    assert project.gate().status == 0
    hidden.rename("events/first")
    done = project.gate()
    assert done.status == 1
    assert "with every attempt in sight" in done.err


@pytest.mark.parametrize("flags", [(), ("--ledger", "events/mine")])
def test_a_run_that_other_keys_signed_never_passes(project, flags):
    secret = project.secret()
    project.new_machine()
    project.plan(series=False, publish_texts=True)
    assert project.gate().status == 0
    for given in (secret, None):
        project.new_machine(given)
        refused = project.gate(*flags)
        assert (refused.status, project.calls, project.ledgers()) == (1, 0, {"mine"})
        assert "SCIENCE_ENGINE_KEY" in refused.err


def test_a_secret_that_was_exported_before_the_first_run_serves_its_ledger(project):
    project.plan(series=False)
    secret = project.secret()
    for calls in (42, 0):
        project.clone(secret)
        assert (project.gate().status, project.calls) == (0, calls)


@pytest.mark.parametrize(
    ("flags", "status", "told"),
    [
        (["--again"], 1, "does not say series = true"),
        (["--require", "GREEN"], 2, "is no label"),
        (["--require", "SUPPORTED", "--rehearse"], 2, "a rehearsal has no label"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_made(project, flags, status, told):
    project.plan(series=False)
    done = project.run(*flags)
    assert (done.status, project.calls, project.ledgers()) == (status, 0, set())
    assert told in done.err
