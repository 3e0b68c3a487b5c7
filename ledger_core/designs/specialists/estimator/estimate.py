"""An estimate for a visitor's shape, with what they should know about it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ledger_core.designs.specialists.estimator.arms import (
    ESTIMATED_ARMS,
    ArmEstimate,
    Prices,
    drawn_streams,
    estimate_arm,
)
from ledger_core.designs.specialists.estimator.calibration import Calibration
from ledger_core.designs.specialists.estimator.costs import QUESTION_STEM, PromptCosts
from ledger_core.designs.specialists.estimator.fit import Fit
from ledger_core.designs.specialists.pasted import MOST_BYTES, MOST_FILES, FileSize
from ledger_core.designs.specialists.prompts import marker_letters
from ledger_core.errors import BadInput
from ledger_core.rules.costs import crossing
from ledger_core.schema.contract import Stream
from ledger_core.schema.plan import MOST_QUESTIONS
from ledger_core.schema.rule import Measure
from ledger_core.wording.figures import counted, three_figures

BASELINES = ("G", "G-whole", "G-rows")
UNLIKE_ROWS = 1.3
UNLIKE_FILES = 4


@dataclass(frozen=True)
class Estimate:
    """What specialists (S) and each generalist would cost, from `estimate`. It is no run."""

    calibration: Calibration
    files: tuple[FileSize, ...]
    """The files' sizes, with their tokens."""
    questions: int
    two_file_questions: int
    streams: int
    """How many streams of questions the figures are the mean of."""
    window: int
    arms: Mapping[str, ArmEstimate]
    """By name, each with its `processed_tokens`, `loading_tokens`, `held_tokens` and `price`."""
    break_even: Mapping[str, int | None]
    """For each generalist, the question from which S stays under it in processed tokens."""
    warnings: tuple[str, ...]
    window_needed: int
    """A window in which every call would fit, with room to spare for what is not known of the files."""

    @property
    def measure(self) -> Measure:
        """What paying off means: money, if there are prices."""
        return "processed_tokens" if self.arms["S"].price is None else "price"

    @property
    def curves(self) -> dict[str, Sequence[float]]:
        """Each arm's cumulative cost after each question, in that measure."""
        return {name: arm.cumulative_price or arm.cumulative for name, arm in self.arms.items()}

    @property
    def rival(self) -> str:
        """The cheapest generalist, which specialists must beat to be worth building."""
        return min(BASELINES, key=lambda name: self.curves[name][-1])

    def pays_off_from(self, baseline: str) -> int | None:
        """The question from which S stays cheaper than this generalist, or None if there is none."""
        return crossing(self.curves["S"], self.curves[baseline])

    @property
    def shape(self) -> str:
        rows = sum(file.rows for file in self.files)
        return (
            f"{counted(len(self.files), 'file')} with {counted(rows, 'row')} in all; "
            f"{counted(self.questions, 'question')}, {self.two_file_questions:,} of them on two files; "
            f"a window of {self.window:,} tokens."
        ) + (f" The figures are a mean over {self.streams:,} streams of such questions." * (self.streams > 1))

    def conclusion(self) -> str:
        """Whether specialists beat the cheapest generalist, in words."""
        in_money = self.measure == "price"
        rival = f"{self.rival} ({self.arms[self.rival].description})"
        if self.pays_off_from(self.rival):
            less = "cost less" if in_money else "process fewer tokens"
            costs = self.calibration.prompt_costs
            claim = f"Specialists {less} here than even the cheapest single agent, {rival}."
            if not (past_a_block := round(costs.contract) % costs.block):
                return claim
            return (
                f"{claim} But G-rows pays on each call for {counted(past_a_block, 'token')} of instructions "
                "past the last whole cache block, so trimming those may reverse this."
            )
        saving, less = ("money", "costs no more") if in_money else ("tokens", "processes no more")
        return f"Specialists save no {saving} here: a simpler agent, {rival}, {less}."

    @property
    def rows_basis(self) -> str:
        return (
            "G-rows is derived from that run's generalist: the same instructions, question and reply, with "
            "one mean row in place of each file. It assumes that code can find a question's rows by name, "
            "as it finds the files for every other arm."
        )

    def verdicts(self) -> list[str]:
        """Whether the specialists pay off against each generalist, a sentence for each."""
        return [self._verdict(name) for name in BASELINES]

    def _verdict(self, name: str) -> str:
        ours, theirs = self.arms["S"], self.arms[name]
        question = self.pays_off_from(name)
        pays = (
            f"pay off from question {question:,}"
            if question
            else f"never pay off within {counted(self.questions, 'question')}"
        )
        opening = f"Against {name} ({theirs.description}), specialists {pays}"
        tokens = f"processes {ours.processed_tokens / max(theirs.processed_tokens, 1):.2f} times its tokens"
        if ours.price is None or theirs.price is None:
            return f"{opening}, in processed tokens: S {tokens}."
        return (
            f"{opening}, at these prices: S costs {three_figures(ours.price)} "
            f"and {name} {three_figures(theirs.price)}. Leaving cached input aside, S {tokens}."
        )

    def lines(self) -> list[str]:
        """The estimate as plain text."""
        basis = (
            f"This is an estimate, not a run. Its costs come from the journal of {self.calibration.source} "
            f"({self.calibration.model}). It says nothing about the quality of the answers."
        )
        table = [f"{'Arm':<8}{'Processed':>13}{'Loading':>11}{'Held in cache':>15}"]
        for name, arm in self.arms.items():
            price = "" if arm.price is None else f"  price {three_figures(arm.price)}"
            table.append(
                f"{name:<8}{arm.processed_tokens:>13,}{arm.loading_tokens:>11,}{arm.held_tokens:>15,}{price}"
            )
        findings = [self.conclusion(), *self.verdicts(), *self.warnings]
        return [basis, self.rows_basis, self.shape, "", *table, "", *findings]

    def as_json(self) -> dict[str, Any]:
        """The estimate as `science-engine estimate --json` prints it."""
        return {
            "calibration": self.calibration.source,
            "model": self.calibration.model,
            "files": [asdict(file) for file in self.files],
            "questions": self.questions,
            "two_file_questions": self.two_file_questions,
            "window": self.window,
            "arms": {name: asdict(arm) for name, arm in self.arms.items()},
            "break_even": dict(self.break_even),
            "break_even_in_price": {name: self.pays_off_from(name) for name in BASELINES}
            if self.measure == "price"
            else None,
            "cheapest_generalist": self.rival,
            "window_needed": self.window_needed,
            "warnings": list(self.warnings),
        }


