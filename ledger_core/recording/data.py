"""An experiment's questions and files, as the user's code holds them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ledger_core.errors import BadInput
from ledger_core.experiment.models.plan import MOST_QUESTIONS


@dataclass(frozen=True)
class Question:
    text: str
    expected: str
    files: tuple[int, ...] = ()
    """Positions in the dataset's files, from 0, in the order that the question quotes them."""


@dataclass(frozen=True)
class DataFile:
    name: str
    content: str
    rows: int


@dataclass(frozen=True)
class Dataset:
    questions: Sequence[Question]
    files: Sequence[DataFile] = ()
    seed: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "questions", tuple(self.questions))
        object.__setattr__(self, "files", tuple(self.files))
        if not 1 <= len(self.questions) <= MOST_QUESTIONS:
            raise BadInput(
                f"an experiment has 1 to {MOST_QUESTIONS:,} questions, not {len(self.questions):,}"
            )
        for number, question in enumerate(self.questions, 1):
            for part, text in (("text", question.text), ("expected answer", question.expected)):
                _require_text(text, f"question {number}: its {part}")
            if not all(0 <= position < len(self.files) for position in question.files):
                raise BadInput(f"question {number} names a file that is not in the data")


DataSource = Dataset | Iterable[Question | tuple[str, str]]


def as_dataset(source: DataSource) -> Dataset:
    if isinstance(source, Dataset):
        return source
    return Dataset([_as_question(number, item) for number, item in enumerate(source, 1)])


def _as_question(number: int, item: Question | tuple[str, str]) -> Question:
    match item:
        case Question():
            return item
        case (text, expected):
            return Question(text, expected)
    raise BadInput(f"question {number} must be a Question, or a pair (text, expected answer)")


def _require_text(text: object, place: str) -> None:
    if not isinstance(text, str):
        raise BadInput(f"{place} must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadInput(f"{place} has a lone surrogate at character {error.start}") from None
