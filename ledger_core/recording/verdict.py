"""Has an experiment audited in a process of its own, from the published folder, and signs the receipt."""

import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from ledger_core.errors import Refused
from ledger_core.recording.log import Log
from ledger_core.schema.events import Audited
from ledger_core.schema.fields import Label
from ledger_core.subprocess import command_for
from ledger_core.witness.witnesses import Witnesses


@dataclass(frozen=True)
class Verdict:
    """The audited result, from `Experiment.conclude`. Printed, it gives the label, claim and reason."""

    label: Label
    """The answer to the claim."""
    reason: str
    """Why it has that label."""
    caveats: list[str]
    """What the rule does not test."""
    disagreements: list[str]
    """Where the audit found otherwise than the ledger records. It should be empty."""
    checked: list[str]
    """What the audit confirmed."""
    not_checked: list[str]
    """What the audit had to take on trust."""
    cautions: list[dict[str, str]] = field(default_factory=list)
    """What a reader should know besides the label. Each has a `kind` and a `text`."""
    evidence: list[dict[str, Any]] = field(default_factory=list)
    """The lines of evidence that the decision shows."""
    claim: str = ""
    """The sentence that was tested, made from the rule."""
    candidates: list[dict[str, str]] = field(default_factory=list)
    """Each arm that the rule tests, with its own `label` and `reason`."""

    def __str__(self) -> str:
        return " ".join(
            [
                f"{self.label}: {self.claim}",
                self.reason,
                *self.caveats,
                *(f"Caution: {each['text']}" for each in self.cautions),
            ]
        )


class LastRead(NamedTuple):
    """The experiment's last event that the audit saw."""

    seq: int
    hash: str


def audit_in_a_subprocess(folder: Path, experiment: str) -> tuple[Verdict, LastRead]:
    """Nothing that an agent has done to this process can reach it."""
    said = _auditor_says(folder, experiment)
    if "error" in said:
        raise Refused(f"the audit of {experiment} did not finish: {said['error']}")
    return Verdict(**{each.name: said[each.name] for each in fields(Verdict)}), LastRead(*said["last_read"])


def sign_audit(log: Log, receipt: Mapping[str, Any], last_read: LastRead) -> int:
    """Returns the seq of its event."""
    if log.writer.event(last_read.seq).hash != last_read.hash:
        folder = log.writer.folder
        raise Refused(f"{folder} was replaced during the audit, so nothing was signed: audit it again")
    event = log.append(Audited(**{name: receipt[name] for name in Audited.model_fields}))
    Witnesses(log.writer).ask()
    return event.seq


def _auditor_says(folder: Path, experiment: str) -> dict[str, Any]:
    command = [*command_for("ledger_core.reading.auditor"), str(folder), experiment]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    errors = done.stderr.decode(errors="replace")
    if done.returncode:
        return {"error": errors.strip()}
    sys.stderr.write(errors)  # Its warnings.
    return dict(json.loads(done.stdout))
