"""A dataset as the ledger holds it: its event, identity and design digest, and its disclosure."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping
from itertools import count

import orjson

from ledger_core import designs
from ledger_core.audit.private import openable
from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.errors import Refused
from ledger_core.recording.log import LONGEST_PART, Log, TextsLost
from ledger_core.rules.data import Dataset, clusters_of, dataset_of
from ledger_core.rules.lifecycle import digest
from ledger_core.rules.versions import TODAY
from ledger_core.schema import events as e
from ledger_core.schema.codec import version_of
from ledger_core.schema.contract import arms_in_design, code_items
from ledger_core.schema.fields import Private, Text
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import numbered_tags
from ledger_core.store.private import TO_MERGE

_CHARACTERS_IN_THE_LINE = 1_000_000
_A_QUESTION = b"question"


def record_data(log: Log, data: Dataset, *, public: bool) -> None:
    hidden: list[PrivateText] = []
    log.append(_as_event(log, data, None if public else hidden, hides_tags=not public), hidden)


def is_recorded(log: Log, data: Dataset) -> bool:
    """It writes nothing."""
    try:
        return read_data(log, log.progress.data_seq) == data
    except TextsLost:
        return _texts_of_the_data(log, data) is not None


def _texts_of_the_data(log: Log, data: Dataset) -> list[PrivateText] | None:
    """None unless these are the very ones that the ledger's digests are of."""
    event, hidden = log.writer.event(log.progress.data_seq or 0), list[PrivateText]()
    recorded = log.read(event.seq, e.DataRecorded)
    if log.secret("texts", event.signer) is None or version_of(event) == 1:
        raise _keys_lost(log, "questions")
    again = _as_event(log, data, hidden, event.signer, hides_tags=recorded.tag_names is not None)
    return hidden if again == recorded else None


def restore_data(log: Log, data: Dataset) -> None:
    """Puts a lost store's texts back."""
    state = log.progress
    if (hidden := _texts_of_the_data(log, data)) is None:
        raise Refused(
            f"{log.name} was frozen with other data: its questions_file, or a data file, changed. "
            "Restore it and run again: the one run is not used up."
        )
    if state.freeze_seq is not None:
        freeze = log.writer.event(state.freeze_seq)
        frozen = code_items(log.read(freeze.seq, e.Frozen).identity)
        design_text(log, design_digest(log.plan, data, frozen, version_of(freeze)), hidden, freeze.signer)
    note_restored(log, "questions", hidden)


def texts_of_the_plan(log: Log, plan: Plan) -> list[PrivateText] | None:
    """What a store lacks of a private plan. None if this is not the plan that was signed."""
    signer, hidden = log.writer.event(log.progress.plan_seq or 0).signer, list[PrivateText]()
    if log.secret("plans", signer) is None:
        raise _keys_lost(log, "plan")
    return hidden if log.to_sign(plan, hidden, signer).model_dump() == log.signed_plan.model_dump() else None


def note_restored(log: Log, what: str, hidden: list[PrivateText]) -> None:
    log.append(
        e.NoteAdded(note=f"A store that lacked the private {what} got a copy with the same digests."), hidden
    )


def _keys_lost(log: Log, what: str) -> TextsLost:
    return TextsLost(
        f"This store lacks {log.name}'s private {what}, and the keys of its digests: nothing can show that "
        "a copy is the same. Set SCIENCE_ENGINE_KEY to what `science-engine key export` prints where it was "
        "written, add that machine's texts or a backup with `science-engine store --merge FILE`, "
        f'or make a new plan with repeats = "{log.name}"'
    )


def read_data(log: Log, seq: int | None) -> Dataset:
    return dataset_of(log.read(seq, e.DataRecorded), log.resolve)


def design_text(log: Log, design: str, hidden: list[PrivateText] | None, signer: str | None = None) -> Text:
    return log.text(design, hidden, secret=log.secret("designs", signer))


def hidden_design(design: str, secret: bytes | None) -> Text:
    """As a writer with this secret for designs records it."""
    return [Private(hmac=PrivateText.hide(design, secret).digest)]


def _as_event(
    log: Log, data: Dataset, hidden: list[PrivateText] | None, signer: str | None = None, *, hides_tags: bool
) -> e.DataRecorded:
    """A private question has one digest throughout a ledger, so that a stranger can see it asked again.

    Every other text's digest is its place's own: equal answers must not show as equal.
    """
    longest_literal = max(32, _CHARACTERS_IN_THE_LINE // (2 * len(data.questions) + 2 * len(data.files)))
    places, secret = count(), log.secret("texts", signer)

    def text(value: str, *, is_question: bool = False) -> Text:
        place = _A_QUESTION if is_question else f"{log.name} {next(places)}".encode()
        return log.text(
            value, hidden, [value] if len(value) > longest_literal else [], secret=secret and secret + place
        )

    questions, names = data.questions, [(question.id, question.cluster) for question in data.questions]
    tags = [[*each.tags] for each in questions] if any(each.tags for each in questions) else []
    tags, tag_names = numbered_tags(tags) if tags and hides_tags else (tags, None)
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
                text=text(each.recorded_text, is_question=not each.files),
                expected=text(each.expected),
                files=[*each.files],
                is_composed=each.composed is not None,
                also_right=[text(target) for target in each.also_right],
            )
            for each in questions
        ],
        blobs=[log.blob(b64encode(blob).decode(), hidden, signer) for blob in data.blobs],
        seed=None if data.seed is None else text(str(data.seed)),
        clusters=clusters_of(questions),
        tags=tags,
        names=text(orjson.dumps(names).decode()) if set(names) != {(None, None)} else None,
        tag_names=None if tag_names is None else text(tag_names),
    )


def question_digest(text: str, secret: bytes) -> str:
    """That of its first part, as a writer with this secret for texts records it."""
    return PrivateText.hide(text[:LONGEST_PART], secret + _A_QUESTION).digest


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


def design_digest(plan: Plan, data: Dataset, frozen: Mapping[str, str], version: int = TODAY) -> str:
    """Equal for the same arms and data, however the runner's arms and the files are named or ordered."""
    design = [
        arms_in_design(plan, designs.of(plan), frozen, version),
        sorted(file.content for file in data.files),
        sorted([question.recorded_text, question.expected] for question in data.questions),
    ]
    return hashlib.sha256(orjson.dumps(design)).hexdigest()


def disclose(log: Log) -> int:
    """Publishes each private text with the key that proves it."""
    cited = openable(log.events())
    if missing := sum(log.writer.private_text(digest) is None for digest in cited):
        raise Refused(
            f"{missing} of {log.name}'s private texts are not in this store, so none was disclosed. "
            + TO_MERGE
        )
    for private in filter(None, map(log.writer.private_text, cited)):
        log.append(e.TextDisclosed(key=private.key.hex(), text=private.text))
    log.writer.publish()
    return len(cited)
