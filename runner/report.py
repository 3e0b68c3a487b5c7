"""The table of each arm's tokens and right answers."""

from collections import Counter
from collections.abc import Sequence

from ledger_core import ArmTotals, Question
from ledger_core.terminal import table

_COLUMNS = ("Arm", "Processed tokens", "Loading", "Generated", "One-file right", "Two-file right")


class Scores:
    def __init__(self) -> None:
        self._asked: Counter[tuple[str, int]] = Counter()
        self._right: Counter[tuple[str, int]] = Counter()

    def add(self, arm: str, question: Question, right: bool) -> None:
        self._asked[arm, len(question.files)] += 1
        self._right[arm, len(question.files)] += right

    def table(self, totals: Sequence[ArmTotals]) -> str:
        return "\n".join(table([_COLUMNS, *map(self._row, totals)], str.rjust))

    def _row(self, arm: ArmTotals) -> tuple[str, ...]:
        tokens = (arm.processed_tokens, arm.loading_tokens, arm.completion_tokens)
        scores = (f"{self._right[arm.name, files]} of {self._asked[arm.name, files]}" for files in (1, 2))
        return (arm.name, *(f"{count:,}" for count in tokens), *scores)
