"""What the lifecycle remembers of one experiment: small, however long its journal."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ledger_core.schema.findings import RuleVersion

Stage = Literal[
    "rehearsed", "preregistered", "frozen", "running", "paused", "ended", "analysed", "audited", "withdrawn"
]

BEFORE_THE_RUN: tuple[Stage, ...] = ("rehearsed", "preregistered", "frozen")
REGISTERED: tuple[Stage, ...] = get_args(Stage)[1:]


@dataclass(slots=True)
class ExperimentState:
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
    preflight_passed: bool = False
    queued_seq: int | None = None
    claimed_by: str | None = None
    rehearsing: bool = False
    rehearsal_seqs: list[int] = field(default_factory=list)
    run_seq: int | None = None
    analysis_seq: int | None = None
    rule_version: RuleVersion = 3
    plan_version: int = 3
    samples: int = 1
    rehearsal_samples: int = 1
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
