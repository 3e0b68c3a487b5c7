"""Tells the files that a command must not see: questions with their answers, plans and reports.

It goes by what a file holds, so that a copy is found too, and so that every machine finds the same.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.inputs.plans import read_toml
from ledger_core.inputs.questions import MOST_BYTES
from ledger_core.inputs.tables import SUFFIXES, is_json, plain_text, read_table
from ledger_core.rules.data import Question
from ledger_core.rules.templates import QUESTION
from ledger_core.schema.plan import Plan
from ledger_core.subprocess import KEY_PREFIX

HOLDS_QUESTIONS = "holds the questions, or some of them, and so could give their answers away"
_QUESTIONS_SOUGHT = 9
_SHORTEST_TELLING_QUESTION = 12
"""A shorter one may turn up in any text by chance, so is sought only in tables."""
_TELLING_SHARE_OF_SHORT_QUESTIONS = 0.1
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\w.+-]+')
_PACKED_TABLES = (".parquet", ".xlsx", ".xlsm")
_MADE_BY_TOOLS = ("__pycache__", "node_modules", "venv")
_MARK_OF_A_REPORT = b'data-science-engine="report"'


class Withheld:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        contents: Mapping[Path, bytes],
        question_sets: Iterable[Sequence[Question]],
    ) -> None:
        """`contents` is of the folder's files."""
        sets = [questions for questions in question_sets if questions]
        self._samples = [_spread(questions) for questions in sets]
        self._answers = [
            {_plain(_as_in_its_file(each)): _plain(each.expected) for each in questions} for questions in sets
        ]
        self._plans = {path: found for path, content in contents.items() if (found := _plan(path, content))}
        self._question_files: dict[Path, bytes] = {}
        for path in self._named_as_questions(plan, folder):
            with suppress(OSError, ValueError):
                if path.is_file() and 0 < path.stat().st_size <= MOST_BYTES:
                    self._question_files[path.resolve()] = path.read_bytes()

    def reason(self, path: Path, content: bytes) -> str | None:
        """What a sentence can say of the file, after "which". None if a command may see it."""
        if path in self._plans:
            return "is a plan, and tells where the questions are"
        if path.suffix in (".html", ".htm") and _MARK_OF_A_REPORT in content[:1000]:
            return "is a report, and holds a ledger"
        if re.search(rb"%s[\w-]{100}" % KEY_PREFIX.encode(), content):
            return "holds a ledger's private keys"
        if (
            content in self._question_files.values()
            or self._holds_the_questions(path, content)
            or self._holds_some_with_answers(path)
        ):
            return HOLDS_QUESTIONS
        return None

    def is_the_plans_own(self, path: Path) -> bool:
        return path.resolve() in self._question_files

    def _named_as_questions(self, plan: Plan, folder: Path) -> Iterator[Path]:
        """A plan that was read back from the ledger lacks the name, so its file is asked too."""
        named = [(folder, plan.data.questions_file if plan.data else None)]
        for path, values in self._plans.items():
            if values["name"] in (plan.name, plan.series) and isinstance(data := values.get("data"), dict):
                named.append((path.parent, data.get("questions_file")))
        # Unlike Path's, this never raises.
        return (start / os.path.expanduser(name) for start, name in named if isinstance(name, str))  # noqa: PTH111

    def _holds_the_questions(self, path: Path, content: bytes) -> bool:
        is_a_table, text = path.suffix.lower() in SUFFIXES, _searchable(path, content)
        for sample in self._samples:
            sought = [each for each in sample if is_a_table or len(each) >= _SHORTEST_TELLING_QUESTION]
            if sought and 2 * sum(_is_in(text, each) for each in sought) >= len(sample):
                return True
        return False

    def _holds_some_with_answers(self, path: Path) -> bool:
        """One is enough, since data may be split as finely as a file for each question."""
        cells = set(map(_plain, _cells(path)))
        for answers in self._answers:
            asked = cells & answers.keys()
            rest = _words("\n".join(cells - asked)) if asked else set()
            answered = [each for each in asked if answers[each] and _words(answers[each]) <= rest]
            if any(len(each) >= _SHORTEST_TELLING_QUESTION for each in answered) or (
                len(answered) >= max(2, _TELLING_SHARE_OF_SHORT_QUESTIONS * len(answers))
            ):
                return True
        return False


