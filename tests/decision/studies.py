"""Migrations whose candidates fail in different ways."""

from pathlib import Path

import tomli_w

from ledger_core.recording.journal import Stopwatch
from tests.evaluations.studies import migrate, write_sums

TAGS = ["billing", "legal", "refunds", "shipping"]
LONG = "a-model-with-a-name-that-goes-on-and-on-2027-01-01"


def run_migration(lab, monkeypatch, grid, questions=160, **changes):
    """`mid` is slow on a quarter of the questions, and `cheap` gets every legal one wrong."""
    seconds = [0.0]
    monkeypatch.setattr(Stopwatch, "stop", lambda _: int(seconds[0] * 10**6))

    def bend(call):
        seconds[0] = 0.9 if call.model == "mid" and call.number % 4 == 0 else 0.1 + call.number % 10 / 100
        if (call.model == "cheap" and call.number % 4 == 1) or call.number % 23 == 0:
            call.text = "0"

    baseline = "big-short" if isinstance(grid.get("system"), dict) else "big"
    values = migrate(
        grid={"system": "Be brief."} | grid,
        prices=[{"model": "big", "input": 10, "output": 30}, {"input": 1, "output": 3}],
        run={"concurrency": 1},
        rule=migrate()["rule"] | {"baseline": baseline, "quality": {"margin": 0.1, "each_tag": 0.15}},
        **changes,
    )
    Path("plan.toml").write_text(tomli_w.dumps(values))
    write_sums(questions, lambda number: TAGS[number % 4])
    lab.bend = bend
    done = lab.command("run", "plan.toml", "--server", lab.url, "--ledger", "events/mine")
    assert done.status == 0, done.err
    return done.out
