"""Interleaved rounds, medians, and the rows that they make."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from benchmarks import launcher


@dataclass(frozen=True)
class Row:
    """Of seconds."""

    work: str
    amount: float
    baseline: str
    baseline_amount: float
    at_most: float | None = None
    note: str = ""

    def shown(self, amount: float) -> str:
        return f"{amount:.2f} s" if amount >= 1 else f"{amount * 1000:.3g} ms"

    def __str__(self) -> str:
        ratio = self.amount / self.baseline_amount
        verdict = ""
        if self.at_most is not None:
            verdict = f", at most {self.at_most:.3g}: {'reached' if ratio <= self.at_most else 'MISSED'}"
        return (
            f"{self.work}: {self.shown(self.amount)}\n"
            f"    {self.baseline}: {self.shown(self.baseline_amount)}\n"
            f"    ratio {ratio:.3f}{verdict}{self.note}"
        )


class BytesRow(Row):
    def shown(self, amount: float) -> str:
        return f"{amount / 10**6:.3g} MB"


def interleaved(rounds: int, *trials: Callable[[], float]) -> list[float]:
    """Each trial's median. Taking turns spreads the machine's moods over all of them."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python(*arguments: object) -> tuple[float, int]:
    """A whole process: its seconds, and its peak memory in MB."""
    command = [sys.executable, *map(str, arguments)]
    launched = subprocess.run(
        [sys.executable, launcher.__file__, *command], stdout=subprocess.PIPE, check=False
    )
    if launched.returncode:
        raise SystemExit(f"python {' '.join(command[1:])} exited {launched.returncode}")
    seconds, megabytes = launched.stdout.split()
    return float(seconds), int(megabytes)
