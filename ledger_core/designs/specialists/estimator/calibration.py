"""Takes the cost of each part of a prompt from one run's public counts. docs/specialists.md says how."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from ledger_core.designs.specialists.estimator.costs import (
    CHAT_CLOSING,
    HEADING,
    MARKER,
    CallTokens,
    FileCosts,
    Length,
    PromptCosts,
)
from ledger_core.designs.specialists.estimator.shapes import Ending, PromptShape, SeenParts, with_reuse
from ledger_core.designs.specialists.pasted import FileSize
from ledger_core.designs.specialists.prompts import marker_letters
from ledger_core.errors import Refused
from ledger_core.schema.contract import Stream
from ledger_core.schema.plan import Arm, Plan

# Files of one size say little about the cost of a byte, so the fit starts from that of ordinary text.
USUAL_TOKENS_PER_BYTE = 0.25
DOUBT_IN_TOKENS_PER_BYTE = 0.1
USUAL_ROW_SCATTER = 0.7

CallCounts = Mapping[tuple[str, str, int], CallTokens]
"""Each call's counts, by arm, purpose and question; a load's by its slot."""


@dataclass(frozen=True)
class Calibration:
    """The costs that a real run of the specialists showed, from `find_calibration`."""

    source: str
    """That run, as `LEDGER/EXPERIMENT`."""
    model: str
    window: int
    reply_tokens: int
    files: tuple[FileSize, ...]
    """The run's files, with their measured tokens."""
    stream: tuple[tuple[int, ...], ...]
    file_costs: FileCosts
    prompt_costs: PromptCosts
    plan: Plan
    """The run's plan."""

    @property
    def usual_rows(self) -> int:
        """The mean number of rows in the run's files."""
        return round(fmean(file.rows for file in self.files))

    def usual_file(self, rows: int) -> FileSize:
        """A file of that many rows like the run's own."""
        return FileSize(rows, round(rows * self.file_costs.row_bytes))


class _Measured(NamedTuple):
    arm: Arm
    call: PromptShape
    reuse: SeenParts
    tokens: CallTokens


def unfit_reason(plan: Plan, stream: Stream) -> str | None:
    """Why a run of this design could not calibrate the estimator."""
    if _generalist(plan) is None or _specialists(plan) is None:
        return "it does not have both a generalist and persistent specialists"
    if {len(files) for files in stream} != {1, 2}:
        return "it does not have both one-file and two-file questions"
    return None


def calibrate(
    source: str,
    plan: Plan,
    sizes: Sequence[FileSize],
    stream: Stream,
    counts: CallCounts,
    *,
    block: int,
    keeps_all: bool,
) -> Calibration:
    """The run must have no `unfit_reason`."""
    one, many = _generalist(plan), _specialists(plan)
    assert one and many and plan.agents
    rows = [size.rows for size in sizes]
    general = _measured(source, one, rows, stream, counts, keeps_all)
    special = _measured(source, many, rows, stream, counts, keeps_all)
    loads = [measured.tokens.prompt for measured in special[: len(sizes)]]
    costs = _prompt_costs(general, special, loads, block, keeps_all, marker_letters(len(stream)))
    files = tuple(
        replace(size, tokens=max(1, round(load - costs.frame)))
        for size, load in zip(sizes, loads, strict=True)
    )
    return Calibration(
        source=source,
        model=plan.model.name,
        window=plan.agents.window,
        reply_tokens=plan.agents.reply_tokens,
        files=files,
        stream=tuple(map(tuple, stream)),
        file_costs=_file_costs(files),
        prompt_costs=_agreeing_with_reuse(costs, [*general, *special], files),
        plan=plan,
    )


def _generalist(plan: Plan) -> Arm | None:
    caching = [arm for arm in plan.arms if arm.kind == "generalist" and arm.cache != "nothing"]
    return min(caching, key=lambda arm: arm.cache != "previous", default=None)


def _specialists(plan: Plan) -> Arm | None:
    return next((arm for arm in plan.arms if arm.kind == "specialists" and arm.cache == "everything"), None)


def _measured(
    source: str, arm: Arm, rows: list[int], stream: Stream, counts: CallCounts, keeps_all: bool
) -> list[_Measured]:
    try:
        return [
            _Measured(arm, call, reuse, counts[arm.name, call.purpose, call.question or call.slot])
            for call, reuse in with_reuse(arm, rows, stream, keeps_all)
        ]
    except KeyError:
        raise Refused(
            f"{source} cannot calibrate the estimator: {arm.name} lacks a call of its design"
        ) from None


