"""An estimate for a visitor's shape, with what they should know about it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ledger_core.audit.costs import crossing
from ledger_core.errors import BadInput
from ledger_core.estimator.arms import ARMS, ArmEstimate, Prices, drawn_streams, estimate_arm
from ledger_core.estimator.calibration import Calibration
from ledger_core.estimator.calls import Stream
from ledger_core.estimator.costs import HEADING, QUESTION_STEM, Length, PromptCosts, marker_letters
from ledger_core.estimator.pasted import MOST_BYTES, MOST_FILES, FileSize
from ledger_core.experiment.models.plan import MOST_QUESTIONS

BASELINES = ("G", "G-whole")
UNLIKE_ROWS = 1.3
UNLIKE_FILES = 4


@dataclass(frozen=True)
class Estimate:
    calibration: Calibration
    files: tuple[FileSize, ...]
    """With their tokens."""
    questions: int
    two_file_questions: int
    streams: int
    """How many streams of questions the figures are the mean of."""
    window: int
    arms: Mapping[str, ArmEstimate]
    break_even: Mapping[str, int | None]
    """For each generalist, the question from which S stays under it."""
    warnings: tuple[str, ...]

    @property
    def shape(self) -> str:
        rows = sum(file.rows for file in self.files)
        return (
            f"{_counted(len(self.files), 'file')} with {_counted(rows, 'row')} in all; "
            f"{_counted(self.questions, 'question')}, {self.two_file_questions:,} of them on two files; "
            f"a window of {self.window:,} tokens."
        ) + (f" The figures are a mean over {self.streams:,} streams of such questions." * (self.streams > 1))

    def command(self, file: str) -> str:
        """The command that queues a real run."""
        return f"python -m runner submit {file} --questions {self.questions} --window {self.window}"

    def verdicts(self) -> list[str]:
        """Whether the specialists pay off against each generalist."""
        return [self._verdict(name) for name in BASELINES]

    def _verdict(self, name: str) -> str:
        ours, theirs = self.arms["S"].processed_tokens, self.arms[name].processed_tokens
        against = f"Against {name} ({self.arms[name].description})"
        share = f"S processes {ours / max(theirs, 1):.2f} times its tokens"
        if (question := self.break_even[name]) is None:
            asked = _counted(self.questions, "question")
            return f"{against}, specialists never pay off within {asked}: {share}."
        return f"{against}, specialists pay off from question {question:,}: {share}."

    def lines(self) -> list[str]:
        """The estimate as plain text."""
        basis = (
            f"This is an estimate, not a run. Its costs come from the journal of {self.calibration.source} "
            f"({self.calibration.model}). It says nothing about the quality of the answers."
        )
        table = [f"{'Arm':<8}{'Processed':>13}{'Loading':>11}{'Held in cache':>15}"]
        for name, arm in self.arms.items():
            price = "" if arm.price is None else f"  price {arm.price:,.4f}"
            table.append(
                f"{name:<8}{arm.processed_tokens:>13,}{arm.loading_tokens:>11,}{arm.held_tokens:>15,}{price}"
            )
        return [basis, self.shape, "", *table, "", *self.verdicts(), *self.warnings]

    def as_json(self) -> dict[str, Any]:
        return {
            "calibration": self.calibration.source,
            "model": self.calibration.model,
            "files": [asdict(file) for file in self.files],
            "questions": self.questions,
            "two_file_questions": self.two_file_questions,
            "window": self.window,
            "arms": {name: asdict(arm) for name, arm in self.arms.items()},
            "break_even": dict(self.break_even),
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
    """`questions` is a count, or for each question the positions of its one or two files."""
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
    arms = {arm.name: estimate_arm(arm, costs, lengths, streams, prices) for arm in ARMS}
    room = window - calibration.reply_tokens
    return Estimate(
        calibration=calibration,
        files=sizes,
        questions=count,
        two_file_questions=two_file,
        streams=len(streams),
        window=window,
        arms=arms,
        break_even={name: crossing(arms["S"].cumulative, arms[name].cumulative) for name in BASELINES},
        warnings=(
            *_window_warnings(costs, lengths, room, window, two_file > 0),
            *_unlike(calibration, sizes),
        ),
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


def _row_tokens(files: Sequence[FileSize]) -> float:
    return sum(file.tokens or 0 for file in files) / sum(file.rows for file in files)


def _for_these_rows(calibration: Calibration, files: Sequence[FileSize], questions: int) -> PromptCosts:
    """Questions quote names and replies copy rows, so both grow with the rows. Fixed wording does not."""
    costs = calibration.prompt_costs
    scale = _row_tokens(files) / _row_tokens(calibration.files)
    return replace(
        costs,
        marker=costs.marker + marker_letters(questions) - marker_letters(len(calibration.stream)),
        endings={
            ending: tokens + max(0, tokens - QUESTION_STEM) * (scale - 1)
            for ending, tokens in costs.endings.items()
        },
        replies={key: 1 + (tokens - 1) * scale for key, tokens in costs.replies.items()},
    )


def _window_warnings(
    costs: PromptCosts, files: Sequence[Length], room: int, window: int, pairs: bool
) -> Iterator[str]:
    beside = costs.frame + costs.endings["record and two names" if pairs else "one name"]
    large = [number for number, file in enumerate(files, 1) if beside + file.tokens > room]
    tokens = sorted(file.tokens for file in files)
    limit = f"the window of {window:,} tokens"
    if large:
        which = ", ".join(map(str, large[:8])) + (f" and {len(large) - 8:,} more" if len(large) > 8 else "")
        subject = f"File {which} does" if len(large) == 1 else f"Files {which} do"
        needed = round(beside + tokens[-1]) + window - room
        yield f"{subject} not fit {limit}, so a real run would be refused. It would need about {needed:,}."
    elif (
        pairs and costs.frame + sum(tokens[-2:]) + HEADING + costs.endings["two names"] + costs.marker > room
    ):
        yield f"The two largest files together do not fit {limit}, so a generalist could not read both."
    elif beside + sum(tokens) + HEADING * len(tokens) <= room:
        yield f"Everything fits {limit} at once. One agent could load and keep it all, as no arm here does."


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
            yield f"{start} one file has {_counted(file.rows, 'row')}, against {calibration.usual_rows:,}."
            return


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
