import subprocess
import sys
from pathlib import Path

import pytest
import typer

from runner.cli.app import TASKS, build_app
from tests.support.commands import app

VERBS = """
    amend analyse annotate audit cancel check check-proof demo disclose estimate export freeze init key list
    page preregister prove publish rebuild repeat replay report resume run seal serve show sigsum store submit
    template verify withdraw witness work
""".split()  # noqa: SIM905


@pytest.mark.slow
def test_one_command_has_every_verb_grouped_by_task():
    assert set(VERBS) <= set(typer.main.get_command(app).commands)
    shown = subprocess.check_output([Path(sys.executable).with_name("science-engine"), "--help"], text=True)
    assert all(word in shown for word in (*TASKS, *VERBS))


@pytest.mark.parametrize("verb", ["verify", "check-proof", "list", "key"])
def test_a_verb_is_built_without_the_others(verb):
    assert list(typer.main.get_command(build_app(verb)).commands) == [verb]
