"""Which calls each kind of arm makes."""

from dataclasses import dataclass
from typing import Literal

from ledger_core import Arm, Dataset, Plan


@dataclass(frozen=True)
class PlannedCall:
    purpose: Literal["load", "question", "record"]
    question: int | None
    """Numbered from 1."""
    slot: int
    files: tuple[int, ...]
    """The positions of the files in its prompt, in order."""


def plan_calls(arm: Arm, data: Dataset) -> list[PlannedCall]:
    numbered = list(enumerate(data.questions, 1))
    if arm.kind == "generalist":
        return [PlannedCall("question", number, 0, tuple(asked.files)) for number, asked in numbered]

    loaded = range(len(data.files)) if arm.cache == "everything" else ()
    calls = [PlannedCall("load", None, file, (file,)) for file in loaded]
    for number, asked in numbered:
        first, *second = asked.files
        calls += [PlannedCall("record", number, file, (file,)) for file in second]
        calls.append(PlannedCall("question", number, first, (first,)))
    return calls


def running_order(plan: Plan) -> list[Arm]:
    """Stateless arms go last: they fill the server's cache with blocks that nothing will reuse."""
    return sorted(plan.arms, key=lambda arm: arm.cache == "nothing")