class Brought:
    """Knows the originals of the questions' images and folders. An answer gets only its own question's."""

    def __init__(self, question_sets: Iterable[Sequence[Question]]) -> None:
        questions = [question for some in question_sets for question in some]
        self._images = {image for each in questions for image in each.images}
        self._sizes = set(map(len, self._images))
        self._first_files: dict[frozenset[str], dict[str, set[bytes]]] = {}
        """By what shows at a folder's top, what its first file is named and may hold."""
        for folder in filter(None, (each.folder for each in questions)):
            firsts = self._first_files.setdefault(_shown(file.name.split("/")[0] for file in folder), {})
            firsts.setdefault(folder[0].name, set()).add(folder[0].content)

    def is_an_original(self, path: Path) -> bool:
        with suppress(OSError):
            if path.is_file():
                return path.stat().st_size in self._sizes and path.read_bytes() in self._images
            firsts = self._first_files.get(_shown(os.listdir(path)), {}) if self._first_files else {}  # noqa: PTH208
            return any(
                (path / name).is_file() and (path / name).read_bytes() in held
                for name, held in firsts.items()
            )
        return False


def _shown(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name for name in names if name[0] != "." and name not in _MADE_BY_TOOLS)


def _as_in_its_file(question: Question) -> str:
    """No file holds what a template made of it."""
    cells = dict(question.cells)
    return cells.get(QUESTION) or max(cells.values(), key=len, default=question.text)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _words(text: str) -> set[str]:
    """An answer is sought word by word, since it may stand in a sentence or over several cells."""
    return set(re.findall(r"\w+|\S", text))


def _cells(path: Path) -> Iterator[str]:
    """Those of a table, or the keys and values of JSON at any depth. Any other file has none."""
    with suppress(BadInput, ValueError):
        if is_json(path):
            for value in _JSON_VALUE.findall(plain_text(path, MOST_BYTES)):
                yield json.loads(value, strict=False) if value[0] == '"' else value
        elif path.suffix.lower() in SUFFIXES:
            yield from (cell for row in read_table(path, MOST_BYTES, lambda _: 0).rows for cell in row.cells)


def _spread(questions: Sequence[Question]) -> list[str]:
    count = min(len(questions), _QUESTIONS_SOUGHT)
    return [_as_in_its_file(questions[position * len(questions) // count]) for position in range(count)]


def _plan(path: Path, content: bytes) -> dict[str, Any] | None:
    if b"question" in content and b"rule" in content:
        with suppress(BadInput):
            if {"name", "question", "rule"} <= (values := read_toml(path)).keys():
                return values
    return None


def _searchable(path: Path, content: bytes) -> bytes:
    """In UTF-8."""
    with suppress(UnicodeError, BadInput):
        if path.suffix.lower() == ".gz":
            return plain_text(path, MOST_BYTES).encode()
        if path.suffix.lower() in _PACKED_TABLES:
            return "\n".join(_cells(path)).encode() or content
        if content.startswith((b"\xff\xfe", b"\xfe\xff")):
            return content.decode(json.detect_encoding(content)).encode()
    return content


def _is_in(text: bytes, question: str) -> bool:
    """Line by line, as it is or as JSON or CSV would quote it."""

    def spellings(line: str) -> set[str]:
        in_json = (json.dumps(line, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
        return {line, line.replace('"', '""'), *in_json}

    return all(
        any(spelling.encode(errors="replace") in text for spelling in spellings(line))
        for line in question.splitlines()
    )
