"""A Python agent's own modules are frozen, and an edit during the run pauses it."""

import importlib
import shutil
import sys
import types
from pathlib import Path

import pytest

from ledger_core import Paused, Refused
from tests.agents.projects import write
from tests.support.agents import Model, clean_plan
from tests.support.doubling import audited
from tests.support.ledgers import published, recorded, sums

SCRIPT = """
import importlib, json, httpx, ledger_core
import eager

def agent(ask, question):
    from parts import lazy
    return ask(question) + lazy.ENDING + importlib.import_module(f"styles.{'plain'}").ENDING
"""
MODULES = {
    "eager.py": "import deep",
    "deep.py": "X = 1",
    "parts/__init__.py": "",
    "parts/lazy.py": "from .inner import ENDING",
    "parts/inner.py": "ENDING = ' as frozen'",
    "styles/plain.py": "ENDING = ''",
}


@pytest.fixture(autouse=True)
def script(project, monkeypatch):
    """The program that is running."""
    write({"study.py": SCRIPT, "unrelated.py": "X = 1", **MODULES})
    monkeypatch.syspath_prepend(project)
    monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
    main.__file__ = str(project / "study.py")
    exec(SCRIPT, vars(main))
    yield main
    for name in list(sys.modules):
        if name.partition(".")[0] in ("eager", "deep", "parts", "styles"):
            del sys.modules[name]


@pytest.fixture
def experiment(ledger):
    return ledger.preregister(clean_plan(), sums(3))


def compare(step, script, model=None):
    with step as run:
        asks = (model or Model()).agents(run)
        run.compare({**asks, "lean": lambda question: script.agent(asks["lean"], question)})


@pytest.mark.parametrize("name", MODULES)
def test_a_module_that_is_imported_now_or_later_is_frozen(ledger, experiment, script, name):
    experiment.freeze()
    write({name: MODULES[name] + "\nY = 2", "unrelated.py": "X = 2"})
    with pytest.raises(Refused, match=f"not as it was frozen: .*{name} has changed"):
        compare(experiment.run(), script)
    write({name: MODULES[name]})
    compare(experiment.run(), script)
    assert audited(ledger, experiment).faults == [] and ".py" not in published(ledger.folder)


@pytest.mark.parametrize("is_put_back", [False, True])
@pytest.mark.slow
def test_no_answer_of_edited_code_stands_and_the_run_can_go_on(ledger, experiment, script, is_put_back):
    def edited(question):
        write({"parts/inner.py": "ENDING = ' as sly'"})
        answer = script.agent(asks["lean"], question)
        write(MODULES if is_put_back else {})
        return answer

    experiment.freeze()
    with pytest.raises(Paused, match="its code was edited during the run"), experiment.run() as run:
        asks = Model().agents(run)
        run.answer_all("lean", edited)
    assert recorded(ledger.folder, "answer.recorded") == []
    if not is_put_back:
        with pytest.raises(Refused, match=r"inner\.py has changed"):
            compare(experiment.resume(), script)
        write(MODULES)
    compare(experiment.resume(), script)
    assert [(arm.correct, arm.unanswered) for arm in audited(ledger, experiment).arms] == [(3, 0), (2, 1)]
    assert "as sly" not in published(ledger.folder) and "inner" not in published(ledger.folder)


@pytest.mark.slow
def test_an_open_answer_stands_if_the_edited_module_was_imported_before(ledger, experiment, script):
    """As when `git pull --autostash` takes uncommitted code away, and puts it back."""
    experiment.freeze()
    with pytest.raises(Paused, match=r"deep\.py was written to"), experiment.run() as run:
        asks = Model().agents(run)
        run.answer_all("lean", lambda question: write({"deep.py": "X = 1"}) or asks["lean"](question))
    compare(experiment.resume(), script)
    assert [(arm.correct, arm.unanswered) for arm in audited(ledger, experiment).arms] == [(3, 0), (3, 0)]


@pytest.mark.slow
def test_but_not_if_it_was_reloaded(ledger, experiment, script):
    def reloading(question):
        write({"deep.py": "X = 2"})
        importlib.reload(sys.modules["deep"])
        return asks["lean"](question)

    experiment.freeze()
    with pytest.raises(Paused), experiment.run() as run:
        asks = Model().agents(run)
        run.answer_all("lean", reloading)
    assert recorded(ledger.folder, "answer.recorded") == []


def test_an_edit_between_answers_costs_no_answer(ledger, experiment, script):
    experiment.freeze()
    with pytest.raises(Paused, match=r"study\.py was written to"), experiment.run() as run:
        asks = (model := Model()).agents(run)
        run.answer("lean", 1, asks["lean"])
        write({"study.py": SCRIPT})
        run.compare(asks)
    assert model.asked == [("lean", 1)]
    compare(experiment.resume(), script)
    assert [arm.correct for arm in audited(ledger, experiment).arms] == [3, 3]


def test_a_system_file_that_changed_by_the_end_pauses_the_run(ledger, server):
    write({"terse.txt": "Be brief."})
    arms = [
        {"name": "base", "kind": "prompt"},
        {"name": "lean", "kind": "prompt", "system_file": "terse.txt"},
    ]
    (experiment := ledger.preregister(clean_plan(arms=arms), sums(1))).freeze()
    with pytest.raises(Paused, match="system prompt of lean"), experiment.run(server=server.url) as run:
        run.compare()
        write({"terse.txt": "Be long."})
    write({"terse.txt": "Be brief."})
    with experiment.resume():
        pass
    assert audited(ledger, experiment).faults == []


def test_another_script_with_no_note_names_the_first(ledger, experiment, script, own_home):
    experiment.freeze()
    shutil.rmtree(own_home / "listings")
    script.__file__ = str(Path("unrelated.py").resolve())
    with pytest.raises(Refused, match="pass the frozen files as code="):
        compare(ledger.experiment("trial").run(), script)
    compare(ledger.experiment("trial").run(code="study.py"), script)
    assert audited(ledger, experiment).faults == []


def test_a_notebooks_modules_are_frozen_and_it_may_import_more(ledger, experiment, script):
    del script.__file__
    experiment.freeze()
    write({"deep.py": "X = 2"})
    with pytest.raises(Refused, match=r"deep\.py has changed"):
        compare(experiment.run(), script)
    write(MODULES)
    exec("import styles.plain as plain", vars(script))
    compare(experiment.run(), script)
    assert audited(ledger, experiment).faults == []


def test_under_a_test_runner_the_calling_module_stands_for_the_script(experiment, script):
    script.__file__ = pytest.__file__
    sys.modules["eager"].experiment = experiment
    exec("experiment.freeze()", vars(sys.modules["eager"]))
    write({"deep.py": "X = 2"})
    with pytest.raises(Refused, match=r"frozen: \S*deep\.py has changed\.\n"):
        compare(experiment.run(), script)
