"""What each command's folder holds, in the checkout or in a commit, once all that it must not see is out."""

import logging
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from ledger_core.designs import THE_GRADER
from ledger_core.errors import BadInput
from ledger_core.inputs import modules
from ledger_core.inputs.committed_project import top_for, written_out
from ledger_core.inputs.graders_files import GradersFiles, graders_files, require_apart
from ledger_core.inputs.project import File, Project, is_hidden, is_no_part, paths_in, read_project, tops_for
from ledger_core.inputs.questions import MOST_BYTES
from ledger_core.inputs.revision import Revision
from ledger_core.inputs.withheld import HOLDS_QUESTIONS, Brought, Withheld
from ledger_core.rules.data import Question
from ledger_core.schema.plan import Plan
from ledger_core.store.paths import home
from ledger_core.wording.figures import some_of

Commands = Mapping[str, list[str]]
"""By whose each is."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ArmsFolder:
    project: Project
    """As the arm sees it, so without the grader's files."""
    graders: GradersFiles
    for_grading: Mapping[str, File]
    """The grader's own files, and those that it shares with the arm. They are always the checkout's."""

    @classmethod
    def of(cls, project: Project, graders: GradersFiles) -> "ArmsFolder":
        used = graders.own | graders.shared
        return cls(project.without(graders.hidden), graders, {name: project.files[name] for name in used})

    def to_grade_with(self, written: Container[str]) -> dict[str, File]:
        """What to put in the copy, once an answer has written those files."""
        return {
            name: file
            for name, file in self.for_grading.items()
            if name in self.graders.own or (name not in written and file != self.project.files.get(name))
        }


def graders_in(project: Project, commands: Commands) -> GradersFiles:
    of_arms = [words for whose, words in commands.items() if whose != THE_GRADER]
    return graders_files(project, commands.get(THE_GRADER, []), of_arms)


class Folders:
    def __init__(self, plan: Plan, folder: Path, question_sets: Sequence[Sequence[Question]]) -> None:
        # An Inspect task reads its own dataset, and its scorers need the targets.
        self._plan, self._folder = plan, folder
        self._question_sets = () if plan.inspect_task else question_sets
        self._private, self._brought = home(), Brought(question_sets)

    def in_the_checkout(self, commands: Commands) -> Project:
        """With the grader's files."""
        tops = tops_for(self._folder, (piece for words in commands.values() for piece in paths_in(words)))
        whole = read_project(self._folder, tops, self._is_apart)
        graders = self._graders_in(whole, commands)
        if tops and whole.folder != tops[0]:
            _warn_once(
                f"{tops[0]} is too large to copy, or hides the plan's folder. Outside {whole.folder}, only "
                "the files that a command names and their Python imports are frozen, and nothing is withheld."
            )
        project = self._withholding(whole, whole.folder, commands, graders)
        if self._plan.script and any(arm.kind != "prompt" for arm in self._plan.arms):
            _tell_of_the_grader(graders)
        return project

    def in_a_commit(
        self, revision: Revision, arm: str, commands: Commands, checkout: Project | None
    ) -> ArmsFolder:
        """`checkout` is as `in_the_checkout` gave it, if the plan has a grading script."""
        folder = self._folder.resolve()
        top = top_for(revision, folder, paths_in(commands[arm]))
        if checkout and not (top := min(top, checkout.folder.resolve())).is_relative_to(revision.top):
            raise BadInput(f"a command reaches into {top}, which is outside the repository")
        with_the_grader = {whose: words for whose, words in commands.items() if whose in (arm, THE_GRADER)}
        with written_out(revision, top, folder, self._is_apart) as written:
            whole = replace(written, folder=top)
            _require_no_import_of_the_checkout(whole, written.folder, commands[arm], revision.top)
            graders = self._graders_in(whole, with_the_grader)
            project = self._withholding(whole, written.folder, {arm: commands[arm]}, graders)
        if checkout is None:
            return ArmsFolder.of(project, GradersFiles())
        checkout = checkout.seen_from(top)
        todays = ArmsFolder.of(checkout, graders_in(checkout, commands))
        # Today's grader may use a file of the commit that the commit's own did not.
        both = {**todays.for_grading, **project.files} | {n: checkout.files[n] for n in todays.graders.own}
        together = replace(project, files=both, subfolders={*project.subfolders, *checkout.subfolders})
        hidden = graders.hidden | graders_in(together, with_the_grader).hidden
        return replace(todays, project=project.without(hidden))

    def _is_apart(self, path: Path) -> bool:
        if self._plan.inspect_task and _is_a_log_of_inspects(path):
            return True
        return path.is_relative_to(self._private) or self._brought.is_an_original(path)

    def _graders_in(self, whole: Project, commands: Commands) -> GradersFiles:
        asked = [question for questions in self._question_sets for question in questions if question.folder]
        graders = graders_in(whole, commands) if self._plan.script or asked else GradersFiles()
        require_apart(whole, commands.get(THE_GRADER, []), graders, asked)
        return graders

    def _withholding(self, whole: Project, place: Path, commands: Commands, graders: GradersFiles) -> Project:
        """`place` is where its files lie: in its own folder, unless they are a commit's."""
        contents = {place / name: file.content for name, file in whole.files.items()}
        # Today's plan tells which file has the questions, though a commit may have others in it.
        for plan_file in self._folder.glob("*.toml") if place != whole.folder else ():
            with suppress(OSError):
                contents[plan_file] = plan_file.read_bytes()
        withheld = Withheld(self._plan, self._folder, contents, self._question_sets)
        tops = {place, whole.folder}
        own = {name for name in whole.files if any(withheld.is_the_plans_own(top / name) for top in tops)}
        reasons = {
            name: HOLDS_QUESTIONS if name in own else withheld.reason(place / name, file.content)
            for name, file in whole.files.items()
        }
        # What no arm sees can give nothing away.
        reasons |= {name: None for name in graders.hidden if reasons.get(name) == HOLDS_QUESTIONS}
        for whose, words in commands.items():
            for word, path, name in _files_in_words(words, whole):
                if name is None and path.stat().st_size <= MOST_BYTES and os.access(path, os.R_OK):
                    reason = withheld.reason(path, path.read_bytes())
                elif name and is_hidden(name) and not whole.is_installed(name):
                    reason = "is hidden"
                else:
                    reason = reasons.get(name or "")
                if reason:
                    raise BadInput(
                        f"{'grader' if whose == THE_GRADER else f'arms: {whose}'}: its command names {word}, "
                        f"which {reason}. A command is given no such file: it gets one question on standard "
                        "input, and its settings from the environment or from a file of its own"
                    )
        if holders := [name for name in reasons if reasons[name] == HOLDS_QUESTIONS and name not in own]:
            _tell_of(whole, place, commands, holders)
        return whole.without([name for name, reason in reasons.items() if reason])


