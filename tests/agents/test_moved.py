"""A project that is moved goes on, and a file that really differs is named to its author alone."""

import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from ledger_core import Ledger, Paused, Refused
from tests.agents.projects import PYTHON, frozen, plan_file, told, write
from tests.support.ledgers import published

LEDGER = Path("events/mine")


def paused(server, plan):
    with Ledger(LEDGER) as ledger:
        (experiment := ledger.preregister(plan)).freeze()
        with pytest.raises(Paused), experiment.run(server=f"{server.url}/v1", allow_commands=True) as run:
            run.pause("a break")


def resumed(server):
    with Ledger(LEDGER) as ledger:
        with ledger.experiment("trial").resume(server=f"{server.url}/v1", allow_commands=True) as run:
            run.compare()
        return told(ledger)


def copy_and_delete(folder, to):
    shutil.copytree(folder, to, symlinks=True)
    shutil.rmtree(folder)


@pytest.mark.parametrize("move", [os.rename, copy_and_delete])
@pytest.mark.parametrize("start", ["", "{}/"], ids=["relative paths", "full paths"])
@pytest.mark.slow
def test_a_paused_project_resumes_in_its_new_place(server, project, tmp_path, move, start):
    (plans := project / "plans").mkdir()
    os.chdir(plans)
    venv.create(".venv", symlinks=True)
    words = [start.format(plans) + name for name in (".venv/bin/python", "agent.py")]
    plan = plan_file("tell('here')", words, count=1).resolve()
    os.chdir(project)
    paused(server, plan)
    move(project, tmp_path / "moved")
    os.chdir(tmp_path / "moved")
    assert resumed(server) == ["here"] and not project.exists()


@pytest.mark.parametrize("how", ["has changed", "is gone"])
def test_a_named_file_that_differs_is_named(server, tmp_path, how):
    write({(style := tmp_path / "elsewhere" / "secret-style.txt"): "one"})
    with Ledger(LEDGER) as ledger:
        experiment = frozen(ledger, "tell(None)", [*PYTHON, f"--style={style}"], publish_texts=False)
        style.write_text("two") if how == "has changed" else style.unlink()
        with pytest.raises(Refused) as refusal, experiment.run(server=server.url, allow_commands=True):
            pass
    said = str(refusal.value)
    assert str(style) in said and how in said and sys.executable not in said
    assert "secret-style" not in published(LEDGER)


def test_a_system_file_that_differs_is_named(server, project):
    write({"terse.txt": "Be brief."})
    arms = [
        {"name": "base", "kind": "prompt"},
        {"name": "lean", "kind": "prompt", "system_file": "terse.txt"},
    ]
    with Ledger(LEDGER) as ledger:
        experiment = frozen(ledger, arms=arms)
        write({"terse.txt": "Be long."})
        with pytest.raises(Refused, match=f"{project}/terse.txt, .* has changed"), experiment.run():
            pass


def test_a_plans_folder_that_cannot_be_found_is_named(server, project):
    (plans := project / "plans").mkdir()
    os.chdir(plans)
    plan = plan_file().resolve()
    os.chdir(project)
    paused(server, plan)
    plans.rename("studies")
    with pytest.raises(Refused, match=f"{plans}, which held the plan of trial, is gone.*run PLAN"):
        resumed(server)
