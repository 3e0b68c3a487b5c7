"""The agent need not lie in the plan's folder."""

import sys
import venv
from pathlib import Path

import pytest

from ledger_core import Paused, Refused
from tests.agents.projects import ASK, PYTHON, found_by, frozen, go_on, told, write

pytestmark = pytest.mark.slow

LOOKS_AROUND = f"""{ASK}
import helper
started_with = files()
os.chdir(os.path.dirname(os.path.abspath(__file__)))
tell([helper.PROMPT, started_with, files()])
"""


@pytest.mark.parametrize(
    "words",
    [
        [sys.executable, "../main.py"],
        [sys.executable, "{}/main.py"],
        ["sh", "-c", f"{sys.executable} ../main.py"],
        ["../.venv/bin/python", "../main.py"],
        ["../.tools/python", "../main.py"],
        ["{}/.tools/python", "../main.py"],
    ],
)
def test_the_folder_that_holds_both_is_frozen_and_copied(ledger, server, project, words):
    venv.create("../.venv", symlinks=True)
    write({"../main.py": LOOKS_AROUND, "../helper.py": "PROMPT = 'frozen'", "../.tools/x": ""})
    Path("../.tools/python").symlink_to(sys.executable)
    experiment = frozen(ledger, "", [word.format(project.parent) for word in words], count=1)
    write({"../helper.py": "PROMPT = 'edited'"})
    with pytest.raises(Refused, match=r"helper\.py has changed"):
        go_on(experiment, server)
    write({"../helper.py": "PROMPT = 'frozen'"})
    go_on(experiment, server)
    assert told(ledger) == [["frozen", ["agent.py"], ["helper.py", "main.py", "project/agent.py"]]]


@pytest.mark.parametrize("python", ["../env/bin/python", "../python3"])
def test_an_interpreter_above_widens_nothing(ledger, server, python):
    venv.create("../env", symlinks=True)
    Path("../python3").symlink_to(sys.executable)
    write({"../notes.md": "x"})
    assert found_by(ledger, server, "tell(os.path.exists('../notes.md'))", [python, "agent.py"]) is False


@pytest.mark.parametrize("is_too_large", [False, True])
def test_a_script_that_no_copy_holds_has_its_imports_frozen_and_watched(
    ledger, server, tmp_path, caplog, is_too_large
):
    folder = Path("..") if is_too_large else tmp_path / "elsewhere"
    helper = folder / "helper.py"
    write({folder / "main.py": f"{ASK}\nimport helper\ntell(helper.X)", helper: "X = 1"})
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(10**11)
    experiment = frozen(ledger, "", [PYTHON[0], "-B", str(folder / "main.py")])
    assert ("too large to copy" in caplog.text) == is_too_large
    server.intercept = lambda _, body: len(body["messages"]) > 1 and write({helper: "X = 2"})
    with pytest.raises(Paused, match=r"helper\.py was written to"):
        go_on(experiment, server)
    server.intercept = None
    with pytest.raises(Refused, match=r"helper\.py has changed"):
        go_on(experiment, server)
    write({helper: "X = 1"})
    go_on(experiment, server)
    assert told(ledger) == [1, 1]
