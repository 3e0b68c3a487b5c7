"""The gate, where the baseline's files are those of main."""

import sys
from pathlib import Path

import pytest

from tests.support.git import commit, git

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_a_series", [False, True])
@pytest.mark.parametrize(
    ("arm", "file"),
    [
        ({"kind": "prompt", "system_file": "prompt.txt"}, "prompt.txt"),
        ({"kind": "command", "command": [sys.executable, "-S", "agent.py"]}, "secret_sauce.py"),
    ],
)
def test_main_counts_by_its_contents(project, arm, file, is_a_series):
    def on_main(edit):
        commit(".")
        git(".", "checkout", "main")
        Path(file).write_text(Path(file).read_text() + edit)
        commit(".")
        git(".", "checkout", "branch")
        project.new_machine(secret)

    project.with_an_agent()
    project.plan(series=is_a_series, arms=[{"name": "old", **arm, "git_ref": "main"}, {"name": "new", **arm}])
    commit(".")
    git(".", "checkout", "-b", "branch")
    secret = project.secret()
    project.next_run()
    on_main("")
    assert (project.gate().status, project.calls) == (0, 0)
    on_main("# More.\n")
    if is_a_series:
        project.next_run()
    else:
        refused = project.gate()
        assert (refused.status, project.calls) == (1, 0)
        assert file in refused.err and "old" in refused.err
