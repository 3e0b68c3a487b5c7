"""A prompt arm's `system_file`: the checkout's, or that of the arm's `git_ref`."""

from pathlib import Path

from ledger_core.errors import BadInput
from ledger_core.inputs.revision import Revision, naming
from ledger_core.inputs.text import MOST_BYTES_IN_A_PROMPT, decoded, read_text, require_size
from ledger_core.schema.plan import Arm


def system_path(arm: Arm, folder: Path) -> Path:
    """With every link followed."""
    path = folder.resolve() / (arm.system_file or "")
    if not (arm.git_ref and arm.system_file):
        return path.resolve()
    with naming(arm):
        return Revision(arm, folder).real(path)


def system_text(arm: Arm, folder: Path, commit: str | None = None) -> str:
    """`commit` is where its `git_ref` was, if that is not to be looked up again."""
    assert arm.system_file is not None
    if not arm.git_ref:
        return read_text(folder / arm.system_file, MOST_BYTES_IN_A_PROMPT)
    with naming(arm):
        revision = Revision(arm, folder, commit)
        path = revision.real(folder.resolve() / arm.system_file)
        if not revision.is_file(path):
            raise BadInput(f"{path} is not a file of that commit")
        require_size(MOST_BYTES_IN_A_PROMPT, next(revision.sizes([path])), path)
        content = next(revision.read([path])).content
        require_size(MOST_BYTES_IN_A_PROMPT, len(content), path)
        return decoded(content, path)
