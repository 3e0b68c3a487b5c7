"""What an experiment runs on, and its identity: the server, the code and the grader."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ledger_core.errors import BadInput
from ledger_core.experiment.models.events import IdentityItem
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.monitor import Monitor, VllmMonitor, claimed

OwnGrader = Callable[[str, str], bool]
"""Takes the answer, then the expected answer."""
CodePaths = Sequence[Path | str] | Path | str

_PACKAGE = Path(__file__).parent.parent


def hash_files(root: Path, paths: Iterable[Path]) -> str:
    """SHA-256 of a listing as `sha256sum` prints it: a line for each file, by its name under `root`."""
    listing = hashlib.sha256()
    for name in sorted((root / path).relative_to(root).as_posix() for path in paths):
        with (root / name).open("rb") as file:
            listing.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return listing.hexdigest()


@dataclass(frozen=True)
class Apparatus:
    server: Monitor | str | None = None
    code: CodePaths | None = None
    grader: OwnGrader | None = None

    def updated(
        self, server: Monitor | str | None, code: CodePaths | None, grader: OwnGrader | None
    ) -> "Apparatus":
        return Apparatus(server or self.server, self.code if code is None else code, grader or self.grader)

    def connected(self, plan: Plan) -> "Apparatus":
        """Checks that it has what the plan needs, and turns a vLLM's URL into a monitor."""
        if (plan.grader == "own/1") != (self.grader is not None):
            raise BadInput('pass grader=FUNCTION exactly when the plan says grader = "own"')
        if isinstance(self.server, str):
            if plan.server.kind != "vllm":
                raise BadInput(f'server=URL is for vLLM, and the plan says kind = "{plan.server.kind}"')
            return Apparatus(VllmMonitor(self.server, plan.model.name), self.code, self.grader)
        if self.server is None and plan.server.counters_bind:
            raise BadInput(
                "the plan relies on the server's counters: pass server=URL, "
                "or say counters = false or shared = true under [server]"
            )
        return self

    @property
    def monitor(self) -> Monitor | None:
        return None if isinstance(self.server, str) else self.server

    def identity(self, plan: Plan) -> list[IdentityItem]:
        """What the server reports, the plan's word for what it does not, and the code's digests."""
        said = [
            *claimed("model", {"name": plan.model.name, "revision": plan.model.revision}),
            *claimed("server", {"kind": plan.server.kind}),
        ]
        reported = self.monitor.identity() if self.monitor else []
        items = {(item.subject, item.name): item for item in (*said, *reported)}
        code = {
            "recorder and graders": [_PACKAGE / "experiment", _PACKAGE / "recording"],
            "agents": self._code(),
        }
        return [*items.values()] + [
            IdentityItem(subject="code", name=name, value=_hash_source(paths), basis="hashed")
            for name, paths in code.items()
            if paths
        ]

    def _code(self) -> list[Path]:
        if self.code is not None:
            return [Path(self.code)] if isinstance(self.code, str | Path) else [*map(Path, self.code)]
        modules = (sys.modules.get("__main__"), inspect.getmodule(self.grader))
        files = {Path(file) for module in modules if (file := getattr(module, "__file__", None))}
        return [file for file in files if file.is_file()]


def _hash_source(paths: Sequence[Path]) -> str:
    """By content alone and with LF line ends, so that any checkout of the same code agrees."""
    files = {file.resolve() for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}
    if not files:
        raise BadInput(f"no Python file to hash in {paths[0].name}")
    try:
        digests = [hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).digest() for file in files]
    except OSError as error:
        raise BadInput(f"cannot hash the code in {Path(error.filename).name}: {error.strerror}") from None
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
