"""A private plan's folder holds none of its author's texts, and its author still sees them all."""

import json
import tomllib
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import pytest

from ledger_core import BadInput, Ledger, Plan, read_plan
from ledger_core.schema.events import DataRecorded
from ledger_core.schema.privacy import unveiled, veiled, with_named_tags
from tests.privacy.conftest import PAIR, RULE, arms, everything_in, view, write_plan
from tests.support.ledgers import recorded

TEXT = "some words"
WITH_EVERY_TABLE = {
    "name": "full",
    "question": "Is it?",
    "grader": "judge",
    "judge": {"model": "j", "rubric": "Is it right?", "scale": 1},
    "model": {"name": "m", "others": ["n"]},
    "server": {"kind": "other"},
    "agents": {"window": 100},
    "corpus": {"seed": 1, "files": 2, "rows": 3, "questions": 4, "two_file_share": 0},
    "data": {},
    "arms": arms(),
    "prices": {"input": 1, "cached_input": 1, "output": 1},
    "repeats": "one",
    "extends": "another",
    "rule": {"cost": RULE["cost"], "no_quality_check": "None is needed."},
    "predictions": {"figure": "ratio", **PAIR, "high": 1},
}
PUBLIC = {
    "question",
    *("model.name", "model.revision", "model.others", "arms.model", "judge.model"),
    *("rule.no_quality_check", "rule.no_isolation_check", "repeats.ledger", "extends.ledger"),
}


def _with_text_in_each_place(values, path=(), whole=None):
    whole = whole or values
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
            yield from _with_text_in_each_place(value, (*path, key), whole)
            continue
        for text in (TEXT, [TEXT], {TEXT: TEXT}):
            changed = table = deepcopy(whole)
            for step in path:
                table = table[step]
            table[key] = text
            with suppress(ValueError):
                plan = Plan.model_validate(changed)
                yield ".".join(step for step in (*path, key) if isinstance(step, str)), plan


def test_every_key_that_takes_a_text_is_private_but_those_that_are_named():
    public, private = set(), set()
    for key, plan in _with_text_in_each_place(Plan.model_validate(WITH_EVERY_TABLE).model_dump()):
        hidden = []
        signed = veiled(plan, lambda text: hidden.append(text) or [{"hmac": "0" * 64}])  # noqa: B023
        (public if TEXT in signed.model_dump_json() else private).add(key)
        assert unveiled(signed, lambda _: hidden[0]) == plan  # noqa: B023
    assert public == PUBLIC
    assert {"arms.system", "arms.params", "arms.command", "tool_hosts", "data.columns.tags"} <= private


@pytest.mark.parametrize("text", ["", "[]", "5", '["one", "two", "three"]', "[5, 6]", "[" * 100_000])
def test_texts_that_do_not_fit_open_nothing(text):
    signed = veiled(read_plan(write_plan()), lambda _: [{"hmac": "0" * 64}])
    assert unveiled(signed, lambda _: text) is signed


def test_a_newcomers_plan_is_private(command):
    assert command("init").status == 0
    assert not read_plan("plan.toml").publish_texts


@pytest.mark.slow
def test_the_author_sees_all_and_a_stranger_only_after_disclosure(command, provider, new_machine, own_home):
    assert command("run", write_plan(background="Our margins are thin.")).status == 0
    for text in ("Be brief", "margins are thin", '"odd"', "What is"):
        assert text not in everything_in("events")
    authors = command("show", "long", "--json").json()
    assert authors["plan"]["arms"][1]["system"] == "Be brief."
    assert list(view("long", private=True).arms["terse"].by_tag) == ["even", "odd"]

    new_machine()
    strangers = command("show", "long", "--json").json()
    assert (strangers["label"], strangers["plan"]["arms"][1]["system"]) == (authors["label"], "(private)")
    assert list(view("long").arms["terse"].by_tag) == ["tag 1", "tag 2"]

    new_machine(own_home)
    assert command("disclose", "long").status == 0
    new_machine()
    assert command("show", "long", "--json").json()["plan"] == authors["plan"]
    assert list(view("long").arms["terse"].by_tag) == ["even", "odd"]
    assert command("audit", "long", "--json").json()["disagreements"] == []


