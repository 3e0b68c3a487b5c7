"""Tells which of a project's files are the grader's, so that no arm sees or changes them."""

import os
import re
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from ledger_core.errors import BadInput
from ledger_core.inputs.project import INTERPRETER, Project, paths_in
from ledger_core.rules.question import Question

_LONGEST_SCRIPT = 1_000_000
_IMPORTED_BY_STEM = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb")
_TESTS = ("tests", "test", "__tests__", "test_*", "*_test.*", "*.test.*", "*.spec.*", "conftest.py")
_FOUND_BY_RUNNERS = {
    rb"\b(pytest|unittest|jest|vitest|mocha)\b|--test\b": (*_TESTS, "pytest.ini"),
    rb"(?m)(^|[;&|(\"'])\s*make\b": ("Makefile", "makefile", "GNUmakefile"),
    rb"\b(npm|pnpm|yarn)\b": ("package.json",),
}
"""What a program opens though nothing names it."""


@dataclass(frozen=True)
class GradersFiles:
    """By their names in the project."""

    replaced: frozenset[str] = frozenset()
    """Its program, what its runner finds, and its tests. They are put in place whatever the arm did."""
    contested: frozenset[str] = frozenset()
    """Its other files. What an arm writes in the place of one could be the very work that is to be graded."""
    hidden: frozenset[str] = frozenset()
    """The files and folders that an arm's copy lacks."""
    shared: frozenset[str] = frozenset()
    """What both use, and an arm may change."""
    arms_code: frozenset[str] = frozenset()
    uses_a_runner: bool = False

    def puts_back(self, name: str) -> bool:
        """Whether this file of a question's is a test that the grader would run."""
        return self.uses_a_runner and any(_fits(part, _TESTS) for part in name.split("/"))

    @property
    def own(self) -> frozenset[str]:
        return self.replaced | self.contested


def graders_files(project: Project, grader: list[str], arms: Iterable[list[str]]) -> GradersFiles:
    words_of_arms = [word for command in arms for word in command]
    named, named_by_arms = _named(project, grader), _named(project, words_of_arms)
    mentions = _Mentions(project, named | named_by_arms, named_by_arms)
    reached, found_by_runners = mentions.reached(grader, named)
    tests = {name for name in reached if _fits(name, _TESTS)}
    # An agent's prompt may well speak of tests, and that does not make them its own.
    barred = (named | tests) - named_by_arms
    reached_by_arms, _ = mentions.reached(words_of_arms, named_by_arms, barred)
    # In a line for a shell, each file that is named may be the program.
    program = named & {*project.subfolders, *_named(project, [_program(grader)])}

    def files_in(tops: Collection[str]) -> frozenset[str]:
        return frozenset(name for name in project.files if _is_in(name, tops))

    replaced = files_in(program | tests | found_by_runners)
    # Node reads its package.json for any script, so an arm keeps that.
    tops = {name for name in reached - reached_by_arms if Path(name).name != "package.json"}
    hidden = {
        name
        for name in (*project.files, *project.subfolders)
        if _is_in(name, tops) and not (_is_in(name, named_by_arms) or _leads_to(name, named_by_arms))
    }
    code = {name for name in files_in(reached_by_arms) if name.endswith(_IMPORTED_BY_STEM)}
    return GradersFiles(
        replaced,
        files_in(hidden) - replaced,
        frozenset(hidden),
        files_in(reached) - replaced - hidden,
        files_in(named_by_arms) | code,
        any(
            re.search(runner, text)
            for runner in _FOUND_BY_RUNNERS
            for text in mentions.texts(grader, reached)
        ),
    )


def require_apart(
    project: Project, grader: list[str], files: GradersFiles, asked: Iterable[Question]
) -> None:
    """A question's file would take the place of a frozen one, or be graded by what the arm can rewrite."""
    program, taken = _program(grader), files.own | files.arms_code
    for name in dict.fromkeys(file.name for question in asked for file in question.folder):
        if Path(project.start, name).as_posix() in taken:
            raise BadInput(
                f"a question brings {name}, and the grader or an arm has a file of that name in the plan's "
                "folder. Rename one of the two"
            )
        if program and _is_in(name, [program]) and not _named(project, [program]):
            raise BadInput(
                f"grader: it runs {program}, which a question brings, so an arm could rewrite it. Put the "
                "grader in the plan's folder. A script there may open the question's files"
            )


