"""An experiment's questions and files, as the user's code holds them."""

import unicodedata
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from ledger_core.errors import BadInput, Refused
from ledger_core.rules.question import Question as Question
from ledger_core.rules.question import QuestionFile, blob_digest
from ledger_core.schema.composed import Composed
from ledger_core.schema.events import DataRecorded, RecordedQuestion
from ledger_core.schema.fields import Text
from ledger_core.schema.plan import MOST_QUESTIONS
from ledger_core.schema.privacy import with_named_tags

_NAMES = TypeAdapter(list[tuple[str | None, str | None]])


@dataclass(frozen=True)
class DataFile:
    """A file that questions are about, such as a specialist holds: its name, text and number of rows."""

    name: str
    content: str
    rows: int


@dataclass(frozen=True)
class Dataset:
    """An experiment's questions, with the files that they are about. Without files, a list will do."""

    questions: Sequence[Question]
    files: Sequence[DataFile] = ()
    seed: int | None = None
    """The seed that generated them, if one did."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "questions", tuple(self.questions))
        object.__setattr__(self, "files", tuple(self.files))
        if not 1 <= len(self.questions) <= MOST_QUESTIONS:
            raise BadInput(
                f"an experiment has 1 to {MOST_QUESTIONS:,} questions, not {len(self.questions):,}"
            )
        first_with_id: dict[str, int] = {}
        for number, question in enumerate(self.questions, 1):
            for text in (question.text, *(text for _, text in (*(question.earlier or ()), *question.cells))):
                _require_text(text, f"question {number}: its text")
            for text in question.targets:
                _require_text(text, f"question {number}: its expected answer")
            for label in (question.id, question.cluster):
                _require_text("" if label is None else label, f"question {number}: its id or cluster")
            for tag in question.tags:
                _require_text(tag, f"question {number}: each tag")
            if question.id is not None and (first := first_with_id.setdefault(question.id, number)) != number:
                raise BadInput(f'question {number} has the id "{question.id}", and so has question {first}')
            if not all(0 <= position < len(self.files) for position in question.files):
                raise BadInput(f"question {number} names a file that is not in the data")

    @property
    def stream(self) -> list[tuple[int, ...]]:
        """For each question, the files that it needs."""
        return [question.files for question in self.questions]

    @property
    def blobs(self) -> list[bytes]:
        """Each image and file that its questions bring, once."""
        brought = ((*each.images, *(file.content for file in each.folder)) for each in self.questions)
        return list(dict.fromkeys(blob for some in brought for blob in some))


DataSource = Dataset | Iterable[Question | tuple[str, str | int]]


def as_dataset(source: DataSource) -> Dataset:
    if isinstance(source, Dataset):
        return source
    return Dataset([_as_question(number, item) for number, item in enumerate(source, 1)])


def _as_question(number: int, item: Question | tuple[str, str | int]) -> Question:
    match item:
        case Question():
            return item
        case (text, expected):
            return Question(text, expected)  # type: ignore[arg-type]  # it takes a whole number too
    raise BadInput(f"question {number} must be a Question, or a pair (text, expected answer)")


def _require_text(text: object, place: str) -> None:
    if not isinstance(text, str):
        raise BadInput(f"{place} must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadInput(f"{place} has a lone surrogate at character {error.start}") from None


def plain(text: str) -> str:
    """Two questions that agree in this are the same question."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def fingerprints(question: Question) -> tuple[str, str]:
    """As a rehearsal records a question: today, and in version 1. On other files it is another question."""
    today = [plain(question.identity), question.expected if question.files else ""]
    first = [question.text, question.expected]
    return sha256(orjson.dumps(today)).hexdigest()[:16], sha256(orjson.dumps(first)).hexdigest()[:16]


def clusters_of(questions: Sequence[Question]) -> list[int]:
    """For each question the number of its cluster's first, or nothing if each stands alone.

    Questions of one text share a cluster, and so join the clusters that they are named in.
    """
    parent = list(range(len(questions)))
    first_with: dict[tuple[str, str], int] = {}

    def root(place: int) -> int:
        while parent[place] != place:
            parent[place] = parent[parent[place]]
            place = parent[place]
        return place

    for place, question in enumerate(questions):
        for key in (
            ("text", plain(question.identity)),
            *[("name", question.cluster or "")] * bool(question.cluster),
        ):
            first, later = sorted((root(first_with.setdefault(key, place)), root(place)))
            parent[later] = first
    clusters = [root(place) + 1 for place in range(len(questions))]
    return clusters if len(set(clusters)) < len(clusters) else []


def dataset_of(recorded: DataRecorded, read: Callable[[Text], str]) -> Dataset:
    """As it was given. `read` puts a recorded text together, or raises."""
    count = len(recorded.questions)
    labels = zip(
        with_named_tags(recorded, read).tags or [[]] * count,
        names_in(recorded, recorded.names and read(recorded.names)),
        strict=True,
    )
    blobs = blobs_in(map(read, recorded.blobs))
    questions = [
        question_of(each, read, blobs.__getitem__, id=its_id, tags=tags, cluster=cluster)
        for each, (tags, (its_id, cluster)) in zip(recorded.questions, labels, strict=True)
    ]
    seed = read(recorded.seed or [])
    files = [DataFile(read(file.name), read(file.content), file.rows) for file in recorded.files]
    return Dataset(questions, files, int(seed) if seed.isdecimal() and len(seed) < 100 else None)


def blobs_in(texts: Iterable[str]) -> dict[str, bytes]:
    """By their digests."""
    try:
        return {blob_digest(content): content for content in map(b64decode, texts)}
    except ValueError:
        raise Refused("a recorded image or file is not in base64") from None


def question_of(
    recorded: RecordedQuestion, read: Callable[[Text], str], blob: Callable[[str], bytes], **labels: Any
) -> Question:
    text, expected, *others = map(read, (recorded.text, *recorded.targets))
    rest = {"files": tuple(recorded.files), "also_right": others, **labels}
    if not recorded.is_composed:
        return Question(text, expected, **rest)
    try:
        parts = Composed.model_validate_json(text)
        rest["images"] = map(blob, parts.images)
        rest["folder"] = [QuestionFile(name, blob(digest), runs) for name, digest, runs in parts.folder]
        return Question(
            parts.text, expected, earlier=parts.earlier, cells=parts.cells, source=parts.source, **rest
        )
    except (ValidationError, KeyError):
        raise Refused("a recorded question is malformed, or names a file that the data lacks") from None


def composed_in(recorded: RecordedQuestion, text: str | None) -> Composed | None:
    """From its recorded text, where an author may have put anything."""
    with suppress(ValidationError):
        return Composed.model_validate_json(text) if recorded.is_composed and text else None
    return None


def identity_in(recorded: RecordedQuestion, text: str) -> str:
    return parts.identity if (parts := composed_in(recorded, text)) else text


def names_in(recorded: DataRecorded, text: object) -> list[tuple[str | None, str | None]]:
    """Each question's id and cluster, from the text of `names`, where an author may have put anything."""
    with suppress(ValueError):
        if isinstance(text, str) and len(names := _NAMES.validate_json(text)) == len(recorded.questions):
            return names
    return [(None, None)] * len(recorded.questions)
