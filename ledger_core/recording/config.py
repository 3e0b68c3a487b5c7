"""What an experiment runs on, and its identity: the server, the code and the grader."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.recording.agents.code import Code, Standing
from ledger_core.recording.agents.code import CodePaths as CodePaths
from ledger_core.recording.agents.places import Moves
from ledger_core.recording.answers import OwnGrader
from ledger_core.recording.endpoint import Endpoint, server_url
from ledger_core.recording.monitor import Monitor, VllmMonitor, claimed
from ledger_core.rules.data import Question
from ledger_core.schema.events import Commit, Frozen, IdentityItem
from ledger_core.schema.plan import Plan
from ledger_core.schema.upcasts import FIRST_RELEASE


def hash_files(root: Path, paths: Iterable[Path]) -> str:
    """One SHA-256 for many files: that of their listing as `sha256sum` prints it, by name under `root`."""
    listing = hashlib.sha256()
    for name in sorted((root / path).relative_to(root).as_posix() for path in paths):
        with (root / name).open("rb") as file:
            listing.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return listing.hexdigest()


@dataclass(frozen=True)
class RunConfig:
    server: Monitor | str | None = None
    code: CodePaths | None = None
    grader: OwnGrader | None = None
    judge_server: str | None = None
    folder: Path = field(default_factory=Path.cwd)
    """Where the plan's paths start."""
    former_folders: Sequence[Path] = ()
    """Where they started before the project was moved."""
    taken: Code | None = None
    """The code as it was read for the step at hand."""

    def updated(self, **given: Any) -> "RunConfig":
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def connected(self, plan: Plan) -> "RunConfig":
        """Checks that it has what the plan needs, and turns a vLLM's URL into a monitor."""
        if (plan.grader == "own/1") != (self.grader is not None):
            raise BadInput('pass grader=FUNCTION exactly when the plan says grader = "own"')
        may_be_apart = plan.judge_wire or ((plan.judge or plan.scorer) and not plan.server.counters_bind)
        if self.judge_server and not may_be_apart:
            where = "in grader" if plan.scorer else "under [judge]"
            raise BadInput(f'for a judge on a server of its own, say so in the plan: wire = "openai" {where}')
        for url in (self.server, self.judge_server):
            if isinstance(url, str):
                server_url(url)
        if isinstance(self.server, str) and plan.server.kind == "vllm":
            return replace(self, server=VllmMonitor(self.server, plan.model.name))
        if self.monitor is None and plan.server.counters_bind:
            raise BadInput(
                "the plan relies on the server's counters: pass server=URL, "
                "or say counters = false or shared = true under [server]"
            )
        return self

    def with_code(
        self,
        plan: Plan,
        question_sets: Callable[[], Iterable[Sequence[Question]]],
        standing: Standing | None = None,
    ) -> "RunConfig":
        """Reads the code once, so that what is hashed is what runs. No command may see those questions."""
        moves = Moves(self.folder, self.former_folders)
        return replace(self, taken=Code(plan, moves, self.code, self.grader, question_sets, standing))

    @property
    def commits(self) -> list[Commit]:
        """Of the arms with a `git_ref`. `with_code` must have come first."""
        assert self.taken is not None
        return [Commit(arm=arm, id=commit) for arm, commit in self.taken.commits.items()]

    @property
    def monitor(self) -> Monitor | None:
        return None if isinstance(self.server, str) else self.server

    def endpoint(self, plan: Plan) -> Endpoint:
        if isinstance(own := getattr(self.server, "endpoint", None), Endpoint):
            return own
        if plan.server.kind != "other":
            raise BadInput(f"{plan.name} must reach its server: pass server=URL")
        return Endpoint.of(plan.server.wire, self.server if isinstance(self.server, str) else None)

    def identifier(self, plan: Plan, frozen: Frozen | None = None) -> Callable[[], list[IdentityItem]]:
        """Gives the identity as it then is. `with_code` must have come first."""
        of_the_first_release = frozen.identity if frozen and frozen.release == FIRST_RELEASE else ()
        code = self.taken
        assert code is not None

        def identify() -> list[IdentityItem]:
            said = [
                *claimed("model", {"name": plan.model.name, "revision": plan.model.revision}),
                *claimed("server", {"kind": plan.server.kind}),
                *(self.monitor.identity() if self.monitor else ()),
            ]
            items = {(item.subject, item.name): item for item in said}
            for item in of_the_first_release:
                if _hid_more(item, items.get(("server", "flags"))):
                    items["server", "flags"] = item
            return [*items.values(), *code.identity()]

        return identify


def _hid_more(frozen: IdentityItem, now: IdentityItem | None) -> bool:
    """The first release hid the values of some flags that are shown today."""
    if now is None or (frozen.subject, frozen.name, frozen.basis) != ("server", "flags", now.basis):
        return False
    pattern = r"(?:\S+|'.*?')".join(map(re.escape, frozen.value.split("HIDDEN")))
    return re.fullmatch(pattern, now.value) is not None
