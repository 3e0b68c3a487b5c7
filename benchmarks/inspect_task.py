"""What recording adds to a plain `inspect eval`: the CPU of each whole command, with all its processes."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, interleaved
from benchmarks.server import serving
from benchmarks.workload import MODEL, SYSTEM

_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message

@task
def values():
    samples = [Sample(input=f"What is the value of {{n}}?", target="482") for n in range({count})]
    return Task(dataset=samples, solver=[system_message({system!r}), generate()], scorer=match(numeric=True))
"""
_PLAN = f"""
name = "values"
question = "Are they alike?"
model = {{ name = "{MODEL}" }}
server = {{ kind = "other" }}
data = {{ inspect_task = "task.py" }}
arms = [{{ name = "one" }}, {{ name = "two" }}]
run = {{ concurrency = 10 }}
rule = {{ baseline = "one", quality = {{ margin = 0.1 }}, floor = {{ at_least = 0.5 }} }}
"""
_AS_WE_RUN_IT = ("--no-log-realtime", "--no-score-display", "--ctl-server", "false")


def rows(scratch: Path) -> Iterator[Row]:
    with serving() as url:
        models = ",".join([f"openai-api/local/{MODEL}"] * 2)
        plain = [
            "inspect_ai",
            "eval",
            "task.py",
            "--model",
            models,
            "--model-base-url",
            url,
            "--display",
            "none",
        ]
        ours = ["runner", "run", "plan.toml", "--server", url, "--allow-commands"]
        for count, at_most in ((1000, 1.25), (100, None)):
            commands = (ours, plain, [*plain, *_AS_WE_RUN_IT])
            recorded, usual, lean = interleaved(
                3, *(partial(_cpu, scratch, count, each) for each in commands)
            )
            work = f"`run` of an Inspect task, {count:,} samples on two arms (CPU)"
            yield Row(work, recorded, "a plain `inspect eval`", usual, at_most)
            yield Row(work, recorded, "the same without its live view", lean)


def _cpu(scratch: Path, count: int, words: list[str]) -> float:
    folder = Path(tempfile.mkdtemp(dir=scratch), "project")
    folder.mkdir()
    (folder / "task.py").write_text(_TASK.format(count=count, system=SYSTEM))
    (folder / "plan.toml").write_text(_PLAN)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", *words],
        cwd=folder,
        env=os.environ | {"LOCAL_API_KEY": "none"},
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
