"""Reads the grade from how a grading script ended, and tells its own crash from the answer's fault."""

import re
from collections.abc import Collection
from fractions import Fraction
from pathlib import PurePosixPath

from ledger_core.designs.commands import CommandFailed, Ended
from ledger_core.recording.answers import as_score

_LAST_OF_ITS_OUTPUT = 2000
_NUMBER = r"[0-9]{0,20}[.,]?[0-9]{1,30}(?:e[-+]?[0-9]{1,3})?"
_SCORE = re.compile(rf"(-?{_NUMBER}) *(?:(%)|/ *({_NUMBER}))?", re.IGNORECASE)
_CALLED_A_SCORE = re.compile(
    r"""(?:\{.*?["']|\W*)score["'*]* *(?:[:=]| (?=\d))[ *]*(.*?)(?: \(.*\)|, ["'].*|\})?""", re.I
)
_OF_MAKE = re.compile(r"^\w?make(?:\[\d+\])?: \*\*\* .*Error (\d+)$", re.M)
_OF_PYTEST = re.compile(r"\d+ errors? during collection")
_ALL_SKIPPED = re.compile(r"^[= ]*\d+ skipped(, \d+ warnings?)? in ", re.M)
# Python and Node exit with 1 on an exception that nothing caught.
_UNCAUGHT = re.compile(
    r"^(Traceback \(most recent call last\)|Node\.js v[0-9]"
    r"|(Syntax|Indentation)Error: |\S+: No module named )",
    re.M,
)


def score_in(ended: Ended, answers_files: Collection[str]) -> str:
    """Raises CommandFailed unless it graded."""
    status, said = ended.status, "\n".join(filter(None, (ended.output[-_LAST_OF_ITS_OUTPUT:], ended.errors)))
    if status == 2 and (of_make := _OF_MAKE.findall(ended.errors)):
        status = int(of_make[0])  # make exits with 2, whatever its recipe did.
    if status == 2 and _OF_PYTEST.search(said) and _names_one(answers_files, ended.output):
        return "0"
    if status not in (0, 1):
        raise CommandFailed(f"it exited with status {status}", said)
    is_uncaught = status and _UNCAUGHT.search(ended.errors) and "AssertionError" not in ended.errors
    if is_uncaught and not _names_one(answers_files, ended.errors):
        raise CommandFailed("it raised an exception of its own", said)
    if _ALL_SKIPPED.search(said):
        raise CommandFailed("it skipped all its tests", said)
    return _stated_in(ended.output.rpartition("\n")[2].strip()) or as_score(status == 0)


def _names_one(files: Collection[str], trace: str) -> bool:
    """An exception that comes from the answer's own file is the answer's fault."""
    forms = (
        rf"(?<![\w.-]){re.escape(name)}(\", line |:[0-9]|\))|module '{re.escape(_stem(name))}'"
        for name in files
    )
    return any(re.search(form, trace) for form in forms)


def _stem(name: str) -> str:
    return ".".join(PurePosixPath(name).with_suffix("").parts)


def _stated_in(line: str) -> str | None:
    """What looks meant as a score, and is none, must not be taken for a pass."""
    called = _CALLED_A_SCORE.fullmatch(line[:500])
    if stated := _SCORE.fullmatch(called[1] if called else line):
        figure, percent, out_of = (each.replace(",", ".") for each in stated.groups(""))
        whole = Fraction(100 if percent else out_of or 1)
        if whole and 0 <= Fraction(figure) <= whole:
            return as_score(Fraction(figure) / whole)
    if called or stated or line.lower() in ("nan", "inf"):
        raise CommandFailed(f"its last line, {line[:80]}, is no score from 0 to 1")
    return None