def estimate(
    calibration: Calibration,
    files: Sequence[FileSize],
    questions: int | Stream = 40,
    *,
    two_file_share: float = 0.25,
    window: int | None = None,
    prices: Prices | None = None,
) -> Estimate:
    """Estimates whether specialists would pay off on files of these sizes. It calls no model.

    Args:
        questions: A count, or for each question the positions of its one or two files.
        two_file_share: With a count, the share of questions that need two files.
        window: The model's context, in tokens. By default the calibration's.
        prices: With them, paying off means money, and not processed tokens.

    Example:
        from ledger_core import FileSize, estimate, find_calibration

        files = [FileSize(rows=60, bytes=1500)] * 4
        print(estimate(find_calibration(), files, questions=100).conclusion())
    """
    window = calibration.window if window is None else window
    _check(files, questions, two_file_share, window, prices)
    if [(file.rows, file.bytes) for file in files] == [(file.rows, file.bytes) for file in calibration.files]:
        files = calibration.files
    lengths = [calibration.file_costs.length(file) for file in files]
    if isinstance(questions, int):
        streams = drawn_streams(len(files), questions, two_file_share)
        if files is calibration.files and sorted(map(len, streams[0])) == sorted(
            map(len, calibration.stream)
        ):
            streams = [calibration.stream]
    else:
        streams = [[tuple(asked) for asked in questions]]
    count, two_file = len(streams[0]), sum(len(asked) == 2 for asked in streams[0])
    sizes = tuple(
        replace(file, tokens=round(length.tokens)) for file, length in zip(files, lengths, strict=True)
    )
    costs = _for_these_rows(calibration, sizes, count)
    arms = {arm.name: estimate_arm(arm, costs, lengths, streams, prices) for arm in ESTIMATED_ARMS}
    fit = Fit(costs, lengths, calibration.reply_tokens, two_file > 0)
    return Estimate(
        calibration=calibration,
        files=sizes,
        questions=count,
        two_file_questions=two_file,
        streams=len(streams),
        window=window,
        arms=arms,
        break_even={name: crossing(arms["S"].cumulative, arms[name].cumulative) for name in BASELINES},
        warnings=(*fit.warnings(window), *_unlike(calibration, sizes)),
        window_needed=fit.needed,
    )


