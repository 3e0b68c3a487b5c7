"""Interleaved rounds, medians, and the rows that they make."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    baseline: str
    baseline_seconds: float
    at_most: float | None = None
    note: str = ""

    def __str__(self) -> str:
        ratio = self.seconds / self.baseline_seconds
        verdict = ""
        if self.at_most is not None:
            verdict = f", at most {self.at_most:.3g}: {'reached' if ratio <= self.at_most else 'MISSED'}"
        return (
            f"{self.work}: {_shown(self.seconds)}\n"
            f"    {self.baseline}: {_shown(self.baseline_seconds)}\n"
            f"    ratio {ratio:.3f}{verdict}{self.note}"
        )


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
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"python {' '.join(map(str, arguments))} exited {process.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit // 10**6


def _shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
