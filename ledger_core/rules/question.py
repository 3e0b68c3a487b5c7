"""One question, with all that it may bring."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from numbers import Integral
from typing import Any, NamedTuple

from ledger_core.errors import BadInput
from ledger_core.rules import templates
from ledger_core.rules.conversations import Earlier, conversation
from ledger_core.schema.composed import Composed
from ledger_core.wire.images import KINDS, Image, media_type
from ledger_core.wire.turns import Said, as_openai


class QuestionFile(NamedTuple):
    name: str
    """From the question's folder, with forward slashes."""
    content: bytes
    is_executable: bool = False


@dataclass(frozen=True)
class Question:
    """One question, and the answer that is expected.

    Example:
        from ledger_core import Question

        Question("What is 2 + 2?", "4", id="a1", tags=("sums",))
        Question("Which is the largest city of the USA?", ["New York", "NYC"])
        Question([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}], "4")
        Question("Mend add.py.", "", folder={"add.py": "def add(a, b): return a - b"})
    """

    text: str
    """What is asked. Give a list of messages for a conversation, and the last becomes the text."""
    expected: str
    """The right answer. Give a list if any of several is right."""
    files: tuple[int, ...] = ()
    """Positions in the dataset's files, from 0, in the order that the question quotes them."""
    id: str | None = None
    """Your own name for it."""
    tags: tuple[str, ...] = ()
    """Results are broken down by these."""
    cluster: str | None = None
    """Shared by questions that are not independent, such as those on one document."""
    also_right: tuple[str, ...] = ()
    """The right answers besides `expected`."""
    earlier: Earlier | None = None
    """The role and text of each turn before the last. None unless it is a conversation."""
    cells: tuple[tuple[str, str], ...] = ()
    """What templates are filled from. Give a mapping from columns to their texts."""
    images: tuple[bytes, ...] = field(default=(), repr=False)
    """The bytes of each image file that goes with it."""
    folder: tuple[QuestionFile, ...] = field(default=(), repr=False)
    """Files of which each answer gets a fresh copy. Give a mapping from names to contents."""
    source: str | None = None
    """For a sample of an Inspect task: that task, and a digest of all that the sample holds."""

    def __post_init__(self) -> None:
        for name, value in _normalised(vars(self)).items():
            object.__setattr__(self, name, value)

    @property
    def targets(self) -> tuple[str, ...]:
        """Every right answer."""
        return self.expected, *self.also_right

    @cached_property
    def composed(self) -> Composed | None:
        if self.earlier is None and not (self.cells or self.images or self.folder or self.source):
            return None
        return Composed(
            text=self.text,
            earlier=self.earlier,
            cells=self.cells,
            images=tuple(map(blob_digest, self.images)),
            folder=tuple((name, blob_digest(content), runs) for name, content, runs in self.folder),
            source=self.source,
        )

    @property
    def recorded_text(self) -> str:
        return self.composed.model_dump_json() if self.composed else self.text

    @property
    def identity(self) -> str:
        """What tells it from other questions."""
        return self.composed.identity if self.composed else self.text

    def turns(self, template: str | None = None) -> list[Said]:
        """As an arm with this template of its own asks it."""
        cells = dict(self.cells) or {templates.QUESTION: self.text}
        last = Said("user", templates.filled(template, cells) if template else self.text, self._images)
        return [*(Said(role, text) for role, text in self.earlier or ()), last]

    def for_an_agent(self, template: str | None = None) -> str:
        """Its text; or, if it is a conversation or has images, the JSON of its messages in OpenAI's form."""
        turns = self.turns(template)
        if self.earlier is None and not self.images:
            return turns[-1].text
        return json.dumps([*map(as_openai, turns)], ensure_ascii=False)

    @property
    def _images(self) -> tuple[Image, ...]:
        return tuple(map(Image.of, self.images))


@lru_cache(maxsize=32)  # Many questions may share one large file.
def blob_digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _normalised(given: dict[str, Any]) -> dict[str, Any]:
    """Each field in its one form, so that equal questions compare equal."""
    values = dict(given)
    if isinstance(values["text"], list | tuple):
        values["earlier"], values["text"] = conversation(values["text"])
    elif values["earlier"] is not None:
        turns = [*values["earlier"], ("user", values["text"])]
        values["earlier"], _ = conversation([{"role": role, "content": text} for role, text in turns])
    if isinstance(values["expected"], list | tuple) and values["expected"]:
        values["expected"], *values["also_right"] = values["expected"]
    for name in ("tags", "also_right", "images"):
        if isinstance(values[name], str | bytes) or not isinstance(values[name], Iterable):
            raise BadInput(f"a question's {name} must be a list or tuple, not {values[name]!r:.80}")
        values[name] = tuple(values[name])
    for name in ("expected", "id", "cluster"):
        values[name] = _as_text(values[name])
    values["also_right"] = tuple(map(_as_text, values["also_right"]))
    if not all(isinstance(image, bytes) and media_type(image) for image in values["images"]):
        raise BadInput(f"a question's images must each be the bytes of a {KINDS} file")
    values["cells"] = _cells(dict(values["cells"]))
    values["folder"] = _folder(values["folder"])
    return values


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def _cells(cells: Mapping[Any, Any]) -> tuple[tuple[str, str], ...]:
    if not all(isinstance(text, str) for pair in cells.items() for text in pair):
        raise BadInput("a question's cells must be texts, by their columns' names")
    return tuple(sorted({templates.column_key(name): cell for name, cell in cells.items()}.items()))


def _folder(given: Mapping[str, Any] | Iterable[tuple[Any, ...]]) -> tuple[QuestionFile, ...]:
    """A ledger is a stranger's data, so no name from one may lead out of the folder that it is written to."""
    files: dict[str, QuestionFile] = {}
    for each in given.items() if isinstance(given, Mapping) else given:
        name, content, is_executable = QuestionFile(*each)
        if not isinstance(name, str) or {"", ".", ".."} & {*name.split("/")} or {*"\\:\0"} & {*name}:
            raise BadInput(f"a question's file must have a plain name inside its folder, not {name!r:.80}")
        if not isinstance(content, str | bytes):
            raise BadInput(f"a question's file {name!r:.80} must be given as a text or as bytes")
        content = content.encode() if isinstance(content, str) else content
        files[name] = QuestionFile(name, content, bool(is_executable))
    for name in files:
        if any(name[:at] in files for at, character in enumerate(name) if character == "/"):
            raise BadInput(f"a question's file {name!r:.80} lies in a folder that is also a file")
    return tuple(sorted(files.values()))
