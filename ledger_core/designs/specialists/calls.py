"""Which calls each kind of arm makes. The runner, the estimator and the audit all take them from here."""

from collections.abc import Sequence

from ledger_core.schema.contract import PlannedCall, Stream
from ledger_core.schema.plan import Arm


def plan_calls(arm: Arm, file_count: int, stream: Stream) -> list[PlannedCall]:
    if arm.kind == "generalist":
        return [PlannedCall("question", number, 0, tuple(files)) for number, files in enumerate(stream, 1)]
    if arm.kind == "lookup":
        return [PlannedCall("question", number, 0, ()) for number in range(1, len(stream) + 1)]
    loaded = range(file_count) if arm.cache == "everything" else ()
    calls = [PlannedCall("load", None, file, (file,)) for file in loaded]
    for number, (first, *second) in enumerate(stream, 1):
        calls += [PlannedCall("record", number, file, (file,)) for file in second]
        calls.append(PlannedCall("question", number, first, (first,)))
    return calls


def held_tokens(arm: Arm, calls: Sequence[tuple[int, float, float]]) -> float:
    """Each slot's longest prompt, or all that a generalist read. A call is (slot, prompt, cached)."""
    if arm.cache == "nothing":
        return 0
    if arm.kind == "generalist" and arm.cache == "everything":
        return sum(prompt - cached for _, prompt, cached in calls)
    return sum({slot: prompt for slot, prompt, _ in sorted(calls)}.values())
