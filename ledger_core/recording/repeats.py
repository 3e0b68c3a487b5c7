"""Finds what a request repeats of earlier ones, so that an agent's history is stored once."""

from collections import deque
from collections.abc import Sequence

from ledger_core.rules.costs import Cell
from ledger_core.schema.events import Copied

SHORTEST_REQUEST = 2000
_PROBE = 64
_SHORTEST_COPY = 256
_MOST_PROBES = 400
"""Each may scan every source, so this bounds the work on any request."""
_SOURCES = 3
_MOST_DOCUMENTS, _MOST_HELD = 64, 64_000_000
Source = tuple[int, str]
"""An earlier call's seq, and its request."""


class RecentRequests:
    """The long requests that the next may repeat."""

    def __init__(self) -> None:
        self._latest: dict[object, deque[Source]] = {}
        """Of each open question, of each arm, and under None of all."""
        self._documents: dict[str, Source] = {}
        """Older ones that brought a long new text, such as a file, each by a piece from its middle."""

    def shortened(self, request: str, cell: Cell) -> list[str | Copied]:
        sources = dict(source for key in (cell, cell[0], None) for source in self._latest.get(key, ()))
        parts = without_repeats(request, list(sources.items()))
        new = [part for part in parts if isinstance(part, str) and len(part) >= SHORTEST_REQUEST]
        older = dict(
            source for piece, source in self._documents.items() if any(piece in part for part in new)
        )
        return without_repeats(request, list((sources | older).items())) if older else parts

    def add(self, source: Source, cell: Cell, new: Sequence[str]) -> None:
        """`new` is what it did not copy."""
        longest = max(new, key=len, default="")
        for key in (cell, cell[0], None):
            self._latest.setdefault(key, deque(maxlen=_SOURCES if key else 1)).append(source)
        if len(longest) < SHORTEST_REQUEST:
            return
        self._documents[longest[len(longest) // 2 :][:_SHORTEST_COPY]] = source
        while (
            len(self._documents) > _MOST_DOCUMENTS
            or sum(len(text) for _, text in self._documents.values()) > _MOST_HELD
        ):
            del self._documents[next(iter(self._documents))]

    def forget(self, cell: Cell) -> None:
        self._latest.pop(cell, None)


def without_repeats(text: str, sources: Sequence[Source]) -> list[str | Copied]:
    parts: list[str | Copied] = []
    done = position = 0
    reached: dict[int, int] = {}
    for _ in range(_MOST_PROBES):
        if position + _PROBE > len(text):
            break
        found = (
            match
            for source in sources
            for match in _matches(text, done, position, source, reached.get(source[0], 0))
        )
        length, begins, seq, start = max(found, default=(0, 0, 0, 0))
        if length < _SHORTEST_COPY:
            # Longer steps through new text. A match is followed backwards too, so little is missed.
            position += _PROBE + (position - done) // 4
            continue
        parts += [text[done:begins], Copied(call=seq, start=start, length=length)]
        done = position = begins + length
        reached[seq] = start + length
    return [part for part in (*parts, text[done:]) if part]


def _matches(
    text: str, done: int, position: int, source: Source, reached: int
) -> list[tuple[int, int, int, int]]:
    """Where the last copy from this source ended is the likeliest place to go on, but not the only one."""
    (seq, earlier), probe, matches = source, text[position : position + _PROBE], []
    for at in {earlier.find(probe, reached), earlier.find(probe, 0, reached + _PROBE)} - {-1}:
        back = _in_common(text[done:position][::-1], 0, earlier[max(0, at - position + done) : at][::-1], 0)
        matches.append((back + _in_common(text, position, earlier, at), position - back, seq, at - back))
    return matches


def _in_common(one: str, start: int, other: str, at: int) -> int:
    length, step, is_growing = 0, _PROBE, True
    while step:
        ahead = one[start + length : start + length + step]
        if len(ahead) == step and other.startswith(ahead, at + length):
            length += step
        else:
            is_growing = False
        step = step * 2 if is_growing else step // 2
    return length