def _is_a_log_of_inspects(path: Path) -> bool:
    """Or the folder that it writes them to. A plain `inspect eval` is no change to the task."""
    return path.suffix == ".eval" or (path.name == "logs" and any(path.glob("*.eval")))


def _tell_of(whole: Project, place: Path, commands: Commands, withheld: list[str]) -> None:
    """An agent that lacks a file may still pass the trial, so code that names one is refused."""
    advice = (
        "If the agent needs such a file, take the questions out of it, or move it out of "
        f"{whole.folder} and open it by its full path."
    )
    files = (file for words in commands.values() for file in _code_of(words, whole, place))
    code = set(map(replace(whole, folder=place).name_of, files))
    for script, name in product((each for each in whole.files if each in code), withheld):
        mention = rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(Path(name).name))
        if re.search(mention, whole.files[script].content):
            raise BadInput(
                f"{script} names {name}, which {HOLDS_QUESTIONS}. A command is given no such file. "
                f"{advice} If it does not, just move the file out. Nothing is spent."
            )
    _warn_once(f"Commands run without these files, which hold questions: {', '.join(withheld)}. {advice}")


def _tell_of_the_grader(files: GradersFiles) -> None:
    tops = sorted(name for name in files.hidden if Path(name).parent.as_posix() not in files.hidden)
    _warn_once(f"Hidden from the arms, as the grader's: {some_of(tops) or 'no file'}.")
    if files.shared:
        _warn_once(f"The grader uses these too, and an arm can change them: {some_of(sorted(files.shared))}.")


def _require_no_import_of_the_checkout(
    whole: Project, place: Path, words: list[str], repository: Path
) -> None:
    """As after `pip install -e`. The arm would be compared with itself."""
    for file in sorted(_code_of(words, whole, place)):
        is_copied = file.is_relative_to(place) or file.is_relative_to(whole.folder)
        if not is_copied and file.is_relative_to(repository) and not is_no_part(file, repository):
            raise BadInput(
                f"it imports {file}, which is outside {whole.folder}, and so would be the checkout's. "
                "Move the plan to a folder that holds both, or name that module's folder in the command"
            )


def _code_of(words: list[str], whole: Project, place: Path) -> set[Path]:
    """The files that a command names, and the Python modules that they import."""
    named = {place / name if name else path.resolve() for _, path, name in _files_in_words(words, whole)}
    return named | modules.with_imports(map(Path.resolve, named))


def _files_in_words(words: list[str], whole: Project) -> Iterator[tuple[str, Path, str | None]]:
    """Each as it is written, its path, and its name in the project."""
    for piece in paths_in(words):
        name = whole.name_of(path := whole.folder / whole.start / piece)
        if name in whole.files or os.path.isfile(path):  # noqa: PTH113
            yield piece, path, name


@cache
def _warn_once(message: str) -> None:
    """The trial and the freeze each read the folder."""
    _log.warning("%s", message)
