"""The order in which questions are put. It follows from the freeze's hash, so nobody chooses it."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from ledger_core.rules.costs import Cell, ChargedCall
from ledger_core.schema.plan import Plan

_ROUNDS_FOR_EACH_SLIP = 10
"""An answer that a pause puts off is asked out of its turn."""


def shuffled(plan: Plan, seed: str, arms: Sequence[str], questions: int) -> Iterator[Cell]:
    """Question by question, so that an outage falls on all arms alike."""
    numbers = list(range(1, questions + 1))
    # A crossing is a claim about the stream as it stands, and one arm alone has nobody to be fair to.
    if len(arms) > 1 and not plan.rule.crossing:
        numbers.sort(key=lambda question: _lot(seed, question))
    for question in numbers:
        for sample in range(1, plan.samples + 1):
            yield from sorted(((arm, question, sample) for arm in arms), key=lambda cell: _lot(seed, *cell))


def kept_to_the_order(seed: str, ours: Iterable[ChargedCall], theirs: Iterable[ChargedCall]) -> bool:
    """Whether, of two arms, the one that the shuffle put first at a question did begin it first."""
    first, second = (_beginnings(calls) for calls in (ours, theirs))
    rounds = [(first[each], second[each]) for each in first.keys() & second.keys()]
    slips = sum((a.seq < b.seq) != (_lot(seed, *a.cell) < _lot(seed, *b.cell)) for a, b in rounds)
    return slips * _ROUNDS_FOR_EACH_SLIP <= len(rounds)


def _beginnings(calls: Iterable[ChargedCall]) -> dict[tuple[int, int], ChargedCall]:
    return {(call.question, call.sample): call for call in sorted(calls, reverse=True) if call.question}


def _lot(*words: object) -> bytes:
    return sha256(" ".join(map(str, words)).encode()).digest()
