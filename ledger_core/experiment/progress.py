"""What the lifecycle remembers of one experiment: small, however long its journal."""

from dataclasses import dataclass, field
from typing import Any, Literal

Stage = Literal[
    "rehearsed", "preregistered", "frozen", "running", "ended", "analysed", "audited", "withdrawn"
]

BEFORE_THE_RUN: tuple[Stage, ...] = ("rehearsed", "preregistered", "frozen")
REGISTERED: tuple[Stage, ...] = (
    "preregistered",
    "frozen",
    "running",
    "ended",
    "analysed",
    "audited",
    "withdrawn",
)


@dataclass(slots=True)
class Progress:
    first_seq: int
    stage: Stage = "rehearsed"
    hash: str | None = None
    """Of the line that preregistered it; citations name this."""
    plan_seq: int | None = None
    plan_sha256: str | None = None
    repeats: list[str] = field(default_factory=list)
    data_seq: int | None = None
    freeze_seq: int | None = None
    """Stays set when a released claim voids the freeze, so that plan and data stay fixed."""
    design: list[Any] | None = None
    timestamped: bool = False
    preflight_failed: bool = False
    queued_seq: int | None = None
    claimed_by: str | None = None
    rehearsing: bool = False
    arms: list[str] = field(default_factory=list)
    questions: int = 0
    rehearsal_arms: list[str] = field(default_factory=list)
    rehearsal_questions: int = 0
    open_calls: set[int] = field(default_factory=set)

    @property
    def has_had_its_run(self) -> bool:
        return self.stage not in (*BEFORE_THE_RUN, "withdrawn")

    @property
    def is_waiting(self) -> bool:
        """In the queue, for any worker to claim."""
        return self.queued_seq is not None and self.claimed_by is None and self.stage in BEFORE_THE_RUN