def _prompt_costs(
    general: list[_Measured],
    special: list[_Measured],
    loads: list[float],
    block: int,
    keeps_all: bool,
    letters: int,
) -> PromptCosts:
    """Every prompt is compared with the loads of its files, which cancels the files themselves."""

    def beyond_loads(measured: _Measured) -> float:
        return measured.tokens.prompt - sum(loads[file] for file in measured.call.files)

    def having(calls: list[_Measured], purpose: str, ending: Ending) -> list[_Measured]:
        return [each for each in calls if (each.call.purpose, each.call.ending) == (purpose, ending)]

    general_one, general_two = (
        having(general, "question", "one name"),
        having(general, "question", "two names"),
    )
    special_one, records = having(special, "question", "one name"), having(special, "record", "one name")
    after_record = fmean(map(beyond_loads, having(special, "question", "record and two names")))

    marker: float = MARKER + letters
    if markers := sum(each.reuse.markers for each in general_one):
        marker = (sum(map(beyond_loads, general_one)) - sum(map(beyond_loads, special_one))) / markers
    # A record is the reply to its request, less the token that ends a reply.
    two_names = after_record - HEADING - fmean(each.tokens.generated - 1 for each in records)
    # Two loads hold the frame twice, and the generalist's two-file prompt holds it once.
    frame = (
        HEADING + two_names - fmean(beyond_loads(each) - each.reuse.markers * marker for each in general_two)
    )

    replies = defaultdict(list)
    for each in (*general, *special):
        replies[each.arm.kind, each.call.purpose, each.call.ending].append(each.tokens.generated)
    return PromptCosts(
        block=block,
        keeps_all=keeps_all,
        frame=round(frame),
        contract=round(frame) - CHAT_CLOSING,
        before_files=round(frame) - CHAT_CLOSING,
        marker=marker,
        endings={
            "nothing": 0,
            "one name": fmean(map(beyond_loads, special_one + records)),
            "two names": two_names,
            "record and two names": after_record,
        },
        replies={key: fmean(counts) for key, counts in replies.items()},
    )


def _agreeing_with_reuse(
    costs: PromptCosts, calls: list[_Measured], files: Sequence[FileSize]
) -> PromptCosts:
    """Moves the two shared lengths no further than the cached counts demand."""
    lengths = [Length(file.rows, file.tokens or 0, 0) for file in files]

    def shift(measured: Iterable[_Measured]) -> int:
        pairs = Counter(
            (round(costs.shared(each.call, each.reuse, lengths)), int(each.tokens.cached))
            for each in measured
        )

        def misfit(by: int) -> tuple[int, int]:
            wrong = (
                times * abs((shared + by) // costs.block * costs.block - cached)
                for (shared, cached), times in pairs.items()
            )
            return sum(wrong), abs(by)

        edges = {cached - shared + edge for shared, cached in pairs for edge in (0, costs.block - 1)}
        return min(sorted({0, *edges}), key=misfit)

    return replace(
        costs,
        contract=costs.contract
        + shift(each for each in calls if each.reuse.contract and not each.reuse.files),
        before_files=costs.before_files
        + shift(each for each in calls if each.reuse.ending == "same" and not each.reuse.repeats),
    )


def _file_costs(files: Sequence[FileSize]) -> FileCosts:
    """A line through the mean row, whose slope the files move as far as their variety allows."""
    rows = sum(file.rows for file in files)
    row_bytes = sum(file.bytes for file in files) / rows
    row_tokens = sum(file.tokens or 0 for file in files) / rows
    # Each file's excess over as many mean rows, scaled so that large and small files scatter alike.
    excess = [
        (
            (file.bytes - row_bytes * file.rows) / math.sqrt(file.rows),
            ((file.tokens or 0) - row_tokens * file.rows) / math.sqrt(file.rows),
        )
        for file in files
    ]
    weight = (USUAL_ROW_SCATTER / DOUBT_IN_TOKENS_PER_BYTE) ** 2
    slope = (weight * USUAL_TOKENS_PER_BYTE + sum(x * y for x, y in excess)) / (
        weight + sum(x * x for x, _ in excess)
    )
    per_byte = min(max(slope, 0), row_tokens / row_bytes)
    squares = USUAL_ROW_SCATTER**2 + sum((y - per_byte * x) ** 2 for x, y in excess)
    return FileCosts(row_tokens - per_byte * row_bytes, per_byte, math.sqrt(squares / len(files)), row_bytes)
