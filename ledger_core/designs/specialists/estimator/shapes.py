"""The shape of each planned call's prompt, and what it can reuse. No token is counted here."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ledger_core.designs.specialists.calls import plan_calls
from ledger_core.designs.specialists.reuse import shared_length
from ledger_core.schema.contract import Stream
from ledger_core.schema.events import Purpose
from ledger_core.schema.plan import Arm

Ending = Literal["nothing", "one name", "two names", "record and two names"]
"""What follows the files in a prompt."""


class PromptShape(NamedTuple):
    purpose: Purpose
    question: int | None
    slot: int
    files: tuple[int, ...]
    ending: Ending


class SeenParts(NamedTuple):
    """How much of a call's prompt its slot has seen."""

    contract: bool
    files: int
    ending: Literal["none", "another", "same"]
    """What has followed those files. An ending of the same kind opens with the same words."""
    kept_markers: int = 0
    markers: int = 0
    """Lines that hold a one-slot generalist to its previous call, on a server that keeps every prefix."""
    repeats: float = 0
    """The chance that the slot has seen this very prompt."""


def _shapes(arm: Arm, file_count: int, stream: Stream) -> Iterator[PromptShape]:
    for call in plan_calls(arm, file_count, stream):
        if arm.kind == "lookup" and call.question:  # It reads a row from each.
            call = call._replace(files=tuple(stream[call.question - 1]))
        ending: Ending = "one name" if call.question else "nothing"
        if call.purpose == "question" and call.question and len(stream[call.question - 1]) == 2:
            ending = "two names" if len(call.files) == 2 else "record and two names"
        yield PromptShape(*call, ending)


def with_reuse(
    arm: Arm, rows: Sequence[int], stream: Stream, keeps_all: bool
) -> Iterator[tuple[PromptShape, SeenParts]]:
    """`rows` is each file's. `keeps_all` is false for a server whose slots keep only their last call."""
    calls = _shapes(arm, len(rows), stream)
    if arm.cache == "nothing":
        return ((call, SeenParts(False, 0, "none")) for call in calls)
    if arm.kind == "lookup":
        after_contract = ((call, SeenParts(number > 0, 0, "none")) for number, call in enumerate(calls))
        return _with_repeats(after_contract, rows) if keeps_all else after_contract
    if arm.cache == "previous":
        return _marked(calls) if keeps_all else _remembered(calls, forgets=True)
    if arm.kind == "specialists" and not keeps_all:
        return _remembered(calls, forgets=True)
    return _with_repeats(_remembered(calls, forgets=False), rows)


def _with_repeats(
    calls: Iterator[tuple[PromptShape, SeenParts]], rows: Sequence[int]
) -> Iterator[tuple[PromptShape, SeenParts]]:
    """The runner asks for each of a file's names once before it asks for any again."""
    dealt, asked_alone = [0] * len(rows), [0] * len(rows)
    for call, reuse in calls:
        first = call.files[0]
        if call.ending == "one name":
            if rounds := dealt[first] // rows[first]:
                chance = 1 - (1 - asked_alone[first] / dealt[first]) ** rounds
                reuse = reuse._replace(repeats=round(chance, 1))
            asked_alone[first] += 1
        for file in call.files if call.question else ():
            dealt[file] += 1
        yield call, reuse


def _remembered(calls: Iterator[PromptShape], forgets: bool) -> Iterator[tuple[PromptShape, SeenParts]]:
    slots: dict[int, set[tuple[object, ...]]] = {}
    for call in calls:
        seen = slots.setdefault(call.slot, set())
        prefixes = [call.files[:count] for count in range(1, len(call.files) + 1)]
        whole = (*call.files, call.ending)
        only_loaded = seen == {call.files, (*call.files, "nothing")}
        files = sum(prefix in seen for prefix in prefixes)
        yield (
            call,
            SeenParts(bool(seen), files, "none" if only_loaded else "same" if whole in seen else "another"),
        )
        if forgets:
            seen.clear()
        seen.update(prefixes, [whole])


def _marked(calls: Iterator[PromptShape]) -> Iterator[tuple[PromptShape, SeenParts]]:
    """A new marker goes where a prompt parts from the previous one, and stays while its file does."""
    held: tuple[int, ...] = ()
    marked: list[bool] = []
    for call in calls:
        kept = shared_length(held, call.files)
        marked = [*marked[:kept], bool(held), False]
        yield call, SeenParts(bool(held), kept, "another", sum(marked[:kept]), sum(marked))
        held = call.files
