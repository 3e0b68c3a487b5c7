"""An experiment outlives its store, a full disk, a restart of its database and a fork."""

from contextlib import ExitStack, suppress

import pytest

from ledger_core import Ledger, Paused, Refused, read_experiment
from ledger_core.audit.experiment import ExperimentAudit
from ledger_core.errors import LedgerError
from tests.store.people import MINE, commit_plan
from tests.support.commands import command  # noqa: F401
from tests.support.doubling import audited, frozen
from tests.support.git import commit, git
from tests.support.ledgers import (
    ENOUGH,
    answer_with_one_call,
    finished_experiment,
    recorded,
    reply,
    small_plan,
    sums,
)


def caution(folder, name, kind):
    return {each.kind: each.text for each in read_experiment(name, folder).cautions}[kind]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "events" / "mine"


@pytest.fixture
def lose_store(own_home):
    return lambda: [file.unlink() for file in own_home.rglob("*.db*")]


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_frozen_private_experiment_goes_on_with_the_very_same_questions(folder, lose_store, is_paused):
    with Ledger(folder) as ledger:
        experiment = frozen(ledger, ENOUGH, publish_texts=False)
        if is_paused:
            with pytest.raises(Paused), experiment.run() as run:
                answer_with_one_call(run, "base", 1)
                run.pause("it is late")
    lose_store()
    with Ledger(folder) as ledger:
        experiment = ledger.experiment("trial")
        go_on = experiment.resume if is_paused else experiment.run
        with pytest.raises(Refused, match="very same questions"), go_on():
            pass
        *same, (last, _) = sums(ENOUGH)
        for other in (sums(ENOUGH, start=2), [*same, (last, "9")]):
            with pytest.raises(Refused, match="frozen with other data"):
                experiment.record_data(other)
        (experiment.record_data if is_paused else experiment.freeze)(sums(ENOUGH))
        with go_on() as run:
            for arm, prompt in (("base", 100), ("lean", 40)):
                for number in run.left(arm):
                    answer_with_one_call(run, arm, number, prompt=prompt)
        assert audited(ledger, experiment).label == "SUPPORTED"
    assert "lacked the private questions" in recorded(folder, "experiment.annotated")[0]["note"]


@pytest.mark.slow
def test_a_new_plan_on_lost_questions_is_linked_to_the_old(folder, lose_store):
    finished_experiment(folder, small_plan(publish_texts=False), audit=False)
    lose_store()
    with pytest.raises(Refused, match="trial"):
        finished_experiment(folder, small_plan(name="again", publish_texts=False), audit=False)
    finished_experiment(folder, small_plan(name="fewer", publish_texts=False), sums(3), audit=False)
    assert "attempt 2 of 2" in caution(folder, "fewer", "attempts")


@pytest.mark.parametrize("request_size", [10_000, 600_000])
def test_a_full_disk_pauses_the_run_and_the_ledger_says_so(ledger, request_size):
    def set_room(pages):
        with ledger._writer.replica.store._datastore.transaction(commit=True) as cursor:
            cursor.execute(f"PRAGMA max_page_count = {pages}")  # SQLite then answers as it does to ENOSPC.

    def agent(text):
        if text == sums()[2][0] and not made_room:
            set_room(1)
        with suppress(LedgerError):
            run.call({"prompt": text + "x" * request_size * (text == sums()[2][0])}).finish(reply(""))
        return dict(sums())[text]

    experiment, made_room = frozen(ledger, 4), False
    with pytest.raises(LedgerError, match=r"cannot write .*\.db: the disk is full"), experiment.run() as run:
        run.compare({"base": agent, "lean": agent})
    set_room(10**6)
    made_room = True
    with experiment.resume() as run:
        run.compare({"base": agent, "lean": agent})
    assert [pause["cause"] for pause in recorded(ledger.folder, "run.paused")] == ["the disk was full"]
    assert [arm.correct for arm in audited(ledger, experiment).arms] == [4, 4]


@pytest.mark.real
@pytest.mark.parametrize("other_does", ["nothing", "recover", "resume"])
def test_a_restart_of_postgresql_is_at_worst_a_pause(postgres_server, postgres_url, folder, other_does):
    def agent(arm):
        def answer(text):
            run.call({"prompt": text}).finish(reply("", prompt=100 if arm == "base" else 40))
            return dict(sums(ENOUGH))[text]

        return answer

    agents = {arm: agent(arm) for arm in ("base", "lean")}
    with Ledger(folder) as ledger, Ledger(folder) as other, ExitStack() as theirs:
        experiment = frozen(ledger, ENOUGH)
        with ExitStack() as expected:
            if other_does != "nothing":
                expected.enter_context(pytest.raises(Refused))
            with experiment.run() as run:
                run.answer("base", 1, agents["base"])
                postgres_server.stop()
                postgres_server.start()
                if other_does == "recover":
                    assert other.recover() == ["trial"]
                elif other_does == "resume":
                    their_run = theirs.enter_context(other.experiment("trial").resume())
                run.compare(agents)
        if other_does != "nothing":
            assert run.totals()[1].calls == 0
            run = their_run if other_does == "resume" else theirs.enter_context(experiment.resume())
            run.compare(agents)
            theirs.close()
        findings = audited(ledger, experiment)
    assert (findings.label, [arm.calls for arm in findings.arms]) == ("SUPPORTED", [ENOUGH] * 2)


@pytest.mark.parametrize("public", [True, False])
@pytest.mark.slow
def test_a_run_on_the_other_side_of_a_fork_is_an_attempt(tmp_path, monkeypatch, command, public):  # noqa: F811
    git(tmp_path, "init", "project")
    monkeypatch.chdir(tmp_path / "project")
    commit_plan("base")
    git(".", "switch", "-c", "one")
    plan, questions = small_plan(publish_texts=public), sums(ENOUGH)
    finished_experiment(MINE, plan, questions, prompts={"base": 40, "lean": 99}, audit=False)
    commit(".")
    git(".", "switch", "main")
    assert command("rebuild", MINE).status == 0
    finished_experiment(MINE, plan, questions, audit=False)
    for path in (MINE, MINE.parent):
        said = caution(path, "mine/trial", "attempts")
        assert "attempt 2 of 2" in said and "NOT SUPPORTED" in said


@pytest.mark.slow
def test_showing_one_experiment_recomputes_no_other(folder, monkeypatch):
    for number in range(3):
        finished_experiment(folder, small_plan(name=f"e{number}"), sums(start=10 * number), audit=False)
    recomputed, run_of = set(), ExperimentAudit.run
    monkeypatch.setattr(ExperimentAudit, "run", lambda self: recomputed.add(self.plan.name) or run_of(self))
    read_experiment("e1", folder)
    assert recomputed == {"e1"}
