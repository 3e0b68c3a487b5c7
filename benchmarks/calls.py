"""What recording costs a call."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from statistics import median

import httpx

from benchmarks.measure import Row, interleaved
from benchmarks.server import serving
from benchmarks.workload import ARMS, SYSTEM, request, running
from ledger_core import Ledger

CALLS = 1000
INSPECT_CALLS = 100
INSPECT = f"Inspect AI {version('inspect_ai')}"

_names = (f"round-{number}" for number in count())


def rows(scratch: Path) -> Iterator[Row]:
    with serving() as url, Ledger(scratch / "calls") as ledger:
        trials: list[Callable[[], float]] = [
            partial(_recorded, url, ledger, public=True),
            partial(_bare, url),
            partial(_recorded, url, ledger, public=False),
        ]
        # Inspect's rounds are slow, and the others need more of them to be steady.
        rounds = [[*interleaved(5, *trials), _inspect(url)] for _ in range(5)]
    public, bare, private, inspect = map(median, zip(*rounds, strict=True))
    for texts, ours in (("public", public), ("private", private)):
        work = f"A journalled, graded call with {texts} texts (CPU)"
        yield Row(work, ours, "bare httpx", bare)
        yield Row(work, ours, INSPECT, inspect, 0.12)


def _ask(url: str, client: httpx.Client, question: str) -> str:
    reply = client.post(f"{url}/chat/completions", json=request(question)).json()
    return str(reply["choices"][0]["message"]["content"])


def _bare(url: str) -> float:
    with httpx.Client() as client:
        start = time.process_time()
        for number in range(CALLS):
            _ask(url, client, f"What is {number}?")
        return (time.process_time() - start) / CALLS


def _recorded(url: str, ledger: Ledger, *, public: bool) -> float:
    with running(ledger, next(_names), CALLS // len(ARMS), public=public) as run:
        client = httpx.Client(transport=run.transport(httpx.HTTPTransport()))
        start = time.process_time()
        for arm in ARMS:
            run.answer_all(arm, partial(_ask, url, client))
    # Ending the run publishes what still trails, which is part of the price.
    spent = time.process_time() - start
    client.close()
    assert sum(arm.correct for arm in run.totals()) == CALLS
    return spent / CALLS


def _inspect(url: str) -> float:
    script = Path(__file__).with_name("inspect_peer.py")
    command = [str(part) for part in (sys.executable, "-P", script, url, SYSTEM, INSPECT_CALLS)]
    return float(subprocess.check_output(command, env={**os.environ, "LOCAL_API_KEY": "none"}))
