"""Plans for the runner's arms, a perfect reader for the simulated server, and ways to call the commands."""

import json
import re
import subprocess
import sys
from pathlib import Path

import tomli_w

from tests.support.commands import app
from tests.support.simulated_vllm import MODEL

ROOT = Path(__file__).parents[2]
ARMS = [
    {"name": "G", "kind": "generalist", "cache": "previous"},
    {"name": "S", "kind": "specialists", "cache": "everything"},
    {"name": "S0", "kind": "specialists", "cache": "nothing"},
]
RULE = {
    "cost": {"arm": "S", "baseline": "G", "pass_at_most": "0.8", "fail_above": "1"},
    "quality": {"arm": "S", "baseline": "G", "margin": 0.5},
    "floor": {"arm": "G", "at_least": "0.5"},
    "isolation": {"arm": "S0", "baseline": "G", "at_least": "0.95"},
}
WHOLE_CACHE = {"name": "G-whole", "kind": "generalist", "cache": "everything"}
LOOKUP = {"name": "G-rows", "kind": "lookup", "cache": "everything"}
CONTRACT = "Copy the row of each name that the question quotes, in order, and write nothing else at all."


def plan_values(**changes):
    corpus = {"seed": 3, "files": 3, "rows": 30, "questions": 8, "two_file_share": 0.25}
    values = {
        "name": "trial",
        "question": "Do specialists save tokens?",
        "grader": "numbers",
        "model": {"name": MODEL, "revision": "main"},
        "server": {"kind": "vllm"},
        "agents": {"window": 700, "reply_tokens": 24, "contract": CONTRACT},
        "corpus": corpus | changes.pop("corpus", {}),
        "arms": ARMS,
        "rule": RULE,
        **changes,
    }
    return {key: value for key, value in values.items() if key != "corpus" or "data" not in values}


def write_plan(path, **changes):
    path.write_text(tomli_w.dumps(plan_values(**changes)), encoding="utf-8")
    return path


def perfect_reader(messages):
    """Answers from the last message alone, so a prompt that lacks a row or a record gets a wrong answer."""
    shown, _, question = messages[-1]["content"].rpartition("Question: ")
    rows = {line.rpartition(", ")[0]: line for line in shown.split("\n")}
    return "\n".join(rows.get(name, "unknown") for name in re.findall('"(.+?)"', question))


def runner(*words):
    """In this process: a LedgerError comes out as itself."""
    return app([str(word) for word in words], standalone_mode=False)


def start_runner(*words, **options):
    command = [sys.executable, "-m", "runner", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=ROOT, encoding="utf-8", **pipes | options)


def ledger_command(*words, **options):
    command = [sys.executable, "-m", "ledger_core", *map(str, words)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def events(folder, kind=None):
    lines = b"".join(path.read_bytes() for path in sorted(folder.glob("*.jsonl"))).split(b"\n")[:-1]
    bodies = [json.loads(line)["body"] for line in lines]
    return [body for body in bodies if kind in (None, body["type"].partition("/")[0])]


def write_files(path, marker="item", rows=12, value="{}"):
    """Two files in the pasted format, with the marker in every name."""
    blocks = (
        f"{marker}-{side}\n"
        + "".join(
            f"{marker} {side} {'abcdefghij'[n % 10] * (1 + n // 10)}, {value.format(100 + n)}\n"
            for n in range(rows)
        )
        for side in ("left", "right")
    )
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


def submit(files, name, *flags):
    runner("submit", files, "--name", name, "--model", f"{MODEL}@main", "--questions", 3, *flags)
