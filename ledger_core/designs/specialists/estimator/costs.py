"""The tokens in each part of a prompt, and from them the tokens of one call."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

from ledger_core.designs.specialists.estimator.shapes import Ending, PromptShape, SeenParts
from ledger_core.designs.specialists.pasted import FileSize

# The runner's fixed wording in SmolLM2's tokens, which other vocabularies are close to. A run's counts give
# only sums of these parts, so they are starting points: calibration moves the sums to agree with the journal.
BLANK_LINE = 2
HEADING = BLANK_LINE + 3
QUESTION_STEM = HEADING + 5
CHAT_CLOSING = 6
MARKER = 2


class Length(NamedTuple):
    rows: int
    tokens: float
    error: float
    """The standard error: none when the tokens were counted."""


class CallTokens(NamedTuple):
    prompt: float
    cached: float
    generated: float


@dataclass(frozen=True)
class FileCosts:
    per_row: float
    per_byte: float
    row_scatter: float
    """How far one row's tokens stray from that line."""
    row_bytes: float
    """The mean row of the calibration."""

    def length(self, size: FileSize) -> Length:
        if size.tokens is not None:
            return Length(size.rows, size.tokens, 0)
        # Bytes beyond the calibration's kind of row are priced by a slope that it could hardly check.
        unchecked = abs(size.bytes - self.row_bytes * size.rows) * self.per_byte / 4
        error = math.hypot(self.row_scatter * math.sqrt(size.rows), unchecked)
        return Length(size.rows, self.per_row * size.rows + self.per_byte * size.bytes, error)


@dataclass(frozen=True)
class PromptCosts:
    block: int
    keeps_all: bool
    frame: float
    """A prompt less its files and ending: the contract, the chat template and the first heading."""
    contract: float
    """The start of the frame, which every prompt shares."""
    before_files: float
    """The part of the frame that comes before the rows."""
    marker: float
    endings: Mapping[Ending, float]
    replies: Mapping[tuple[str, str, Ending], float]
    """By the arm's kind, the call's purpose and its ending."""

    def shared(self, call: PromptShape, reuse: SeenParts, files: Sequence[Length]) -> float:
        """The length of the prefix that the slot has seen."""
        if not reuse.files:
            return self.contract if reuse.contract else 0
        stem = QUESTION_STEM if call.ending != "record and two names" else HEADING
        return (
            self.before_files
            + _joined(call.files[: reuse.files], files)
            + reuse.kept_markers * self.marker
            + {"none": 0, "another": BLANK_LINE, "same": stem}[reuse.ending]
        )

    def tokens(self, kind: str, call: PromptShape, reuse: SeenParts, files: Sequence[Length]) -> CallTokens:
        read = _joined(call.files, files)
        if kind == "lookup":  # No run need have this arm: it is a generalist that reads less.
            kind, read = "generalist", _mean_rows(call.files, files)
        prompt = self.frame + read + self.endings[call.ending]
        prompt += reuse.markers * self.marker
        error = math.hypot(*(files[file].error for file in call.files[: reuse.files]))
        cached = whole_blocks(self.shared(call, reuse, files), error, self.block)
        cached += reuse.repeats * (whole_blocks(prompt - 1, error, self.block) - cached)
        return CallTokens(prompt, min(cached, prompt - 1), self.replies[kind, call.purpose, call.ending])


def _joined(positions: tuple[int, ...], files: Sequence[Length]) -> float:
    return sum(files[position].tokens for position in positions) + HEADING * (len(positions) - 1)


def _mean_rows(positions: tuple[int, ...], files: Sequence[Length]) -> float:
    """One from each file. Every row but the last has a line break."""
    return sum((files[position].tokens + 1) / files[position].rows for position in positions) - 1


@lru_cache(maxsize=4096)
def whole_blocks(tokens: float, error: float, block: int) -> float:
    """What a server reuses of a shared prefix. With an error, the mean over its likely lengths."""
    if not error:
        return round(tokens) // block * block
    if error > block:
        return max(0, tokens - (block - 1) / 2)
    length = NormalDist(tokens + 0.5, error)
    sure = max(0, int((tokens - 5 * error) // block))
    return block * (sure + sum(1 - length.cdf((sure + more) * block) for more in range(1, 13)))
