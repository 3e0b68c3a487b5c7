"""What a prefix cache should reuse, worked out from token ids. docs/formats/events.md states the rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ledger_core.schema.plan import CachePolicy


@dataclass(frozen=True)
class Caching:
    block_size: int
    keeps: str
    """Which of a salt's earlier prompts stay in the cache: "previous" or "everything"."""


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def reusable(shared: int, prompt_tokens: int, block_size: int) -> int:
    """The last token is always evaluated, since the reply starts from it."""
    return max(0, min(shared, prompt_tokens - 1)) // block_size * block_size


class _Blocks:
    """Numbers whole blocks, so that two are equal only if their salts and all tokens up to them are."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.numbers: dict[tuple[str | int, ...], int] = {}

    def of(self, salt: str, prompt_ids: Sequence[int]) -> list[int]:
        blocks: list[int] = []
        for end in range(self._size, len(prompt_ids) + 1, self._size):
            key = (blocks[-1] if blocks else salt, *prompt_ids[end - self._size : end])
            blocks.append(self.numbers.setdefault(key, len(self.numbers)))
        return blocks


class Reuse:
    """One arm's cache as its policy allows it. Give it each of the arm's calls, in order."""

    def __init__(self, policy: CachePolicy, caching: Caching) -> None:
        self._keeps = caching.keeps if policy == "everything" else policy
        self._block_size = caching.block_size
        self._previous: dict[str, Sequence[int]] = {}
        self._blocks = _Blocks(caching.block_size)

    def expect(self, salt: str, prompt_ids: Sequence[int]) -> int:
        """The cached tokens that this call should report. Remembers the call."""
        shared = 0
        if self._keeps == "previous":
            shared = shared_length(self._previous.get(salt, ()), prompt_ids)
            self._previous[salt] = prompt_ids
        elif self._keeps == "everything":
            known = len(self._blocks.numbers)
            shared = self._block_size * sum(block < known for block in self._blocks.of(salt, prompt_ids))
        return reusable(shared, len(prompt_ids), self._block_size)


def room_needed(calls: Iterable[tuple[str, Sequence[int]]], caching: Caching, reply_tokens: int) -> int:
    """The cache, in tokens, in which none of an arm's calls (salt, prompt ids) loses what it could reuse.

    vLLM evicts the least recently used block, so a prefix survives only if there is room for it and for
    every block used since: other specialists' files, and the questions and replies that nobody reads again.
    """
    size = caching.block_size
    if caching.keeps == "previous":
        longest: dict[str, int] = {}
        for salt, prompt_ids in calls:
            longest[salt] = max(longest.get(salt, 0), len(prompt_ids) + reply_tokens)
        return sum(longest.values())
    numbering = _Blocks(size)
    last_call: dict[int, int] = {}
    last_used_by: list[int] = []
    most = 0
    for number, (salt, prompt_ids) in enumerate(calls):
        blocks = numbering.of(salt, prompt_ids)
        earlier = [last_call[block] for block in takewhile(last_call.__contains__, blocks)]
        own = -(-(len(prompt_ids) + reply_tokens) // size)
        most = max(most, own, sum(last_used_by[min(earlier, default=number) :]))
        for call in earlier:
            last_used_by[call] -= 1
        last_used_by.append(own)
        last_call.update(dict.fromkeys(blocks, number))
    return (most + 1) * size  # vLLM reserves one block
