"""`check` says what `run` then says, and writes nothing."""

import re
import shutil

import pytest

from ledger_core import Ledger
from tests.defaults.lab import PRICES, QUALITY, RULE, arm
from tests.defaults.test_trying_again import FRESH, fail, new_errs_on

pytestmark = pytest.mark.slow

LOOSE = RULE | {"quality": QUALITY | {"margin": 0.7}}


@pytest.fixture
def check(lab, tmp_path_factory, monkeypatch):
    def files():
        found = (each for top in (lab.folder, check.home) for each in top.rglob("*"))
        # SQLite makes these two for a reader too.
        kept = (each for each in found if not each.name.endswith(("-shm", "-wal")))
        return {each: each.is_file() and each.read_bytes() for each in kept}

    def check(*words, status=0, **plan):
        lab.write(**plan)
        before = files()
        done = lab.command("check", "plan.toml", *words)
        assert (done.status, files()) == (status, before), done.err
        return done

    def new_machine():
        check.home = tmp_path_factory.mktemp("home")
        monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(check.home))

    check.new_machine = new_machine
    new_machine()
    return check


def forecast(done):
    told = r"^ *(This is attempt \d+,.*|\d+% if .*|The rule needs .*|The likely bill .*)$"
    return sorted(re.findall(told, done.out, re.MULTILINE))


def run(lab, *words, bend=None, **plan):
    lab.bend = bend
    lab.write(**plan)
    done = lab.command("run", "plan.toml", "--server", lab.url, *words)
    assert done.status == 0, done.err
    return done


def rehearse(lab, **plan):
    lab.write(range(201, 211))
    shutil.copy("questions.csv", "others.csv")
    run(lab, "--rehearse", "--questions", "others.csv", bend=new_errs_on(3), **plan)


@pytest.mark.parametrize("ledger", ["mine", "beside"])
def test_a_second_attempt_has_the_power_that_run_prints(lab, check, ledger):
    again = {"name": "again", "numbers": FRESH}
    first = forecast(check(**again))
    fail(lab, ledger=ledger)
    second = check(**again)
    assert "This is attempt 2" in second.out and set(first) - set(forecast(second))
    assert forecast(second) == forecast(run(lab, **again))
    assert check(**again).out == second.out


def test_an_attempt_that_the_plan_cites_counts_where_there_is_no_ledger_yet(lab, check):
    assert "no earlier experiment gone" in check(status=2, repeats="gone").err
    cited = {"repeats": [{"ledger": "theirs", "experiment": "study", "hash": "a" * 64}]}
    done = check(**cited)
    assert "This is attempt 2" in done.out
    assert forecast(done) == forecast(run(lab, **cited))


def test_both_refusals_come_at_once_and_a_finished_plan_still_checks(lab, check):
    before = check(publish_texts=False).out
    fail(lab, publish_texts=False)
    assert check(publish_texts=False).out == before
    plan = {"name": "again", "rule": LOOSE, "publish_texts": False}
    refused = check(status=1, **plan).err
    assert 'must say repeats = "study"' in refused and "has a looser rule" in refused
    assert refused == lab.refusal(**plan) == check("--ledger", "events/mine", status=1, **plan).err
    assert "must say" not in check(status=1, repeats="study", **plan).err
    assert "looser" not in check(status=1, name="again").err
    assert "This is attempt 2" in check(name="again", repeats="study").out


def test_a_clone_needs_no_key_and_gets_no_store(lab, check):
    fail(lab)
    check.new_machine()
    done = check(name="again", numbers=FRESH)
    assert "This is attempt 2" in done.out and not done.err
    assert "This is attempt" not in check("--ledger", "events/mine").out


def test_a_clone_needs_no_private_text(lab, check):
    fail(lab, publish_texts=False)
    check.new_machine()
    done = check("--ledger", "events/mine", name="again", numbers=FRESH)
    assert "This is attempt 2" in done.out and not done.err


def test_an_earlier_plan_may_have_a_long_public_question(lab, check):
    lab.write()
    with Ledger() as ledger:
        ledger.preregister("plan.toml", [("Is it long? " * 50_000, "7")])
    assert not check(name="again").err


@pytest.mark.parametrize("plan", [{}, {"series": True}])
def test_both_go_by_the_rehearsal(lab, check, plan):
    rehearse(lab, **plan)
    done = check(**plan)
    assert "as in the rehearsal on 10 questions" in done.out and "going by the rehearsal" in done.out
    assert forecast(done) == forecast(run(lab, **plan))


def test_a_rehearsal_of_other_models_stops_neither(lab, check):
    rehearse(lab)
    plan = {
        "arms": [arm("old", model="a"), arm("new", model="b")],
        "prices": [{"model": name, **PRICES[0]} for name in ("a", "b", "big")],
    }
    done = check(**plan)
    assert "changed after the rehearsal" in done.out and "going by the rehearsal" not in done.out
    assert forecast(done) == forecast(run(lab, **plan))


def test_a_series_is_told_of_its_next_run(lab, check):
    run(lab, bend=new_errs_on(4), series=True)
    assert "study has a looser rule" in check(status=1, series=True, rule=LOOSE).err
    plan = {"series": True, "numbers": FRESH, "arms": [arm("old"), arm("new", params={"seed": 1})]}
    done = check(**plan)
    assert "This is attempt 2" in done.out
    assert forecast(done) == forecast(run(lab, **plan))
