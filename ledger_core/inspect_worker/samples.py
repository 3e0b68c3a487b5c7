"""A dataset's samples: what each is as a question, and all that it holds."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, Content
from inspect_ai.util import materialize_media

from ledger_core.errors import BadInput
from ledger_core.inspect_worker.fence import note_if_lacking
from ledger_core.inspect_worker.messages import Described

Samples = dict[str, Sample]
"""By id, as text."""
_MEDIA = ("image", "audio", "video", "document")
"""Each is a content's type, and the name of the field that holds its file, URL or data."""
_MIME_TYPES = {"mp3": "audio/mpeg", "wav": "audio/wav", "mp4": "video/mp4", "mpeg": "video/mpeg"}


def samples_of(task: Task) -> Samples:
    if task.sample_source is not None:
        raise BadInput("it makes its samples as it runs, so they cannot be frozen beforehand")
    samples = [
        sample if sample.id is not None else sample.model_copy(update={"id": number})  # As Inspect does.
        for number, sample in enumerate(task.dataset, 1)
    ]
    if task.dataset.shuffled:  # Perhaps by a generator that cannot be seeded. A run has its own order.
        samples.sort(key=lambda sample: (isinstance(sample.id, str), sample.id))
    by_id: Samples = {}
    for sample in samples:
        if by_id.setdefault(str(sample.id), sample) is not sample:
            raise BadInput(f"two of its samples have the id {sample.id}")
    return by_id


def targets_of(sample: Sample) -> list[str]:
    return ([sample.target] if isinstance(sample.target, str) else sample.target) or [""]


def described(samples: Samples, keys: Mapping[str, str]) -> Iterator[Described]:
    known = metadata_keys(samples)
    for role, key in keys.items():
        if key not in known:
            raise BadInput(
                f"data.columns.{role}: no sample has {key} in its metadata "
                f"(they have {', '.join(known) or 'none'})"
            )
    for name, sample in samples.items():
        cells = {role: (sample.metadata or {}).get(key) for role, key in keys.items()}
        tags = given if isinstance(given := cells.get("tags"), list | tuple) else [given]
        yield Described(
            id=name,
            text=text_of(sample, cells.get("question")),
            targets=targets_of(sample),
            tags=[str(tag) for tag in tags if tag not in (None, "")],
            cluster=None if cells.get("cluster") in (None, "") else str(cells["cluster"]),
        )


def metadata_keys(samples: Samples) -> list[str]:
    return list(dict.fromkeys(key for sample in samples.values() for key in sample.metadata or ()))


def text_of(sample: Sample, from_metadata: object = None) -> str:
    """All that tells it from another question. What is not text stands as the start of its digest."""
    lines = [sample.input] if isinstance(sample.input, str) else [*map(_said, sample.input)]
    lines += [] if from_metadata is None else [str(from_metadata)]
    lines += (f"- {choice}" for choice in sample.choices or ())
    lines += (f"[{name} {_held_by(source)[:12]}]" for name, source in (sample.files or {}).items())
    lines += [f"[setup {_held_by(sample.setup)[:12]}]"] if sample.setup else []
    return "\n".join(lines)


def digest_of(sample: Sample, top: Path) -> str:
    """The same in any copy of the plan's folder, whose `top` it may name."""
    whole = sample.model_dump(mode="json", exclude_none=True, fallback=lambda value: type(value).__name__)
    for message in whole["input"] if isinstance(whole["input"], list) else ():
        message.pop("id", None)  # Inspect draws one at random.
        for content in message["content"] if isinstance(message["content"], list) else ():
            if content["type"] in _MEDIA:
                content[content["type"]] = _held_by(content[content["type"]])
    whole["files"] = {name: _held_by(source) for name, source in (sample.files or {}).items()}
    whole["setup"] = sample.setup and _held_by(sample.setup)
    text = json.dumps(whole, sort_keys=True).replace(json.dumps(str(top))[1:-1], "")
    return sha256(text.encode()).hexdigest()


def made_up(sample: Sample, question: str, key: str | None) -> Sample:
    """It keeps all else, without which a solver might fail. `key` is the question's, in its metadata."""
    other = sample.model_copy(deep=True)
    if isinstance(other.input, str):
        other.input = question
    else:
        next((each for each in reversed(other.input) if each.role == "user"), other.input[-1]).text = question
    if key and other.metadata:
        other.metadata[key] = question
    return other


async def with_its_media(sample: Sample) -> Sample:
    """Inspect opens the files and URLs of a fixed dataset, but not those of a sample that is fed to it."""
    if isinstance(sample.input, str):
        return sample
    sample = sample.model_copy(deep=True)
    for message in sample.input:
        for content in _media_in(message):
            kind = getattr(content, "mime_type", None) or _MIME_TYPES.get(getattr(content, "format", ""))
            setattr(content, content.type, await materialize_media(getattr(content, content.type), kind))
    return sample


def _said(message: ChatMessage) -> str:
    media = (f"[{each.type} {_held_by(getattr(each, each.type))[:12]}]" for each in _media_in(message))
    return " ".join([f"{message.role}: {message.text}", *media])


def _media_in(message: Any) -> list[Content]:
    contents = [] if isinstance(message.content, str) else message.content
    return [content for content in contents if content.type in _MEDIA]


@cache  # Many samples may share one large file.
def _held_by(source: str) -> str:
    """The digest of a file or folder; or, if it names none here, of the text or URL itself."""
    note_if_lacking(source)
    if os.path.isfile(source):  # noqa: PTH113 (a text may be too long to be a path)
        with Path(source).open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    if source and os.path.isdir(source):  # noqa: PTH112
        source = "\n".join(f"{each.name} {_held_by(str(each))}" for each in sorted(Path(source).iterdir()))
    return sha256(source.encode(errors="replace")).hexdigest()