def _check(
    files: Sequence[FileSize], questions: int | Stream, share: float, window: int, prices: Prices | None
) -> None:
    if not 1 <= len(files) <= MOST_FILES:
        raise BadInput(f"files: give from 1 to {MOST_FILES:,}")
    for number, file in enumerate(files, 1):
        if not 1 <= file.rows <= file.bytes <= 2 * MOST_BYTES or (
            file.tokens is not None and file.tokens < 1
        ):
            raise BadInput(f"file {number}: {file.rows} rows in {file.bytes} bytes is not a file's size")
    if not 1 <= (questions if isinstance(questions, int) else len(questions)) <= MOST_QUESTIONS:
        raise BadInput(f"questions: give from 1 to {MOST_QUESTIONS:,}")
    for number, asked in enumerate(() if isinstance(questions, int) else questions, 1):
        if len(asked) not in (1, 2) or len({file for file in asked if 0 <= file < len(files)}) != len(asked):
            raise BadInput(f"question {number}: must name one file or two different ones, by position from 0")
    if not 0 <= share <= 1:
        raise BadInput("two-file share: must be between 0 and 1 (write 25% as 0.25)")
    if window < 1:
        raise BadInput("window: must be at least 1 token")
    if prices is not None and not all(0 <= price < 1e12 for price in asdict(prices).values()):
        raise BadInput("prices: must be numbers, and not negative")


def row_scale(calibration: Calibration, files: Sequence[FileSize]) -> float:
    """How many times longer these rows are than the calibration's, in tokens."""
    ours, theirs = (
        sum(file.tokens or 0 for file in each) / sum(file.rows for file in each)
        for each in (files, calibration.files)
    )
    return ours / theirs


def _for_these_rows(calibration: Calibration, files: Sequence[FileSize], questions: int) -> PromptCosts:
    """Questions quote names and replies copy rows, so both grow with the rows. Fixed wording does not."""
    costs = calibration.prompt_costs
    scale = row_scale(calibration, files)
    return replace(
        costs,
        marker=costs.marker + marker_letters(questions) - marker_letters(len(calibration.stream)),
        endings={
            ending: tokens + max(0, tokens - QUESTION_STEM) * (scale - 1)
            for ending, tokens in costs.endings.items()
        },
        replies={key: 1 + (tokens - 1) * scale for key, tokens in costs.replies.items()},
    )


def _unlike(calibration: Calibration, files: Sequence[FileSize]) -> Iterator[str]:
    start = "This data is unlike what the estimator was calibrated on, so its figures are rough:"
    ours = sum(file.bytes for file in files) / sum(file.rows for file in files)
    theirs = calibration.file_costs.row_bytes
    if not 1 / UNLIKE_ROWS <= ours / theirs <= UNLIKE_ROWS:
        yield f"{start} its rows average {ours:,.0f} bytes, against {theirs:,.0f}."
        return
    known = [file.rows for file in calibration.files]
    for file in files:
        if not min(known) / UNLIKE_FILES <= file.rows <= max(known) * UNLIKE_FILES:
            yield f"{start} one file has {counted(file.rows, 'row')}, against {calibration.usual_rows:,}."
            return
