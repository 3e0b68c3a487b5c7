"""What real agents do to the recorder: long conversations, many calls at once, and a reply with no end."""

import asyncio
import os
import random
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from benchmarks.measure import BytesRow, Row, python
from benchmarks.server import serving
from benchmarks.workload import ARMS, MODEL, REPLY, VALUE, answer, request, running
from ledger_core import BadInput, Ledger, calls_frame

MOST_BYTES = 10**7
DELAY_S = 0.05
AT_ONCE = 256
REPLY_MB = 200


def history_rows(scratch: Path) -> Iterator[Row]:
    for texts in ("public", "private"):
        long, short = (_kept(scratch / f"{texts}-{n}", _conversation(n), texts) for n in (500, 50))
        for place, size in long.items():
            note = f"; under 10 MB: {'reached' if size < MOST_BYTES else 'MISSED'}"
            yield BytesRow(f"500 {texts} turns, in the {place}", size, "50 turns", short[place], 15, note)
    prompt = request(random.Random(0).randbytes(10**6).hex())
    often, once = (_kept(scratch / f"prompt-{n}", [prompt] * n, "private")["store"] for n in (20, 1))
    yield BytesRow("A private 2 MB prompt sent 20 times, in the store", often, "sent once", once, 1.5)


def _conversation(turns: int) -> Iterator[dict[str, Any]]:
    """Each turn adds a thousand characters."""
    draw, messages = random.Random(0), []
    for _ in range(turns):
        messages.append({"role": "user", "content": draw.randbytes(500).hex()})
        yield {"model": MODEL, "messages": messages}
        messages.append({"role": "assistant", "content": VALUE})


def _kept(root: Path, requests: Iterable[dict[str, Any]], texts: str) -> dict[str, int]:
    def agent(_: str) -> str:
        for each in requests:
            run.call(each).finish(REPLY)
        return VALUE

    with (
        mock.patch.dict(os.environ, SCIENCE_ENGINE_HOME=str(root / "store")),
        Ledger(root / "folder") as ledger,
        running(ledger, "history", 1, public=texts == "public") as run,
    ):
        assert run.answer(ARMS[0], 1, agent)
        answer(run, ARMS[1], 1)
    return {
        place: sum(file.stat().st_size for file in (root / place).rglob("*") if file.is_file())
        for place in ("store", "folder")
    }


def timing_rows(scratch: Path) -> Iterator[Row]:
    with serving(DELAY_S) as url:
        alone = _times(scratch / "one-at-a-time", url, 20, 1)
        first, second = _times(scratch / "at-once", url, AT_ONCE, AT_ONCE)
    work = f"A 50 ms call as recorded, among {AT_ONCE} asynchronous ones (median)"
    yield Row(work, median(first + second), "one at a time", median(alone[0] + alone[1]), 1.5)
    slower, faster = sorted((sum(first), sum(second)), reverse=True)
    yield Row("The recorded time of the slower of two identical arms", slower, "the other's", faster, 1.1)


def _times(folder: Path, url: str, questions: int, concurrency: int) -> list[list[float]]:
    """Each arm's calls, in seconds."""

    async def agent(client: Any, question: str) -> str:
        reply = await client.post(f"{url}/chat/completions", json=request(question))
        return str(reply.json()["choices"][0]["message"]["content"])

    async def compare() -> None:
        async with run.async_client(trust_env=False) as client:
            await run.compare_async(dict.fromkeys(ARMS, partial(agent, client)), concurrency=concurrency)

    with Ledger(folder) as ledger, running(ledger, "timing", questions) as run:
        asyncio.run(compare())
    assert [arm.correct for arm in run.totals()] == [questions] * len(ARMS)
    calls = calls_frame(folder)
    return [list(calls[calls.arm == arm].microseconds / 10**6) for arm in ARMS]


def reply_rows(scratch: Path) -> Iterator[Row]:
    with serving(megabytes=REPLY_MB) as url:
        _, peak = python("-m", "benchmarks.agents", scratch / "long-reply", url)
    yield BytesRow(
        "Refusing a reply past the limit, peak memory", peak * 10**6, "the reply", REPLY_MB * 10**6, 1.5
    )


def _meet_a_long_reply(folder: str, url: str) -> None:
    with Ledger(folder) as ledger, running(ledger, "reply", 1) as run, run.loading(ARMS[0]):
        try:
            run.client(trust_env=False).post(f"{url}/chat/completions", json=request("Go on."))
        except BadInput:
            return
    sys.exit("the reply was not refused")


if __name__ == "__main__":
    _meet_a_long_reply(*sys.argv[1:])
