"""How often the default rule says SUPPORTED when the truth is on a threshold, so that each pass is wrong."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import intervals
from benchmarks.errors import binary, costs, twins


def rows(scratch: Path) -> Iterator[str]:
    yield from binary.rows()
    yield from costs.rows()
    yield from twins.rows()
    yield from intervals.error_rows(scratch)
