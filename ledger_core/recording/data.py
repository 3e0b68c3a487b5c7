"""A dataset as the ledger holds it: its event, identity and design digest, and its disclosure."""

import hashlib
from collections.abc import Iterator
from itertools import count
from typing import Any

import orjson

from ledger_core import designs
from ledger_core.chain.texts import PrivateText, hmac_hex, sha256_hex
from ledger_core.errors import BadInput, Refused
from ledger_core.recording.log import Log, TextsLost
from ledger_core.rules.data import Dataset, clusters_of, dataset_of
from ledger_core.rules.graders import grade
from ledger_core.rules.lifecycle import digest
from ledger_core.schema import events as e
from ledger_core.schema.fields import Private, Text
from ledger_core.schema.plan import Plan

_CHARACTERS_IN_THE_LINE = 1_000_000


def require_usable(plan: Plan, data: Dataset) -> None:
    for number, question in enumerate(data.questions if plan.grader != "own/1" and not plan.judge else (), 1):
        if not grade(plan.grader, question.expected, question.expected):
            raise BadInput(
                f"question {number}: the grader {plan.grader} could never match its expected answer"
            )


def record_data(log: Log, data: Dataset, *, public: bool) -> None:
    hidden: list[PrivateText] = []
    log.append(_as_event(log, data, None if public else hidden, log.secret("texts")), hidden)


def restore_data(log: Log, data: Dataset) -> None:
    """Puts a lost store's texts back, if these are the very ones that the ledger's digests are of."""
    state, hidden = log.progress, list[PrivateText]()
    assert state.data_seq is not None
    event = log.writer.event(state.data_seq)
    secret = log.secret("texts", event.signer)
    if secret is None or event.type != e.DataRecorded.TYPE:
        raise TextsLost(
            f"{log.name}'s private questions were lost with the store, and so were the keys of their "
            "digests: nothing can show that these are the same. Restore the store from a backup, or make "
            f'a new plan with repeats = "{log.name}"'
        )
    if _as_event(log, data, hidden, secret).model_dump() != event.data:
        raise Refused(f"{log.name} was frozen with other data")
    if state.freeze_seq is not None:
        design_text(log, log.plan, data, hidden, log.writer.event(state.freeze_seq).signer)
    log.append(
        e.NoteAdded(
            note="The store lost the private questions. They were given again, and match their digests."
        ),
        hidden,
    )


def read_data(log: Log, seq: int | None) -> Dataset:
    return dataset_of(log.read(seq, e.DataRecorded), log.resolve)


def design_text(
    log: Log, plan: Plan, data: Dataset, hidden: list[PrivateText] | None, signer: str | None = None
) -> Text:
    return log.text(design_digest(plan, data), hidden, secret=log.secret("designs", signer))


def _as_event(
    log: Log, data: Dataset, hidden: list[PrivateText] | None, secret: bytes | None
) -> e.DataRecorded:
    """A private question has one digest throughout a ledger, so that a stranger can see it asked again.

    Every other text's digest is its place's own: equal answers must not show as equal.
    """
    longest_literal = max(32, _CHARACTERS_IN_THE_LINE // (2 * len(data.questions) + 2 * len(data.files)))
    places = count()

    def text(value: str, *, is_question: bool = False) -> Text:
        place = b"question" if is_question else f"{log.name} {next(places)}".encode()
        return log.text(
            value, hidden, [value] if len(value) > longest_literal else [], secret=secret and secret + place
        )

    questions, names = data.questions, [(question.id, question.cluster) for question in data.questions]
    return e.DataRecorded(
        files=[
            e.RecordedFile(
                name=text(file.name),
                content=text(file.content),
                rows=file.rows,
                bytes=len(file.content.encode()),
            )
            for file in data.files
        ],
        questions=[
            e.RecordedQuestion(
                text=text(each.text, is_question=not each.files),
                expected=text(each.expected),
                files=[*each.files],
            )
            for each in questions
        ],
        seed=None if data.seed is None else text(str(data.seed)),
        clusters=clusters_of(questions),
        tags=[[*question.tags] for question in questions]
        if any(question.tags for question in questions)
        else [],
        names=text(orjson.dumps(names).decode()) if set(names) != {(None, None)} else None,
    )


def data_identity(log: Log, seq: int) -> list[e.IdentityItem]:
    """Made from the texts as recorded, so that it tells nothing of private ones."""
    event, values = log.writer.event(seq), {}
    for number, file in enumerate(log.read(seq, e.DataRecorded).files, 1):
        hidden = "".join(part.hmac for part in file.content if isinstance(part, Private))
        values[f"file {number}"] = hidden or sha256_hex(log.resolve(file.content))
    questions = event.data["questions"]
    values["questions"] = digest([question["text"] for question in questions])
    values["expected answers"] = digest([question["expected"] for question in questions])
    return [e.IdentityItem(subject="data", name=name, value=v, basis="hashed") for name, v in values.items()]


def design_digest(plan: Plan, data: Dataset) -> str:
    """Equal for the same arms and data, however the runner's arms and the files are named or ordered."""
    design = [
        sorted([arm.kind, arm.cache, designs.of(plan)[arm.name].name_in_design(arm)] for arm in plan.arms),
        sorted(file.content for file in data.files),
        sorted([question.text, question.expected] for question in data.questions),
    ]
    return hashlib.sha256(orjson.dumps(design)).hexdigest()


def disclose(log: Log) -> int:
    """Publishes each private text with the key that proves it."""
    cited: dict[str, None] = {}
    for event in log.events():
        if event.type == e.TextDisclosed.TYPE:
            cited.pop(hmac_hex(bytes.fromhex(event.data["key"]), event.data["text"]), None)
        elif not event.data.get("raised"):  # An exception's text may hold a secret, and no grade needs it.
            cited.update(dict.fromkeys(_private_digests(event.data)))
    if missing := sum(log.writer.private_text(digest) is None for digest in cited):
        raise Refused(f"{missing} of {log.name}'s private texts are not in this store, so none was disclosed")
    for private in filter(None, map(log.writer.private_text, cited)):
        log.append(e.TextDisclosed(key=private.key.hex(), text=private.text))
    log.writer.publish()
    return len(cited)


def _private_digests(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "hmac" in value:
        yield value["hmac"]
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _private_digests(child)
