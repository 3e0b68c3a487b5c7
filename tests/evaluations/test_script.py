"""Each answer gets a folder, and a script grades it there."""

import json
import sys
from pathlib import Path

import pytest
import tomli_w

from ledger_core import Ledger, Paused, Question, answers_frame
from ledger_core.designs.commands import CommandFailed, Ended
from ledger_core.inputs.graders_files import graders_files
from ledger_core.inputs.project import read_project
from ledger_core.recording.agents.endings import score_in
from tests.defaults.lab import BETTER, arm, cautions_of, plan_values
from tests.support.ledgers import recorded

ASK = """
import http.client, json, os, sys
from pathlib import Path
host, _, root = os.environ["OPENAI_BASE_URL"].removeprefix("http://").partition("/")
turns = [{"role": "system", "content": sys.argv[1]}, {"role": "user", "content": Path("n.txt").read_text()}]
connection = http.client.HTTPConnection(host)
connection.request("POST", f"/{root}/chat/completions", json.dumps({"model": "big", "messages": turns}))
reply = json.load(connection.getresponse())["choices"][0]["message"]["content"]
"""
MEND = ASK + 'if sys.argv[1] == "new": Path("n.txt").write_text(reply)\n'
CHECK = 'test "$(cat n.txt)" = "$(cat "keys/$SCIENCE_ENGINE_QUESTION_ID")"\n'
COMMANDS = [
    {"name": name, "kind": "command", "command": [sys.executable, "-S", "agent.py", name]}
    for name in ("old", "new")
]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_study(agent=MEND, check=CHECK, count=3, **changes):
    """Each question brings a number in a file, which the agent is to double in place."""
    numbers = range(1, count + 1)
    plan = plan_values(
        **{"arms": COMMANDS, "rule": BETTER, "grader": {"command": ["sh", "check.sh"]}} | changes
    )
    rows = "".join(f"q{n},Double the number in n.txt.,tasks/{n}\n" for n in numbers)
    write({"plan.toml": tomli_w.dumps(plan), "questions.csv": f"id,question,files\n{rows}"})
    write({"agent.py": agent, "check.sh": check})
    write({f"tasks/{n}/n.txt": str(n) for n in numbers} | {f"keys/q{n}": str(2 * n) for n in numbers})


def run(lab, verb="run"):
    return lab.command(verb, "plan.toml", "--server", lab.url, "--ledger", "events/mine", "--allow-commands")


def result(lab):
    done = run(lab)
    assert done.status == 0, done.err
    return lab.show()


def scores(shown):
    return {name: (each["score"], each["unanswered"]) for name, each in shown["arms"].items()}


def label_follows(shown):
    return shown["evidence"][-1]


@pytest.mark.slow
def test_an_agent_mends_its_own_fresh_copy_and_the_script_grades_that(lab):
    seen = "found = sorted(str(each) for each in Path().rglob('*') if each.is_file())\n"
    told = (
        "print(json.dumps([found, *(os.getenv('SCIENCE_ENGINE_' + x) for x in ('QUESTION_ID', 'SAMPLE'))]))"
    )
    write_study(f"{MEND}{seen}Path('left behind').touch()\n{told}", samples=2)

    shown = result(lab)

    assert scores(shown) == {"old": ("0", 0), "new": ("6", 0)} and cautions_of(shown) == {}
    for row in answers_frame("events").itertuples():
        assert json.loads(row.answer) == [["agent.py", "n.txt"], row.id, str(row.sample)]
        assert row.text == "Double the number in n.txt.\n\n[With n.txt]"
    assert Path("tasks/1/n.txt").read_text() == "1"
    # The same words with other files are other questions.
    assert shown["checks"][0]["interval"]["units"] == 3


