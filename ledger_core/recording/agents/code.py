"""The author's code as one step takes it: what is hashed, what commands run from, and what is watched."""

import inspect
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, product, takewhile
from pathlib import Path

from ledger_core import designs
from ledger_core.errors import BadInput, Refused
from ledger_core.inputs import modules
from ledger_core.inputs.code import CodeFiles, code_files, digest_of, named_by
from ledger_core.inputs.graders_files import GradersFiles, graders_files, require_apart
from ledger_core.inputs.project import Project, is_hidden, paths_in, read_listed, read_project, tops_for
from ledger_core.inputs.questions import MOST_BYTES
from ledger_core.inputs.withheld import HOLDS_QUESTIONS, Brought, Withheld
from ledger_core.recording.agents.edits import Edits
from ledger_core.recording.agents.listings import Listing, noted
from ledger_core.recording.agents.places import Moves
from ledger_core.recording.answers import OwnGrader
from ledger_core.recording.policy import NEEDS_THE_AUTHOR
from ledger_core.rules.data import Question
from ledger_core.rules.faults.identity import value_in
from ledger_core.schema.events import IdentityItem, RunPaused
from ledger_core.schema.plan import Plan
from ledger_core.schema.upcasts import FIRST_RELEASE
from ledger_core.store.paths import home
from ledger_core.wording.figures import some_of

CodePaths = Sequence[Path | str] | Path | str
_SCRIPT, _MODULES, _FOLDER = "agents", "imported modules", "folder of the commands"
_FROZE_ONLY_NAMED_FILES = (FIRST_RELEASE, "0.2.0")
_FROM_ANOTHER_SCRIPT = "From another script, pass the frozen files as code="
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """What the code is held to, once it is frozen."""

    release: str
    """Of the freeze."""
    identity: Sequence[IdentityItem]
    may_be_mended: bool = False
    pause: RunPaused | None = None

    @property
    def failed_arm(self) -> str | None:
        """A key that the server refused is no failure of the arm's."""
        if self.pause is None or self.pause.cause.startswith(tuple(NEEDS_THE_AUTHOR.values())):
            return None
        return self.pause.arm


