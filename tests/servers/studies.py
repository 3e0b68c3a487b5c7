"""A plan of prompt arms on vLLM, in the current folder."""

import re
from pathlib import Path

import tomli_w

LONG_ENOUGH_TO_CACHE = "Add the two numbers with great care, and check the sum. " * 4


def adding(messages):
    return str(sum(map(int, re.findall(r"\d+", messages[-1]["content"]))))


def write_plan(*models, **changes):
    rows = "".join(f"What is {n} + 100?,{n + 100}\n" for n in range(6))
    Path("questions.csv").write_text(f"question,answer\n{rows}")
    arms = [
        {"name": f"arm-{number}", "kind": "prompt", "model": model, "system": LONG_ENOUGH_TO_CACHE * number}
        for number, model in enumerate(models, 1)
    ]
    values = {
        "name": "sums",
        "question": "Will another do?",
        "grader": "numbers",
        "server": {"kind": "vllm"},
        "data": {"questions_file": "questions.csv"},
        "arms": arms,
        "rule": {"baseline": "arm-1", "quality": {"margin": 0.6}, "floor": {"at_least": 0.5}},
    }
    Path("plan.toml").write_text(tomli_w.dumps(values | changes))


def every_call_here(command):
    shown = command("show", "sums", "--json").json()
    assert shown["label"] == "SUPPORTED", shown["reason"]
    return next(each["answer"] for each in shown["evidence"] if each["question"] == "Is every call here?")
