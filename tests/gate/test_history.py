"""The series that `run` makes, as `show` and a report draw it."""

import re
from pathlib import Path

import pytest

from tests.gate.conftest import adder
from tests.report.files import Shown, everything_in
from tests.support.git import commit, git

pytestmark = pytest.mark.slow


def test_branches_that_merge_are_drawn_the_same_by_every_reader(project):
    commit(".")
    secret, first = project.secret(), project.next_run()
    commit(".")
    names = [first]
    for branch, change in (
        ("kinder", lambda: project.prompt("Be kind.")),
        ("longer", lambda: project.ask(30)),
    ):
        git(".", "checkout", "-B", branch, "main")
        change()
        names.append(project.next_run())
        commit(".")
    git(".", "merge", "--no-ff", "kinder", "-m", "Merge")
    names += project.next_run("Always answer 0", status=1), project.next_run("Be marmalade.")
    project.clone(secret)
    labels = ["SUPPORTED"] * 3 + ["NOT SUPPORTED", "SUPPORTED"]
    expected = [{"experiment": name, "label": label} for name, label in zip(names, labels, strict=True)]
    assert project.shown("sums")["series"] == project.shown(first)["series"] == expected

    shown = project.command("show", "sums").out
    table = shown[shown.index("The series sums: 5 runs") : shown.index("For the method")]
    assert project.command("show", names[-1], f"events/{names[-1]}").out.count(table) == 1
    assert re.findall(r" [0-9a-f]{7}(\+?) ", table) == ["", "+", "+", "+", "+"]
    assert table.count("Changed: the questions.") == table.count("Run alongside") == 1

    markdown = project.command("report", "sums", "--html", "r.html", "--markdown").out
    assert "The series sums: 5 runs" in markdown and "| new | 0.0% (0.0 to 9.5) |" in markdown
    assert project.command("verify", "r.html").status == 0
    assert project.command("show", "sums", "r.html", "--json").json()["series"] == expected
    assert "Caution (withheld)" not in Shown(Path("r.html")).text
    for private in ("Be kind", "Always answer", "marmalade", "+ 100?"):
        assert private not in everything_in(Path("r.html")) + markdown


def test_a_later_attempt_that_fails_across_its_margin_says_why(project):
    def wrong_under(limit):
        return lambda system, user: (
            "0" if "new" in system and int(user.split()[2]) < limit else adder("", user)
        )

    project.ask(25)
    project.provider.answer = wrong_under(25)
    first = project.next_run("A new one.", status=1)
    assert "a narrower one" not in project.command("show", first).out
    project.provider.answer = wrong_under(14)
    second = project.next_run("Another new one.", status=1)
    shown = project.command("show", second).out
    assert shown.startswith(f"{second}: NOT SUPPORTED") and f"as recorded: {first} (NOT SUPPORTED)" in shown
    assert "with 95% intervals (a narrower one decides a failure)" in shown and "−76 to −27" in shown
