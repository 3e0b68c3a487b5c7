"""Faults and disagreements, kept to one sentence for each kind however often it occurs."""


class Complaints:
    """The sentences are signed into a public ledger: they name events and counts, never a text."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[str, int]] = {}

    def add(self, kind: str, sentence: str) -> None:
        first, times = self._kinds.get(kind, (sentence, 0))
        self._kinds[kind] = (first, times + 1)

    def sentences(self) -> list[str]:
        return [
            first
            if times == 1
            else f"{first} There {'is' if times == 2 else 'are'} {times - 1:,} more like it."
            for first, times in self._kinds.values()
        ]
