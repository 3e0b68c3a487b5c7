"""A command runs in a private copy of the frozen files."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas
import pytest

from ledger_core import BadInput, Paused, Question, read_questions
from tests.agents.projects import (
    ASK,
    ASK_IN_NODE,
    PYTHON,
    as_csv,
    found_by,
    frozen,
    go_on,
    needs_node,
    plan_file,
    told,
    write,
)
from tests.released.fixtures import FORMAT_2
from tests.support.ledgers import small_plan, sums

pytestmark = pytest.mark.slow

ARMS = [{"name": "base", "kind": "prompt"}, {"name": "lean", "kind": "command", "command": PYTHON}]
ONLY_ITS_OWN = "assert files() == ['agent.py'], files()\ntell(files())"


def test_it_finds_no_questions_plan_ledger_or_hidden_file(ledger, server, project):
    plan = plan_file("tell([files(), os.getcwd(), os.listdir('..')])")
    as_json = json.dumps([{"q": text, "a": answer} for text, answer in sums(2)])
    write({".git/config": "x", ".env": "x", "data/same.txt": as_csv(sums(2)), "data/q.json": as_json})
    write({"data/examples.csv": as_csv(sums(2, start=50)), "prompt.md": "x", "run.log": "x"})
    for link, target in {"link": "questions.csv", "git": ".git", "up": "..", "lab": "events/mine"}.items():
        Path(link).symlink_to(target)
    os.link("questions.csv", "hard")
    shutil.copy(plan, "plan.old")
    shutil.copy(FORMAT_2 / "reports" / "abandoned.html", "report.html")
    (experiment := ledger.preregister(plan)).freeze()
    go_on(experiment, server)
    files, folder, above = told(ledger)[0]
    assert files == ["agent.py", "data/examples.csv", "prompt.md"]
    assert not Path(folder).is_relative_to(project.parent) and "events" not in above


@pytest.mark.parametrize("name", ["q.xlsx", "q.parquet", "utf16.csv", "q.jsonl", "q.csv"])
def test_questions_that_a_program_read_are_found_by_what_they_say(ledger, server, name):
    table = pandas.DataFrame({"question": ["1+1", 'Dites "2",\net doublez é'], "answer": ["2", "4"]})
    {
        "q.xlsx": lambda: table.to_excel(name, index=False),
        "q.parquet": lambda: table.to_parquet(name),
        "utf16.csv": lambda: table.to_csv(name, index=False, encoding="utf-16"),
        "q.jsonl": lambda: table.to_json(name, orient="records", lines=True),
        "q.csv": lambda: table.to_csv(name, index=False),
    }[name]()
    write({"agent.py": f"{ASK}\ntell(files())  # 1+1"})
    (experiment := ledger.preregister(small_plan(arms=ARMS))).freeze(read_questions(name))
    go_on(experiment, server)
    assert told(ledger) == [["agent.py"]] * 2


def test_the_file_that_the_plan_names_is_withheld_whatever_it_says(ledger, server):
    plan = plan_file("tell(files())")
    shutil.copy("questions.csv", "copy.txt")
    ledger.preregister(plan, [Question("Worded anew: 1 + 1?", "2")])
    (experiment := ledger.experiment("trial")).freeze()
    go_on(experiment, server)
    assert told(ledger) == [["agent.py"]]


def test_a_trial_a_rehearsal_and_a_resumption_see_no_questions(
    command, ledger, server, monkeypatch, tmp_path
):
    plan = plan_file(ONLY_ITS_OWN, run={"budget": 260, "max_tokens": 9}).resolve()
    write({"others.csv": as_csv(sums(1, start=9))})
    words = ["--server", f"{server.url}/v1", "--allow-commands", "--ledger", ledger.folder]
    rehearsed = command("run", plan, "--rehearse", "--questions", "others.csv", *words)
    assert rehearsed.out.count("1 of 1") == 2
    Path("others.csv").unlink()
    assert "--budget" in command("run", plan, *words).err
    monkeypatch.chdir(tmp_path)
    assert command("resume", "trial", "--budget", 5000, *words).status == 0
    assert told(ledger) == [["agent.py"]] * 2


@pytest.mark.parametrize(
    ("word", "why"),
    [
        ("questions.csv", "holds the questions"),
        ("--data={}/questions.csv", "holds the questions"),
        ("cat <questions.csv | head", "holds the questions"),
        ("../copy.txt", "holds the questions"),
        ("plan.toml", "is a plan"),
        ("--env-file=.env", "is hidden"),
    ],
)
def test_a_command_that_names_what_it_may_not_see_is_refused(ledger, server, project, word, why):
    plan = plan_file(command=[*PYTHON, word.format(project)])
    write({".env": "x", "../copy.txt": as_csv(sums(2))})
    with pytest.raises(BadInput, match=f"lean: its command names .*, which {why}"):
        ledger.trial(plan, sums(2), server=server.url, allow_commands=True)
    with pytest.raises(BadInput, match=why):
        ledger.preregister(plan).freeze()
    assert server.requests == []


def test_its_modules_and_data_work_and_nothing_leads_back(ledger, server, project, monkeypatch):
    script = "import helper, far\nfrom . import part\n"
    script += "tell([helper.X, part.X, far.X, open(sys.argv[1]).read(), open(sys.argv[2][7:]).read(), "
    script += "os.environ['PWD'] == os.getcwd(), sys.argv, sys.path, dict(os.environ)])"
    write({"tools/__main__.py": ASK + script, "tools/part.py": "X = 2", "helper.py": "X = 1"})
    write({"lib/far.py": "X = 3", "prompts/a.txt": "4", "prompts/b.txt": "5"})
    for name, value in {"PYTHONPATH": project / "lib", "PWD": project, "OLDPWD": project.parent}.items():
        monkeypatch.setenv(name, str(value))
    words = [sys.executable, "-m", "tools", "prompts/a.txt", f"--file={project}/prompts/b.txt"]
    found = found_by(ledger, server, "", words)
    assert found[:6] == [1, 2, 3, "4", "5", True]
    assert str(project.parent) not in str(found)
    ours = {name for name in found[-1] if name.startswith("SCIENCE_ENGINE_")}
    assert ours == {"SCIENCE_ENGINE_QUESTION_ID", "SCIENCE_ENGINE_SAMPLE"}


@pytest.mark.parametrize("words", [["./agent.sh"], [".venv/bin/python", "agent.py"]])
def test_its_virtual_environment_works_and_an_editable_package_is_the_frozen_one(
    ledger, server, project, words
):
    venv.create(".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": ".venv"}))
    write(
        {packages / "installed.py": "X = 1", packages / "mine.pth": f"{project}/src", "src/mine.py": "X = 2"}
    )
    write({"agent.sh": "#!/bin/sh\nexec .venv/bin/python agent.py"})
    Path("agent.sh").chmod(0o755)
    script = "import installed, mine\ntell([installed.X, mine.X, os.path.relpath(mine.__file__)])"
    assert found_by(ledger, server, script, words) == [1, 2, "src/mine.py"]


@needs_node
def test_node_finds_its_packages_here_and_above(ledger, server):
    write({"node_modules/near/index.js": "module.exports = 1", "part.js": "export default 3"})
    write({"../node_modules/far/index.js": "module.exports = 2", "../package.json": '{"type": "module"}'})
    imports = 'import near from "near"; import far from "far"; import part from "./part.js";'
    write({"agent.js": f"{imports}{ASK_IN_NODE}await tell([near, far, part]);"})
    assert found_by(ledger, server, "", ["node", "agent.js"]) == [1, 2, 3]


@pytest.mark.parametrize("threads", [1, 4])
def test_one_answer_leaves_nothing_for_the_next(ledger, server, temporary, threads):
    write({"a.txt": "one", "gone/b.txt": "x", "locked/c.txt": "x"})
    script = """