class Code:
    def __init__(
        self,
        plan: Plan,
        moves: Moves,
        given: CodePaths | None,
        grader: OwnGrader | None,
        question_sets: Callable[[], Iterable[Sequence[Question]]],
        standing: Standing | None,
    ) -> None:
        """Raises Refused, naming the files, if it can tell that they are not as they were frozen."""
        self.moves, folder = moves, moves.folder
        self._plan, self._folder, self._standing, self._designs = plan, folder, standing, designs.of(plan)
        self._commands = {whose: moves.command(words) for whose, words in designs.commands_of(plan).items()}
        self._of_arms = [words for whose, words in self._commands.items() if whose != designs.THE_GRADER]
        if self._commands and not folder.is_dir():
            raise Refused(
                f"{folder}, which held the plan of {plan.name}, is gone. If it was moved, go on with "
                "`science-engine run PLAN`, or set experiment.folder: nothing is used up."
            )
        self._is_old = standing is not None and standing.release in _FROZE_ONLY_NAMED_FILES
        self.project: Project | None = None
        """What commands run from. Those that an earlier release froze run in the plan's folder itself."""
        if self._commands and not self._is_old:
            self.project = self._frozen_project() or self._project_now([*question_sets()])
        self.graders = self._graders_in(self.project) if self.project and plan.script else GradersFiles()
        named = dict(self._named_files())
        in_place = self._python_files(given, grader, {file for each in named.values() for _, file in each})
        in_place |= named
        self.edits = Edits(file for files in in_place.values() for _, file in files)
        self._fixed = {name: digest_of(files) for name, files in in_place.items()}
        self._read_again: dict[str, Callable[[], str]] = {}
        for arm in plan.arms:
            self._read_again |= self._designs[arm.name].frozen_files(arm, folder)
        self._fixed |= {name: digest() for name, digest in self._read_again.items()}
        for item in in_place:
            _listing_of(in_place[item]).note(self._fixed[item])
        if standing and standing.identity and (changed := list(self._changes_in_place(in_place))):
            self._require_mendable(changed)
        if self.project:
            levels_up = len(Path(self.project.start).parts)
            listing = Listing(self.project.digests, sorted(self.project.subfolders), levels_up)
            self._fixed[_FOLDER] = listing.digest
            listing.note(listing.digest)

    def identity(self) -> list[IdentityItem]:
        """As it was taken. Raises Refused after an edit, so that a run that is ending pauses instead."""
        edited = self.edits.first() or next(
            (f"the {name}" for name, digest in self._read_again.items() if digest() != self._fixed[name]),
            None,
        )
        if edited:
            raise Refused(f"{edited} was edited while it was in use. Restore it, and try again")
        return [
            IdentityItem(subject="code", name=name, value=value, basis="hashed")
            for name, value in self._fixed.items()
        ]

    # Python that runs from where its author keeps it

    def _python_files(
        self, given: CodePaths | None, grader: OwnGrader | None, named: set[Path]
    ) -> dict[str, CodeFiles]:
        """`named` are the files that commands name and no copy holds."""
        is_default = given is None and any(each.is_in_a_program for each in self._designs.values())
        if given is None:
            found = (sys.modules.get("__main__") if is_default else None, inspect.getmodule(grader))
            given = [*filter(None, map(modules.file_of, found))]
        paths = [Path(given)] if isinstance(given, str | Path) else [*map(Path, given)]
        is_first = self._standing is not None and self._standing.release == FIRST_RELEASE
        by_item = {_SCRIPT: code_files(paths, python_only=is_first)}
        if not self._is_old:
            # Another script has other imports, and its own refusal says more.
            is_same_script = self._frozen(_SCRIPT) == (digest_of(by_item[_SCRIPT]) if paths else None)
            scripts = {file for _, file in by_item[_SCRIPT]} | named
            in_use = modules.in_use() if is_default else set()
            by_item[_MODULES] = self._imported(scripts, in_use, names_changes=is_same_script)
        return {name: files for name, files in by_item.items() if files}

    def _imported(self, scripts: set[Path], in_use: set[Path], *, names_changes: bool) -> CodeFiles:
        def reached(starts: Iterable[Path]) -> CodeFiles:
            return [(file.name, file) for file in sorted(modules.with_imports({*scripts, *starts}) - scripts)]

        now, frozen = reached(in_use), self._frozen(_MODULES)
        if self._standing is None or frozen == (digest_of(now) if now else None):
            return now
        if (listing := self._noted_in_place(frozen) if frozen else Listing({})) is None:
            return now
        # What a notebook or a test has in use varies, so start again from what was frozen.
        again = reached(filter(os.path.isfile, map(Path, listing.files)))
        if not (changed := listing.changes_in(_listing_of(again).files)):
            return again
        if names_changes:
            self._require_mendable(changed)
        return now

    # Commands

    def _frozen_project(self) -> Project | None:
        """Without whatever has appeared since. None if the folder must be read afresh."""
        if self._standing is None or (listing := noted(self._frozen(_FOLDER))) is None:
            return None
        top = Path(os.path.normpath(self._folder / ("../" * listing.levels_up)))
        project = read_listed(
            top, listing.files, listing.subfolders, self._folder.relative_to(top).as_posix()
        )
        if changed := listing.changes_in(project.digests):
            self._require_mendable(changed)
            return None
        # To mend a command may take no more than to add the file that it lacked.
        has_failed = self._standing.failed_arm in self._commands
        return None if has_failed and self._standing.may_be_mended else project

    def _project_now(self, question_sets: Sequence[Sequence[Question]]) -> Project:
        tops = tops_for(
            self._folder, (piece for words in self._commands.values() for piece in paths_in(words))
        )
        private, brought = home(), Brought(question_sets)
        whole = read_project(
            self._folder, tops, lambda path: path.is_relative_to(private) or brought.is_an_original(path)
        )
        asked = [question for questions in question_sets for question in questions if question.folder]
        graders = self._graders_in(whole) if self._plan.script or asked else GradersFiles()
        require_apart(whole, self._commands.get(designs.THE_GRADER, []), graders, asked)
        if tops and whole.folder != tops[0]:
            _warn_once(
                f"{tops[0]} is too large to copy, or hides the plan's folder. Outside {whole.folder}, only "
                "the files that a command names and their Python imports are frozen, and nothing is withheld."
            )
        contents = {whole.folder / name: file.content for name, file in whole.files.items()}
        withheld = Withheld(self._plan, self._folder, contents, question_sets)
        reasons = {
            name: withheld.reason(whole.folder / name, file.content) for name, file in whole.files.items()
        }
        # What no arm sees can give nothing away.
        reasons |= {name: None for name in graders.hidden if reasons.get(name) == HOLDS_QUESTIONS}
        for whose, words in self._commands.items():
            place = "grader" if whose == designs.THE_GRADER else f"arms: {whose}"
            for word, path in _files_in_words(words, self._folder):
                name = whole.name_of(path)
                if name is None and path.stat().st_size <= MOST_BYTES and os.access(path, os.R_OK):
                    reason = withheld.reason(path, path.read_bytes())
                elif name and is_hidden(name) and not whole.is_installed(name):
                    reason = "is hidden"
                else:
                    reason = reasons.get(name or "")
                if reason:
                    raise BadInput(
                        f"{place}: its command names {word}, which {reason}. A command is given no "
                        "such file: it gets one question on standard input, and its settings from the "
                        "environment or from a file of its own"
                    )
        holders = [name for name, reason in reasons.items() if reason == HOLDS_QUESTIONS]
        self._tell_of(whole, [name for name in holders if not withheld.is_the_plans_own(whole.folder / name)])
        if self._plan.script and any(arm.kind != "prompt" for arm in self._plan.arms):
            _tell_of_the_grader(graders)
        return whole.without([name for name, reason in reasons.items() if reason])

    def _graders_in(self, project: Project) -> GradersFiles:
        return graders_files(project, self._commands.get(designs.THE_GRADER, []), self._of_arms)

    def _tell_of(self, whole: Project, withheld: list[str]) -> None:
        """An agent that lacks a file may still pass the trial, so code that names one is refused."""
        if not withheld:
            return
        advice = (
            "If the agent needs such a file, take the questions out of it, or move it out of "
            f"{whole.folder} and open it by its full path."
        )
        scripts = {
            path for words in self._commands.values() for _, path in _files_in_words(words, self._folder)
        }
        code = {whole.name_of(file) for file in (*scripts, *modules.with_imports(map(Path.resolve, scripts)))}
        for script, name in product((each for each in whole.files if each in code), withheld):
            mention = rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(Path(name).name))
            if re.search(mention, whole.files[script].content):
                raise BadInput(
                    f"{script} names {name}, which {HOLDS_QUESTIONS}. A command is given no such file. "
                    f"{advice} If it does not, just move the file out. Nothing is spent."
                )
        _warn_once(f"Commands run without these files, which hold questions: {', '.join(withheld)}. {advice}")

    def _named_files(self) -> Iterator[tuple[str, CodeFiles]]:
        """Those that no copy holds. In order, so that two files cannot change places unseen."""
        for whose, words in self._commands.items():
            named = named_by(words, self._folder, partial(_is_not_copied, self.project))
            yield from ((_named_item(number, whose), files) for number, files in enumerate(named, 1))

    # The freeze

    def _frozen(self, item: str) -> str | None:
        return value_in(self._standing.identity, "code", item) if self._standing else None

    def _noted_in_place(self, digest: str | None) -> Listing | None:
        listing = noted(digest)
        return listing and Listing({self.moves.path(name): each for name, each in listing.files.items()})

    def _changes_in_place(self, in_place: dict[str, CodeFiles]) -> Iterator[str]:
        """By the files' names, which the freeze lacks."""
        frozen = self._frozen(_SCRIPT)
        if frozen != self._fixed.get(_SCRIPT) and (listing := self._noted_in_place(frozen)):
            if listing.files.keys() & (now := _listing_of(in_place.get(_SCRIPT, [])).files):
                yield from listing.changes_in(now)
            else:
                yield f"{min(listing.files)} is not among its code. {_FROM_ANOTHER_SCRIPT}"
        for whose, words in self._commands.items():
            items = (_named_item(number, whose) for number in count(1))
            were = list(takewhile(bool, map(self._frozen, items)))
            are = [_named_item(number, whose) for number in range(1, len(in_place) + 1)]
            are = [item for item in are if item in in_place]
            for item in are:
                if self._fixed[item] not in were:
                    yield f"{os.path.commonpath([file for _, file in in_place[item]])} has changed, or is new"
            if len(are) < len(were):
                yield f"{whose}'s command names a file that is gone: {' or '.join(self._absent(words))}"
        for arm in self._plan.arms:
            for item in self._designs[arm.name].frozen_files(arm, self._folder):
                if self._frozen(item) != self._fixed[item]:
                    yield f"{self._folder / (arm.system_file or '')}, the {item}, has changed"

    def _absent(self, words: list[str]) -> Iterator[str]:
        for piece in dict.fromkeys(paths_in(words)):
            is_like_a_path = re.fullmatch(r"[^\s=]*(/[^\s=]+|\.[A-Za-z]\w*)", piece) and "://" not in piece
            if is_like_a_path and not os.path.exists(self._folder / piece):  # noqa: PTH110
                yield str(self._folder / piece)

    def _require_mendable(self, changed: list[str]) -> None:
        if not (self._standing and self._standing.may_be_mended):
            raise Refused(
                f"{self._plan.name} is not as it was frozen: {'; '.join(changed)}.\n"
                "Restore what changed and try again: nothing is used up."
            )


def _tell_of_the_grader(files: GradersFiles) -> None:
    tops = sorted(name for name in files.hidden if Path(name).parent.as_posix() not in files.hidden)
    _warn_once(f"Hidden from the arms, as the grader's: {some_of(tops) or 'no file'}.")
    if files.shared:
        _warn_once(f"The grader uses these too, and an arm can change them: {some_of(sorted(files.shared))}.")


def _named_item(number: int, whose: str) -> str:
    return f"file {number} of {whose}"


def _listing_of(files: CodeFiles) -> Listing:
    return Listing({str(file): digest_of([(name, file)]) for name, file in files})


def _is_not_copied(project: Project | None, path: Path) -> bool:
    if project is None:
        return True
    return path.is_file() and ((name := project.name_of(path)) is None or project.is_installed(name))


def _files_in_words(words: list[str], folder: Path) -> Iterator[tuple[str, Path]]:
    return ((piece, folder / piece) for piece in paths_in(words) if os.path.isfile(folder / piece))  # noqa: PTH113


@cache
def _warn_once(message: str) -> None:
    """The trial and the freeze each read the folder."""
    _log.warning("%s", message)
