"""The library's reference is what the docstrings say, and every example on its two pages runs."""

import doctest
import inspect
import re
import runpy
import sys

import pytest

import ledger_core
from tests.package import library_reference as reference
from tests.released.fixtures import FORMAT_1
from tests.support.commands import command  # noqa: F401
from tests.support.ledgers import recorded
from tests.support.providers import SimulatedProviders

PAGE = reference.PAGE.read_text(encoding="utf-8")
LESSON = reference.PAGE.with_name("library.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", LESSON, re.S))
EXAMPLES = {
    entry.partition("\n")[0]: found[1]
    for entry in re.split(r"(?m)^#+ ", PAGE)
    if (found := re.search(r"Example:\n\n```\w+\n(.*?)```", entry, re.S))
}
ANSWERS = dict(row.split(",") for row in FILES["questions.csv"].splitlines()[1:])
WRONG = "How many minutes"


def test_the_page_is_what_the_docstrings_give():
    assert reference.page() == PAGE, "run `python -m tests.package.library_reference`"


def test_it_has_every_public_name_once():
    assert sorted(re.findall(r"(?m)^### (\w+)$", PAGE)) == sorted(ledger_core.__all__)


def test_every_entry_says_what_it_is_for():
    named = {name: getattr(ledger_core, name) for name in ledger_core.__all__}
    for name, owner in list(named.items()):
        if inspect.isclass(owner):
            named |= {f"{name}.{member}": function for member, function, _ in reference.members(owner)}
    assert [name for name, each in named.items() if not reference.docstring_of(each)] == []


def model(_, user):
    """Right, but for one question, which it gets right only with notes."""
    if "List the steps" in user:
        return "Some notes."
    right = next((answer for question, answer in ANSWERS.items() if question in user), "7")
    return f"Answer: {0 if WRONG in user and 'Some notes' not in user else right}"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a file in the lesson's folder, and gives what it printed."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(file):
        runpy.run_path(str(tmp_path / file), run_name="__main__")
        return capsys.readouterr().out

    with SimulatedProviders(model) as run.server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{run.server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        yield run
    sys.modules.pop("agents", None)


def test_the_lesson_records_a_run_and_reads_it(run, command):  # noqa: F811
    assert len(FILES) == LESSON.count("```") / 2
    assert "questions" in command("check", "plan.toml").out
    assert run("experiment.py").startswith("UNINFORMATIVE: direct scores")
    assert len(run.server.requests) == 3 * len(ANSWERS)
    shown = command("show", "direct-answer", "--json").json()
    assert (shown["cautions"], shown["disagreements"]) == ([], [])
    assert {name: arm["correct"] for name, arm in shown["arms"].items()} == {"two-step": 4, "direct": 3}
    printed = run("results.py")
    assert WRONG in printed and "eggs" not in printed and "completion_tokens" in printed


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(run, tmp_path, name):
    if (code := EXAMPLES[name]).startswith(">>>"):
        result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(code, {}, name, name, 0))
        assert result.attempted and not result.failed
        return
    if name in ("Ledger", *reference.JOBS["Read results"][0].split()):
        run("experiment.py")
    (tmp_path / "example.py").write_text(code)
    printed = run("example.py")
    assert bool(printed) == ("print(" in code) and "NOT EVALUABLE" not in printed
    if "OpenAI(" in code:  # An agent's exception would be recorded, and not raised.
        answers = recorded(tmp_path / "events" / "mine", "answer.recorded")
        assert answers and not any(each["raised"] for each in answers)


@pytest.mark.parametrize("name", ["calls_frame", "answers_frame"])
def test_a_frames_columns_are_those_that_it_lists(name):
    function = getattr(ledger_core, name)
    listed = ", ".join(reference.items(reference.sections(reference.docstring_of(function))["Columns"]))
    frame = function(FORMAT_1 / "lab", "amended", **{"texts": True} if name == "calls_frame" else {})
    assert sorted(listed.split(", ")) == sorted(frame.columns)