class _Mentions:
    """Follows, from a command, the names that its files mention."""

    def __init__(self, project: Project, named: set[str], named_by_arms: set[str]) -> None:
        """Only what lies beside the plan, or beside a file that a command names, can be mentioned."""
        self._project = project
        folders = {Path(project.start), *(Path(name).parent for name in named)}
        has_a_grader_too = {each for each in project.subfolders if _leads_to(each, named - named_by_arms)}
        self._entries = [
            name
            for name in (*project.files, *project.subfolders)
            if Path(name).parent in folders
            and not (name in has_a_grader_too and _leads_to(name, named_by_arms))
        ]

    def reached(
        self, words: list[str], named: set[str], barred: Collection[str] = ()
    ) -> tuple[set[str], set[str]]:
        """All that the words lead to; and those of them that a runner finds by itself."""
        reached, by_runners = set(named), set[str]()
        unread = self.texts(words, named, barred)
        while unread:
            text = b"\n".join(unread)
            sought = [
                name for runner, some in _FOUND_BY_RUNNERS.items() if re.search(runner, text) for name in some
            ]
            by_runners |= {entry for entry in self._entries if _fits(entry, sought)}
            left = (entry for entry in self._entries if entry not in reached and entry not in barred)
            new = {entry for entry in left if entry in by_runners or _is_mentioned(Path(entry), text)}
            reached |= new
            unread = self.texts([], new, barred) if new else []
        return reached, by_runners

    def texts(self, words: list[str], tops: Collection[str], barred: Collection[str] = ()) -> list[bytes]:
        """A command, and what lies in these files and folders."""
        files = self._project.files.items()
        contents = (file.content for name, file in files if _is_in(name, tops) and not _is_in(name, barred))
        return [os.fsencode("\n".join(words)), *(each for each in contents if len(each) <= _LONGEST_SCRIPT)]


def _is_mentioned(entry: Path, text: bytes) -> bool:
    """A name with no suffix may be an ordinary word, so it must stand as a path or an import does."""
    name, stem = (re.escape(os.fsencode(each)) for each in (entry.name, entry.stem))
    if os.fsencode(entry.stem) not in text:
        return False
    forms = [rb"%s(?![\w-])" % name if entry.suffix else rb"""%s(?:[/"'`]|\s*$)|(?<=/)%s\b""" % (name, name)]
    if entry.suffix in ("", *_IMPORTED_BY_STEM):
        forms += (
            rb"(?:from|import|cd|-m|-s)\s+(?:[\w.]+\s*,\s*)*\.*%s\b" % stem,
            rb"""(?<=/)%s["']""" % stem,
        )
    return re.search(rb"(?<![\w.-])(?:%s)" % b"|".join(forms), text, re.MULTILINE) is not None


def _program(command: list[str]) -> str:
    """The first word that is no interpreter, test runner or option. Empty if there is none."""
    for word in command:
        if not (INTERPRETER.fullmatch(Path(word).name) or word in ("run", "pytest") or word.startswith("-")):
            return os.path.normpath(word)
    return ""


def _named(project: Project, words: Iterable[str]) -> set[str]:
    names = {project.name_of(Path(piece)) for piece in paths_in(words) if piece}
    known = {*project.files, *project.subfolders}
    return {name for name in names & known if name and not _is_in(project.start, [name])}


def _fits(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(Path(name).name, pattern) for pattern in patterns)


def _is_in(name: str, tops: Container[str]) -> bool:
    return name in tops or any(name[:at] in tops for at, character in enumerate(name) if character == "/")


def _leads_to(folder: str, names: Iterable[str]) -> bool:
    return any(name.startswith(f"{folder}/") for name in names)
