"""A program written against a released main keeps working: surface.json is what release 219b0d1 offered."""

import json

import pytest
import typer

import ledger_core
from ledger_core import terminal
from ledger_core.cli.app import app as ledger_app
from runner.cli.app import app as runner_app
from tests.released import surface
from tests.released.fixtures import FORMAT_1

RELEASED = json.loads((FORMAT_1 / "surface.json").read_text(encoding="utf-8"))


def assert_takes_the_same_calls(function, released):
    now = surface.parameters(function)
    positional = [each.rstrip("=") for each in released if not each.startswith("*")]
    assert [each.rstrip("=") for each in now[: len(positional)]] == positional
    assert all(each in now or f"{each}=" in now for each in released)
    assert all(each.endswith("=") for each in now if each not in released)


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_keeps_its_members_and_parameters(name):
    released, now = RELEASED["names"][name], getattr(ledger_core, name)
    if "parameters" in released:
        assert_takes_the_same_calls(now, released["parameters"])
    for member, parameters in released.get("members", {}).items():
        assert member in surface.members(now)
        if parameters is not None:
            assert_takes_the_same_calls(getattr(now, member), parameters)


@pytest.mark.parametrize("name", RELEASED["terminal"])
def test_the_terminals_helpers_keep_their_parameters(name):
    assert_takes_the_same_calls(getattr(terminal, name), RELEASED["terminal"][name])


@pytest.mark.parametrize(("module", "app"), [("ledger_core", ledger_app), ("runner", runner_app)])
def test_a_released_verb_keeps_its_options_and_arguments(module, app):
    now = surface.flags(typer.main.get_command(app))
    for verb, released in RELEASED["commands"][module].items():
        assert set(released["options"]) <= set(now[verb]["options"]), verb
        assert now[verb]["arguments"] == released["arguments"], verb


@pytest.mark.parametrize("line", RELEASED["json"])
def test_a_released_json_document_keeps_its_keys(command, lab, line):
    words = [word.replace("LAB", str(lab)).replace("FIXTURES", str(FORMAT_1)) for word in line.split()]
    done = command(*words, "--json")
    assert done.status == 0
    assert set(RELEASED["json"][line]) <= surface.keys(done.json())
