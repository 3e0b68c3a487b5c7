"""The files of one commit, read from git's objects. Nothing is checked out, so no hook or filter runs."""

import hashlib
import io
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ledger_core.errors import BadInput, Refused
from ledger_core.git import git, work_tree_of
from ledger_core.inputs.project import MOST_BYTES, File
from ledger_core.schema.plan import Arm

_FOLDER, _LINK, _SUBMODULE, _PROGRAM = "040000", "120000", "160000", "100755"
_MOST_LINKS = 40
_LFS_POINTER = re.compile(rb"version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize [0-9]+\n")


class _Entry(NamedTuple):
    mode: str
    id: str
    repository: Path


class Revision:
    """An arm's `git_ref`. A path is where the file would be, if the commit were checked out."""

    def __init__(self, arm: Arm, folder: Path, commit: str | None = None) -> None:
        """`folder` is the plan's. `commit` is where the ref was, if it is not to be looked up again."""
        assert arm.git_ref is not None
        self.ref = arm.git_ref
        if (top := work_tree_of(folder)) is None:
            raise BadInput(f"{folder} is in no git repository")
        self.top, self.id = top, _commit_of(top, commit or self.ref)

    def real(self, path: Path) -> Path:
        """With the commit's links followed, which may lead out of the repository. A loop stays a link."""
        found, left, followed = Path(), list(reversed(path.parts)), 0
        while left:
            found = found.parent if (part := left.pop()) == ".." else found / part
            if followed < _MOST_LINKS and (target := self._target_of(found)):
                found, followed = found.parent, followed + 1
                left += reversed(Path(target).parts)
        return found

    def is_file(self, real: Path) -> bool:
        return (entry := self._entry(real)) is not None and entry.mode not in (_FOLDER, _LINK, _SUBMODULE)

    def is_folder(self, real: Path) -> bool:
        return (entry := self._entry(real)) is not None and entry.mode in (_FOLDER, _SUBMODULE)

    def names_in(self, real: Path) -> list[str]:
        return sorted(self._inside(real))

    def sizes(self, files: Sequence[Path]) -> Iterator[int]:
        """As git stores them, so without what Git LFS holds."""
        return (size for size, _ in self._asked(files, "--batch-check"))

    def read(self, files: Sequence[Path]) -> Iterator[File]:
        """As they were committed, whatever line ends a checkout would give them."""
        for path, (_, content) in zip(files, self._asked(files, "--batch"), strict=True):
            entry = self._inside(path.parent)[path.name]
            yield File(self._past_lfs(path, entry, content), 0o755 if entry.mode == _PROGRAM else 0o644)

    def _entry(self, real: Path) -> _Entry | None:
        if real == self.top:
            return _Entry(_FOLDER, self.id, self.top)
        return self._inside(real.parent).get(real.name) if real.is_relative_to(self.top) else None

    def _inside(self, real: Path) -> dict[str, _Entry]:
        match self._entry(real):
            case _Entry(mode, tree, repository) if mode == _FOLDER:
                return _tree(repository, tree)
            case _Entry(mode, commit, _) if mode == _SUBMODULE:
                return self._submodule(real, commit)
        return {}

    def _submodule(self, real: Path, commit: str) -> dict[str, _Entry]:
        if real.is_dir() and not any(real.iterdir()):
            return {}  # The checkout does without it too.
        with suppress(Refused):
            return _tree(real, commit)
        raise BadInput(
            f"{real} is a submodule at {commit[:12]}, which is not here. "
            f"Fetch it: git -C {shlex.quote(str(real))} fetch origin {commit}"
        )

    def _target_of(self, path: Path) -> str | None:
        if not path.is_relative_to(self.top):
            return str(path.readlink()) if os.path.islink(path) else None  # noqa: PTH114
        if (entry := self._entry(path)) and entry.mode == _LINK:
            return os.fsdecode(git(entry.repository, "cat-file", "blob", entry.id))
        return None

    def _asked(self, files: Sequence[Path], option: str) -> Iterator[tuple[int, bytes]]:
        """The size of each, and with `--batch` its content."""
        entries = [self._inside(path.parent)[path.name] for path in files]
        replies = {}
        for repository in {entry.repository for entry in entries}:
            ids = "".join(f"{entry.id}\n" for entry in entries if entry.repository == repository)
            with suppress(Refused):  # A partial clone may fail, where any other says what is missing.
                replies[repository] = io.BytesIO(git(repository, "cat-file", option, given=ids.encode()))
        for entry in entries:
            reply = replies.get(entry.repository, io.BytesIO())
            if not (header := re.fullmatch(rb"\w+ blob ([0-9]+)\n", reply.readline())):
                raise BadInput(
                    "this clone lacks the contents of that commit's files, as a partial clone does. "
                    "Fetch them: git fetch --refetch --no-filter"
                )
            size = int(header[1])
            yield size, reply.read(size + 1)[:size] if option == "--batch" else b""

    def _past_lfs(self, path: Path, entry: _Entry, content: bytes) -> bytes:
        if not (pointer := _LFS_POINTER.fullmatch(content)):
            return content
        digest = pointer[1].decode()
        store = os.fsdecode(git(entry.repository, "rev-parse", "--git-common-dir")).removesuffix("\n")
        for place in (entry.repository / store / "lfs/objects" / digest[:2] / digest[2:4] / digest, path):
            if place.is_file():
                if place.stat().st_size > MOST_BYTES:
                    raise BadInput(f"{path} is over the limit of {MOST_BYTES // 10**6} MB")
                if hashlib.sha256(held := place.read_bytes()).hexdigest() == digest:
                    return held
        raise BadInput(
            f"{path} is in Git LFS, and its content is not here. "
            f"Fetch it: git lfs fetch origin {shlex.quote(self.ref)}"
        )


@contextmanager
def naming(arm: Arm) -> Iterator[None]:
    """Says whose fault it is."""
    try:
        yield
    except (BadInput, Refused) as error:
        raise BadInput(f'arms: {arm.name}: git_ref = "{arm.git_ref}": {error}') from None


def is_a_ref(text: str) -> bool:
    """Git would take anything else for an option, or for several refs."""
    return text.isprintable() and re.fullmatch(r"[^\s^-]\S*", text) is not None


def _commit_of(top: Path, ref: str) -> str:
    if not is_a_ref(ref):
        raise BadInput("is no branch, tag or commit")
    found = git(top, "cat-file", "--batch-check", given=f"{ref}^{{commit}}\n".encode()).decode().split()
    if found[1:2] == ["commit"]:
        return found[0]
    remote, _, branch = ref.removeprefix("refs/remotes/").partition("/")
    if remote in git(top, "remote").decode().split() and not re.search("[~^@]", branch):
        fetch = shlex.join(["git", "fetch", remote, f"+{branch}:refs/remotes/{remote}/{branch}"])
    elif git(top, "rev-parse", "--is-shallow-repository").strip() == b"true":
        fetch = "git fetch --unshallow --tags"
    else:
        fetch = "git fetch --all --tags"
    raise BadInput(f"{top} has no such commit. Check its spelling, or fetch it: {fetch}")


@lru_cache(maxsize=4096)
def _tree(repository: Path, tree: str) -> dict[str, _Entry]:
    entries = {}
    for line in os.fsdecode(git(repository, "ls-tree", "-z", "--full-tree", tree)).split("\0")[:-1]:
        about, _, name = line.partition("\t")
        mode, _, object_id = about.split()
        if Path(name).name == name != "..":  # Git refuses to check out any other.
            entries[name] = _Entry(mode, object_id, repository)
    return entries
