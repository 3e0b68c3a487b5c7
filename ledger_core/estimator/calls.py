"""Which calls an arm makes, and what each can reuse. No token is counted here."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ledger_core.experiment.models.plan import Arm

Stream = Sequence[tuple[int, ...]]
"""For each question, the positions of the one or two files that it quotes, in order."""

Ending = Literal["nothing", "one name", "two names", "record and two names"]
"""What follows the files in a prompt."""


class Call(NamedTuple):
    purpose: Literal["load", "question", "record"]
    question: int | None
    slot: int
    files: tuple[int, ...]
    ending: Ending


class Reuse(NamedTuple):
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


def plan_calls(arm: Arm, file_count: int, stream: Stream) -> Iterator[Call]:
    if arm.kind == "specialists" and arm.cache == "everything":
        yield from (Call("load", None, file, (file,), "nothing") for file in range(file_count))
    for number, files in enumerate(stream, 1):
        if arm.kind == "generalist":
            yield Call("question", number, 0, files, "one name" if len(files) == 1 else "two names")
        elif len(files) == 1:
            yield Call("question", number, files[0], files, "one name")
        else:
            yield Call("record", number, files[1], files[1:], "one name")
            yield Call("question", number, files[0], files[:1], "record and two names")


def with_reuse(
    arm: Arm, rows: Sequence[int], stream: Stream, keeps_all: bool
) -> Iterator[tuple[Call, Reuse]]:
    """`rows` is each file's. `keeps_all` is false for a server whose slots keep only their last call."""
    calls = plan_calls(arm, len(rows), stream)
    if arm.cache == "nothing":
        return ((call, Reuse(False, 0, "none")) for call in calls)
    if arm.cache == "previous":
        return _marked(calls) if keeps_all else _remembered(calls, forgets=True)
    if arm.kind == "specialists" and not keeps_all:
        return _remembered(calls, forgets=True)
    return _with_repeats(_remembered(calls, forgets=False), rows)


def _with_repeats(calls: Iterator[tuple[Call, Reuse]], rows: Sequence[int]) -> Iterator[tuple[Call, Reuse]]:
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


def _remembered(calls: Iterator[Call], forgets: bool) -> Iterator[tuple[Call, Reuse]]:
    slots: dict[int, set[tuple[object, ...]]] = {}
    for call in calls:
        seen = slots.setdefault(call.slot, set())
        prefixes = [call.files[:count] for count in range(1, len(call.files) + 1)]
        whole = (*call.files, call.ending)
        only_loaded = seen == {call.files, (*call.files, "nothing")}
        files = sum(prefix in seen for prefix in prefixes)
        yield (
            call,
            Reuse(bool(seen), files, "none" if only_loaded else "same" if whole in seen else "another"),
        )
        if forgets:
            seen.clear()
        seen.update(prefixes, [whole])


def _marked(calls: Iterator[Call]) -> Iterator[tuple[Call, Reuse]]:
    """A new marker goes where a prompt parts from the previous one, and stays while its file does."""
    held: tuple[int, ...] = ()
    marked: list[bool] = []
    for call in calls:
        kept = 0
        while kept < min(len(held), len(call.files)) and held[kept] == call.files[kept]:
            kept += 1
        marked = [*marked[:kept], bool(held), False]
        yield call, Reuse(bool(held), kept, "another", sum(marked[:kept]), sum(marked))
        held = call.files
