"""Seeded choices that never change.

Python promises only that `random()` repeats for a seed: `shuffle` and `randrange` may change.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


class Draws:
    def __init__(self, seed: int, purpose: str) -> None:
        self._random = random.Random()
        self._random.seed(f"pairs/1 {seed} {purpose}", version=2)

    def below(self, limit: int) -> int:
        return int(self._random.random() * limit)

    def shuffled(self, items: Iterable[T]) -> list[T]:
        result = list(items)
        for last in range(len(result) - 1, 0, -1):
            other = self.below(last + 1)
            result[last], result[other] = result[other], result[last]
        return result

    def dealt(self, items: Sequence[T]) -> Iterator[T]:
        """Without end, and no item again until every one has had its turn."""
        while True:
            yield from self.shuffled(items)
