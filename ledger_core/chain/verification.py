"""What a passing verification found, and what that does and does not prove."""

from dataclasses import dataclass
from pathlib import Path

from ledger_core.chain.keyring import KeyRecord


@dataclass(frozen=True, slots=True)
class WriteInProgress:
    lines: int
    """Validly signed lines past the checkpoint."""
    torn_bytes: int
    """The length of a half-written last line."""

    def __str__(self) -> str:
        parts = []
        if self.lines:
            parts.append(f"{self.lines:,} validly signed line{'s' * (self.lines != 1)}")
        if self.torn_bytes:
            parts.append(f"a half-written last line of {self.torn_bytes:,} bytes")
        return f"a write in progress that the checkpoint does not cover: {' and '.join(parts)}"


@dataclass(frozen=True, slots=True)
class Verification:
    ledger: Path
    owner: str
    """The key that signed event 0."""
    origin: str
    size: int
    covered: int
    """How many of the `size` events the checkpoint covers."""
    checkpoint: str
    sealed: bool
    keys: tuple[KeyRecord, ...]
    headline: str | None
    in_progress: WriteInProgress | None
    owner_pinned: bool
    kept_size: int | None
    """The size of the reader's own earlier checkpoint, if one was given."""

    @property
    def proved(self) -> list[str]:
        claims = [
            f"All {self.size:,} lines are canonical, linked in order, and signed by a key "
            "that had the authority at that point.",
            "Every experiment's steps come in the order that the lifecycle allows.",
            f"The signed checkpoint covers the first {self.covered:,} lines, and matches them.",
        ]
        if self.owner_pinned:
            claims.append("The ledger was opened by the owner key that you gave.")
        if self.kept_size is not None:
            claims.append(
                f"None of the {self.kept_size:,} lines under your kept checkpoint was dropped or rewritten, "
                "even by the keys' holder."
            )
        if self.sealed:
            claims.append("The ledger is sealed: no line can follow its last.")
        return claims

    @property
    def not_proved(self) -> list[str]:
        gaps = []
        if not self.owner_pinned:
            gaps.append(
                "Whose ledger this is. Alone, a ledger is only self-consistent: pin its owner with --key."
            )
        if self.kept_size is None:
            gaps.append(
                "That the keys' holder never rewrote or shortened it: keep a copy of its checkpoint, "
                "and give that to --checkpoint later."
            )
        elif self.kept_size < self.size:
            gaps.append("That the keys' holder never rewrote the lines after your kept checkpoint.")
        if self.in_progress:
            gaps.append(f"That the tail will stay. There is {self.in_progress}.")
        return [
            *gaps,
            "When anything happened: a time with no checked timestamp is the signer's word.",
            "That the recorded figures and labels are right: `audit` recomputes them.",
            "That every run was logged, that replies came from the model, or that no ledger was discarded.",
        ]
