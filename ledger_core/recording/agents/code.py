"""The author's code as one step takes it: what is hashed, what commands run from, and what is watched."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count, takewhile
from pathlib import Path

from ledger_core import designs
from ledger_core.errors import BadInput, Refused
from ledger_core.inputs import modules
from ledger_core.inputs.code import CodeFiles, code_files, digest_of, named_by
from ledger_core.inputs.graders_files import GradersFiles
from ledger_core.inputs.project import Project, paths_in, read_listed
from ledger_core.inputs.revision import Revision, naming
from ledger_core.recording.agents.edits import Edits
from ledger_core.recording.agents.folders import ArmsFolder, Folders, graders_in
from ledger_core.recording.agents.listings import Listing, noted
from ledger_core.recording.agents.places import Moves
from ledger_core.recording.answers import OwnGrader
from ledger_core.recording.policy import NEEDS_THE_AUTHOR
from ledger_core.rules.data import Question
from ledger_core.rules.faults.identity import value_in
from ledger_core.schema.events import Commit, IdentityItem, RunPaused
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.upcasts import FIRST_RELEASE

CodePaths = Sequence[Path | str] | Path | str
_SCRIPT, _MODULES, _FOLDER = "agents", "imported modules", "folder of the commands"
_FROZE_ONLY_NAMED_FILES = (FIRST_RELEASE, "0.2.0")
_FROM_ANOTHER_SCRIPT = "From another script, pass the frozen files as code="


@dataclass(frozen=True)
class Standing:
    """What the code is held to, once it is frozen."""

    release: str
    """Of the freeze."""
    identity: Sequence[IdentityItem]
    may_be_mended: bool = False
    pause: RunPaused | None = None
    commits: Sequence[Commit] = ()
    """Of the freeze. Without its own, an arm is taken from where its `git_ref` now is."""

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
        if self._commands and not folder.is_dir():
            raise Refused(
                f"{folder}, which held the plan of {plan.name}, is gone. If it was moved, go on with "
                "`science-engine run PLAN`, or set experiment.folder: nothing is used up."
            )
        self.runs_in_place = standing is not None and standing.release in _FROZE_ONLY_NAMED_FILES
        """The commands that an earlier release froze run in the plan's folder itself."""
        folders = cache(lambda: Folders(plan, folder, [*question_sets()]))
        self._project: Project | None = None
        """The checkout's, with the grader's files."""
        if self._commands.keys() - {arm.name for arm in plan.arms if arm.git_ref} and not self.runs_in_place:
            self._project = self._frozen_project() or folders().in_the_checkout(self._commands)
        self.commits: dict[str, str] = {}
        """For each arm with a `git_ref`, the one that its files are from."""
        self._of_commits: dict[str, ArmsFolder] = {}
        from_git = dict(self._take_from_git(folders))
        named = dict(self._named_files())
        in_place = self._python_files(given, grader, {file for each in named.values() for _, file in each})
        in_place |= named
        self.edits = Edits(file for files in in_place.values() for _, file in files)
        self._fixed = {name: digest_of(files) for name, files in in_place.items()}
        self._read_again: dict[str, Callable[[], str]] = {}
        for arm in plan.arms:
            self._read_again |= self._designs[arm.name].frozen_files(arm, folder, self.commits.get(arm.name))
            self._read_again |= self._designs[arm.name].installed(plan)
        self._fixed |= {name: digest() for name, digest in self._read_again.items()}
        for item in in_place:
            _listing_of(in_place[item]).note(self._fixed[item])
        if standing and standing.identity and (changed := list(self._changes_in_place(in_place))):
            self._require_mendable(changed)
        if self._project:
            listing = _listing_of_a(self._project)
            self._fixed[_FOLDER] = listing.digest
            listing.note(listing.digest)
        self._fixed |= from_git

    def folder_of(self, arm: str) -> ArmsFolder:
        """What it runs from, as it is frozen. `Copy(folder.project)` puts that on a disk."""
        return self._of_commits.get(arm) or self._checkouts

    @cached_property
    def _checkouts(self) -> ArmsFolder:
        project = self._project or Project(self._folder, {}, ())
        graders = graders_in(project, self._commands) if self._plan.script else GradersFiles()
        return ArmsFolder.of(project, graders)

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
        if not self.runs_in_place:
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

    def _take_from_git(self, folders: Callable[[], Folders]) -> Iterator[tuple[str, str]]:
        """Gives each such folder's item, and its digest."""
        for arm in (each for each in self._plan.arms if each.git_ref):
            with naming(arm):
                revision = self._revision_of(arm)
                self.commits[arm.name] = revision.id
                if arm.name not in self._commands:
                    continue
                for_the_grader = self._project if self._plan.script else None
                taken = folders().in_a_commit(revision, arm.name, self._commands, for_the_grader)
            self._of_commits[arm.name] = taken
            item, listing = f"folder of {arm.name}", _listing_of_a(taken.project)
            if (was := noted(self._frozen(item))) and (changed := was.changes_in(listing.files)):
                self._require_mendable([f"in {arm.git_ref}, {each}" for each in changed])
            listing.note(listing.digest)
            yield item, listing.digest

    def _revision_of(self, arm: Arm) -> Revision:
        """The ref may have moved on since the freeze. If that commit is gone, the same files will do."""
        for frozen in self._standing.commits if self._standing else ():
            if frozen.arm == arm.name:
                with suppress(BadInput):
                    return Revision(arm, self._folder, frozen.id)
        return Revision(arm, self._folder)

    def _named_files(self) -> Iterator[tuple[str, CodeFiles]]:
        """Those that no copy holds. In order, so that two files cannot change places unseen."""
        for whose, words in self._commands.items():
            project = self._of_commits[whose].project if whose in self._of_commits else self._project
            named = named_by(words, self._folder, partial(_is_not_copied, project))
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
                    at = f" in {arm.git_ref}" if arm.git_ref else ""
                    yield f"{self._folder / (arm.system_file or '')}, the {item}, has changed{at}"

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


def _named_item(number: int, whose: str) -> str:
    return f"file {number} of {whose}"


def _listing_of(files: CodeFiles) -> Listing:
    return Listing({str(file): digest_of([(name, file)]) for name, file in files})


def _listing_of_a(project: Project) -> Listing:
    return Listing(project.digests, sorted(project.subfolders), len(Path(project.start).parts))


def _is_not_copied(project: Project | None, path: Path) -> bool:
    if project is None:
        return True
    return path.is_file() and ((name := project.name_of(path)) is None or project.is_installed(name))
