import subprocess
import sys
from pathlib import Path

import typer

from ledger_core.cli.app import app as ledger_app
from runner.cli.app import TASKS, app, every_verb


def test_one_command_has_the_verbs_of_both_grouped_by_task():
    one, *both = (set(typer.main.get_command(each).commands) for each in (every_verb(), app, ledger_app))
    assert one == both[0] | both[1]
    shown = subprocess.check_output([Path(sys.executable).with_name("science-engine"), "--help"], text=True)
    assert all(task in shown for task in TASKS)
