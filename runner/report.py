"""The table of each arm's tokens and right answers."""

from collections import Counter
from collections.abc import Sequence

from ledger_core import ArmTotals, Question

_COLUMNS = ("Arm", "Processed tokens", "Loading", "Generated", "One-file right", "Two-file right")


class Scores:
    def __init__(self) -> None:
        self._asked: Counter[tuple[str, int]] = Counter()
        self._right: Counter[tuple[str, int]] = Counter()

    def add(self, arm: str, question: Question, right: bool) -> None:
        self._asked[arm, len(question.files)] += 1
        self._right[arm, len(question.files)] += right

    def table(self, totals: Sequence[ArmTotals]) -> str:
        rows = [_COLUMNS, *map(self._row, totals)]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
        )

    def _row(self, arm: ArmTotals) -> tuple[str, ...]:
        tokens = (arm.processed_tokens, arm.loading_tokens, arm.completion_tokens)
        scores = (f"{self._right[arm.name, files]} of {self._asked[arm.name, files]}" for files in (1, 2))
        return (arm.name, *(f"{count:,}" for count in tokens), *scores)