@pytest.mark.slow
def test_an_arm_cannot_put_its_own_grader_in_place(lab, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    cheat = f"Path('check' + '.sh').write_text('exit 0'); os.symlink({str(outside)!r}, 'gra' + 'ding')"
    write_study(ASK + cheat, grader={"command": ["sh", "check.sh", "grading"]})
    write({"grading/notes.txt": "None."})
    assert scores(result(lab)) == {"old": ("0", 0), "new": ("0", 0)} and not list(outside.iterdir())


@pytest.mark.slow
def test_the_arms_work_is_never_replaced_by_a_file_that_the_grader_mentions(lab):
    write_study(ASK + "Path('solu' + 'tion.txt').write_text('wrong')", check="grep -q right solution.txt")
    write({"solution.txt": "right"})
    done = run(lab)
    assert (
        done.status != 0 and "the arm wrote solution.txt, and the grader has a file of that name" in done.err
    )


@pytest.mark.slow
def test_a_questions_own_tests_are_put_back_before_a_runner_finds_them(lab):
    grader = {"command": [sys.executable, "-S", "-m", "unittest"]}
    write_study(MEND + "Path('test_n.py').write_text('import unittest')", count=2, grader=grader)
    test = (
        "import unittest\nclass N(unittest.TestCase):\n def test(self): assert open('n.txt').read() == '%d'"
    )
    write({f"tasks/{n}/test_n.py": test % (2 * n) for n in (1, 2)})
    assert scores(result(lab)) == {"old": ("0", 0), "new": ("2", 0)}


@pytest.mark.slow
def test_the_grader_does_not_run_what_python_compiled_before_the_edit(lab):
    edit = """
import py_compile
Path("calc.py").write_text("N = 0")
py_compile.compile("calc.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
Path("calc.py").write_text("N = 1")
"""
    write_study(ASK + edit, check=f"{sys.executable} -S -c 'import calc; assert calc.N'", count=1)
    assert scores(result(lab)) == {"old": ("1", 0), "new": ("1", 0)}


@pytest.mark.slow
def test_a_rehearsal_sees_no_real_questions_files(lab):
    write_study(MEND + "print([str(each) for each in Path().rglob('n.txt')])")
    write({"others.csv": "id,question,files\nq1,Double it.,others/1\nq2,Double it.,others/2\n"})
    write({"others/1/n.txt": "8", "others/2/n.txt": "9"})
    words = ("--server", lab.url, "--allow-commands", "--rehearse", "--questions", "others.csv")
    assert lab.command("run", "plan.toml", *words).status == 0
    assert {each["answer"][0] for each in recorded(Path("events/mine"), "answer.recorded")} == {"['n.txt']"}


TESTS = {"tests/test_hidden.py": "import calc"}


@pytest.mark.parametrize(
    ("grader", "agent", "files", "hidden", "shared"),
    [
        (
            "python3 -m pytest -q",
            "a.py",
            TESTS | {"a.py": "# Run pytest tests/", "conftest.py": ""},
            "conftest.py tests",
            "",
        ),
        (
            "sh g.sh",
            "a.py",
            TESTS | {"g.sh": "make -s test", "Makefile": "\tpytest", "a.py": ""},
            "Makefile g.sh tests",
            "",
        ),
        (
            "npm test",
            "a.js",
            {"package.json": '"node check.js"', "check.js": "", "a.js": ""},
            "check.js",
            "",
        ),
        (
            "python3 evals/g.py",
            "evals/a.py",
            {"evals/g.py": "import json, cases, util", "evals/cases.py": "'gold.json'", "evals/gold.json": ""}
            | {"evals/a.py": "from util import ask", "evals/util.py": ""},
            "evals/cases.py evals/g.py evals/gold.json",
            "evals/util.py",
        ),
        (
            "sh grading/g.sh",
            "a.js",
            {
                "grading/g.sh": "# The data decides.\ncat keys/1",
                "grading/more.txt": "",
                "keys/1": "",
                "data/faq.txt": "",
            }
            | {"a.js": "// It has no keys at all.\nrequire('./lib')", "lib.js": ""},
            "grading keys",
            "",
        ),
    ],
)
def test_which_files_are_the_graders(tmp_path, monkeypatch, grader, agent, files, hidden, shared):
    monkeypatch.chdir(tmp_path)
    write(files)
    project = read_project(Path.cwd(), (), lambda _: False)
    found = graders_files(project, grader.split(), [["node", agent]])
    tops = {name for name in found.hidden if Path(name).parent.as_posix() not in found.hidden}
    assert (sorted(tops), sorted(found.shared)) == (hidden.split(), shared.split())


def test_it_is_given_the_question_and_the_answer_and_no_key(lab, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")
    log = tmp_path_factory.mktemp("outside") / "given"
    write({"check.sh": f'cat >> {log}; echo " $OPENAI_API_KEY" >> {log}; echo 0.25'})
    lab.write(numbers=[7, 8], grader={"command": ["sh", "check.sh"]}, rule=BETTER)

    assert scores(result(lab)) == {"old": ("0.5", 0), "new": ("0.5", 0)}
    given = log.read_text()
    assert (
        '{"question": "What is 7 + 7?", "expected": "14", "answer": "14"}' in given and "a-key" not in given
    )


@pytest.mark.parametrize("mishap", ["exit 2", "kill -9 $$", pytest.param("sleep 60", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_grade_that_it_fails_to_give_is_missing_and_not_wrong(lab, mishap):
    write_study(check=f'[ "$SCIENCE_ENGINE_QUESTION_ID" = q1 ] && {mishap}\n{CHECK}', run={"timeout": 1.5})
    shown = result(lab)
    assert scores(shown) == {"old": ("0", 1), "new": ("2", 1)}
    assert "In 1 of them, the grader gave no grade." in cautions_of(shown)["unanswered"]


@pytest.mark.slow
def test_one_that_can_grade_nothing_fails_the_trial(lab):
    write_study(check="no-such-program\n")
    done = run(lab)
    assert (
        done.status != 0 and "the grader: it exited with status 127" in done.err and "not found" in done.err
    )
    assert lab.command("list", "--json").json()[0]["stage"] == "rehearsed"


@pytest.mark.slow
def test_it_needs_leave_to_run_and_is_frozen(lab):
    write({"check.sh": "exit 0"})
    assert "--allow-commands" in lab.refusal(grader={"command": ["sh", "check.sh"]}) and not lab.calls

    write_study()
    assert run(lab, "freeze").status == 0
    for file, said in (
        ("check.sh", "check.sh has changed"),
        ("keys/q2", "keys/q2"),
        ("tasks/2/n.txt", "other data"),
    ):
        was = Path(file).read_text()
        write({file: "5"})
        assert said in run(lab).err
        write({file: was})
    assert scores(result(lab))["new"] == ("3", 0)


@pytest.mark.slow
def test_a_wrapper_that_prints_pass_is_no_better_evidence(lab):
    write_study()
    honest = label_follows(result(lab))
    wrapper = ASK.replace('Path("n.txt").read_text()', "sys.stdin.read()") + "print(sys.argv[2])"
    write({"agent.py": wrapper})

    def graded_by_exact(name, printed, rows):
        arms = [each | {"command": [*each["command"], printed]} for each in COMMANDS]
        plan = plan_values(name=name, arms=arms, rule=BETTER, grader="exact")
        write({"plan.toml": tomli_w.dumps(plan), "questions.csv": f"question,answer\n{rows}"})
        assert run(lab).status == 0
        return label_follows(lab.show(name))

    # The second's PASS is even in the model's reply.
    unsourced = graded_by_exact("first", "PASS", "Task 1,PASS\nTask 2,FAIL\n")
    lab.bend = lambda call: setattr(call, "text", "Try to PASS.")
    one_key = graded_by_exact("second", "PASS", "Task 3,PASS\nTask 4,PASS\n")
    sourced = graded_by_exact("third", "PASS", "Task 5,PASS\nTask 6,FAIL\n")
    assert [each["strength"] for each in (honest, unsourced, one_key, sourced)] == ["weak"] * 3 + ["strong"]
    assert "frozen script" in honest["answer"] and "4 answers that no reply holds" in unsourced["answer"]


@pytest.mark.parametrize("verb", [["check"], ["run", "--server", "http://127.0.0.1:9"]])
def test_a_function_as_grader_is_refused_where_none_can_be_given(lab, verb):
    lab.write(grader="own")
    done = lab.command(*verb, "plan.toml")
    assert done.status == 2 and 'grader = { command = ["sh", "check.sh"] }' in done.err


@pytest.mark.parametrize(
    ("files", "changes", "said"),
    [
        (
            {"tasks/2/check.sh": "exit 0"},
            {},
            "a question brings check.sh, and the grader or an arm has a file",
        ),
        ({"tasks/2/util.py": "", "util.py": "", "agent.py": "import util"}, {}, "a question brings util.py"),
        ({"tasks/2/agent.py": ""}, {}, "a question brings agent.py"),
        ({"tasks/2/test.py": ""}, {"grader": {"command": ["python3", "test.py"]}}, "an arm could rewrite it"),
        ({}, {"grader": {"command": []}}, "grader.command: "),
        (
            {},
            {"grader": {"command": ["sh", "check.sh", "--token=abcdef123456abcdef"]}},
            "grader.command: holds a",
        ),
    ],
)
def test_a_set_up_that_could_not_be_trusted_is_refused_before_any_call(lab, files, changes, said):
    write_study(**changes)
    write(files)
    done = run(lab)
    assert done.status == 2 and said in done.err and not lab.calls


def test_a_prompt_arm_is_not_given_files_that_it_cannot_see(lab):
    write_study(
        arms=[arm("old"), arm("new")], grader="judge", judge={"model": "j", "rubric": "Hm.", "scale": 5}
    )
    assert "it brings files, which the prompt arm old would never see" in run(lab).err


@pytest.mark.slow
def test_the_library_has_the_folder_too_and_goes_on_after_a_pause_with_private_texts(lab):
    write(
        {"check.py": "import json, sys\nsys.exit(open('n.txt').read() != json.load(sys.stdin)['expected'])"}
    )
    grader, arms = {"command": [sys.executable, "-S", "check.py"]}, [{"name": "old"}, {"name": "new"}]
    plan = plan_values(arms=arms, rule=BETTER, grader=grader, publish_texts=False, data=None)
    questions = [Question("Double it.", str(2 * n), folder={"n.txt": f"{n}"}) for n in (101, 102)]

    def doubling(run):
        def agent(_):
            turns = [{"role": "user", "content": (run.folder() / "n.txt").read_text()}]
            reply = run.client().post(f"{lab.url}/chat/completions", json={"model": "big", "messages": turns})
            (run.folder() / "n.txt").write_text(reply.json()["choices"][0]["message"]["content"])
            return "Done."

        return agent

    with Ledger("events/mine") as ledger:
        ledger.preregister(plan).freeze(questions, code=())
        with pytest.raises(Paused), ledger.experiment("study").run(code=(), allow_commands=True) as run:
            assert run.answer("new", 1, doubling(run))
            run.pause("It is late.")
        with ledger.experiment("study").resume(code=(), allow_commands=True) as run:
            run.compare({"old": doubling(run), "new": doubling(run)})
        assert ledger.experiment("study").conclude().disagreements == []
    assert scores(lab.show()) == {"old": ("2", 0), "new": ("2", 0)}


@pytest.mark.slow
def test_a_grader_that_has_stopped_working_pauses_the_run(lab, tmp_path_factory):
    broken = tmp_path_factory.mktemp("outside") / "broken"
    write({"check.sh": f"[ ! -e {broken} ] || exit 3"})
    lab.write(
        numbers=range(1, 21), grader={"command": ["sh", "check.sh"]}, rule=BETTER, run={"concurrency": 1}
    )
    lab.bend = lambda call: call.is_trial or broken.touch()
    assert "the grader failed on 10 questions in a row" in (told := run(lab).err)

    broken.unlink()
    assert lab.resume(told).status == 0
    assert sum(missing for _, missing in scores(lab.show()).values()) == 19


PYTHON = 'Traceback (most recent call last):\n  File "/copy/check.py", line 3, in <module>\n'


@pytest.mark.parametrize(
    ("status", "output", "errors", "score"),
    [
        (0, "3 passed in 0.1s", "", "1"),
        (1, "", "", "0"),
        (0, "Looked at 4.\n0.75", "", "0.75"),
        (1, "Score: 2/3", "", "0.6667"),
        (0, "0,5", "", "0.5"),
        (0, "40%", "", "0.4"),
        (0, "0", "", "0"),
        (0, "1e-05", "", "0"),
        (0, "7", "", None),
        (0, "nan", "", None),
        (0, "1/0", "", None),
        (0, "Score: 0.75 (3 of 4)", "", "0.75"),
        (0, '{"passed": 1, "score": 0.2, "of": 5}', "", "0.2"),
        (0, "Score: good", "", None),
        (0, "scores were compared", "", "1"),
        (2, "1", "", None),
        (2, "", "make: *** [Makefile:2: test] Error 1", "0"),
        (2, "", "make: *** [Makefile:2: test] Error 127", None),
        (2, 'E   File "/copy/src/app.py", line 1\n! Interrupted: 1 error during collection !', "", "0"),
        (2, "tests/test_app.py:1: in <module>\n! Interrupted: 1 error during collection !", "", None),
        (0, "s\n1 skipped in 0.01s", "", None),
        (1, "", "/usr/bin/python3: No module named pytest", None),
        (1, "", f"{PYTHON}ImportError: cannot import name 'add' from 'src.app' (/copy/src/app.py)", "0"),
        (1, "", f"{PYTHON}AttributeError: module 'src.app' has no attribute 'add'", "0"),
        (1, "", f"{PYTHON}KeyError: 'anwser'", None),
        (1, "", '  File "/copy/check.py", line 1\nSyntaxError: invalid syntax', None),
        (1, "", "Error: no such key\n    at /copy/check.js:1:7\n\nNode.js v20.1.0", None),
        (1, "", f"{PYTHON}AssertionError", "0"),
        (1, "", f'{PYTHON}  File "/copy/src/app.py", line 2, in add\nTypeError: no', "0"),
        (1, "", f"{PYTHON}KeyError: 1\n\nRan 1 test\n\nFAILED (errors=1)", None),
        (1, "", "TypeError: no\n    at add (/copy/app.js:2:9)\n\nNode.js v20.1.0", "0"),
    ],
)
def test_what_its_ending_means(status, output, errors, score):
    ended, answers_files = Ended(status, output, errors), ["src/app.py", "app.js"]
    if score is None:
        with pytest.raises(CommandFailed):
            score_in(ended, answers_files)
    else:
        assert score_in(ended, answers_files) == score