import shutil, tempfile
tell([files(), open("a.txt").read(), os.listdir(tempfile.gettempdir()), "note" in os.listdir("..")])
was = os.stat("a.txt")
for name in ("a.txt", "note", "../note", "locked/note", tempfile.gettempdir() + "/note"):
    with open(name, "w") as file:
        file.write("two")
os.utime("a.txt", ns=(was.st_atime_ns, was.st_mtime_ns))
shutil.rmtree("gone")
os.symlink("locked", "gone")
os.chmod("locked", 0o500)
"""
    go_on(frozen(ledger, script, count=4), server, threads=threads)
    assert told(ledger) == [[["a.txt", "agent.py", "gone/b.txt", "locked/c.txt"], "one", [], False]] * 4
    assert Path("a.txt").read_text() == "one" and list(temporary.iterdir()) == []


def test_the_copies_go_after_a_pause_too(ledger, server, temporary):
    with pytest.raises(Paused):
        go_on(frozen(ledger, "sys.exit(1)", count=4), server)
    assert list(temporary.iterdir()) == []


def test_a_folder_that_is_too_large_is_refused_unread(ledger, monkeypatch):
    experiment = ledger.preregister(plan_file())
    with Path("weights.bin").open("wb") as file:
        file.truncate(10**11)
    with pytest.raises(BadInput, match=r"limit of 200 MB at weights\.bin\. Give the plan"):
        experiment.freeze()
    Path("weights.bin").unlink()
    monkeypatch.setattr("ledger_core.inputs.project.MOST_FILES", 20)
    write({f"many/{number}": "" for number in range(20)})
    with pytest.raises(BadInput, match="limit of 20 files and folders at many/"):
        experiment.freeze()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("sink", ["> out.txt", "| tee out.txt"])
def test_the_commands_own_output_is_not_frozen(server, ledger, sink):
    plan_file(ONLY_ITS_OWN)
    line = f"{sys.executable} -u -m runner run plan.toml --allow-commands --server {server.url}/v1 {sink}"
    subprocess.run(line, shell=True, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])})
    assert told(ledger) == [["agent.py"]] * 2
