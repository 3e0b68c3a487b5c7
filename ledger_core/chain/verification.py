"""What a passing verification found, and what that does and does not prove."""

from dataclasses import dataclass
from pathlib import Path

from ledger_core.chain.cosignature import Cosignature
from ledger_core.chain.keyring import KeyRecord

UNAUDITED = "That the recorded figures and labels are right: `audit` recomputes them."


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
    cosignatures: tuple[Cosignature, ...] = ()
    """On `checkpoint`, on those in `witnessed/`, and on the reader's own. By size, then time."""

    @property
    def witnessed(self) -> dict[str, Cosignature]:
        """For each witness key that the reader named, its checked cosignature over the most events."""
        return {each.key: each for each in self.cosignatures if each.key}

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
        claims += [
            f"The witness {each.witness} cosigned the first {each.size:,} of {self.size:,} events, at "
            f"{each.time:%Y-%m-%d %H:%M:%S} UTC by its clock. If honest, it cosigns no other version of them."
            for each in self.witnessed.values()
        ]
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
        gaps += [
            f"That {each.witness} saw any event after the first {each.size:,}."
            for each in self.witnessed.values()
            if each.size < self.size
        ]
        if self.witnessed:
            gaps.append("That no witness has seen a longer version: ask its operator for the ledger's size.")
        if unchecked := {each.witness: None for each in self.cosignatures if not each.is_checked}:
            gaps.append(
                f"The cosignatures in the name of {', '.join(unchecked)} are unchecked: "
                "one counts only if it verifies under a key that you give to --witness."
            )
        if self.in_progress:
            gaps.append(f"That the tail will stay. There is {self.in_progress}.")
        return [
            *gaps,
            "When anything happened: a time with no checked timestamp is the signer's word.",
            UNAUDITED,
            "That every run was logged, that replies came from the model, or that no ledger was discarded.",
        ]
