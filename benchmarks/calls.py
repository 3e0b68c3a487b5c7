"""What recording costs a call."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import httpx
from platformdirs import user_cache_path

from benchmarks.bare_store import BareStore
from benchmarks.measure import Row, cpu_time, interleaved
from benchmarks.workload import ARMS, REPLY, SYSTEM, request, running
from ledger_core import Ledger

CALLS = 500
INSPECT_CALLS = 100
INSPECT = "inspect-ai==0.3.298"


def rows(scratch: Path) -> Iterator[Row]:
    peer, names = _peer_python(), (f"round-{number}" for number in count())
    store = BareStore(scratch / "three-saves.db")
    command = [sys.executable, "-m", "benchmarks.instant_server"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        Ledger(scratch / "calls") as ledger,
    ):
        assert server.stdout is not None
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"

        def ask(client: httpx.Client, question: str) -> str:
            reply = client.post(f"{url}/chat/completions", json=request(question)).json()
            return str(reply["choices"][0]["message"]["content"])

        def bare() -> float:
            with httpx.Client() as client:
                return cpu_time(lambda: [ask(client, f"What is {n}?") for n in range(CALLS)]) / CALLS

        def bare_with_three_saves() -> float:
            with httpx.Client() as client:
                start = time.process_time()
                for n in range(CALLS):
                    store.sign_and_save(SYSTEM)
                    answer = ask(client, f"What is {n}?")
                    store.sign_and_save(REPLY)
                    store.sign_and_save(answer)
                return (time.process_time() - start) / CALLS

        def recorded(public: bool) -> float:
            with running(ledger, next(names), CALLS // len(ARMS), public=public) as run:
                client = httpx.Client(transport=run.transport(httpx.HTTPTransport()))
                start = time.process_time()
                for arm in ARMS:
                    run.answer_all(arm, partial(ask, client))
            # Ending the run publishes what still trails, which is part of the price.
            spent = time.process_time() - start
            assert sum(arm.correct for arm in run.totals()) == CALLS
            return spent / CALLS

        def inspect() -> float:
            script = Path(__file__).with_name("inspect_peer.py")
            environment = {**os.environ, "LOCAL_API_KEY": "none"}
            command = [str(part) for part in (peer, "-P", script, url, SYSTEM, INSPECT_CALLS)]
            return float(subprocess.check_output(command, env=environment))

        public, private, plain, saving, theirs = interleaved(
            5, partial(recorded, True), partial(recorded, False), bare, bare_with_three_saves, inspect
        )
    for texts, ours in (("public", public), ("private", private)):
        work = f"A journalled, graded call with {texts} texts (CPU)"
        yield Row(work, ours, "bare httpx", plain, 3)
        yield Row(work, ours, INSPECT, theirs, 0.1)
        yield Row(work, ours, "httpx, three eventsourcing saves and three signatures", saving, 1.5)


def _peer_python() -> Path:
    environment = user_cache_path("science-engine") / "peers"
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.check_call([sys.executable, "-m", "venv", environment])
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", INSPECT, "openai"])
    return python
