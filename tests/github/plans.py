"""A plan that compares a branch's prompt with main's."""

from pathlib import Path

import tomli_w

from tests.agents.projects import write

PROMPTS = [
    {"name": "main", "kind": "prompt", "system_file": "prompt.txt", "git_ref": "origin/main"},
    {"name": "branch", "kind": "prompt", "system_file": "prompt.txt"},
]
TAG = "a-private-tag"


def write_plan(folder=".", file="plan.toml", **changes):
    values = {
        "name": "sums",
        "question": "Is the branch as good as main?",
        "series": True,
        "grader": "numbers",
        "model": {"name": "m"},
        "server": {"kind": "other"},
        "data": {"questions_file": "questions.csv"},
        "arms": PROMPTS,
        "rule": {"baseline": "main", "quality": {"margin": 0.3, "each_tag": 0.9}, "floor": {"at_least": 0.5}},
    }
    rows = "".join(f"What is {n} + 100?,{n + 100},{TAG}-{n % 2}\n" for n in range(24))
    files = {
        file: tomli_w.dumps(values | changes),
        "questions.csv": f"question,answer,tags\n{rows}",
        "prompt.txt": "Be brief.",
    }
    write({Path(folder, name): text for name, text in files.items()})
