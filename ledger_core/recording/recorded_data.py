"""A dataset as the ledger holds it: its event, its identity, and its design digest."""

import hashlib

import orjson

from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.errors import BadInput
from ledger_core.experiment.graders import grade
from ledger_core.experiment.lifecycle import digest
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.fields import Private, Text
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.data import DataFile, Dataset, Question
from ledger_core.recording.log import Log

_CHARACTERS_IN_THE_LINE = 1_000_000


def require_gradable(plan: Plan, data: Dataset) -> None:
    if plan.grader == "own/1":
        return
    for number, question in enumerate(data.questions, 1):
        if not grade(plan.grader, question.expected, question.expected):
            raise BadInput(
                f"question {number}: the grader {plan.grader} could never match its expected answer"
            )


def record_data(log: Log, data: Dataset, *, public: bool) -> None:
    hidden: list[PrivateText] = []
    longest_literal = _CHARACTERS_IN_THE_LINE // (2 * len(data.questions) + 2 * len(data.files))

    def text(value: str) -> Text:
        quotes = [value] if len(value) > max(longest_literal, 32) else []
        return log.text(value, None if public else hidden, quotes)

    files = [
        e.RecordedFile(
            name=text(file.name), content=text(file.content), rows=file.rows, bytes=len(file.content.encode())
        )
        for file in data.files
    ]
    questions = [
        e.RecordedQuestion(
            text=text(question.text), expected=text(question.expected), files=[*question.files]
        )
        for question in data.questions
    ]
    seed = None if data.seed is None else text(str(data.seed))
    log.append(e.DataRecorded(files=files, questions=questions, seed=seed), hidden)


def read_data(log: Log, recorded: e.DataRecorded) -> Dataset:
    return Dataset(
        [Question(log.resolve(q.text), log.resolve(q.expected), tuple(q.files)) for q in recorded.questions],
        [DataFile(log.resolve(file.name), log.resolve(file.content), file.rows) for file in recorded.files],
        None if recorded.seed is None else int(log.resolve(recorded.seed)),
    )


def data_identity(log: Log, recorded: e.DataRecorded) -> list[e.IdentityItem]:
    """Made from the texts as recorded, so that it tells nothing of private ones."""
    values = {}
    for number, file in enumerate(recorded.files, 1):
        hidden = "".join(part.hmac for part in file.content if isinstance(part, Private))
        values[f"file {number}"] = hidden or sha256_hex(log.resolve(file.content))
    questions = recorded.model_dump()["questions"]
    values["questions"] = digest([question["text"] for question in questions])
    values["expected answers"] = digest([question["expected"] for question in questions])
    return [e.IdentityItem(subject="data", name=name, value=v, basis="hashed") for name, v in values.items()]


def design_digest(plan: Plan, data: Dataset) -> str:
    """Equal for the same arms and data, however the runner's arms and the files are named or ordered."""
    design = [
        sorted([arm.kind, arm.cache, arm.name if arm.kind == "own" else ""] for arm in plan.arms),
        sorted(file.content for file in data.files),
        sorted([question.text, question.expected] for question in data.questions),
    ]
    return hashlib.sha256(orjson.dumps(design)).hexdigest()
