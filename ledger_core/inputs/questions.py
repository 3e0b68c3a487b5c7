"""A file of questions, with their answers and all that they bring."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ledger_core.errors import BadInput
from ledger_core.inputs import promptfoo
from ledger_core.inputs.attachments import Attachments
from ledger_core.inputs.choices import Choices, choices_in, with_letters
from ledger_core.inputs.columns import Roles, Wanted, names_of
from ledger_core.inputs.formats import Row, listed
from ledger_core.inputs.headerless import numbered_table
from ledger_core.inputs.messages import turns_in
from ledger_core.inputs.printed import texts
from ledger_core.inputs.prompting import Prompting
from ledger_core.inputs.tables import TOTALS, Table, has_pasted_pictures, read_table
from ledger_core.inputs.targets import targets_by_row
from ledger_core.rules.conversations import Earlier
from ledger_core.rules.data import Question, plain
from ledger_core.rules.graders import grade
from ledger_core.rules.templates import CHOICES, QUESTION
from ledger_core.schema.plan import AUTHORS_GRADERS, MOST_QUESTIONS

MOST_BYTES = 50_000_000
_MOST_TAGS = 100
_LONGEST_TAG = 1000

_Read = TypeVar("_Read")


def read_questions(
    path: str | Path,
    columns: Mapping[str, str | int] | None = None,
    *,
    ignore: Sequence[str | int] = (),
    answers_required: bool = True,
    template: str | None = None,
    arm_templates: Sequence[str] = (),
    folder: Path | None = None,
) -> list[Question]:
    """Reads a question file: CSV, TSV, JSON Lines, JSON, a .gz of those, Parquet or Excel.

    Args:
        path: The file.
        columns: The file's own name, or number from 1, for any of "question", "answer", "id", "tags",
            "cluster", "choices", "image" and "files". The usual names need no mention.
        ignore: Columns that the model is not to see. Any other column must be in a template.
        answers_required: If False, a question with no answer expects "".
        template: Makes each question from its row, as "{context} {question}" does.
        arm_templates: The arms' own templates, so that the columns they name are kept.
        folder: Where images and files must lie: the plan's folder. By default the question file's.

    Raises:
        BadInput: The file cannot be read, or is ambiguous. The message names the place.

    Example:
        from ledger_core import read_questions

        for question in read_questions("questions.csv"):
            print(question.text, question.expected)
    """
    placed = placed_questions(
        path,
        columns,
        ignore=ignore,
        answers_required=answers_required,
        template=template,
        arm_templates=arm_templates,
        folder=folder,
    )
    return [question for _, question in placed]


def placed_questions(
    path: str | Path,
    columns: Mapping[str, str | int] | None = None,
    *,
    ignore: Sequence[str | int] = (),
    answers_required: bool = True,
    template: str | None = None,
    arm_templates: Sequence[str] = (),
    folder: Path | None = None,
) -> list[tuple[str, Question]]:
    """Each with its file and line, for messages."""
    path, prompting = Path(path), Prompting(template, arm_templates)
    required = [*[QUESTION] * (not prompting.has_templates), *["answer"] * answers_required]
    wanted = Wanted(
        columns or {}, [ignore] if isinstance(ignore, str | int) else ignore, prompting.keys, required
    )
    if wanted.needs_no_header:
        table = numbered_table(path, MOST_BYTES, wanted)
    else:
        table = read_table(path, MOST_BYTES, wanted.recognised)
    roles = wanted.roles(table)
    if len(table.rows) > MOST_QUESTIONS:
        raise BadInput(f"{path}: holds {len(table.rows):,} questions, and the limit is {MOST_QUESTIONS:,}")

    shown = prompting.shown(table, roles)
    questions = list(_questions(table, roles, prompting, shown, answers_required))
    # The question's column is used only if it is shown.
    used = {column for role, its_own in roles.items() if role != QUESTION for column in its_own}
    wanted.require_all_used(table, {*used, *shown.values()})
    if roles.keys() & {"image", "files"}:
        questions = list(_with_attachments(questions, table, roles, path, folder or path.parent))
    if any(question.earlier is not None or question.images for question in questions):
        # So that an agent is given every question in one form.
        questions = [each if each.earlier is not None else replace(each, earlier=()) for each in questions]
    return list(zip(map(table.place, table.rows), questions, strict=True))


def _questions(
    table: Table, roles: Roles, prompting: Prompting, shown: Mapping[str, int], answers_required: bool
) -> Iterator[Question]:
    choices = _column(table, roles, CHOICES, choices_in)
    targets = with_letters(table, choices, targets_by_row(table, roles.get("answer", ())))
    is_promptfoos = any(map(promptfoo.is_its_column, names_of(table)))
    first_with_id: dict[str, Row] = {}
    for row, its_choices, expected in zip(table.rows, choices, targets, strict=True):
        earlier, cells = _asked(table, row, roles, shown, its_choices)
        if prompting.needs_the_question(shown) and not cells[QUESTION]:
            raise table.mistake(row, f"this {table.unit} has no question.")
        if answers_required and not expected:
            raise table.mistake(row, f"this {table.unit} has no answer.")
        is_a_total = (
            any(cell.lower() in TOTALS for cell in cells.values()) and sum(map(bool, cells.values())) == 1
        )
        if row is table.rows[-1] and is_a_total and expected and re.match(r"-?\d", expected[0]):
            raise table.mistake(row, "this looks like a spreadsheet's total, and not a question. Remove it.")
        id, cluster = (
            _label(table.text(row, *roles[role])) if role in roles else "" for role in ("id", "cluster")
        )
        if id and (first := first_with_id.setdefault(id, row)) is not row:
            raise table.mistake(row, f"the id {listed([id])} is also on {table.unit} {first.number}.")
        tags = _tags(table, row, *roles["tags"]) if "tags" in roles else ()
        with table.at(row):
            for text in (*cells.values(), *expected, *(text for _, text in earlier or ())):
                text.encode()  # JSON can hold half of a surrogate pair.
            for cell in cells.values() if is_promptfoos else ():
                promptfoo.require_written_out(cell)
            question = Question(
                prompting.text(cells),
                expected[0] if expected else "",
                also_right=tuple(expected[1:]),
                id=id or None,
                tags=tags,
                cluster=cluster or None,
                earlier=earlier,
                cells=tuple(cells.items()) if prompting.has_templates or its_choices else (),
            )
        yield question


def _asked(
    table: Table, row: Row, roles: Roles, shown: Mapping[str, int], choices: Choices | None
) -> tuple[Earlier | None, dict[str, str]]:
    """The turns before the question, and its cells."""
    earlier, cells = None, {CHOICES: choices.shown} if choices else {}
    for key, column in shown.items():
        if column in roles.get(CHOICES, ()):
            cells.setdefault(key, "")
        elif column in roles.get(QUESTION, ()):
            cell = table.value(row, column)
            with table.at(row):
                earlier, cells[key] = turns_in(cell)
        else:
            cells[key] = table.text(row, column)
    return earlier, cells


def _with_attachments(
    questions: Sequence[Question], table: Table, roles: Roles, path: Path, folder: Path
) -> Iterator[Question]:
    attachments = Attachments(path, folder)
    images = _column(table, roles, "image", attachments.find_images)
    files = _column(table, roles, "files", attachments.find_files)
    if "image" in roles and not any(images) and has_pasted_pictures(path):
        raise BadInput(
            f"{path}: pictures in a workbook are not read. Save them, and put their paths in the cells."
        )
    for row, question, its_images, its_files in zip(table.rows, questions, images, files, strict=True):
        with table.at(row):
            "".join(file.name for file in its_files).encode()  # A name on disk may be any bytes.
            whole = replace(
                question,
                images=tuple(map(attachments.image, its_images)),
                folder=tuple(map(attachments.file, its_files)),
            )
        yield whole


def _column(table: Table, roles: Roles, role: str, read: Callable[[Any], _Read]) -> list[_Read]:
    """Each row's cell for the role, once it is read. Where there is no such column, it is empty."""
    values = []
    for row in table.rows:
        cell = table.value(row, *roles[role]) if role in roles else ""
        with table.at(row):
            values.append(read(cell))
    return values


