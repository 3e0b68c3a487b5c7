"""The calls that every benchmark makes, and ledgers full of them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

from ledger_core import Ledger, Run

MODEL = "instant"
ARMS = ("first", "second")
EVENTS_IN_AN_ANSWER = 3
VALUE = "482"
SYSTEM = "You answer questions about a table of names and values. Reply with the value and nothing else."
REPLY = json.dumps(
    {
        "id": "chatcmpl-0123456789abcdef",
        "object": "chat.completion",
        "created": 0,
        "model": MODEL,
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": VALUE}, "finish_reason": "stop"}
        ],
        "usage": {
            "prompt_tokens": 48,
            "completion_tokens": 4,
            "total_tokens": 52,
            "prompt_tokens_details": {"cached_tokens": 0},
        },
    }
)


def request(question: str) -> dict[str, Any]:
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    return {"model": MODEL, "messages": messages, "max_tokens": 16}


@contextmanager
def running(ledger: Ledger, name: str, questions: int, *, public: bool = True) -> Iterator[Run]:
    first, second = ARMS
    plan = {
        "name": name,
        "question": "How fast is the recorder?",
        "grader": "numbers",
        "publish_texts": public,
        "model": {"name": MODEL},
        "server": {"kind": "other"},
        "arms": [{"name": arm, "cache": "everything"} for arm in ARMS],
        "rule": {
            "cost": {"arm": second, "baseline": first, "pass_at_most": 1, "fail_above": 1},
            "quality": {"arm": second, "baseline": first, "margin": 0.1},
            "floor": {"arm": first, "at_least": 0.5},
            "no_isolation_check": "It is a benchmark.",
        },
    }
    experiment = ledger.preregister(plan)
    experiment.freeze([(f"What is the value of {name} {n}?", VALUE) for n in range(questions)])
    with experiment.run() as run:
        yield run


def answer(run: Run, arm: str, number: int) -> None:
    def agent(question: str) -> str:
        run.call(request(question)).finish(REPLY)
        return VALUE

    run.answer(arm, number, agent)


def ledger_of(scratch: Path, events: int) -> Path:
    """One audited experiment, `filler`, of about this many events."""
    folder = scratch / f"ledgers-{events}" / "bench"
    if not folder.exists():
        print(f"(writing a ledger of {events:,} events)", flush=True)
        questions = events // (EVENTS_IN_AN_ANSWER * len(ARMS))
        with Ledger(folder) as ledger:
            with running(ledger, "filler", questions) as run:
                for arm in ARMS:
                    for number in range(1, questions + 1):
                        answer(run, arm, number)
            ledger.experiment("filler").conclude()
    return folder


def ledger_of_many(scratch: Path, experiments: int) -> Path:
    """Analysed experiments of four questions each."""
    with (
        Ledger(scratch / f"experiments-{experiments}" / "bench") as ledger,
        # No two share a question, and to look for one in each earlier experiment would take minutes.
        mock.patch("ledger_core.recording.links.twins", return_value=[]),
        mock.patch("ledger_core.recording.starting.overlaps", return_value=[]),
    ):
        for name in (f"one-of-many-{number}" for number in range(experiments)):
            with running(ledger, name, 4) as run:
                for arm, number in product(ARMS, range(1, 5)):
                    answer(run, arm, number)
            ledger.experiment(name).analyse()
    return ledger.folder


def lines_of(folder: Path) -> Iterator[bytes]:
    for file in sorted(folder.glob("*.jsonl")):
        yield from file.read_bytes().split(b"\n")[:-1]
