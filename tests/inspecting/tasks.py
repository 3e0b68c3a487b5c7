"""Inspect tasks as their authors would write them, and a server that uses a tool and grades."""

import base64
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import tomli_w

from ledger_core import read_experiment
from ledger_core.reading.ledgers import LedgerSet
from tests.support.ledgers import recorded
from tests.support.providers import SimulatedProviders

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SUMS = '''
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match, model_graded_qa
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import tool

from prompts import SYSTEM


@tool
def add():
    async def execute(a: int, b: int):
        """Adds two numbers.

        Args:
            a: The first.
            b: The second.
        """
        print("adding", a, b)
        return a + b

    return execute


@task
def sums(manner="Be brief."):
    return Task(
        dataset=json_dataset("sums.jsonl", FieldSpec(input="q", target="a", id="name", metadata=["size"])),
        solver=[system_message(f"{SYSTEM} {manner}"), use_tools(add()), generate(cache=True)],
        scorer=[model_graded_qa(), match(numeric=True)],
        epochs=2,
    )
'''
HEADING = """
import os
from inspect_ai import *
from inspect_ai.dataset import *
from inspect_ai.model import *
from inspect_ai.scorer import *
from inspect_ai.solver import *
from inspect_ai.util import *

SAMPLES = [Sample(f"What is {n} + {n}?", target=str(2 * n), id=f"s{n}") for n in range(1, 5)]
"""


def write_sums(folder, count=6):
    rows = (
        {"name": f"sum-{n}", "q": f"What is {n} + {n}?", "a": str(2 * n), "size": ["odd", "even"][n % 2 == 0]}
        for n in range(1, count + 1)
    )
    (folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "prompts.py").write_text('SYSTEM = "You add with the secret recipe."\n')
    (folder / "task.py").write_text(SUMS)


def write_task(folder, above="", **arguments):
    """Each argument of `Task` is given as its source."""
    arguments = {"dataset": "SAMPLES", "scorer": "match(numeric=True)"} | arguments
    listed = ", ".join(f"{name}={source}" for name, source in arguments.items())
    source = f"{HEADING}\n{above}\n\n@task\ndef mine(manner=''):\n    return Task({listed})\n"
    (folder / "task.py").write_text(source)


def write_plan(folder, **keys):
    values = {
        "name": "study",
        "question": "Is the small model as good?",
        "server": {"kind": "other"},
        "data": {"inspect_task": "task.py"},
        "arms": [{"name": "big", "model": "big"}, {"name": "small", "model": "small"}],
        "rule": {"baseline": "big", "quality": {"margin": 0.9}, "floor": {"at_least": 0.1}},
    } | keys
    (folder / "plan.toml").write_text(tomli_w.dumps({key: value for key, value in values.items() if value}))
    return folder / "plan.toml"


def doubled(system, user):
    if "GRADE" in user:
        answer, criterion = (
            re.search(rf"\[BEGIN (?:{part}) \(\w+\)\]\n(.*)", user)[1]
            for part in ("SUBMISSION", "CRITERION|EXPERT ANSWER")
        )
        return f"GRADE: {'C' if criterion in answer else 'I'}"
    number = re.search(r"\d+", user)
    return "0" if "Always answer 0" in system or not number else str(2 * int(number[0]))


class Server(SimulatedProviders):
    """It calls a tool if it is offered one. The model `small` gets every multiple of 3 wrong."""

    def __init__(self):
        super().__init__(answer=doubled)
        self.tokens = Counter()
        """By model."""

    def _respond(self, path, headers, body):
        status, headers, content = super()._respond(path, headers, body)
        if status != 200 or not path.endswith("/chat/completions") or body.get("stream"):
            return status, headers, content
        reply, last = json.loads(content), body["messages"][-1]
        message = reply["choices"][0]["message"]
        if body.get("tools") and last["role"] == "user":
            number = int(re.search(r"\d+", str(last["content"]))[0])
            function = {"name": "add", "arguments": json.dumps({"a": number, "b": number})}
            message |= {
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": function}],
            }
        elif last["role"] == "tool":
            message["content"] = last["content"]
        if body["model"] == "small" and (message["content"] or "").isdigit():
            message["content"] = str(int(message["content"]) + (int(message["content"]) % 3 == 0))
        self.tokens[body["model"]] += reply["usage"]["total_tokens"]
        return status, headers, json.dumps(reply).encode()


def inspect_eval(folder, server, *words, task="task.py", logs="logs"):
    """A plain run of Inspect's own command. Returns its logs' files."""
    variables = {
        "SIM_BASE_URL": f"{server.url}/v1",
        "SIM_API_KEY": "none",
        "INSPECT_CACHE_DIR": folder / ".cache",
    }
    command = [sys.executable, "-m", "inspect_ai", "eval", task, "--display", "none", "--log-dir", logs]
    subprocess.run([*command, *words], cwd=folder, env=os.environ | variables, check=True, timeout=300)
    return sorted(Path(folder, logs).glob("*.eval"))


def scores_in(files, scorer):
    """By model, id and epoch."""
    from inspect_ai.log import read_eval_log
    from inspect_ai.scorer import value_to_float

    return {
        (log.eval.model.rpartition("/")[2], str(sample.id), sample.epoch): value_to_float()(
            sample.scores[scorer].value
        )
        for log in map(read_eval_log, files)
        for sample in log.samples or ()
        if not sample.error
    }


def viewed(name="study"):
    return LedgerSet(Path("events"), only=name).refresh().find(name)


def our_scores(name="study"):
    """By arm, id and epoch. None where the answer is missing."""
    ids = [question.id for question in read_experiment(name, private=True).data.questions]
    return {
        (arm, ids[each.question - 1], each.sample): None if each.raised else each.score
        for arm, of_the_arm in viewed(name).arms.items()
        for each in of_the_arm.answers
    }


def recorded_tokens(project):
    """By model, the trial's too."""
    spent = Counter()
    for call in recorded(project / "events" / "mine", "call.finished"):
        spent[call["model"]] += call["prompt_tokens"] + call["completion_tokens"]
    return spent


def our_logs(home):
    return sorted(home.glob("stores/*/inspect/*/*.eval"))