def _label(text: str) -> str:
    """Labels that look the same must be equal."""
    return unicodedata.normalize("NFC", text.strip())


def _tags(table: Table, row: Row, column: int) -> tuple[str, ...]:
    if isinstance(cell := table.value(row, column), list):
        with table.at(row):
            tags = texts(cell, "tags")
            if len(tags) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in tags):
                raise BadInput(
                    f"a list holds at most {_MOST_TAGS} tags, of {_LONGEST_TAG:,} characters each."
                )
    elif re.fullmatch(r"""\[(\]|['"].*['"]\])""", text := table.text(row, column), re.DOTALL):
        tags = [tag for _, tag in re.findall(r"""(['"])(.*?)\1""", text)]  # a list, as pandas prints it
    else:
        tags = re.split(r"[,;\n]", text)
    return tuple(dict.fromkeys(filter(None, map(_label, tags))))


def require_one_answer(placed: Iterable[tuple[str, Question]], grader: str) -> None:
    """An arm could not be right both times. Only the author's own grader or script may know better."""
    first_to_ask: dict[tuple[str, tuple[int, ...]], tuple[str, tuple[str, ...]]] = {}
    for place, question in placed if grader not in AUTHORS_GRADERS else ():
        # Letter case can be the very thing that is asked about, but not at the start.
        identity = " ".join(_label(question.identity).split())
        asked = (identity[:1].casefold() + identity[1:], question.files)
        earlier, targets = first_to_ask.setdefault(asked, (place, question.targets))
        if not (
            _are_among(targets, question.targets, grader) and _are_among(question.targets, targets, grader)
        ):
            raise BadInput(
                f"{place}: {listed([' '.join(question.text.split())])} expects {listed(question.targets)} "
                f"here, but {listed(targets)} at {earlier}. Keep one, or make the two questions differ."
            )


def _are_among(targets: Sequence[str], others: Sequence[str], grader: str) -> bool:
    return all(any(_are_one_answer(one, other, grader) for other in others) for one in {*targets} - {*others})


def _are_one_answer(one: str, other: str, grader: str) -> bool:
    if grader.startswith("judge/"):
        return not (one and other) or plain(one) == plain(other)
    return grade(grader, one, other) and grade(grader, other, one)
