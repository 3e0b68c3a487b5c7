"""What recording costs a call."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import orjson
from platformdirs import user_cache_path

from benchmarks.floors import Floor
from benchmarks.measure import Row, interleaved
from benchmarks.workload import ARMS, REPLY, SYSTEM, VALUE, answer, lines_of, request, running
from ledger_core import Ledger

CALLS = 1000
INSPECT_CALLS = 100
INSPECT = "inspect-ai==0.3.298"

Step = Callable[[], None]

_EVENTS = ("call.started/1", "call.finished/1", "answer.recorded/1")
_names = (f"round-{number}" for number in count())


def rows(scratch: Path) -> Iterator[Row]:
    peer = _peer_python()
    with _instant_server() as url, Ledger(scratch / "calls") as ledger:
        trials: list[Callable[[], float]] = [
            partial(_recorded, url, ledger, public=True),
            partial(_bare, url),
            partial(_recorded, url, ledger, public=False),
            *_floors(url, scratch, ledger),
        ]
        # Inspect's rounds are slow, and the others need more of them to be steady.
        rounds = [[*interleaved(5, *trials), _inspect(url, peer)] for _ in range(5)]
    public, bare, private, commits, checks, inspect = map(median, zip(*rounds, strict=True))
    for texts, ours in (("public", public), ("private", private)):
        work = f"A journalled, graded call with {texts} texts (CPU)"
        yield Row(work, ours, "bare httpx", bare, 3)
        yield Row(work, ours, INSPECT, inspect, 0.1)
    yield Row("httpx, three signatures and three SQLite commits (CPU)", commits, "bare httpx", bare)
    yield Row("The same, also checking, hiding and publishing", checks, "bare httpx", bare)


@contextmanager
def _instant_server() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.instant_server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"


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


def _with_steps(url: str, steps: list[Step], at_the_end: Step = lambda: None) -> float:
    started, *after = steps
    with httpx.Client() as client:
        start = time.process_time()
        for number in range(CALLS):
            started()
            _ask(url, client, f"What is {number}?")
            for step in after:
                step()
        at_the_end()
        return (time.process_time() - start) / CALLS


def _floors(url: str, scratch: Path, ledger: Ledger) -> Iterator[Callable[[], float]]:
    """Each takes a step for each of a call's three events."""
    floor = Floor(scratch / "commits.db", ledger.folder)
    lines = map(orjson.dumps, _bodies(ledger, public=True))
    yield partial(_with_steps, url, [partial(floor.sign_and_commit, line) for line in lines])
    floor = Floor(scratch / "checks.db", ledger.folder)
    texts = (orjson.dumps(request("What is 1?")), REPLY.encode(), VALUE.encode())
    events = zip(_bodies(ledger, public=False), texts, strict=True)
    steps: list[Step] = [partial(floor.check_hide_sign_and_commit, *event) for event in events]
    yield partial(_with_steps, url, steps, floor.publish)


def _bodies(ledger: Ledger, *, public: bool) -> list[dict[str, Any]]:
    with running(ledger, next(_names), 1, public=public) as run:
        for arm in ARMS:
            answer(run, arm, 1)
    bodies = (orjson.loads(line)["body"] for line in lines_of(ledger.folder))
    latest = {body["type"]: body for body in bodies}
    return [latest[kind] for kind in _EVENTS]


def _inspect(url: str, peer: Path) -> float:
    script = Path(__file__).with_name("inspect_peer.py")
    command = [str(part) for part in (peer, "-P", script, url, SYSTEM, INSPECT_CALLS)]
    return float(subprocess.check_output(command, env={**os.environ, "LOCAL_API_KEY": "none"}))


def _peer_python() -> Path:
    environment = user_cache_path("science-engine") / "peers"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.check_call([sys.executable, "-m", "venv", environment])
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", INSPECT, "openai"])
    return python