def test_an_amendment_is_as_private_as_the_plan(command):
    assert command("preregister", write_plan()).status == 0
    changed = write_plan(arms=arms("Be curt."))
    assert "differs from the preregistered long in arms" in command("freeze", changed).err
    assert command("amend", changed, "--reason", "A better prompt.").status == 0
    assert "Be curt" not in everything_in("events")
    history = view("long", private=True).history
    assert [each.plan.arms[1].system for each in history] == ["Be brief.", "Be curt."]
    assert view("long").cautions[0].text.endswith("(“A better prompt.”): its private texts changed.")


def test_an_amendment_to_a_public_plan_does_not_call_every_text_new(command):
    command("preregister", write_plan())
    command("amend", write_plan(publish_texts=True), "--reason", "No secret.")
    said = view("long").cautions[0].text
    assert "publish_texts went from false to true; its texts cannot be compared" in said
    assert "(private)" not in said


@pytest.mark.slow
def test_a_report_with_texts_says_that_it_holds_an_earlier_plan(command, provider):
    command("preregister", write_plan())
    command("amend", plan := write_plan(arms=arms("Be curt.")), "--reason", "A better prompt.")
    command("run", plan)
    assert "any earlier plan" in command("report", "long", "--html", "r.html", "--with-texts").out


def test_a_repeat_of_a_strangers_private_plan_cannot_run_its_stand_ins(command, provider, new_machine):
    command("run", write_plan())
    new_machine()
    assert "write your own text wherever (private) stands" in command("repeat", "mine/long").out
    assert tomllib.loads(Path("long-repeat.toml").read_text())["arms"][0]["system"] == "(private)"
    with pytest.raises(BadInput, match=r"arms\.system: only stands in"):
        read_plan("long-repeat.toml")


@pytest.mark.parametrize("names", [["a"], ["a", "a"], ["a", ""], {"a": "b"}, [1, 2]])
def test_names_that_do_not_fit_leave_the_tags_numbered(command, names):
    command("preregister", write_plan())
    data = DataRecorded.model_validate(recorded(Path("events/mine"), "data.recorded")[0])
    assert with_named_tags(data, lambda _: json.dumps(names)) is data


@pytest.mark.parametrize(
    "change",
    [{"system": "Be curt."}, {"params": {"temperature": 0}}, {"model": "n"}],
    ids=lambda change: next(iter(change)),
)
@pytest.mark.parametrize("publish_texts", [False, True])
@pytest.mark.slow
def test_a_changed_arm_is_another_design_and_an_unchanged_one_is_not(
    command, provider, change, publish_texts
):
    assert command("run", write_plan(publish_texts=publish_texts)).status == 0
    again = {"name": "again", "publish_texts": publish_texts}
    assert "same arms and data as long" in command("run", write_plan(**again)).err
    careful, terse = arms()
    assert command("run", write_plan(**again, arms=[careful, terse | change])).status == 0
    assert command("audit", "again", "--json").json()["disagreements"] == []


@pytest.mark.slow
def test_a_changed_system_file_is_another_design_too(command, provider):
    careful, _ = arms()
    in_a_file = [careful, {"name": "terse", "kind": "prompt", "system_file": "terse.txt"}]
    plan = write_plan(Path("study"), arms=in_a_file)
    Path("study/terse.txt").write_text("Be brief.")
    assert command("run", plan).status == 0
    write_plan(Path("study"), arms=in_a_file, name="again")
    assert "same arms and data as long" in command("run", plan).err
    with Ledger() as ledger:
        assert [each.name for each in ledger.experiments()] == ["long"]
    Path("study/terse.txt").write_text("Be curt.")
    assert command("run", plan).status == 0
    assert command("audit", "again", "--json").json()["disagreements"] == []
