"""Prints Inspect AI's CPU seconds for one logged, graded call."""

import sys
import tempfile
import time

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message


def cpu_seconds(url: str, system: str, calls: int) -> float:
    samples = [Sample(input=f"What is the value of {n}?", target="482") for n in range(calls)]
    task = Task(dataset=samples, solver=[system_message(system), generate()], scorer=match(numeric=True))
    with tempfile.TemporaryDirectory() as logs:
        start = time.process_time()
        (log,) = eval(
            task, model="openai-api/local/instant", model_base_url=url, log_dir=logs, display="none"
        )
        spent = time.process_time() - start
        if log.status != "success":
            raise SystemExit(f"Inspect's run ended as {log.status}: {log.error}")
    return spent


if __name__ == "__main__":
    url, system, calls = sys.argv[1], sys.argv[2], int(sys.argv[3])
    cpu_seconds(url, system, 1)
    # Less a run of one call, so that Inspect is not charged for starting.
    print((cpu_seconds(url, system, calls + 1) - cpu_seconds(url, system, 1)) / calls)
