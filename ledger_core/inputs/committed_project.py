"""The folder of a plan and its agent as it is in a commit."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ledger_core.chain.folder import CHECKPOINT, is_signed_file
from ledger_core.errors import BadInput
from ledger_core.inputs.project import (
    TEMPORARY_PREFIX,
    IsApart,
    Project,
    is_left_out,
    is_no_part,
    read_folder,
    require_small,
)
from ledger_core.inputs.revision import Revision


def top_for(revision: Revision, plans_folder: Path, words: Iterable[str]) -> Path:
    """The folder that holds the plan's, and whatever of the repository a command names.

    What is left outside would be the checkout's, and the arm would be compared with itself.
    """
    top = plans_folder
    for word in words:
        path = Path(os.path.normpath(plans_folder / word))
        if Path(word).is_absolute():
            path = Path(os.path.realpath(path.parent), path.name)
        shared = Path(os.path.commonpath([path, plans_folder]))
        if not path.is_relative_to(revision.top) or is_no_part(path, shared):
            continue
        real = revision.real(path)
        if revision.is_file(real) or revision.is_folder(real):
            top = min(top, shared)
        elif real.is_relative_to(revision.top) and os.path.isfile(path):  # noqa: PTH113
            raise BadInput(f"its command names {word}, which is not in that commit")
    return top


@contextmanager
def written_out(revision: Revision, top: Path, plans_folder: Path, is_apart: IsApart) -> Iterator[Project]:
    """Among the temporary files, so that whatever can be asked of a checkout's file can be asked of these."""
    with tempfile.TemporaryDirectory(prefix=f"{TEMPORARY_PREFIX}copy-") as temporary:
        folder, start = Path(temporary).resolve(), plans_folder.relative_to(top).as_posix()
        files: dict[Path, Path] = {}
        for count, (path, real) in enumerate(_walk(revision, top, (revision.real(top),), is_apart), 1):
            require_small(top, name := path.relative_to(top), count=count)
            if revision.is_file(real):
                files[name] = real
            elif revision.is_folder(real):
                (folder / name).mkdir()
            else:
                (folder / name).symlink_to(real)
        size = 0
        for name, more in zip(files, revision.sizes([*files.values()]), strict=True):
            require_small(top, name, size := size + more)
        size = 0
        for name, file in zip(files, revision.read([*files.values()]), strict=True):
            require_small(top, name, size := size + len(file.content))
            with (folder / name).open("xb") as out:  # Never through a link whose name differs only by case.
                out.write(file.content)
            (folder / name).chmod(file.mode)
        (folder / start).mkdir(parents=True, exist_ok=True)
        yield replace(read_folder(folder, is_apart), start=start)


def _walk(
    revision: Revision, folder: Path, above: tuple[Path, ...], is_apart: IsApart
) -> Iterator[tuple[Path, Path]]:
    """Each path, and where it leads. It passes by what is never copied, and what the checkout keeps apart."""
    for name in revision.names_in(above[-1]):
        if is_no_part(path := folder / name, folder) or is_apart(Path(os.path.realpath(path))):
            continue
        real = revision.real(above[-1] / name)
        is_hidden = real.is_relative_to(above[0]) and any(map(is_left_out, real.relative_to(above[0]).parts))
        if is_hidden or any(each.is_relative_to(real) for each in above):
            continue
        if revision.is_file(real) or not real.is_relative_to(revision.top):
            yield path, real
        elif revision.is_folder(real) and not any(map(_marks_what_is_not_copied, revision.names_in(real))):
            yield path, real
            yield from _walk(revision, path, (*above, real), is_apart)


def _marks_what_is_not_copied(name: str) -> bool:
    """A ledger or a virtual environment. Other programs have a checkpoint too."""
    return name == "pyvenv.cfg" or (is_signed_file(name) and name != CHECKPOINT)
